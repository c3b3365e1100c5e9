#ifndef HEADRACE_LIB_CODEGEN_COMMON_SUPPRESSION_H
#define HEADRACE_LIB_CODEGEN_COMMON_SUPPRESSION_H

#include "KernelBuilder.h"
#include "headrace/Dialect/Host/IR/Host.h"

namespace headrace::codegen {

// These take a box's index, and the position of each lane from there on.
using BoxVisitor = function_ref<void(const IndexExpr &box, Number positions)>;
using Rescorer = function_ref<Number(const IndexExpr &box, Number positions)>;

/// Emits non-max suppression for one batch. The target says how to pass over the boxes: `findBest`
/// gives the best of the scores that its argument returns, and the first position that has it.
void suppressBoxes(KernelBuilder &b, host::SuppressOp op, const IndexExpr &batch,
                   function_ref<void(BoxVisitor)> forEachBox,
                   function_ref<State(Rescorer)> findBest);

} // namespace headrace::codegen

#endif
