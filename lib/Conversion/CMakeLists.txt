headrace_library(HeadraceConversion
  SOURCES
    DFGToLinalg/DFGToLinalg.cpp
    DFGToLinalg/Elementwise.cpp
    DFGToLinalg/Lowering.cpp
    DFGToLinalg/Movement.cpp
    DFGToLinalg/PluginCalls.cpp
    DFGToLinalg/Reductions.cpp
    DFGToLinalg/Sequential.cpp
    DFGToLinalg/Sources.cpp
  LINK HeadraceDFG HeadraceHost HeadracePluginDialect)
