# Runs at install time, when a wheel is made.

# Installs the build folder BUILD under PREFIX, with a copy in LIBDIR/headrace of each library that
# LIBRARY loads, other than those of the C and C++ languages.
function(headrace_bundle)
  cmake_parse_arguments(PARSE_ARGV 0 ARG "" "BUILD;PREFIX;LIBDIR;LIBRARY" "")
  find_program(patchelf patchelf REQUIRED)
  execute_process(COMMAND ${CMAKE_COMMAND} --install ${ARG_BUILD} --prefix ${ARG_PREFIX}
                  OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${ARG_LIBRARY} RESOLVED_DEPENDENCIES_VAR libraries
       CONFLICTING_DEPENDENCIES_PREFIX ambiguous
       PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
  # Debian has libLLVM under two paths.
  foreach(name IN LISTS ambiguous_FILENAMES)
    list(GET ambiguous_${name} 0 library)
    list(APPEND libraries ${library})
  endforeach()

  # They keep their names, so a C++ plugin that was linked to the system's MLIR uses these instead
  # of loading a second one.
  set(folder ${ARG_PREFIX}/${ARG_LIBDIR}/headrace)
  file(MAKE_DIRECTORY ${folder})
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    message(STATUS "Bundling: ${library}")
    execute_process(COMMAND ${patchelf} --set-rpath $ORIGIN --output ${folder}/${name} ${library}
                    COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
endfunction()
