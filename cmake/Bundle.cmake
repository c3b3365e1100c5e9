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

  # Under its own name, a copy of zlib would also be given to whatever else in the process asks for
  # that. LLVM and MLIR keep theirs, so that a C++ plugin uses these and does not load a second pair.
  set(folder ${ARG_PREFIX}/${ARG_LIBDIR}/headrace)
  file(MAKE_DIRECTORY ${folder})
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    set(copy ${name})
    if(NOT name MATCHES "^lib(LLVM|MLIR)")
      string(REGEX REPLACE "\\.so" "-headrace.so" copy ${name})
      list(APPEND renamings --replace-needed ${name} ${copy})
    endif()
    message(STATUS "Bundling: ${library}")
    execute_process(COMMAND ${patchelf} --set-soname ${copy} --output ${folder}/${copy} ${library}
                    COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${patchelf} --set-rpath $ORIGIN ${folder}/${copy} COMMAND_ERROR_IS_FATAL ANY)
    list(APPEND dependents ${folder}/${copy})
  endforeach()
  cmake_path(GET ARG_LIBRARY FILENAME name)
  execute_process(COMMAND ${patchelf} ${renamings} ${dependents} ${ARG_PREFIX}/${ARG_LIBDIR}/${name}
                  COMMAND_ERROR_IS_FATAL ANY)
endfunction()
