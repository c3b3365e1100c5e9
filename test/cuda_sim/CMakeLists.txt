add_library(headrace_cuda_sim SHARED
  Accesses.cpp Collectives.cpp Driver.cpp Executor.cpp Floats.cpp Integers.cpp Memory.cpp Moves.cpp
  Parser.cpp)
target_include_directories(headrace_cuda_sim SYSTEM PUBLIC ${CUDA_HEADER_DIR})
# It only runs where it is built. A product and a sum must round separately, as PTX says.
target_compile_options(headrace_cuda_sim PRIVATE -O2 -march=native -ffp-contract=off)
if(HEADRACE_SANITIZE)
  # It stands for a driver, which would not be instrumented either.
  target_compile_options(headrace_cuda_sim PRIVATE -fno-sanitize=all -g0)
endif()

add_executable(cuda-sim-tests test/DriverTest.cpp)
target_link_libraries(cuda-sim-tests PRIVATE headrace_cuda_sim GTest::gtest_main)
set_target_properties(cuda-sim-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME cuda-sim-tests COMMAND cuda-sim-tests)
