headrace_library(HeadraceEvaluator
  SOURCES Array.cpp Elementwise.cpp Evaluator.cpp Movement.cpp Random.cpp Reduction.cpp Sequential.cpp
  LINK HeadraceDFG)
