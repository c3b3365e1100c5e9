headrace_library(HeadraceDriver
  SOURCES
    Binaries.cpp
    CompileCommand.cpp
    Compiler.cpp
    DeviceCode.cpp
    Dispatch.cpp
    EntryPoints.cpp
    Exports.cpp
    Header.cpp
    Initializers.cpp
    Inspection/KernelCost.cpp
    Inspection/Plan.cpp
    Inspection/Progress.cpp
    Inspection/Report.cpp
    Inspection/ReportPage.cpp
    Inspection/SavedStages.cpp
    Invocation.cpp
    Listing.cpp
    LoadModel.cpp
    LoadedModel.cpp
    MachineCode.cpp
    ObjectBuilder.cpp
    Pipelines.cpp
    Platform.cpp
    RunCommand.cpp
    SignatureResolver.cpp
    Timeline.cpp
    Timing.cpp
    Tool.cpp
  LINK HeadraceCodegen HeadraceConversion HeadraceFormats HeadraceRuntime ${CMAKE_DL_LIBS})
headrace_embed(HeadraceDriver Support.ll)
headrace_embed(HeadraceDriver Inspection/Report.css)
headrace_embed(HeadraceDriver Inspection/Report.js)
