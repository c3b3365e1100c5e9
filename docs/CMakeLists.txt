headrace_executable(list-ops SOURCES ListOps.cpp LINK HeadraceOpLibrary)
set_target_properties(list-ops PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(script -DGENERATED=${PROJECT_BINARY_DIR}/include/headrace -DLIST_OPS=$<TARGET_FILE:list-ops>
           -P ${CMAKE_CURRENT_SOURCE_DIR}/WriteReference.cmake)

add_custom_target(headrace-docs
  COMMAND ${CMAKE_COMMAND} ${script}
  COMMENT "Writing docs/reference"
  VERBATIM)
add_dependencies(headrace-docs HeadraceTableGen list-ops)

add_test(NAME reference-docs COMMAND ${CMAKE_COMMAND} -DCHECK=ON ${script})
