#include "headrace/Graph/Stages.h"

#include "mlir/IR/TypeUtilities.h"

#include <set>

namespace headrace::graph {

using dfg::NodeOp;

static bool holdsNumbers(Value tensor) { return dfg::isElementType(getElementTypeOrSelf(tensor)); }

static bool needsOwnStage(NodeOp node) {
  return node.getOpType().starts_with("PyFunc") &&
         (!llvm::all_of(node.getInputs(), holdsNumbers) ||
          !llvm::all_of(node.getOutputs(), holdsNumbers) ||
          llvm::any_of(node.getOutputs().getTypes(), llvm::IsaPred<UnrankedTensorType>));
}

/// Whether the node's result may depend on the steps before it, other than through its edges.
static bool dependsOnState(NodeOp node) {
  StringRef type = node.getOpType();
  return type.starts_with("Var") || (type.starts_with("Headrace") && type != "HeadraceGradient") ||
         node.getNodeAttrs().contains("seed") ||
         node.getNodeAttrs()
             .walk([](FlatSymbolRefAttr) { return WalkResult::interrupt(); })
             .wasInterrupted();
}

namespace {

class CollectiveFinder {
public:
  explicit CollectiveFinder(const Library &library) : library(library) {}

  /// Whether the node, its functions or the node whose gradient it is exchange with all ranks.
  bool issuesAny(NodeOp node) {
    if (node.getOpType() == "HeadraceGradient" && !node.getControlInputs().empty())
      node = node.getControlInputs().front().getDefiningOp<NodeOp>();
    if (llvm::is_contained({"HeadraceAllReduce", "HeadraceBroadcast", "HeadraceAllGather"},
                           node.getOpType()))
      return true;
    bool found = false;
    node.getNodeAttrs().walk([&](FlatSymbolRefAttr name) { found |= issuesAny(name); });
    return found;
  }

private:
  bool issuesAny(FlatSymbolRefAttr name) {
    dfg::GraphOp function = library.findFunction(name.getValue());
    if (function && known.try_emplace(name, false).second) {
      bool found =
          llvm::any_of(function.getOps<NodeOp>(), [&](NodeOp node) { return issuesAny(node); });
      known[name] = found;
    }
    return known.lookup(name);
  }

  const Library &library;
  DenseMap<Attribute, bool> known;
};

class Splitter {
public:
  Splitter(const Graph &graph, const Subgraph &whole, bool spans)
      : whole(whole), spans(spans),
        available(whole.request.feeds.begin(), whole.request.feeds.end()) {
    for (Value fetch : whole.request.fetches)
      ++waitingUses[fetch];
    for (NodeOp node : whole.nodes) {
      for (Value input : node.getInputs())
        ++waitingUses[input];
      auto isKnown = [&](Value output) {
        return static_cast<bool>(graph.getFacts(output).constant);
      };
      auto isRepeated = [&](Value edge) {
        return !available.contains(edge) && repeated.contains(edge.getDefiningOp());
      };
      if (node->getNumOperands() == 0
              ? node.getOpType() == "Const" || node.getOpType().starts_with("Var")
              : !node.getOutputs().empty() && llvm::all_of(node.getOutputs(), isKnown) &&
                    llvm::all_of(node.getEdges(), isRepeated))
        repeated.insert(node);
    }
  }

  Error addStage(NodeOp hostNode, ArrayRef<NodeOp> alsoRun) {
    Request request;
    llvm::append_range(request.targets, alsoRun);
    for (Value edge : hostNode.getControlInputs())
      request.targets.push_back(edge.getDefiningOp<NodeOp>());
    Expected<Subgraph> subgraph = find(hostNode.getInputs(), std::move(request));
    if (!subgraph)
      return subgraph.takeError();

    auto finished = llvm::filter_to_vector(subgraph->nodes,
                                           [&](NodeOp node) { return !repeated.contains(node); });
    for (NodeOp node : finished)
      for (Value input : node.getInputs())
        --waitingUses[input];
    SetVector<Value> results(llvm::from_range, subgraph->request.fetches);
    for (NodeOp node : finished)
      for (Value output : node.getOutputs())
        if (waitingUses.lookup(output) > 0 && !available.contains(output))
          results.insert(output);
    if (const Value *opaque = llvm::find_if_not(results, holdsNumbers); opaque != results.end())
      return makeError(Status::Unimplemented,
                       "node '" + hostNode.getNodeName() +
                           "' (PyFunc): the run is split here, and '" + getTensorName(*opaque) +
                           "' cannot cross over; state the rank of each result with set_shape");

    // A variable, unlike a value, is read afresh by each stage.
    for (Value result : results)
      if (!repeated.contains(result.getDefiningOp()))
        available.insert(result);
    subgraph->request.fetches = llvm::to_vector(results);
    done.insert_range(finished);
    done.insert(hostNode);
    for (Value input : hostNode.getInputs())
      --waitingUses[input];
    available.insert_range(hostNode.getOutputs());
    stages.push_back({std::move(*subgraph), hostNode});
    orderLastStage();
    return Error::success();
  }

