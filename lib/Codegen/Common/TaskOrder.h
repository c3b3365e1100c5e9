#ifndef HEADRACE_LIB_CODEGEN_COMMON_TASKORDER_H
#define HEADRACE_LIB_CODEGEN_COMMON_TASKORDER_H

#include "headrace/Dialect/Host/IR/Host.h"
#include "llvm/ADT/BitVector.h"

namespace headrace::codegen {

/// Which ops of a host program may run at once. Ops may be added to the function meanwhile.
class TaskOrder {
public:
  /// Keeps the table of which task follows which within 32 MB.
  static constexpr size_t kMaxTasks = 1 << 14;

  explicit TaskOrder(func::FuncOp function);

  ArrayRef<host::TaskOp> getTasks() const { return tasks; }
  /// The op that follows the task's last.
  Operation *getEnd(size_t task) const { return task + 1 < tasks.size() ? tasks[task + 1] : join; }
  /// Nothing for an op before the first task or after the last. It may be nested.
  std::optional<size_t> findTask(Operation *op) const;
  /// Whether the two are in different tasks, neither of which waits for the other.
  bool mayOverlap(Operation *a, Operation *b) const;
  /// Whether any other task may run during this one.
  bool hasCompany(size_t task) const { return withCompany[task]; }
  /// The last task that may run during this one, which may be the task itself.
  size_t getLastCompany(size_t task) const { return lastCompany[task]; }
  /// Each task's headrace_task_info, and then the list of successors.
  SmallVector<int32_t> describeGraph() const;

private:
  SmallVector<host::TaskOp> tasks;
  Operation *join = nullptr;
  std::vector<llvm::BitVector> ancestors;
  llvm::BitVector withCompany;
  std::vector<size_t> lastCompany;
};

/// Checks the numbers of the function's tasks, and that a join follows them.
LogicalResult verifyTasks(func::FuncOp function);

} // namespace headrace::codegen

#endif
