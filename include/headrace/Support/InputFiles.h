#ifndef HEADRACE_SUPPORT_INPUTFILES_H
#define HEADRACE_SUPPORT_INPUTFILES_H

#include "headrace/Support/LLVM.h"

#include <set>

namespace headrace {

/// Collects the paths of the files that this thread reads while it exists, so that a build system
/// can watch them. A model may have many: shards of a checkpoint, or ONNX's external data.
class InputFiles {
public:
  InputFiles();
  ~InputFiles();
  InputFiles(const InputFiles &) = delete;
  InputFiles &operator=(const InputFiles &) = delete;

  /// Each reader calls this for a file that it has opened.
  static void note(const Twine &path);

  /// Writes a rule for Make or Ninja, which says that `target` depends on the files.
  Error writeDepfile(StringRef path, StringRef target) const;

private:
  std::set<std::string> paths;
  InputFiles *outer;
};

} // namespace headrace

#endif
