#include "Report.h"

#include "headrace/Dialect/Host/IR/Host.h"
#include "headrace/OpLibrary/NodeTypes.h"

namespace headrace {

/// The scalar ops that compute one element are no ops of the graph.
static void forEachGraphOp(ModuleOp module, function_ref<void(Operation *)> visit) {
  module.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa<dfg::GraphOp>(op) && !op->hasTrait<OpTrait::IsTerminator>())
      visit(op);
    return isa<linalg::LinalgOp, tensor::PadOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
}

static Report::Census takeCensus(ModuleOp module) {
  Report::Census census;
  forEachGraphOp(module, [&](Operation *op) {
    auto function = dyn_cast<func::FuncOp>(op);
    if (!function || host::isKernel(function))
      ++census[function ? "kernel" : describeOp(op)];
  });
  return census;
}

static std::set<std::string> findSourceNodes(ModuleOp module) {
  std::set<std::string> names;
  auto add = [&](Location loc) {
    for (StringRef name : dfg::getNodeNames(loc))
      names.insert(name.str());
  };
  forEachGraphOp(module, [&](Operation *op) {
    if (auto node = dyn_cast<dfg::NodeOp>(op))
      names.insert(node.getNodeName().str());
    else if (auto feed = dyn_cast<dfg::FeedOp>(op))
      names.insert(dfg::splitTensorName(feed.getTensorName()).first.str());
    else
      add(op->getLoc());
    if (auto function = dyn_cast<func::FuncOp>(op))
      for (unsigned i = 0; i < function.getNumArguments(); ++i)
        if (auto name = function.getArgAttrOfType<StringAttr>(i, dfg::kNameAttr))
          names.insert(dfg::splitTensorName(name).first.str());
  });
  return names;
}

void Report::stopClock() {
  if (started)
    steps.back().seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - *started).count();
  started.reset();
}

void Report::beginStep(StringRef name) {
  stopClock();
  if (name.empty() || (processors.size() > 1 && name != "machine-code"))
    return;
  steps.push_back({name.str()});
  started = std::chrono::steady_clock::now();
}

void Report::beginVariant(StringRef name) { processors.emplace_back(name); }

void Report::finishStep(StringRef name, ModuleOp module) {
  stopClock();
  if (processors.size() > 1)
    return;
  steps.back().ops = takeCensus(module);
  // Equal kernels merge, and with them their locations.
  if (processors.empty()) {
    std::set<std::string> before = std::exchange(nodes, findSourceNodes(module));
    std::ranges::set_difference(before, nodes, std::back_inserter(steps.back().removedNodes));
  }

  if (name == "dfg-prune") {
    OwningOpRef<ModuleOp> copy = module.clone();
    ops::addNodeShapes(*copy);
    for (Operation &holder : *copy)
      sources.push_back(Drawing::of(&holder));
  } else if (name == "plan-memory") {
    for (auto program : module.getOps<func::FuncOp>())
      if (!program.isExternal() && !host::isKernel(program))
        entries.push_back({Drawing::of(program), Plan::of(program)});
  }
}

} // namespace headrace
