#include "headrace/Support/InputFiles.h"

#include "headrace/Support/Files.h"
#include "llvm/Support/FileSystem.h"

#include <utility>

namespace headrace {

static thread_local InputFiles *collector = nullptr;

InputFiles::InputFiles() : outer(std::exchange(collector, this)) {}
InputFiles::~InputFiles() { collector = outer; }

void InputFiles::note(const Twine &path) {
  if (!collector)
    return;
  SmallString<128> absolute;
  path.toVector(absolute);
  // Without a working folder, the path as it was given is the best there is.
  std::ignore = llvm::sys::fs::make_absolute(absolute);
  collector->paths.emplace(absolute);
}

static Error printForMake(StringRef path, raw_ostream &out) {
  if (path.find_first_of("\\\n\r\t") != StringRef::npos)
    return makeError("a depfile cannot name '" + path +
                     "', which has a backslash, a tab or a line break");
  for (char c : path)
    out << (c == '$' ? "$" : c == ' ' || c == '#' ? "\\" : "") << c;
  return Error::success();
}

Error InputFiles::writeDepfile(StringRef path, StringRef target) const {
  return writeFile(path, [&](raw_ostream &out) -> Error {
    if (Error error = printForMake(target, out))
      return error;
    out << ':';
    for (const std::string &input : paths)
      if (Error error = printForMake(input, out << " \\\n  "))
        return error;
    out << '\n';
    return Error::success();
  });
}

} // namespace headrace
