#include "TaskOrder.h"

#include "headrace/Codegen/TaskTable.h"

namespace headrace::codegen {

TaskOrder::TaskOrder(func::FuncOp function) : tasks(function.getOps<host::TaskOp>()) {
  if (tasks.empty())
    return;
  join = *function.getOps<host::JoinOp>().begin();
  withCompany.resize(tasks.size());
  for (auto [number, task] : llvm::enumerate(tasks)) {
    llvm::BitVector own(number);
    for (int32_t earlier : task.getAfter()) {
      own |= ancestors[earlier];
      own.set(earlier);
    }
    lastCompany.push_back(number);
    for (int other = own.find_first_unset(); other >= 0; other = own.find_next_unset(other)) {
      lastCompany[other] = number;
      withCompany.set(other).set(number);
    }
    ancestors.push_back(std::move(own));
  }
}

std::optional<size_t> TaskOrder::findTask(Operation *op) const {
  if (tasks.empty())
    return std::nullopt;
  Operation *top = join->getBlock()->findAncestorOpInBlock(*op);
  const auto *next =
      llvm::partition_point(tasks, [&](Operation *task) { return !top->isBeforeInBlock(task); });
  if (next == tasks.begin() || !top->isBeforeInBlock(join))
    return std::nullopt;
  return next - tasks.begin() - 1;
}

bool TaskOrder::mayOverlap(Operation *a, Operation *b) const {
  std::optional<size_t> first = findTask(a), second = findTask(b);
  return first && second && first != second &&
         !ancestors[std::max(*first, *second)].test(std::min(*first, *second));
}

SmallVector<int32_t> TaskOrder::describeGraph() const {
  TaskTable table(llvm::map_to_vector(tasks, [](host::TaskOp task) { return task.getAfter(); }));
  SmallVector<int32_t> fields;
  for (const headrace_task_info &task : table.tasks)
    fields.append({task.predecessor_count, task.first_successor, task.successor_count});
  llvm::append_range(fields, table.successors);
  return fields;
}

LogicalResult verifyTasks(func::FuncOp function) {
  size_t count = 0;
  bool isJoined = false;
  for (Operation &op : function.front()) {
    auto task = dyn_cast<host::TaskOp>(op);
    if (!task && !isa<host::JoinOp>(op))
      continue;
    if (std::exchange(isJoined, !task) || (!task && count == 0))
      return op.emitOpError("expected tasks, and then one join");
    if (task && (task.getNumber() != count || count == TaskOrder::kMaxTasks ||
                 llvm::any_of(task.getAfter(), [&](size_t other) { return other >= count; })))
      return op.emitOpError("expected number ") << count << ", after earlier tasks only";
    count += task ? 1 : 0;
  }
  if (count > 0 && !isJoined)
    return function.emitOpError("expected a host.join after its tasks");
  return success();
}

} // namespace headrace::codegen
