#ifndef HEADRACE_LIB_CODEGEN_COMMON_OUTLINER_H
#define HEADRACE_LIB_CODEGEN_COMMON_OUTLINER_H

#include "Fusion.h"
#include "headrace/Dialect/Host/IR/Host.h"

namespace headrace::codegen {

/// Copies a group into a new kernel. Returns its launch, which is placed before the stored op.
host::LaunchOp outline(const FusionGroup &group, const Twine &name, SymbolTable &symbols);

} // namespace headrace::codegen

#endif
