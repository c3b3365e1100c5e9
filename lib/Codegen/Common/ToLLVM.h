#ifndef HEADRACE_LIB_CODEGEN_COMMON_TOLLVM_H
#define HEADRACE_LIB_CODEGEN_COMMON_TOLLVM_H

#include "headrace/Support/LLVM.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Transforms/DialectConversion.h"

namespace headrace::codegen {

/// Converts `ops`, which lie in `root`, with `patterns` and those for the upstream ops that kernels
/// are made of.
LogicalResult convertToLLVM(Operation *root, ArrayRef<Operation *> ops,
                            const LLVMTypeConverter &types, RewritePatternSet patterns,
                            const ConversionTarget &target);

} // namespace headrace::codegen

#endif
