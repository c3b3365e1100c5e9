# Builds everything with AddressSanitizer and UndefinedBehaviorSanitizer, and with the assertions of
# the C++ library and of LLVM's headers. LLVM's own libraries stay as they are.
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  message(FATAL_ERROR "HEADRACE_SANITIZE needs Clang, not ${CMAKE_CXX_COMPILER_ID}.")
endif()

# The runtime is a shared library, so that Python can load it before the module.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
                OUTPUT_VARIABLE asan OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET asan PARENT_PATH asan_folder)
set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -gline-tables-only -D_GLIBCXX_ASSERTIONS)
add_link_options(${sanitizers} -shared-libasan LINKER:-rpath,${asan_folder})
