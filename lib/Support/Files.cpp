#include "headrace/Support/Files.h"

#include "headrace/Support/InputFiles.h"
#include "headrace/Support/StagedFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

namespace headrace {

Expected<std::unique_ptr<llvm::MemoryBuffer>> mapFile(const Twine &path) {
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!file)
    return llvm::createFileError(path, file.getError());
  InputFiles::note(path);
  return std::move(*file);
}

static Error writeInPlace(StringRef path, function_ref<Error(raw_ostream &)> write) {
  std::error_code code;
  llvm::raw_fd_ostream out(path, code);
  if (code)
    return llvm::errorCodeToError(code);
  Error written = write(out);
  out.flush();
  code = out.error();
  // A stream that is left with an error ends the process.
  out.clear_error();
  return llvm::joinErrors(std::move(written), llvm::errorCodeToError(code));
}

Error writeFile(StringRef path, function_ref<Error(raw_ostream &)> write) {
  // Renaming over a device or a pipe would replace it, not write to it.
  if (path == "-" || llvm::sys::fs::is_other(llvm::sys::fs::file_status(
                         llvm::sys::fs::get_file_type(path, /*Follow=*/true)))) {
    Error error = writeInPlace(path, write);
    return error ? llvm::createFileError(path, std::move(error)) : Error::success();
  }
  Expected<StagedFile> file = StagedFile::create(path, write);
  return file ? file->commit() : file.takeError();
}

Error writeFile(StringRef path, StringRef contents) {
  return writeFile(path, [&](raw_ostream &out) {
    out << contents;
    return Error::success();
  });
}

} // namespace headrace
