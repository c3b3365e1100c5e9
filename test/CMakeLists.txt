find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_package(GTest REQUIRED)

# Without the CUDA Toolkit nothing compiles for a GPU, and the tests that need it are skipped.
find_path(CUDA_HEADER_DIR cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADER_DIR)
  add_subdirectory(cuda_sim)
endif()

if(CMAKE_CXX_COMPILER_ID MATCHES "Clang" AND NOT HEADRACE_SANITIZE)
  add_subdirectory(fuzz)
endif()

add_test(NAME lit
  COMMAND ${Python3_EXECUTABLE} -c "from lit.main import main; main()"
          -sv ${CMAKE_CURRENT_SOURCE_DIR}
          --param tools=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
          --param llvm_tools=${LLVM_TOOLS_BINARY_DIR}
          --param output=${CMAKE_CURRENT_BINARY_DIR})

# An executable of its own, which also shows that the runtime links without LLVM.
set(runtime_tests unit/RuntimeTest.cpp unit/SchedulerTest.cpp unit/SessionTest.cpp)
add_executable(runtime-tests ${runtime_tests})
target_link_libraries(runtime-tests PRIVATE HeadraceRuntime GTest::gtest_main)
target_compile_options(runtime-tests PRIVATE $<$<CONFIG:Release>:-O1>)

set(suites runtime-tests compiler-tests)
if(NOT HEADRACE_SANITIZE)
  # The same under ThreadSanitizer, for which the runtime is compiled again.
  get_target_property(runtime_sources HeadraceRuntimeObjects SOURCES)
  list(TRANSFORM runtime_sources PREPEND ${PROJECT_SOURCE_DIR}/lib/Runtime/)
  add_executable(runtime-race-tests ${runtime_tests} ${runtime_sources})
  target_include_directories(runtime-race-tests PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(runtime-race-tests PRIVATE GTest::gtest_main ${CMAKE_DL_LIBS})
  target_compile_options(runtime-race-tests PRIVATE -fsanitize=thread -O1 -g1)
  target_link_options(runtime-race-tests PRIVATE -fsanitize=thread)
  list(APPEND suites runtime-race-tests)
endif()

headrace_executable(compiler-tests
  SOURCES unit/EvaluatorTest.cpp unit/FormatsTest.cpp unit/IndexExprTest.cpp
  LINK HeadraceFormats GTest::gtest_main)
set_source_files_properties(unit/FormatsTest.cpp PROPERTIES
  COMPILE_DEFINITIONS HEADRACE_SAVED_MODELS="${CMAKE_CURRENT_SOURCE_DIR}/python/saved_models")

foreach(suite ${suites})
  set_target_properties(${suite} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${suite} COMMAND ${suite})
endforeach()

add_test(NAME pytest
  COMMAND ${Python3_EXECUTABLE} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/python
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(pytest PROPERTIES ENVIRONMENT HEADRACE_BUILD=${PROJECT_BINARY_DIR})
