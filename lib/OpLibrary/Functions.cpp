#include "Functions.h"

#include "headrace/Dialect/DFG/IR/GraphWalk.h"
#include "headrace/OpLibrary/Registry.h"

namespace headrace::ops {

using dfg::GraphOp;
using dfg::NodeOp;

NodeOp findDifferentiated(NodeOp node) {
  if (node.getOpType() != "HeadraceGradient" || node.getControlInputs().empty())
    return nullptr;
  return node.getControlInputs().front().getDefiningOp<NodeOp>();
}

static bool isCollective(NodeOp node) {
  return llvm::is_contained({"HeadraceAllReduce", "HeadraceBroadcast", "HeadraceAllGather"},
                            node.getOpType());
}

GraphOp Functions::find(Attribute reference) {
  auto name = dyn_cast_if_present<FlatSymbolRefAttr>(reference);
  auto graph = name ? symbols.lookup<GraphOp>(name.getAttr()) : nullptr;
  return graph && graph.isPrivate() ? graph : nullptr;
}

SmallVector<GraphOp> Functions::findCallees(NodeOp node) {
  SmallVector<GraphOp> callees;
  for (NamedAttribute attribute : node.getNodeAttrs()) {
    Attribute value = attribute.getValue();
    auto list = dyn_cast<ArrayAttr>(value);
    for (Attribute reference : list ? list.getValue() : ArrayRef(value))
      if (GraphOp callee = find(reference))
        callees.push_back(callee);
  }
  return callees;
}

const GraphPlan &Functions::getPlan(GraphOp graph, unsigned depth) {
  auto [found, isNew] = plans.try_emplace(graph);
  GraphPlan &plan = found->second;
  if (!isNew)
    return plan;
  SmallVector<Operation *> roots = dfg::findRoots(graph);
  plan.order = dfg::sortNodes(roots, [&](NodeOp producer, NodeOp user) {
    if (!plan.cycleUser)
      std::tie(plan.cycleProducer, plan.cycleUser) = std::pair(producer, user);
  });
  SetVector<Operation *> issuers;
  for (NodeOp node : plan.order)
    if (isCollective(node) || issuers.contains(findDifferentiated(node)) ||
        (depth < kMaxDepth &&
         llvm::any_of(
             findCallees(node), [&](GraphOp f) { return getPlan(f, depth + 1).hasCollectives; })))
      issuers.insert(node);
  auto collectives = issuers.takeVector();
  plan.hasCollectives = !collectives.empty();
  if (plan.hasCollectives) {
    llvm::sort(collectives, std::mem_fn(&Operation::isBeforeInBlock));
    collectives.append(roots);
    plan.order = dfg::sortNodes(collectives);
  }

  // A gradient's first inputs are those of its node, so differentiating it again watches those.
  for (NodeOp node : llvm::reverse(plan.order)) {
    NodeOp forward = findDifferentiated(node);
    auto positions = node.getNodeAttrs().getAs<ArrayAttr>("for");
    if (!forward || !positions)
      continue;
    auto wanted = plan.watched.lookup(node);
    for (Attribute position : positions)
      if (auto number = dyn_cast<IntegerAttr>(position))
        wanted.insert(number.getValue().getSExtValue());
    plan.watched[forward].insert_range(wanted);
  }

  plan.inlinedSize = plan.order.size();
  // Writers take the odd rounds, and all other nodes the even ones.
  DenseMap<Operation *, unsigned> rounds;
  for (NodeOp node : plan.order) {
    const OpEntry *entry = Registry::get().find(node.getOpType());
    bool writes = entry && entry->traits.writesVariables;
    if (entry && entry->traits.isLazy && depth < kMaxDepth)
      for (GraphOp callee : findCallees(node)) {
        const GraphPlan &inner = getPlan(callee, depth + 1);
        writes |= inner.writesVariables;
        plan.inlinedSize = llvm::SaturatingAdd(plan.inlinedSize, inner.inlinedSize);
      }
    unsigned round = 0;
    for (Value edge : node.getEdges())
      round = std::max(round, rounds.lookup(edge.getDefiningOp()));
    rounds[node] = llvm::alignTo(round, 2) + (writes ? 1 : 0);
    plan.writesVariables |= writes;
    if (node.getOpType() == "_Retval")
      plan.results.push_back(node);
  }
  std::multimap<unsigned, NodeOp> byRound;
  for (NodeOp node : plan.order)
    byRound.emplace(rounds[node], node);
  plan.order = llvm::to_vector(llvm::make_second_range(byRound));
  llvm::sort(plan.results, [](NodeOp a, NodeOp b) { return getPosition(a) < getPosition(b); });
  return plan;
}

} // namespace headrace::ops
