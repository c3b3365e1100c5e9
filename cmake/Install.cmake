# What `cmake --install` lays out. Every path in it is relative, so the tree can be moved.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Headrace)

# headrace_install(TARGET NAME): installs TARGET, which other projects know as Headrace::NAME.
function(headrace_install target name)
  cmake_parse_arguments(ARG "" "EXPORT" "" ${ARGN})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS ${target} EXPORT Headrace${ARG_EXPORT}Targets
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endfunction()

add_library(HeadraceHeaders INTERFACE)
headrace_install(HeadraceHeaders Headers)
headrace_install(HeadraceRuntimeShared Runtime)
headrace_install(HeadraceRuntime RuntimeStatic)
set_target_properties(HeadraceRuntimeShared PROPERTIES INSTALL_RPATH $ORIGIN)
install(DIRECTORY include/headrace-c TYPE INCLUDE)

# What a C program must add to the static runtime.
set(static_needs ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM static_needs ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
list(APPEND static_needs ${CMAKE_DL_LIBS} -pthread)
list(TRANSFORM static_needs PREPEND -l REGEX "^[^-/]")
target_link_libraries(HeadraceRuntime INTERFACE "$<INSTALL_INTERFACE:${static_needs}>")

list(JOIN static_needs " " static_flags)
file(RELATIVE_PATH prefix_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" prefix_from_pc ${prefix_from_pc})
configure_file(cmake/headrace-runtime.pc.in package/headrace-runtime.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/headrace-runtime.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(HEADRACE_BUILD_COMPILER)
  # A wheel has its own copies of LLVM and the other libraries in the folder `headrace`.
  file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  foreach(tool compile opt run translate)
    headrace_install(headrace-${tool} headrace-${tool})
    set_target_properties(headrace-${tool} PROPERTIES
      INSTALL_RPATH "$ORIGIN/${lib_from_bin};$ORIGIN/${lib_from_bin}/headrace")
  endforeach()

  # An export of its own, because only the projects that use it should need MLIR.
  headrace_install(HeadraceCompiler Compiler EXPORT Compiler)
  set_target_properties(HeadraceCompiler PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/headrace")
  install(EXPORT HeadraceCompilerTargets NAMESPACE Headrace:: DESTINATION ${package_dir})
  install(DIRECTORY include/headrace ${PROJECT_BINARY_DIR}/include/headrace TYPE INCLUDE
          FILES_MATCHING PATTERN *.h PATTERN *.td PATTERN *.h.inc PATTERN CMakeFiles EXCLUDE)
endif()

install(EXPORT HeadraceTargets NAMESPACE Headrace:: DESTINATION ${package_dir})
configure_file(cmake/HeadraceConfig.cmake.in package/HeadraceConfig.cmake @ONLY)
# A project for a 32-bit target uses the tools and the headers of a 64-bit machine.
write_basic_package_version_file(package/HeadraceConfigVersion.cmake
  COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES cmake/HeadraceAddModel.cmake ${PROJECT_BINARY_DIR}/package/HeadraceConfig.cmake
              ${PROJECT_BINARY_DIR}/package/HeadraceConfigVersion.cmake
        DESTINATION ${package_dir})

# The component that pyproject.toml asks for: the module, and the whole tree as a Python package.
if(TARGET HeadracePython)
  set(wheel_only COMPONENT Wheel EXCLUDE_FROM_ALL)
  set(libraries $ORIGIN/headrace_sdk/${CMAKE_INSTALL_LIBDIR})
  set_target_properties(HeadracePython PROPERTIES INSTALL_RPATH "${libraries};${libraries}/headrace")
  install(TARGETS HeadracePython DESTINATION . ${wheel_only})
  # Type checkers read the stubs of an installed module only from a package of this name.
  install(FILES python/_headrace.pyi DESTINATION _headrace-stubs RENAME __init__.pyi ${wheel_only})
  install(FILES python/headrace_sdk/__init__.py DESTINATION headrace_sdk ${wheel_only})
  install(CODE "
    include([[${PROJECT_SOURCE_DIR}/cmake/Bundle.cmake]])
    headrace_bundle(BUILD [[${PROJECT_BINARY_DIR}]] PREFIX \"\${CMAKE_INSTALL_PREFIX}/headrace_sdk\"
                    LIBDIR [[${CMAKE_INSTALL_LIBDIR}]] LIBRARY [[$<TARGET_FILE:HeadraceCompiler>]])"
    ${wheel_only})
endif()
