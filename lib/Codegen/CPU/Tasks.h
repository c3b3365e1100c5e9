#ifndef HEADRACE_LIB_CODEGEN_CPU_TASKS_H
#define HEADRACE_LIB_CODEGEN_CPU_TASKS_H

#include "Common/Chains.h"
#include "headrace/Codegen/CPU/Target.h"

namespace headrace::cpu {

/// A kernel's work, as tasks that may run in any order and at once.
struct Tasks {
  IndexExpr count;
  /// A rough total.
  IndexExpr cycles;
  /// Emits the tasks from `begin` up to `end`.
  std::function<void(const IndexExpr &begin, const IndexExpr &end)> emit;
};

// Each of these emits at `ir`'s insertion point. `addresses` holds the kernel's tensors.

/// For a kernel of one stage, whose loops have been merged.
Tasks planKernel(const codegen::Kernel &kernel, const Target &target, OpBuilder &ir,
                 const DenseMap<Value, Value> &addresses);
/// For an op with the trait `host::Routine`.
Tasks planRoutine(Operation *routine, const Target &target, OpBuilder &ir,
                  const DenseMap<Value, Value> &addresses);
/// For the stages of a chain that judgeChain accepted, first to last.
Tasks planChain(ArrayRef<codegen::Kernel> stages, const Target &target, OpBuilder &ir,
                const DenseMap<Value, Value> &addresses);
/// For any kernel. The result refers to `kernels`, which this fills.
Tasks planStages(ArrayRef<codegen::Stage> stages, SmallVectorImpl<codegen::Kernel> &kernels,
                 const Target &target, OpBuilder &ir, const DenseMap<Value, Value> &addresses);
std::optional<int64_t> judgeChain(ArrayRef<codegen::ChainStage> stages, const Target &target);

/// Below this, handing tasks to other threads costs more than it saves.
inline constexpr int64_t kMinParallelCycles = 12000;

} // namespace headrace::cpu

#endif
