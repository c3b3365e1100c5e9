#include "headrace/Dialect/DFG/IR/DeviceName.h"
#include "headrace/Dialect/DFG/IR/GraphWalk.h"
#include "headrace/Dialect/DFG/Transforms/Passes.h"

#include <set>

namespace headrace::dfg {

#define GEN_PASS_DEF_PLACE
#include "headrace/Dialect/DFG/Transforms/Passes.h.inc"

namespace {

struct Place : impl::PlaceBase<Place> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    for (auto graph : module.getOps<GraphOp>())
      for (auto node : graph.getOps<NodeOp>())
        if (failed(resolve(node)))
          return signalPassFailure();
    for (auto graph : module.getOps<GraphOp>())
      if (graph.isPublic())
        placeTheRest(graph);
    describe(module);
  }

private:
  static bool isVariable(NodeOp node) { return node && !getVariableName(node).empty(); }

  StringAttr toAttribute(DeviceName name) {
    if (name.type.empty())
      name.type = prefersGpu && gpus > 0 ? "GPU" : "CPU";
    return StringAttr::get(&getContext(), name.str());
  }

  /// Spells the node's device in full, if it names one.
  LogicalResult resolve(NodeOp node) {
    StringRef given = node.getDevice().value_or("");
    if (auto home = node.getNodeAttrs().getAs<StringAttr>(kHomeAttr))
      given = home;
    std::optional<DeviceName> name = DeviceName::parse(given);
    if (!name)
      return node.emitNodeError() << "'" << given << "' is not a device name";
    if (*name == DeviceName()) {
      node.removeDeviceAttr();
      return success();
    }
    int64_t count = name->isGpu() ? gpus : name->type.empty() || name->type == "CPU" ? cpus : 0;
    bool hasTask = name->task.value_or(0) < tasks, hasDevice = name->index.value_or(0) < count;
    if (!isSoft && !(hasTask && hasDevice))
      return emitError(node.getLoc(), "cannot place node '")
             << node.getNodeName() << "' on '" << given << "': "
             << (hasTask ? describeCount(count, name->type + " device")
                         : describeCount(tasks, "task"))
             << "; allow_soft_placement would choose another";
    if (!hasTask)
      name->task = 0;
    if (!hasDevice)
      *name = {name->task, count > 0 ? name->type : "", 0};
    node.setDeviceAttr(toAttribute(*name));
    return success();
  }

  static std::string describeCount(int64_t count, const std::string &kind) {
    return count == 1 ? "there is only 1 " + kind
                      : "there are " + (count == 0 ? "no" : "only " + std::to_string(count)) + " " +
                            kind + "s";
  }

  void placeTheRest(GraphOp graph) {
    StringAttr fallback = toAttribute({});
    SmallVector<NodeOp> placed;
    // A constant is copied to its users, so its own device attracts nothing.
    for (auto node : graph.getOps<NodeOp>())
      if (node.getDeviceAttr() && node.getOpType() != "Const")
        placed.push_back(node);

    auto follow = [&](NodeOp node, NodeOp leader) {
      if (!node || node.getDeviceAttr())
        return;
      DeviceName name = *DeviceName::parse(*leader.getDevice());
      NodeOp first =
          node.getInputs().empty() ? nullptr : node.getInputs().front().getDefiningOp<NodeOp>();
      if (isVariable(first) && first.getDeviceAttr())
        node.setDeviceAttr(first.getDeviceAttr());
      else if (isVariable(node) && name.task != 0)
        node.setDeviceAttr(fallback);
      else
        node.setDeviceAttr(prefersGpu ? toAttribute({name.task}) : leader.getDeviceAttr());
      if (node.getOpType() != "Const")
        placed.push_back(node);
    };
    for (size_t forward = 0, backward = 0; backward < placed.size(); ++backward) {
      for (; forward < placed.size(); ++forward)
        for (NodeOp leader = placed[forward]; Operation *user : leader->getUsers())
          follow(dyn_cast<NodeOp>(user), leader);
      for (NodeOp leader = placed[backward]; Value edge : leader.getEdges())
        follow(edge.getDefiningOp<NodeOp>(), leader);
    }
    for (auto node : graph.getOps<NodeOp>())
      if (!node.getDeviceAttr())
        node.setDeviceAttr(fallback);
  }

  void describe(ModuleOp module) {
    std::set<StringRef> used;
    llvm::MapVector<StringRef, Attribute> homes;
    // The graph's own node for a variable decides, and a function's only if there is none.
    for (bool isPublic : {true, false}) {
      for (auto graph : module.getOps<GraphOp>()) {
        if (graph.isPublic() != isPublic)
          continue;
        for (auto node : graph.getOps<NodeOp>()) {
          StringAttr device = node.getDeviceAttr();
          if (isVariable(node))
            device = cast<StringAttr>(
                homes.insert({getVariableName(node), device ? device : toAttribute({})})
                    .first->second);
          if (device)
            used.insert(device);
        }
      }
    }
    Builder builder(module);
    module->setAttr(kDevicesAttr, builder.getStrArrayAttr(llvm::to_vector(used)));
    module->setAttr(kVariableDevicesAttr,
                    builder.getDictionaryAttr(llvm::map_to_vector(homes, [&](const auto &home) {
                      return builder.getNamedAttr(home.first, home.second);
                    })));
  }
};

} // namespace
} // namespace headrace::dfg
