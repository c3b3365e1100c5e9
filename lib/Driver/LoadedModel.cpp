#include "headrace/Driver/LoadedModel.h"

#include "headrace-c/runtime.h"
#include "headrace/Codegen/CPU/Target.h"
#include "headrace/Formats/Signatures.h"
#include "headrace/OpLibrary/Plugins.h"
#include "headrace/Support/SharedLibrary.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

#include <dlfcn.h>

namespace headrace {

static constexpr const char *kDescriptor = "headrace_default_model";

Expected<LoadedModel> LoadedModel::create(std::shared_ptr<void> code, const void *descriptor) {
  LoadedModel loaded;
  loaded.code = std::move(code);
  loaded.model = static_cast<const headrace_model *>(descriptor);
  if (!loaded.model)
    return makeError("this library was not made by headrace-compile");
  if (loaded.model->abi_version > HEADRACE_ABI_VERSION)
    return makeError("this library has ABI version " + Twine(loaded.model->abi_version) +
                     ", and this Headrace supports versions up to " + Twine(HEADRACE_ABI_VERSION) +
                     "; upgrade Headrace, or compile the model again");
  return loaded;
}

Expected<LoadedModel> LoadedModel::fromObject(std::unique_ptr<llvm::MemoryBuffer> object) {
  cpu::initializeTargets();
  auto jit = llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create();
  if (!jit)
    return jit.takeError();
  llvm::orc::SymbolMap kernels;
  for (const auto &[symbol, address] : plugins::getKernels())
    kernels[(*jit)->mangleAndIntern(symbol)] = {llvm::orc::ExecutorAddr::fromPtr(address),
                                                llvm::JITSymbolFlags::Exported};
  if (Error error =
          (*jit)->getProcessSymbolsJITDylib()->define(llvm::orc::absoluteSymbols(kernels)))
    return error;
  if (Error error = (*jit)->addObjectFile((*jit)->getMainJITDylib(), std::move(object)))
    return error;
  Expected<llvm::orc::ExecutorAddr> descriptor = (*jit)->lookup(kDescriptor);
  if (!descriptor)
    return descriptor.takeError();
  return create(std::move(*jit), descriptor->toPtr<const void *>());
}

Expected<LoadedModel> LoadedModel::fromSharedLibrary(StringRef path) {
  plugins::exposeKernels();
  Expected<std::shared_ptr<void>> library = openSharedLibrary(path);
  if (library)
    return create(*library, dlsym(library->get(), kDescriptor));
  return llvm::handleErrors(library.takeError(), [](const llvm::StringError &error) {
    bool lacksSymbol = StringRef(error.getMessage()).contains("undefined symbol");
    return makeError(
        error.getMessage() +
        (lacksSymbol ? "; if that is a plugin's kernel, load the plugin with --plugin" : ""));
  });
}

Error LoadedModel::selectEntry(StringRef name) {
  auto names =
      llvm::map_to_vector(ArrayRef(model->entries, model->entry_count),
                          [](const headrace_entry_info *info) { return StringRef(info->name); });
  return chooseSignature(names, name).moveInto(entry);
}

Error LoadedModel::check(int status) const {
  if (status == HEADRACE_OK)
    return Error::success();
  return makeError(status == HEADRACE_DEVICE_ERROR ? headrace_last_error() : model->error(status));
}

} // namespace headrace
