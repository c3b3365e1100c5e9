# Only the readers are instrumented. They cannot share the precompiled header, so they are compiled
# as one unit, and with the assertions of LLVM's headers.
get_target_property(readers HeadraceFormats SOURCES)
list(FILTER readers EXCLUDE REGEX "Dot|Export|EventFile|WriteCheckpoint")
list(TRANSFORM readers PREPEND ${PROJECT_SOURCE_DIR}/lib/Formats/)
add_executable(reader-fuzzer
  Readers.cpp ${readers} ${PROJECT_SOURCE_DIR}/lib/Dialect/DFG/Transforms/Feed.cpp)
target_compile_options(reader-fuzzer PRIVATE
  -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all -UNDEBUG
  -gline-tables-only "SHELL:-include ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h")
target_link_options(reader-fuzzer PRIVATE -fsanitize=fuzzer,address,undefined)
target_include_directories(reader-fuzzer PRIVATE
  ${PROJECT_SOURCE_DIR}/lib/Formats $<TARGET_PROPERTY:HeadraceFormats,INCLUDE_DIRECTORIES>)
set_target_properties(reader-fuzzer PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(HeadraceMutations STATIC Mutations.cpp)
target_link_libraries(HeadraceMutations PRIVATE protobuf::libprotobuf)
target_compile_options(HeadraceMutations PRIVATE -O1)
target_link_libraries(reader-fuzzer PRIVATE HeadraceMutations HeadraceFormats)
