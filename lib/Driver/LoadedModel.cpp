#include "headrace/Driver/LoadedModel.h"

#include "headrace-c/runtime.h"
#include "headrace/Codegen/CPU/Target.h"
#include "headrace/Formats/Signatures.h"
#include "headrace/Support/Files.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/TargetParser/Host.h"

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
  if (Error error = (*jit)->addObjectFile((*jit)->getMainJITDylib(), std::move(object)))
    return error;
  Expected<llvm::orc::ExecutorAddr> descriptor = (*jit)->lookup(kDescriptor);
  if (!descriptor)
    return descriptor.takeError();
  return create(std::move(*jit), descriptor->toPtr<const void *>());
}

/// The dynamic loader takes a signal on a library that is cut short, and says that one for another
/// processor does not exist.
static Error checkLibrary(StringRef path) {
  auto file = mapFile(path);
  if (!file)
    return file.takeError();
  auto object = llvm::expectedToOptional(llvm::object::ObjectFile::createObjectFile(**file));
  if (!object)
    return makeError("the file is not a shared library, or is cut short or damaged");
  llvm::Triple host(llvm::sys::getProcessTriple());
  if ((*object)->getArch() != host.getArch())
    return makeError("this library is for " + llvm::Triple::getArchTypeName((*object)->getArch()) +
                     ", and this machine is " + host.getArchName());
  return Error::success();
}

Expected<LoadedModel> LoadedModel::fromSharedLibrary(StringRef path) {
  if (Error error = checkLibrary(path))
    return error;
  // A bare name would be searched for among the system's libraries.
  SmallString<128> absolute(path);
  if (std::error_code code = llvm::sys::fs::make_absolute(absolute))
    return llvm::errorCodeToError(code);
  void *library = dlopen(absolute.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return makeError(dlerror());
  return create(std::shared_ptr<void>(library, dlclose), dlsym(library, kDescriptor));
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
