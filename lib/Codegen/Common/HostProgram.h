#ifndef HEADRACE_LIB_CODEGEN_COMMON_HOSTPROGRAM_H
#define HEADRACE_LIB_CODEGEN_COMMON_HOSTPROGRAM_H

#include "headrace/Support/LLVM.h"
#include "mlir/IR/BuiltinOps.h"

namespace headrace::codegen {

/// Replaces each planned function `@f` by `@f.invoke` and `@f.measure`, which have the signatures
/// of headrace_entry_info, and in which tensors are addresses. Lists the messages of the run-time
/// faults in the module's host::kFaultsAttr.
LogicalResult lowerHostPrograms(ModuleOp module);

} // namespace headrace::codegen

#endif
