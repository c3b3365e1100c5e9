#ifndef HEADRACE_LIB_OPLIBRARY_FUNCTIONS_H
#define HEADRACE_LIB_OPLIBRARY_FUNCTIONS_H

#include "headrace/Dialect/DFG/IR/DFG.h"

#include "llvm/ADT/SmallSet.h"

#include <map>

namespace headrace::ops {

/// What the expansion needs to know about a graph.
struct GraphPlan {
  /// Depth first from the roots, so that a value is used soon after it is made, except that a node
  /// which writes a variable waits for every node that does not depend on a write. Collectives come
  /// first and in the graph's order, which is the same on all ranks whatever else they fetch.
  SmallVector<dfg::NodeOp> order;
  /// A function's `_Retval` nodes, by index.
  SmallVector<dfg::NodeOp> results;
  /// An edge that closes a cycle, if there is one.
  dfg::NodeOp cycleProducer, cycleUser;
  bool writesVariables = false, hasCollectives = false;
  /// The nodes that it has once its calls are inlined. The sum saturates.
  size_t inlinedSize = 0;
  /// For each node that is differentiated, the inputs whose gradients are wanted.
  DenseMap<Operation *, llvm::SmallSet<int64_t, 4>> watched;
};

/// The node that `node` differentiates, or null if it is no gradient.
dfg::NodeOp findDifferentiated(dfg::NodeOp node);

/// The graphs of a module.
class Functions {
public:
  /// Calls, branches and loops nest at most this deep.
  static constexpr unsigned kMaxDepth = 256;

  explicit Functions(ModuleOp module) : symbols(module) {}

  /// Null unless `reference` names a private graph.
  dfg::GraphOp find(Attribute reference);
  /// The functions that the attributes of `node` name.
  SmallVector<dfg::GraphOp> findCallees(dfg::NodeOp node);
  const GraphPlan &getPlan(dfg::GraphOp graph, unsigned depth = 0);

private:
  SymbolTable symbols;
  std::map<Operation *, GraphPlan> plans;
};

} // namespace headrace::ops

#endif
