#ifndef HEADRACE_LIB_GRAPH_PARTS_H
#define HEADRACE_LIB_GRAPH_PARTS_H

#include "Workbench.h"
#include "headrace/Driver/LoadedModel.h"
#include "headrace/Graph/Devices.h"

namespace headrace::graph {

/// The code of a step for one device.
struct Part {
  LoadedModel model;
  dfg::DeviceName device;
  std::optional<Gpu> gpu;
};

/// A compiled step, as far as it runs in this process.
struct Parts {
  /// The first gives the results.
  SmallVector<Part, 1> own;
  Ranks ranks;
  /// The same on the ranks that run the same step.
  uint64_t signature = 0;
  /// Whether any rank's part does.
  bool drawsNumbers = false;
};

struct PartOptions {
  /// The devices that Placement::apply has found.
  ArrayRef<dfg::DeviceName> devices;
  Ranks ranks;
  bool allowsTf32, mayCache;
};

Expected<Parts> compileParts(OwningOpRef<ModuleOp> module, const PartOptions &options,
                             const Workbench &bench);

} // namespace headrace::graph

#endif
