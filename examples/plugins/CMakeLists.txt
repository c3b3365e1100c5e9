cmake_minimum_required(VERSION 3.21)
project(Plugins C CXX)
find_package(Headrace REQUIRED COMPONENTS Compiler)

# A C plugin is built twice: as a library for the compiler, and into the application.
add_library(moving_average MODULE moving_average.c)
target_link_libraries(moving_average PRIVATE Headrace::Headers)

# A C++ plugin leaves only core ops, so the application needs nothing of it.
add_library(mish MODULE mish.cpp)
target_link_libraries(mish PRIVATE Headrace::Compiler)

add_library(drop_assertions MODULE drop_assertions.cpp)
target_link_libraries(drop_assertions PRIVATE Headrace::Compiler)

add_executable(smooth smooth.c moving_average.c)
target_link_libraries(smooth PRIVATE Headrace::Headers)
headrace_add_model(smooth MODEL model.pbtxt INPUTS signal=1,length PLUGINS moving_average mish)
