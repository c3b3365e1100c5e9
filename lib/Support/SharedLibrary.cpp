#include "headrace/Support/SharedLibrary.h"

#include "headrace/Support/Files.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/TargetParser/Host.h"

#include <dlfcn.h>

namespace headrace {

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

Expected<std::shared_ptr<void>> openSharedLibrary(StringRef path) {
  if (Error error = checkLibrary(path))
    return error;
  // A bare name would be searched for among the system's libraries.
  SmallString<128> absolute(path);
  if (std::error_code code = llvm::sys::fs::make_absolute(absolute))
    return llvm::errorCodeToError(code);
  void *library = dlopen(absolute.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return makeError(dlerror());
  return std::shared_ptr<void>(library, dlclose);
}

} // namespace headrace
