#include "headrace/Driver/Compiler.h"
#include "headrace/Formats/ForeignFiles.h"
#include "headrace/Formats/Limits.h"
#include "headrace/Formats/ONNX.h"
#include "headrace/Support/InputFiles.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FileSystem.h"

namespace headrace {

/// Maps only the start, since the whole may not fit in the memory.
static std::string explainLargeFile(StringRef path) {
  constexpr uint64_t kStartBytes = 4096;
  auto start = llvm::MemoryBuffer::getFileSlice(path, kStartBytes, 0);
  if (auto other = start ? recognizeContents((*start)->getBuffer()) : std::nullopt)
    return "the file is " + other->str();
  return "the file is over 2 GiB, which is the limit; keep the weights in a checkpoint, or in "
         "ONNX's external data";
}

static Error checkMlir(llvm::MemoryBufferRef file) {
  if (isBytecode(file))
    return Error::success();
  StringRef text = file.getBuffer();
  if (auto other = text.contains('\0') ? recognizeContents(text) : std::nullopt)
    return makeError("the file is not MLIR but " + other->str());
  return checkMlirText(text);
}

OwningOpRef<ModuleOp> loadModel(StringRef given, MLIRContext *context,
                                const ImportOptions &options) {
  std::string found = findModelFile(given);
  StringRef path = found;
  auto fail = [&](const Twine &reason) {
    emitError(FileLineColLoc::get(context, path, 0, 0), reason);
    return nullptr;
  };
  if (std::optional<std::string> mistake = explainPath(path))
    return fail(*mistake);
  bool isMlir = path.ends_with(".mlir");
  if (uint64_t size = 0;
      !isMlir && !llvm::sys::fs::file_size(path, size) && size > kMaxMessageBytes)
    return fail(explainLargeFile(path));
  auto file =
      llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/isMlir);
  if (!file)
    return fail("cannot read the file: " + file.getError().message());
  InputFiles::note(path);
  if (!isMlir && !isOnnxFile(**file))
    return importTensorFlowModel(**file, options, context);
  if (!options.tags.empty() || !options.checkpoint.empty())
    return fail("--tags and --checkpoint are for TensorFlow's files");
  if (!isMlir)
    return importOnnx(**file, context);
  if (Error error = checkMlir(**file))
    return fail(llvm::toString(std::move(error)));
  StringRef source = (*file)->getBuffer();
  source.consume_front("\xef\xbb\xbf");
  return parseSourceString<ModuleOp>(source, context, path);
}

} // namespace headrace
