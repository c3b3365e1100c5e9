#ifndef HEADRACE_LIB_CODEGEN_COMMON_TASKSPLIT_H
#define HEADRACE_LIB_CODEGEN_COMMON_TASKSPLIT_H

#include "headrace/Dialect/Host/IR/Host.h"

namespace headrace::codegen {

/// In rough cycles, on a machine with several idle threads.
struct Cost {
  double time = 0;
  /// The part of `time` that leaves threads for other tasks.
  double narrow = 0;
};

/// Reorders the function's ops into tasks, if that pays.
void splitIntoTasks(func::FuncOp function, function_ref<Cost(host::LaunchOp)> getKernelCost);

} // namespace headrace::codegen

#endif
