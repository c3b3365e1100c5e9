#include "headrace/Graph/Devices.h"

#include "headrace-c/runtime.h"
#include "headrace/Graph/Status.h"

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

/// The number in a name like "/job:worker/device:GPU:1" or "/gpu:0".
static std::optional<int> findGpuOrdinal(StringRef device) {
  for (StringRef part : llvm::split(device, '/')) {
    part.consume_front("device:");
    auto [type, index] = part.split(':');
    if (int ordinal = 0; type.equals_insensitive("gpu"))
      return index.getAsInteger(10, ordinal) ? 0 : ordinal;
  }
  return std::nullopt;
}

Expected<std::optional<Gpu>> Placement::choose(ArrayRef<dfg::NodeOp> nodes) const {
  std::optional<Gpu> chosen;
  std::optional<int> missing;
  for (dfg::NodeOp node : nodes) {
    std::optional<int> ordinal = findGpuOrdinal(node.getDevice().value_or(""));
    if (!ordinal || ordinal == missing || (chosen && chosen->ordinal == ordinal))
      continue;
    Expected<Gpu> gpu = *ordinal < gpuLimit ? Gpu::open(*ordinal)
                                            : makeError(Status::InvalidArgument,
                                                        "the session's device_count hides it");
    std::string problem = !gpu     ? llvm::toString(gpu.takeError())
                          : chosen ? "one run cannot use two GPUs"
                                   : "";
    if (problem.empty())
      chosen = *gpu;
    else if (isSoft)
      missing = ordinal;
    else
      return makeError(Status::InvalidArgument, "cannot place node '" + node.getNodeName() +
                                                    "' on '" + *node.getDevice() + "': " + problem);
  }
  if (chosen || !prefersGpu || gpuLimit == 0)
    return chosen;
  return Gpu::open(0);
}

} // namespace headrace::graph
