#ifndef HEADRACE_FORMATS_FOREIGNFILES_H
#define HEADRACE_FORMATS_FOREIGNFILES_H

#include "headrace/Support/LLVM.h"

#include <optional>

namespace headrace {

/// A kind of file that people give in place of a model or an array.
struct ForeignFile {
  /// Such as "a TensorFlow Lite model".
  StringRef what;
  /// How to get a model that Headrace reads.
  StringRef advice;

  std::string str() const { return (what + "; " + advice).str(); }
};

/// Looks only at the two ends. A model may by chance look like any of these, so this is for
/// explaining a failure.
std::optional<ForeignFile> recognizeContents(StringRef contents);

/// Says what `path` is and what to do, if it is a folder with no SavedModel, a checkpoint with no
/// graph, or one of the files that TensorFlow writes beside a model.
std::optional<std::string> explainPath(StringRef path);

} // namespace headrace

#endif
