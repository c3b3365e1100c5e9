#include "headrace/Support/Files.h"

#include "headrace/Support/InputFiles.h"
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

/// A full disk must become an error; a stream that is left with one ends the process.
static Error finish(llvm::raw_fd_ostream &out, Error written) {
  out.flush();
  std::error_code code = out.error();
  out.clear_error();
  return llvm::joinErrors(std::move(written), llvm::errorCodeToError(code));
}

static Error replace(StringRef path, function_ref<Error(raw_ostream &)> write) {
  // Renaming over a device or a pipe would replace it, not write to it.
  if (path == "-" || llvm::sys::fs::is_other(llvm::sys::fs::file_status(
                         llvm::sys::fs::get_file_type(path, /*Follow=*/true)))) {
    std::error_code code;
    llvm::raw_fd_ostream out(path, code);
    return code ? llvm::errorCodeToError(code) : finish(out, write(out));
  }
  Expected<llvm::sys::fs::TempFile> temporary = llvm::sys::fs::TempFile::create(path + ".%%%%%%");
  if (!temporary)
    return temporary.takeError();
  llvm::raw_fd_ostream out(temporary->FD, /*shouldClose=*/false);
  if (Error error = finish(out, write(out)))
    return llvm::joinErrors(std::move(error), temporary->discard());
  return temporary->keep(path);
}

Error writeFile(StringRef path, function_ref<Error(raw_ostream &)> write) {
  if (llvm::sys::fs::is_directory(path))
    return llvm::createFileError(path, std::make_error_code(std::errc::is_a_directory));
  if (Error error = replace(path, write))
    return llvm::createFileError(path, std::move(error));
  return Error::success();
}

Error writeFile(StringRef path, StringRef contents) {
  return writeFile(path, [&](raw_ostream &out) {
    out << contents;
    return Error::success();
  });
}

} // namespace headrace
