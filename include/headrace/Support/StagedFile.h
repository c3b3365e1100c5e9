#ifndef HEADRACE_SUPPORT_STAGEDFILE_H
#define HEADRACE_SUPPORT_STAGEDFILE_H

#include "headrace/Support/LLVM.h"

namespace headrace {

/// The next contents of a file, under a temporary name beside it. Staging all of a set of files
/// before committing any means that a full disk changes none. Errors name the file.
///
/// llvm::sys::fs::TempFile would take over the signals of the program that embeds the compiler.
class StagedFile {
public:
  /// The file will have the permissions of the one that it replaces, or else `permissions` less
  /// the umask.
  static Expected<StagedFile> create(StringRef path, function_ref<Error(raw_ostream &)> write,
                                     unsigned permissions = 0666);
  static Expected<StagedFile> create(StringRef path, StringRef contents,
                                     unsigned permissions = 0666);

  /// Deletes what killed processes have staged in `folder`.
  static void removeAbandoned(StringRef folder);

  StagedFile(StagedFile &&other) noexcept
      : path(std::move(other.path)), temporary(std::exchange(other.temporary, "")),
        descriptor(std::exchange(other.descriptor, -1)) {}
  /// Discards the contents, unless they were committed.
  ~StagedFile();

  /// Waits until the contents are on the disk.
  Error sync();
  Error commit();

private:
  explicit StagedFile(StringRef path) : path(path) {}

  std::string path, temporary;
  int descriptor = -1;
};

} // namespace headrace

#endif
