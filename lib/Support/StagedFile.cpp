#include "headrace/Support/StagedFile.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <fcntl.h>
#include <random>
#include <sys/file.h>
#include <unistd.h>

namespace headrace {

namespace fs = llvm::sys::fs;

static constexpr StringLiteral kStagedPrefix = ".headrace-", kStagedSuffix = ".tmp";

Expected<StagedFile> StagedFile::create(StringRef path, function_ref<Error(raw_ostream &)> write,
                                        unsigned permissions) {
  if (fs::is_directory(path))
    return llvm::createFileError(path, std::make_error_code(std::errc::is_a_directory));
  std::random_device random;
  SmallString<128> temporary(llvm::sys::path::parent_path(path));
  llvm::sys::path::append(temporary, kStagedPrefix + llvm::utohexstr(random()) +
                                         llvm::utohexstr(random()) + kStagedSuffix);
  StagedFile file(path);
  if (std::error_code code = fs::openFileForWrite(temporary, file.descriptor, fs::CD_CreateNew,
                                                  fs::OF_None, permissions))
    return llvm::createFileError(path, code);
  file.temporary = temporary.str();
  // The lock ends with the process, which tells an abandoned file from one in use.
  flock(file.descriptor, LOCK_EX);
  if (llvm::ErrorOr<fs::perms> earlier = fs::getPermissions(path))
    std::ignore = fs::setPermissions(file.descriptor, *earlier);

  // A network file system may report a full disk only when a descriptor is closed.
  int copy = fcntl(file.descriptor, F_DUPFD_CLOEXEC, 0);
  if (copy < 0)
    return llvm::createFileError(path, llvm::errnoAsErrorCode());
  llvm::raw_fd_ostream out(copy, /*shouldClose=*/true);
  Error error = write(out);
  out.close();
  error = llvm::joinErrors(std::move(error), llvm::errorCodeToError(out.error()));
  // A stream that is left with an error ends the process.
  out.clear_error();
  if (error)
    return llvm::createFileError(path, std::move(error));
  return file;
}

Expected<StagedFile> StagedFile::create(StringRef path, StringRef contents, unsigned permissions) {
  auto write = [&](raw_ostream &out) {
    out << contents;
    return Error::success();
  };
  return create(path, write, permissions);
}

void StagedFile::removeAbandoned(StringRef folder) {
  std::error_code code;
  for (fs::directory_iterator file(folder, code), end; !code && file != end; file.increment(code)) {
    StringRef name = llvm::sys::path::filename(file->path());
    if (!name.starts_with(kStagedPrefix) || !name.ends_with(kStagedSuffix))
      continue;
    // An empty one may be about to be locked.
    int descriptor = open(file->path().c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0)
      continue;
    if (lseek(descriptor, 0, SEEK_END) > 0 && flock(descriptor, LOCK_EX | LOCK_NB) == 0)
      unlink(file->path().c_str());
    close(descriptor);
  }
}

StagedFile::~StagedFile() {
  if (!temporary.empty())
    unlink(temporary.c_str());
  if (descriptor >= 0)
    close(descriptor);
}

Error StagedFile::sync() {
  return fsync(descriptor) == 0 ? Error::success()
                                : llvm::createFileError(path, llvm::errnoAsErrorCode());
}

Error StagedFile::commit() {
  if (std::error_code code = fs::rename(temporary, path))
    return llvm::createFileError(path, code);
  temporary.clear();
  return Error::success();
}

} // namespace headrace