  Expected<std::vector<Stage>> finish() {
    Expected<Subgraph> subgraph = find(whole.request.fetches, {{}, {}, whole.request.targets});
    if (!subgraph)
      return subgraph.takeError();
    stages.push_back({std::move(*subgraph)});
    orderLastStage();
    return std::move(stages);
  }

private:
  void orderLastStage() {
    Stage &stage = stages.back();
    auto step = static_cast<int32_t>(2 * (stages.size() - 1));
    std::set<int32_t> stepAfter, nodeAfter{step};
    auto follow = [&](NodeOp node, std::set<int32_t> &after) {
      for (Value edge : node.getEdges())
        if (auto found = tasks.find(edge.getDefiningOp()); found != tasks.end())
          after.insert(found->second);
    };
    for (NodeOp node : stage.subgraph.nodes)
      follow(node, stepAfter);
    if (stage.hostNode) {
      // Waiting with the node keeps a chain of callbacks on one thread.
      follow(stage.hostNode, stage.subgraph.nodes.empty() ? stepAfter : nodeAfter);
      tasks[stage.hostNode] = step + 1;
      stage.nodeAfter.assign(nodeAfter.begin(), nodeAfter.end());
    }
    if (spans || llvm::any_of(stage.subgraph.nodes, dependsOnState))
      if (std::optional<int32_t> previous = std::exchange(lastWithState, step))
        stepAfter.insert(*previous);
    for (NodeOp node : stage.subgraph.nodes)
      if (!repeated.contains(node))
        tasks[node] = step;
    stage.stepAfter.assign(stepAfter.begin(), stepAfter.end());
  }

  /// What is still missing of `wanted`. The host can read constant strings for itself.
  Expected<Subgraph> find(ValueRange wanted, Request request) {
    for (Value tensor : SetVector<Value>(llvm::from_range, wanted))
      if (!available.contains(tensor) &&
          (holdsNumbers(tensor) || !repeated.contains(tensor.getDefiningOp())))
        request.fetches.push_back(tensor);
    Expected<Subgraph> subgraph = Subgraph::findRest(std::move(request), available, done);
    if (!subgraph)
      return subgraph;
    for (NodeOp node : subgraph->nodes)
      if (node.getOpType() == "HeadraceGradient" && !node.getControlInputs().empty() &&
          done.contains(node.getControlInputs().front().getDefiningOp()))
        return makeError(Status::Unimplemented,
                         "node '" + stages.back().hostNode.getNodeName() +
                             "' (PyFunc): the run is split here, and a gradient cannot cross over; "
                             "state the rank of each result with set_shape");
    return subgraph;
  }

  const Subgraph &whole;
  bool spans;
  std::vector<Stage> stages;
  DenseMap<Operation *, int32_t> tasks;
  std::optional<int32_t> lastWithState;
  DenseSet<Value> available;
  DenseSet<Operation *> done;
  /// Variables, and constants that may decide shapes, are copied into each stage that needs them.
  DenseSet<Operation *> repeated;
  DenseMap<Value, size_t> waitingUses;
};

} // namespace

Expected<std::vector<Stage>> splitIntoStages(const Graph &graph, Subgraph whole, bool spans) {
  if (llvm::none_of(whole.nodes, needsOwnStage))
    return std::vector<Stage>{{std::move(whole)}};
  // Collectives are issued in the order of their creation, wherever a rank's run is split.
  CollectiveFinder collectives(*graph.getLibrary());
  Request ordered{whole.request.feeds};
  for (NodeOp node : whole.nodes)
    if (needsOwnStage(node) || collectives.issuesAny(node))
      ordered.targets.push_back(node);
  if (!llvm::all_of(ordered.targets, needsOwnStage))
    llvm::sort(ordered.targets, [](NodeOp a, NodeOp b) { return a->isBeforeInBlock(b); });
  Expected<Subgraph> sequence = Subgraph::find(std::move(ordered));
  if (!sequence)
    return sequence.takeError();

  Splitter splitter(graph, whole, spans);
  SmallVector<NodeOp> pending;
  for (NodeOp node : sequence->nodes) {
    if (needsOwnStage(node)) {
      if (Error error = splitter.addStage(node, std::exchange(pending, {})))
        return error;
    } else if (collectives.issuesAny(node)) {
      pending.push_back(node);
    }
  }
  return splitter.finish();
}

} // namespace headrace::graph
