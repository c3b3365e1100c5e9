#ifndef HEADRACE_LIB_OPLIBRARY_ORIGINS_H
#define HEADRACE_LIB_OPLIBRARY_ORIGINS_H

#include "headrace/Dialect/DFG/IR/DFG.h"
#include "headrace/Dialect/DFG/IR/Origin.h"

namespace headrace::ops {

/// Gives each node its dfg::Origin as it is expanded, and collects the function's dfg::kOrderAttr.
class Origins {
public:
  /// The point after each node of one run of a graph.
  using Exits = DenseMap<Operation *, int32_t>;

  explicit Origins(ModuleOp module);

  /// `caller` is the origin of the node whose function holds this one.
  dfg::Origin enter(dfg::NodeOp node, dfg::Origin caller, const Exits &exits);
  /// A point that follows the node and those of the functions that it has called.
  int32_t leave(dfg::Origin origin);
  /// Null if the values and the order of the ops tell everything.
  DenseI32ArrayAttr getOrder(MLIRContext *context) const;

private:
  int32_t addPoint(ArrayRef<int32_t> predecessors);

  bool keepsDevices, keepsOrder = false;
  int32_t pointCount = 0;
  SmallVector<int32_t, 0> order;
};

} // namespace headrace::ops

#endif
