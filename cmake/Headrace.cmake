# What every part of the compiler is built with. The runtime does not use it.
add_library(HeadraceCompilerOptions INTERFACE)
target_include_directories(HeadraceCompilerOptions INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(HeadraceCompilerOptions SYSTEM INTERFACE
  ${PROJECT_BINARY_DIR}/include ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
# The compiler's time goes into libLLVM and libMLIR, so a higher level would only slow the build.
target_compile_options(HeadraceCompilerOptions INTERFACE $<$<CONFIG:Release>:-O1>)
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  # Without the timestamp, ccache can reuse what was built on the precompiled header.
  target_compile_options(HeadraceCompilerOptions INTERFACE "SHELL:-Xclang -fno-pch-timestamp")
endif()
if(TARGET MLIR AND TARGET LLVM)
  target_link_libraries(HeadraceCompilerOptions INTERFACE MLIR LLVM)
else()
  get_property(mlir_libraries GLOBAL PROPERTY MLIR_ALL_LIBS)
  llvm_map_components_to_libnames(llvm_libraries
    ${LLVM_TARGETS_TO_BUILD} asmparser linker object orcjit passes)
  target_link_libraries(HeadraceCompilerOptions INTERFACE ${mlir_libraries} ${llvm_libraries})
endif()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(HeadracePrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(HeadracePrecompiled PRIVATE HeadraceCompilerOptions)
target_precompile_headers(HeadracePrecompiled PRIVATE ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)
add_dependencies(HeadracePrecompiled HeadraceTableGen)

# headrace_library(NAME SOURCES file... [LINK library...])
function(headrace_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC ${ARG_LINK} HeadraceCompilerOptions)
  target_precompile_headers(${name} REUSE_FROM HeadracePrecompiled)
  add_dependencies(${name} HeadraceTableGen)
  set_property(GLOBAL APPEND PROPERTY HEADRACE_LIBRARIES ${name})
  if(HEADRACE_SANITIZE)
    # A folder that is one unit instantiates MLIR's templates once, which saves most of the build.
    set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    foreach(source ${ARG_SOURCES})
      cmake_path(GET source PARENT_PATH folder)
      string(MAKE_C_IDENTIFIER "in/${folder}" group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
  endif()
endfunction()

# headrace_executable(NAME SOURCES file... [LINK library...])
function(headrace_executable name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  # The precompiled header is built as library code, and only library code can share it.
  add_library(${name}-objects OBJECT ${ARG_SOURCES})
  target_link_libraries(${name}-objects PUBLIC ${ARG_LINK} HeadraceCompilerOptions)
  target_precompile_headers(${name}-objects REUSE_FROM HeadracePrecompiled)
  add_dependencies(${name}-objects HeadraceTableGen)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE ${name}-objects)
  set_target_properties(${name} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

# headrace_embed(TARGET FILE): makes the text of FILE a string literal in "<file name>.inc".
function(headrace_embed target file)
  get_filename_component(path ${file} ABSOLUTE)
  get_filename_component(name ${file} NAME)
  file(READ ${path} text)
  file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/embedded/${name}.inc
       CONTENT "R\"embedded(${text})embedded\"\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()
