#ifndef HEADRACE_LIB_DRIVER_INSPECTION_PLAN_H
#define HEADRACE_LIB_DRIVER_INSPECTION_PLAN_H

#include "headrace/Support/LLVM.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace headrace {

/// What a planned host program does, in numbers. A number that depends on the data is a NaN.
struct Plan {
  struct Launch {
    std::string kernel, result;
    SmallVector<std::string> nodes;
    double flops, bytesRead, bytesWritten;
    /// It lies in a loop or a branch, so a run may not launch it exactly once.
    bool isConditional;
  };

  /// A tensor in the workspace, which the launches from `first` to `last` need.
  struct Buffer {
    double offset, bytes;
    size_t first, last;
  };

  static Plan of(func::FuncOp program);

  /// The values that the numbers assume for the symbolic sizes.
  SmallVector<std::pair<std::string, int64_t>> symbols;
  std::vector<Launch> launches;
  std::vector<Buffer> buffers;
  double workspaceBytes = 0, weightBytes = 0;
  /// The tensors that are allocated during the run.
  size_t allocations = 0;
};

} // namespace headrace

#endif
