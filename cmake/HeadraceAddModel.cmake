# headrace_add_model(target MODEL path
#                    [NAME symbol] [INPUTS name[=shape]...] [OUTPUTS name...] [SIGNATURES key...]
#                    [CONSTANTS name=value...] [DEVICE cpu|cuda] [TRIPLE triple] [CPU name...]
#                    [PLUGINS library-or-target...] [OPTIONS flag...] [DEPENDS file-or-target...])
#
# Compiles a model whenever a file of it changes. If `target` exists, the object joins it, and NAME
# defaults to the model's file name. Otherwise `target` becomes a static library, and is the default
# NAME. Either way, "NAME.h" can be included.
function(headrace_add_model target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "MODEL;NAME;DEVICE;TRIPLE"
                        "INPUTS;OUTPUTS;SIGNATURES;CONSTANTS;CPU;PLUGINS;OPTIONS;DEPENDS")
  if(DEFINED ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "headrace_add_model(${target}): unknown arguments: ${ARG_UNPARSED_ARGUMENTS}")
  elseif(NOT DEFINED ARG_MODEL)
    message(FATAL_ERROR "headrace_add_model(${target}): expected MODEL and a file or a folder")
  endif()
  get_filename_component(model "${ARG_MODEL}" ABSOLUTE)

  if(NOT DEFINED ARG_NAME)
    set(ARG_NAME ${target})
    if(TARGET ${target})
      get_filename_component(ARG_NAME "${model}" NAME_WLE)
    endif()
    string(MAKE_C_IDENTIFIER "${ARG_NAME}" ARG_NAME)
  endif()

  if(TARGET Headrace::headrace-compile)
    set(compiler Headrace::headrace-compile)
    # The tool is a thin front of this library.
    get_filename_component(compiler_library "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../libheadrace.so" ABSOLUTE)
  else()
    find_program(HEADRACE_COMPILE headrace-compile REQUIRED NO_CMAKE_FIND_ROOT_PATH)
    set(compiler "${HEADRACE_COMPILE}")
    set(compiler_library "")
  endif()
  if(CMAKE_CROSSCOMPILING AND NOT DEFINED ARG_TRIPLE)
    _headrace_get_triple(ARG_TRIPLE)
  endif()

  set(flags --name ${ARG_NAME})
  set(keywords INPUTS OUTPUTS SIGNATURES CONSTANTS DEVICE TRIPLE CPU)
  set(spellings input output signature const device target cpu)
  foreach(keyword flag IN ZIP_LISTS keywords spellings)
    list(TRANSFORM ARG_${keyword} PREPEND "--${flag}=")
    list(APPEND flags ${ARG_${keyword}})
  endforeach()
  foreach(plugin IN LISTS ARG_PLUGINS)
    if(TARGET ${plugin})
      set(plugin $<TARGET_FILE:${plugin}>)
    else()
      get_filename_component(plugin "${plugin}" ABSOLUTE)
    endif()
    list(APPEND flags "--plugin=${plugin}")
    list(APPEND ARG_DEPENDS "${plugin}")
  endforeach()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/headrace-models/${target}")
  set(stem "${folder}/${ARG_NAME}")
  get_source_file_property(is_taken "${stem}.o" EXTERNAL_OBJECT)
  if(is_taken)
    message(FATAL_ERROR "headrace_add_model(${target}): it already has a model named '${ARG_NAME}'; set NAME")
  endif()
  # The depfile has every file that was read. This is for a model that the project itself generates.
  if(NOT IS_DIRECTORY "${model}" AND NOT EXISTS "${model}.meta")
    list(APPEND ARG_DEPENDS "${model}")
  endif()
  add_custom_command(OUTPUT "${stem}.o" "${stem}.h"
    COMMAND ${CMAKE_COMMAND} -E make_directory "${folder}"
    COMMAND ${compiler} "${model}" ${flags} ${ARG_OPTIONS} -o "${stem}.o" --depfile "${stem}.d"
    DEPENDS ${compiler} ${compiler_library} ${ARG_DEPENDS}
    DEPFILE "${stem}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling model ${ARG_MODEL}"
    VERBATIM)
  set_source_files_properties("${stem}.o" PROPERTIES EXTERNAL_OBJECT TRUE)

  if(NOT TARGET ${target})
    add_library(${target} STATIC)
    _headrace_get_language(language)
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE ${language})
  endif()
  get_target_property(target_folder ${target} SOURCE_DIR)
  if(NOT target_folder STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    # A custom command serves only the targets of its own folder.
    add_custom_target(${target}-${ARG_NAME}-model DEPENDS "${stem}.o")
    add_dependencies(${target} ${target}-${ARG_NAME}-model)
    set_source_files_properties("${stem}.o" "${stem}.h" TARGET_DIRECTORY ${target} PROPERTIES GENERATED TRUE)
  endif()
  target_sources(${target} PRIVATE "${stem}.o" "${stem}.h")
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  # target_link_libraries would bind the caller to one of its two signatures.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES -lm)
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES -lm)
endfunction()

function(_headrace_get_language result)
  if(CMAKE_C_COMPILER_LOADED)
    set(${result} C PARENT_SCOPE)
  else()
    set(${result} CXX PARENT_SCOPE)
  endif()
endfunction()

# The system that the project's own compiler builds for.
function(_headrace_get_triple result)
  _headrace_get_language(language)
  set(triple "${CMAKE_${language}_COMPILER_TARGET}")
  if(NOT triple)
    execute_process(COMMAND "${CMAKE_${language}_COMPILER}" -dumpmachine OUTPUT_VARIABLE triple
                    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  endif()
  set(${result} ${triple} PARENT_SCOPE)
endfunction()
