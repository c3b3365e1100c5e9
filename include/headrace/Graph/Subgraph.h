#ifndef HEADRACE_GRAPH_SUBGRAPH_H
#define HEADRACE_GRAPH_SUBGRAPH_H

#include "headrace/Dialect/DFG/Transforms/Prune.h"
#include "headrace/Graph/Graph.h"

namespace headrace::graph {

/// What a run is given and what it is asked for.
struct Request {
  SmallVector<Value> feeds, fetches;
  /// Nodes that run for their effects.
  SmallVector<dfg::NodeOp> targets;
};

/// The nodes that a request needs. Finding them takes time in proportion to their number.
struct Subgraph {
  /// Fails if a placeholder is needed but not fed.
  static Expected<Subgraph> find(Request request);
  /// For the rest of a run. The feeds become those of `known` that it reads, and the control edges
  /// of `done` count as satisfied.
  static Expected<Subgraph> findRest(Request request, const DenseSet<Value> &known,
                                     const DenseSet<Operation *> &done);

  Request request;
  /// Whether any node reads each feed.
  SmallVector<bool> isFeedUsed;
  /// Each comes after its inputs, cycles apart.
  SmallVector<dfg::NodeOp> nodes;
};

/// Copies parts of a library into a module in another context. Large constants are shared, so the
/// library must outlive the copy.
class ModuleCopier {
public:
  ModuleCopier(Library &library, MLIRContext *context);
  ~ModuleCopier();

  /// Adds a pruned public graph. `feeds` has the name and shape of each feed that is used.
  void addEntry(StringRef name, const Subgraph &subgraph, ArrayRef<dfg::Feed> feeds);
  /// Adds a public graph that holds all the nodes.
  void addWhole(const Graph &graph);
  /// Adds the functions that the graphs call.
  OwningOpRef<ModuleOp> finish();

private:
  struct State;
  std::unique_ptr<State> state;
};

/// A binary GraphDef of the graph and of the functions that it calls.
Expected<std::string> serialize(const Graph &graph);

struct ImportOptions {
  /// Goes before each node's name. It is empty or ends in a slash.
  std::string prefix;
  /// Tensors of `graph` that stand for the named tensors of the GraphDef.
  SmallVector<std::pair<std::string, Value>> inputMap;
};

/// Adds the nodes and functions of a binary GraphDef, and returns the node that each name became.
Expected<llvm::StringMap<dfg::NodeOp>> importInto(Graph &graph, StringRef graphDef,
                                                  const ImportOptions &options);

} // namespace headrace::graph

#endif
