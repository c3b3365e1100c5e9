#ifndef HEADRACE_SUPPORT_SHAREDLIBRARY_H
#define HEADRACE_SUPPORT_SHAREDLIBRARY_H

#include "headrace/Support/LLVM.h"

namespace headrace {

/// A handle for dlsym. The library is closed when the last copy goes.
Expected<std::shared_ptr<void>> openSharedLibrary(StringRef path);

} // namespace headrace

#endif
