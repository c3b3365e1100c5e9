#ifndef HEADRACE_GRAPH_DEVICES_H
#define HEADRACE_GRAPH_DEVICES_H

#include "headrace-c/abi.h"
#include "headrace/Dialect/DFG/IR/DFG.h"

#include <memory>

namespace headrace::graph {

/// A GPU, which all the sessions of a process share for as long as anything uses it.
struct Gpu {
  static Expected<Gpu> open(int ordinal);

  int ordinal;
  std::shared_ptr<headrace_context> context;
};

/// Where a session runs its steps.
struct Placement {
  /// For the steps in which no node asks for a GPU.
  bool prefersGpu = false;
  /// A node whose GPU is missing runs on the CPU, where it would otherwise be an error.
  bool isSoft = false;
  bool allowsTf32 = false;
  /// The GPUs from this number on are hidden.
  int gpuLimit = INT32_MAX;

  /// A step runs whole on the GPU that any of its nodes asks for.
  Expected<std::optional<Gpu>> choose(ArrayRef<dfg::NodeOp> nodes) const;
};

} // namespace headrace::graph

#endif
