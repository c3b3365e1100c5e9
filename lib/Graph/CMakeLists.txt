headrace_library(HeadraceGraph
  SOURCES
    Call.cpp
    Deployment.cpp
    Devices.cpp
    DiskCache.cpp
    Evaluation.cpp
    Gradients.cpp
    Graph.cpp
    GraphDef.cpp
    Inference.cpp
    Parts.cpp
    Run.cpp
    Session.cpp
    Stages.cpp
    Subgraph.cpp
    TaskGraph.cpp
    Transfers.cpp
  LINK HeadraceDriver)
target_compile_definitions(HeadraceGraph PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
# These are most of the time of a tiny step.
set_source_files_properties(Call.cpp Run.cpp Session.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
