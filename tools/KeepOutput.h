#ifndef HEADRACE_TOOLS_KEEPOUTPUT_H
#define HEADRACE_TOOLS_KEEPOUTPUT_H

#include "headrace/Support/LLVM.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/WithColor.h"

namespace headrace {

/// MLIR's drivers empty the file after `-o` as they start, and delete it if they fail. So if it
/// exists, `drive` finds another name in `arguments`, and that file replaces it after a success.
inline int keepOutputUnlessDone(MutableArrayRef<char *> arguments,
                                function_ref<LogicalResult()> drive) {
  namespace fs = llvm::sys::fs;
  SmallString<128> output, staged;
  std::string replacement;
  for (size_t i = 1; i < arguments.size() && staged.empty(); ++i) {
    auto [flag, path] = StringRef(arguments[i]).split('=');
    if (flag != "-o" && flag != "--o")
      continue;
    bool isJoined = !path.empty();
    if (!isJoined && i + 1 < arguments.size())
      path = arguments[++i];
    if (path == "-" || !fs::is_regular_file(path) || fs::real_path(path, output))
      break;
    fs::createUniquePath(".%%%%%%%%.tmp", staged, /*MakeAbsolute=*/false);
    staged.insert(staged.begin(), output.begin(), output.end());
    replacement = ((isJoined ? "-o=" : "") + staged).str();
    arguments[i] = replacement.data();
  }
  if (failed(drive()))
    return 1;
  if (std::error_code code = fs::exists(staged) ? fs::rename(staged, output) : std::error_code()) {
    llvm::WithColor::error() << output << ": " << code.message() << '\n';
    return 1;
  }
  return 0;
}

} // namespace headrace

#endif
