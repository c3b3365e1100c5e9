#ifndef HEADRACE_CODEGEN_TASKTABLE_H
#define HEADRACE_CODEGEN_TASKTABLE_H

#include "headrace-c/abi.h"
#include "headrace/Support/LLVM.h"

namespace headrace::codegen {

/// A graph of tasks, as headrace_context::run_graph takes it.
struct TaskTable {
  /// `after` lists the predecessors of each task.
  explicit TaskTable(ArrayRef<ArrayRef<int32_t>> after) {
    std::vector<SmallVector<int32_t, 2>> followers(after.size());
    for (auto [task, predecessors] : llvm::enumerate(after))
      for (int32_t predecessor : predecessors)
        followers[predecessor].push_back(static_cast<int32_t>(task));
    for (auto [predecessors, own] : llvm::zip(after, followers)) {
      tasks.push_back({static_cast<int32_t>(predecessors.size()),
                       static_cast<int32_t>(successors.size()), static_cast<int32_t>(own.size())});
      llvm::append_range(successors, own);
    }
  }

  std::vector<headrace_task_info> tasks;
  std::vector<int32_t> successors;
};

} // namespace headrace::codegen

#endif
