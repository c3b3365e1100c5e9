#include "Origins.h"

#include "Functions.h"
#include "headrace/Dialect/DFG/IR/DeviceName.h"

namespace headrace::ops {

/// A node that only groups others orders nothing by itself.
static bool needsOrder(dfg::NodeOp node) {
  StringRef type = node.getOpType();
  return type.starts_with("PyFunc") ||
         (node.getControlInputs().size() > (findDifferentiated(node) ? 1 : 0) && type != "NoOp" &&
          type != "_ControlRetval");
}

Origins::Origins(ModuleOp module) : keepsDevices(module->hasAttr(dfg::kDevicesAttr)) {
  for (auto graph : module.getOps<dfg::GraphOp>())
    keepsOrder |= llvm::any_of(graph.getOps<dfg::NodeOp>(), needsOrder);
}

int32_t Origins::addPoint(ArrayRef<int32_t> predecessors) {
  order.push_back(static_cast<int32_t>(predecessors.size()));
  llvm::append_range(order, predecessors);
  return pointCount++;
}

dfg::Origin Origins::enter(dfg::NodeOp node, dfg::Origin caller, const Exits &exits) {
  dfg::Origin origin{-1,
                     keepsDevices && node.getDeviceAttr() ? node.getDeviceAttr() : caller.device};
  if (!keepsOrder)
    return origin;
  llvm::SmallSetVector<int32_t, 4> predecessors;
  for (Value edge : node.getEdges())
    if (auto found = exits.find(edge.getDefiningOp()); found != exits.end())
      predecessors.insert(found->second);
  if (predecessors.empty() && caller.point >= 0)
    predecessors.insert(caller.point);
  origin.point = addPoint(predecessors.getArrayRef());
  return origin;
}

int32_t Origins::leave(dfg::Origin origin) {
  if (origin.point + 1 == pointCount)
    return origin.point;
  return addPoint(llvm::to_vector(llvm::seq(origin.point, pointCount)));
}

DenseI32ArrayAttr Origins::getOrder(MLIRContext *context) const {
  return keepsOrder ? DenseI32ArrayAttr::get(context, order) : nullptr;
}

} // namespace headrace::ops
