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
    Step.cpp
    Subgraph.cpp
    TaskGraph.cpp
    Transfers.cpp
    Translator.cpp
  LINK HeadraceDriver)
target_compile_definitions(HeadraceGraph PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
