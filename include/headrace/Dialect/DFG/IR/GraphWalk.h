#ifndef HEADRACE_DIALECT_DFG_IR_GRAPHWALK_H
#define HEADRACE_DIALECT_DFG_IR_GRAPHWALK_H

#include "headrace/Dialect/DFG/IR/DFG.h"

namespace headrace::dfg {

/// On a graph whose file lists its outputs: their names.
inline constexpr StringLiteral kOutputsAttr = "dfg.outputs";
/// Among a node's attributes: a name for each of its outputs, where the file names tensors.
inline constexpr StringLiteral kTensorNamesAttr = "_tensors";
/// Among a placeholder's attributes: a name, which may be empty, for each of its sizes.
inline constexpr StringLiteral kSizeNamesAttr = "_sizes";

/// The ops that a graph runs for: its fetches, or a function's results.
SmallVector<Operation *> findRoots(GraphOp graph);

/// The nodes that `roots` need, depth first, each after its inputs. An edge that closes a cycle is
/// reported to `onCycle` and not followed. Neither are the inputs of a node that has an error.
SmallVector<NodeOp> sortNodes(ArrayRef<Operation *> roots,
                              function_ref<void(NodeOp producer, NodeOp user)> onCycle = {});

/// Deletes the nodes that no root needs, apart from a function's arguments.
void eraseUnneededNodes(GraphOp graph);

/// The `index` of an `_Arg` or a `_Retval` node, or -1 if it has none.
int64_t getPosition(NodeOp node);

/// The name of the variable that a node declares, or an empty one if it is another kind of node.
StringRef getVariableName(NodeOp node);

} // namespace headrace::dfg

#endif
