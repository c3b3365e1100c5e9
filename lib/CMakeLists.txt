foreach(part Support Dialect Evaluator OpLibrary Formats Conversion Codegen Runtime Driver Graph)
  add_subdirectory(${part})
endforeach()

# The whole compiler as libheadrace.so. The tools, the Python module and C++ plugins all link to it,
# so a plugin finds the same op library and passes whichever of them loads it.
add_library(HeadraceCompiler SHARED $<TARGET_OBJECTS:HeadraceRuntimeObjects>)
get_property(parts GLOBAL PROPERTY HEADRACE_LIBRARIES)
foreach(part ${parts})
  target_sources(HeadraceCompiler PRIVATE $<TARGET_OBJECTS:${part}>)
endforeach()
target_link_libraries(HeadraceCompiler PRIVATE ${parts}
                      PUBLIC $<BUILD_INTERFACE:HeadraceCompilerOptions>)
set_target_properties(HeadraceCompiler PROPERTIES
  OUTPUT_NAME headrace INSTALL_RPATH_USE_LINK_PATH ON)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Calls within the library are direct, so it loads faster.
  target_link_options(HeadraceCompiler PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,defs)
endif()
