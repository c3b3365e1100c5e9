#include "SavedStages.h"

#include "headrace/Support/Files.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/FileSystem.h"

namespace headrace {

Expected<std::unique_ptr<SavedStages>> SavedStages::create(StringRef folder) {
  if (std::error_code code =
          llvm::sys::fs::create_directories(folder, true, llvm::sys::fs::all_all))
    return llvm::createFileError(folder, code);
  if (!llvm::sys::fs::is_directory(folder))
    return llvm::createFileError(folder, std::make_error_code(std::errc::not_a_directory));
  return std::make_unique<SavedStages>(folder);
}

void SavedStages::finishStep(StringRef name, ModuleOp module) {
  // Shapes, axes and paddings are smaller than this.
  constexpr int64_t kMaxElements = 32;
  // Some weights have become strings, which the printer would not leave out.
  SmallVector<std::pair<LLVM::GlobalOp, Attribute>> hidden;
  for (auto global : module.getOps<LLVM::GlobalOp>())
    if (auto bytes = dyn_cast_if_present<StringAttr>(global.getValueOrNull());
        bytes && global.getAlignment() > 1U && bytes.size() > 4 * kMaxElements)
      hidden.emplace_back(global, global.removeValueAttr());
  noteCode((name + ".mlir").str(), [&](raw_ostream &out) {
    module.print(out, OpPrintingFlags()
                          .elideLargeElementsAttrs(kMaxElements)
                          .elideLargeResourceString(0)
                          .enableDebugInfo()
                          .assumeVerified());
  });
  for (auto [global, bytes] : hidden)
    global.setValueAttr(bytes);
}

void SavedStages::noteCode(StringRef name, function_ref<void(raw_ostream &)> print) {
  if (problem)
    return;
  std::string path = llvm::formatv("{0}/{1:D2}-{2}", folder, count++, name);
  if (Error error = writeFile(path, [&](raw_ostream &out) {
        print(out);
        return Error::success();
      }))
    problem = std::move(error);
}

} // namespace headrace
