#ifndef HEADRACE_OPLIBRARY_NODETYPES_H
#define HEADRACE_OPLIBRARY_NODETYPES_H

#include "headrace/Dialect/DFG/IR/DFG.h"
#include "mlir/IR/BuiltinOps.h"

namespace headrace::ops {

/// Told the type that a node's result has in one run of its graph.
using TypeListener = function_ref<void(OpResult, RankedTensorType)>;

/// Expands the public graphs as far as they go, and keeps none of the ops. Reports nothing.
void expandForTypes(ModuleOp module, TypeListener listener);

/// Gives the results of nodes the shapes that expansion would find, for a drawing. The graphs need
/// not be pruned. A result keeps its type where its node cannot expand.
void addNodeShapes(ModuleOp module);

} // namespace headrace::ops

#endif
