#ifndef HEADRACE_LIB_CODEGEN_COMMON_TASKFRAME_H
#define HEADRACE_LIB_CODEGEN_COMMON_TASKFRAME_H

#include "TaskOrder.h"

namespace headrace::codegen {

/// How values pass between the parts of a planned program: what precedes the tasks, each task, and
/// what follows them. An address or a constant is computed again where it is needed. Any other
/// value gets a word of a frame that all the parts share.
class TaskFrame {
public:
  TaskFrame(func::FuncOp function, const TaskOrder &order);

  /// The value whose address `value` has, which may be itself.
  static Value getAddressSource(Value value);

  /// What a task needs from other parts, each after its operands. The number of tasks stands for
  /// the part after them.
  ArrayRef<Value> getImports(size_t part) const { return imports[part].getArrayRef(); }
  /// Nothing if the value is not passed through the frame.
  std::optional<int64_t> findWord(Value value) const;
  int64_t countWords() const { return words.size(); }
  /// Each task's headrace_task_info, and then the list of successors.
  SmallVector<int32_t> describeGraph() const;

private:
  void import(Value value, size_t part);

  const TaskOrder &order;
  std::vector<SetVector<Value>> imports;
  DenseMap<Value, int64_t> words;
};

/// Makes a long planned program that has no tasks a chain of them, and returns whether it has. Each
/// is to become a function, since LLVM's register allocation is quadratic in a function's calls.
bool cutIntoPieces(func::FuncOp function);

} // namespace headrace::codegen

#endif
