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

  Error addStage(NodeOp hostNode) {
    Request request;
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
    request.feeds = llvm::to_vector(available);
    Expected<Subgraph> subgraph = Subgraph::find(std::move(request), done);
    if (!subgraph)
      return subgraph;
    for (NodeOp node : subgraph->nodes)
      if (node.getOpType() == "HeadraceGradient" && !node.getControlInputs().empty() &&
          done.contains(node.getControlInputs().front().getDefiningOp()))
        return makeError(Status::Unimplemented,
                         "node '" + stages.back().hostNode.getNodeName() +
                             "' (PyFunc): the run is split here, and a gradient cannot cross over; "
                             "state the rank of each result with set_shape");
    subgraph->request.feeds.clear();
    for (auto [feed, isUsed] : llvm::zip(available, subgraph->isFeedUsed))
      if (isUsed)
        subgraph->request.feeds.push_back(feed);
    subgraph->isFeedUsed.assign(subgraph->request.feeds.size(), true);
    return subgraph;
  }

  const Subgraph &whole;
  bool spans;
  std::vector<Stage> stages;
  DenseMap<Operation *, int32_t> tasks;
  std::optional<int32_t> lastWithState;
  SetVector<Value> available;
  DenseSet<Operation *> done;
  /// Variables, and constants that may decide shapes, are copied into each stage that needs them.
  DenseSet<Operation *> repeated;
  DenseMap<Value, size_t> waitingUses;
};

} // namespace

Expected<std::vector<Stage>> splitIntoStages(const Graph &graph, Subgraph whole, bool spans) {
  if (llvm::none_of(whole.nodes, needsOwnStage))
    return std::vector<Stage>{{std::move(whole)}};
  Splitter splitter(graph, whole, spans);
  for (NodeOp node : llvm::make_filter_range(whole.nodes, needsOwnStage))
    if (Error error = splitter.addStage(node))
      return error;
  return splitter.finish();
}

} // namespace headrace::graph
