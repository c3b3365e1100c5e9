#ifndef HEADRACE_DIALECT_DFG_IR_ORIGIN_H
#define HEADRACE_DIALECT_DFG_IR_ORIGIN_H

#include "headrace/Support/LLVM.h"
#include "mlir/IR/BuiltinAttributes.h"

namespace headrace::dfg {

/// On a function: the edges of its source graph, between points. For each point in turn it holds
/// the number of points that precede it, and then those, which are all lower.
inline constexpr StringLiteral kOrderAttr = "dfg.order";

/// The predecessors of each point. It is empty if the function has no valid kOrderAttr.
std::vector<ArrayRef<int32_t>> readOrder(Operation *function);

/// What a core op keeps of its node besides the name. It is part of the location, where it follows
/// the op through every rewrite and does not keep equal ops apart.
struct Origin {
  /// The node's place in kOrderAttr, or negative.
  int32_t point = -1;
  /// Null unless the graph has been placed.
  StringAttr device;

  /// Of a fused location: the origin of the latest node.
  static Origin of(Location loc);
  Location toLocation(StringAttr nodeName) const;
};

} // namespace headrace::dfg

#endif
