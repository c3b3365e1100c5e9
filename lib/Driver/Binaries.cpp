#include "headrace/Driver/Artifacts.h"
#include "headrace/Support/Files.h"
#include "headrace/Support/StagedFile.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/TargetParser/Host.h"

namespace headrace {

static Error writeArchive(llvm::MemoryBufferRef object, StringRef path) {
  llvm::NewArchiveMember member(object);
  return writeFile(path, [&](raw_ostream &out) {
    return llvm::writeArchiveToStream(out, member, llvm::SymtabWritingMode::NormalSymtab,
                                      member.detectKindFromObject(), /*Deterministic=*/true,
                                      /*Thin=*/false);
  });
}

static Error writeSharedLibrary(llvm::MemoryBufferRef object, StringRef path, StringRef triple) {
  std::optional<std::string> chosen = llvm::sys::Process::GetEnv("CC");
  llvm::Triple host(llvm::sys::getProcessTriple()), target(llvm::Triple::normalize(triple));
  if (!chosen && !triple.empty() &&
      (target.getArch() != host.getArch() || target.getObjectFormat() != host.getObjectFormat()))
    return makeError("to link a shared library for '" + triple +
                     "', set CC to a C compiler for it");
  std::string command = chosen.value_or("cc");
  SmallVector<StringRef> arguments;
  llvm::SplitString(command, arguments);
  auto program = llvm::sys::findProgramByName(arguments.empty() ? "cc" : arguments.front());
  if (!program || arguments.empty())
    return makeError("cannot find the C compiler '" + command + "', which links shared libraries");

  SmallString<128> input, output;
  if (std::error_code code = llvm::sys::fs::createTemporaryFile("headrace", "o", input))
    return llvm::createFileError(path, code);
  llvm::FileRemover removeInput(input);
  if (Error error = writeFile(input, object.getBuffer()))
    return error;
  if (std::error_code code = llvm::sys::fs::createTemporaryFile("headrace", "so", output))
    return llvm::createFileError(path, code);
  llvm::FileRemover removeOutput(output);
  arguments.append({"-shared", "-o", output, input, "-lm"});
  if (llvm::sys::ExecuteAndWait(*program, arguments) != 0)
    return makeError("'" + command + "' could not link '" + path + "'");
  auto library = llvm::MemoryBuffer::getFile(output);
  if (!library)
    return llvm::createFileError(output, library.getError());
  auto file = StagedFile::create(path, (*library)->getBuffer(), llvm::sys::fs::all_all);
  return file ? file->commit() : file.takeError();
}

bool isBinaryPath(StringRef path) {
  return llvm::is_contained({".o", ".a", ".so"}, llvm::sys::path::extension(path));
}

static Error writeBinary(llvm::MemoryBufferRef object, StringRef path, StringRef triple) {
  if (path.ends_with(".a"))
    return writeArchive(object, path);
  if (path.ends_with(".so"))
    return writeSharedLibrary(object, path, triple);
  return writeFile(path, object.getBuffer());
}

Error writeArtifacts(const Compiled &compiled, StringRef path, const CompileOptions &options) {
  SmallString<128> headerPath(path);
  llvm::sys::path::replace_extension(headerPath, "h");
  auto header = StagedFile::create(headerPath, generateHeader(compiled, options.name));
  if (Error error =
          header ? writeBinary(*compiled.contents, path, options.triple) : header.takeError())
    return error;
  return header->commit();
}

} // namespace headrace
