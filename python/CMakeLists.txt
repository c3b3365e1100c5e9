find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(Python_EXECUTABLE ${Python3_EXECUTABLE})
find_package(Python COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/requirements-dev.txt)
if(SKBUILD AND NOT Python_FOUND)
  message(FATAL_ERROR "${Python_EXECUTABLE} lacks NumPy or its own headers (Debian: python3-dev).")
elseif(NOT Python_FOUND OR NOT nanobind_ROOT)
  message(WARNING "The Python module is left out: ${Python_EXECUTABLE} lacks nanobind, NumPy or "
                  "its own headers. Run ./dev build.")
  return()
endif()
find_package(nanobind CONFIG REQUIRED)

# A library of its own, because only code built with the same flags can share the precompiled header.
nanobind_build_library(nanobind-static AS_SYSINCLUDE)
headrace_library(HeadraceBindings
  SOURCES native/Conversions.cpp native/DeviceArray.cpp native/FileBindings.cpp
          native/GraphBindings.cpp native/PluginBindings.cpp native/PythonHost.cpp
          native/SessionBindings.cpp
  LINK HeadraceCompiler)
target_include_directories(HeadraceBindings SYSTEM PUBLIC
  $<TARGET_PROPERTY:nanobind-static,INTERFACE_INCLUDE_DIRECTORIES> ${Python_NumPy_INCLUDE_DIRS})

add_library(HeadracePython MODULE native/Module.cpp)
target_link_libraries(HeadracePython PRIVATE HeadraceBindings nanobind-static)
nanobind_extension(HeadracePython)
set_target_properties(HeadracePython PROPERTIES
  OUTPUT_NAME _headrace LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python)
