add_library(headrace_cuda_sim SHARED
  Accesses.cpp Collectives.cpp Driver.cpp Executor.cpp Floats.cpp Integers.cpp Memory.cpp Moves.cpp
  Parser.cpp)
target_include_directories(headrace_cuda_sim SYSTEM PRIVATE ${CUDA_HEADER_DIR})
# It only runs where it is built. A product and a sum must round separately, as PTX says.
target_compile_options(headrace_cuda_sim PRIVATE -O2 -march=native -ffp-contract=off)
