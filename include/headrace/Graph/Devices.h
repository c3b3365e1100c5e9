#ifndef HEADRACE_GRAPH_DEVICES_H
#define HEADRACE_GRAPH_DEVICES_H

#include "headrace-c/abi.h"
#include "headrace/Dialect/DFG/IR/DFG.h"
#include "headrace/Dialect/DFG/IR/DeviceName.h"
#include "headrace/Graph/Status.h"

#include <memory>

namespace headrace::graph {

/// A GPU, which all the sessions of a process share for as long as anything uses it.
struct Gpu {
  static Expected<Gpu> open(int ordinal);

  int ordinal;
  std::shared_ptr<headrace_context> context;
};

/// The processes that run a step together.
struct Ranks {
  /// Those of the job that this process is in.
  static Expected<Ranks> join();

  int own = 0, size = 1;
};

/// Where a session runs its steps.
struct Placement {
  /// For the nodes that name no type of device.
  bool prefersGpu = false;
  /// A node whose device is missing runs on another, where it would otherwise be an error.
  bool isSoft = false;
  bool allowsTf32 = false;
  /// The GPUs from this number on are hidden.
  int gpuLimit = INT32_MAX;
  int cpuCount = 1;
  /// Whether a graph that names tasks runs on the job's ranks.
  bool maySpan = false;
  /// Whether each node's device is shown when a step is compiled.
  bool logs = false;

  /// The GPU of the nodes that name no device, or nothing for the CPU.
  Expected<std::optional<Gpu>> openDefaultGpu() const;
  /// This process alone, unless a node of `library` names a task other than 0.
  Expected<Ranks> findRanks(ModuleOp library) const;
  SmallVector<dfg::DeviceName> listDevices(Ranks ranks) const;
  /// Runs `dfg-place`, and returns one of each set of devices in use that share memory. Failures
  /// are diagnostics.
  FailureOr<SmallVector<dfg::DeviceName, 1>> apply(ModuleOp module, Ranks ranks) const;
};

/// A line for each node of a placed module.
std::string describePlacement(ModuleOp module);

} // namespace headrace::graph

#endif
