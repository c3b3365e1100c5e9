#include "headrace/Graph/Devices.h"

#include "headrace-c/cluster.h"
#include "headrace-c/runtime.h"
#include "headrace/Dialect/DFG/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"

#include <map>
#include <mutex>

namespace headrace::graph {

Expected<Gpu> Gpu::open(int ordinal) {
  static std::mutex mutex;
  static std::map<int, std::weak_ptr<headrace_context>> opened;
  std::scoped_lock lock(mutex);
  Gpu gpu{ordinal, opened[ordinal].lock()};
  if (gpu.context)
    return gpu;
  headrace_context *created = nullptr;
  if (headrace_context_create_cuda(ordinal, 1, &created) != HEADRACE_OK)
    return makeError(Status::InvalidArgument, headrace_last_error());
  gpu.context.reset(created, headrace_context_destroy);
  opened[ordinal] = gpu.context;
  return gpu;
}

Expected<Ranks> Ranks::join() {
  Ranks ranks;
  if (headrace_cluster_join(&ranks.own, &ranks.size) != HEADRACE_OK)
    return makeError(Status::Unavailable, headrace_last_error());
  return ranks;
}

static bool namesDevice(ModuleOp module, function_ref<bool(const dfg::DeviceName &)> isWanted) {
  DenseSet<StringAttr> seen;
  for (auto graph : module.getOps<dfg::GraphOp>())
    for (auto node : graph.getOps<dfg::NodeOp>())
      for (StringAttr device :
           {node.getDeviceAttr(), node.getNodeAttrs().getAs<StringAttr>(dfg::kHomeAttr)})
        if (device && seen.insert(device).second)
          if (std::optional name = dfg::DeviceName::parse(device); name && isWanted(*name))
            return true;
  return false;
}

Expected<std::optional<Gpu>> Placement::openDefaultGpu() const {
  if (!prefersGpu || gpuLimit == 0)
    return std::nullopt;
  return Gpu::open(0);
}

Expected<Ranks> Placement::findRanks(ModuleOp library) const {
  if (maySpan && namesDevice(library, [](const dfg::DeviceName &name) { return name.task > 0; }))
    return Ranks::join();
  return Ranks();
}

SmallVector<dfg::DeviceName> Placement::listDevices(Ranks ranks) const {
  SmallVector<dfg::DeviceName> names;
  int gpuCount = gpuLimit == 0 ? 0 : std::min(gpuLimit, headrace_cuda_device_count());
  for (int task = 0; task < ranks.size; ++task)
    for (int index = 0; index < cpuCount + gpuCount; ++index)
      names.push_back(index < cpuCount ? dfg::DeviceName{task, "CPU", index}
                                       : dfg::DeviceName{task, "GPU", index - cpuCount});
  return names;
}

FailureOr<SmallVector<dfg::DeviceName, 1>> Placement::apply(ModuleOp module, Ranks ranks) const {
  // Counting the GPUs starts their driver.
  bool wantsGpu =
      gpuLimit > 0 && (prefersGpu || namesDevice(module, std::mem_fn(&dfg::DeviceName::isGpu)));
  int gpuCount = wantsGpu ? std::min(gpuLimit, headrace_cuda_device_count()) : 0;
  PassManager passes(module.getContext());
  passes.enableVerifier(false);
  passes.addPass(dfg::createPlace({ranks.size, cpuCount, gpuCount, prefersGpu, isSoft}));
  if (failed(passes.run(module)))
    return wantsGpu && gpuCount == 0 ? emitError(module.getLoc(), headrace_last_error())
                                     : failure();
  SmallVector<dfg::DeviceName, 1> memories;
  for (StringRef device :
       module->getAttrOfType<ArrayAttr>(dfg::kDevicesAttr).getAsValueRange<StringAttr>())
    if (dfg::DeviceName name = dfg::DeviceName::parse(device)->getMemory();
        !llvm::is_contained(memories, name))
      memories.push_back(name);
  if (memories.empty())
    memories.push_back({0, prefersGpu && gpuCount > 0 ? "GPU" : "CPU", 0});
  return memories;
}

std::string describePlacement(ModuleOp module) {
  std::string text;
  for (auto graph : module.getOps<dfg::GraphOp>())
    for (auto node : graph.getOps<dfg::NodeOp>())
      if (node.getDevice())
        text += llvm::formatv("{0}: ({1}): {2}\n", node.getNodeName(), node.getOpType(),
                              dfg::DeviceName::parse(*node.getDevice())->getFullName());
  return text;
}

} // namespace headrace::graph
