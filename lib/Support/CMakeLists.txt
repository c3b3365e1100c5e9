headrace_library(HeadraceSupport SOURCES Files.cpp IndexBuilder.cpp IndexExpr.cpp InputFiles.cpp StagedFile.cpp)
