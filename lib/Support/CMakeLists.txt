headrace_library(HeadraceSupport
  SOURCES Files.cpp IndexBuilder.cpp IndexExpr.cpp InputFiles.cpp SharedLibrary.cpp StagedFile.cpp)
