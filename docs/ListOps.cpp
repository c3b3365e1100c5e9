// Prints the reference page of the op library, for WriteReference.cmake.
#include "headrace/OpLibrary/Registry.h"
#include "llvm/Support/Path.h"

#include <map>

using namespace headrace;

/// Turns "ControlFlow" into "Control flow".
static std::string toWords(StringRef name) {
  std::string words = llvm::convertToSnakeFromCamelCase(name);
  llvm::replace(words, '_', ' ');
  words.front() = llvm::toUpper(words.front());
  return words;
}

int main() {
  // An op's folder is its source format, and its file is its family.
  std::map<StringRef, std::map<std::string, SmallVector<StringRef>>> formats;
  const ops::Registry &registry = ops::Registry::get();
  for (StringRef name : registry.getNames()) {
    namespace path = llvm::sys::path;
    StringRef file = registry.find(name)->sourceFile;
    formats[path::filename(path::parent_path(file))][toWords(path::stem(file))].push_back(name);
  }

  llvm::outs() << "# Supported ops\n\n"
                  "Elements are booleans, signed and unsigned integers of 8 to 64 bits, float16, "
                  "bfloat16, float32 and float64.\n"
                  "A few ops differ from [TensorFlow's](../differences.md#ops) or "
                  "[ONNX's](../onnx.md#what-is-read). `headrace-compile --list MODEL` names\n"
                  "those that a model needs and that are missing here.\n";
  for (const auto &[format, families] : formats) {
    llvm::outs() << "\n## " << format << "\n\n| Family | Ops |\n| --- | --- |\n";
    for (const auto &[family, names] : families)
      llvm::outs() << "| " << family << " | " << llvm::join(names, ", ") << " |\n";
  }
}
