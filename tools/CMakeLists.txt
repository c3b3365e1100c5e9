foreach(tool headrace-compile headrace-opt headrace-run headrace-translate)
  headrace_executable(${tool} SOURCES ${tool}.cpp LINK HeadraceCompiler)
  target_compile_definitions(${tool}-objects PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
endforeach()
