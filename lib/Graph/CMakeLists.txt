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
    Session.cpp
    Stages.cpp
    Subgraph.cpp
  LINK HeadraceDriver)
target_compile_definitions(HeadraceGraph PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
