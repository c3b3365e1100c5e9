headrace_library(HeadraceDFG
  SOURCES
    DFG/IR/ContractionOps.cpp
    DFG/IR/ControlFlowOps.cpp
    DFG/IR/DeviceName.cpp
    DFG/IR/Dialect.cpp
    DFG/IR/ElementwiseOps.cpp
    DFG/IR/GeneratedOps.cpp
    DFG/IR/GradientOps.cpp
    DFG/IR/GraphOps.cpp
    DFG/IR/GraphWalk.cpp
    DFG/IR/MovementOps.cpp
    DFG/IR/Origin.cpp
    DFG/IR/ReductionOps.cpp
    DFG/IR/SequentialOps.cpp
    DFG/IR/ShapeContext.cpp
    DFG/IR/SourceOps.cpp
    DFG/IR/Types.cpp
  LINK HeadraceSupport)

headrace_library(HeadraceDFGTransforms
  SOURCES
    DFG/Transforms/Canonicalize.cpp
    DFG/Transforms/CommonSubexpressions.cpp
    DFG/Transforms/ContractionPatterns.cpp
    DFG/Transforms/ControlPatterns.cpp
    DFG/Transforms/DeadCodeElimination.cpp
    DFG/Transforms/ElementwisePatterns.cpp
    DFG/Transforms/Feed.cpp
    DFG/Transforms/FoldConstants.cpp
    DFG/Transforms/HoistFromLoops.cpp
    DFG/Transforms/LowerExchanges.cpp
    DFG/Transforms/MovementPatterns.cpp
    DFG/Transforms/OpDevices.cpp
    DFG/Transforms/OrderEffects.cpp
    DFG/Transforms/Partition.cpp
    DFG/Transforms/Place.cpp
    DFG/Transforms/Prune.cpp
    DFG/Transforms/RaiseControlFlow.cpp
    DFG/Transforms/ReductionPatterns.cpp
    DFG/Transforms/Schedule.cpp
    DFG/Transforms/SinkTransposes.cpp
    DFG/Transforms/SizeValues.cpp
  LINK HeadraceDFG HeadraceEvaluator)

headrace_library(HeadraceHost SOURCES Host/IR/Host.cpp LINK HeadraceSupport)

headrace_library(HeadracePluginDialect SOURCES Plugin/IR/Plugin.cpp LINK HeadraceDFG)
