#ifndef HEADRACE_LIB_DIALECT_DFG_TRANSFORMS_SIZEVALUES_H
#define HEADRACE_LIB_DIALECT_DFG_TRANSFORMS_SIZEVALUES_H

#include "headrace/Dialect/DFG/IR/DFG.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace headrace::dfg {

/// The dynamic sizes of each core op's result, which are computed before the op.
using SizeValues = DenseMap<Value, SmallVector<Value, 2>>;

/// Also replaces each `dfg.dim` of a computed tensor, so that no size depends on a tensor's
/// presence.
FailureOr<SizeValues> computeSizeValues(func::FuncOp function);

} // namespace headrace::dfg

#endif
