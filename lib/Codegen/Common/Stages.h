#ifndef HEADRACE_LIB_CODEGEN_COMMON_STAGES_H
#define HEADRACE_LIB_CODEGEN_COMMON_STAGES_H

#include "headrace/Support/LLVM.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace headrace::codegen {

/// The ops that compute and store one tensor. A chain has several stages, and any other kernel one.
struct Stage {
  SmallVector<Operation *> ops;
  Value stored;
  /// In a chain: how many leading loops count its rows.
  unsigned rowLoops = 0;

  static Stage of(func::FuncOp kernel);
  /// The op, if it has the trait host::Routine.
  Operation *getRoutine() const;
};

/// Copies a kernel's ops to the insertion point, where an emitter can read them. `arguments` has
/// an address for each tensor parameter, which goes into `addresses`. The tensors that pass between
/// the stages of a chain have none.
SmallVector<Stage, 1> instantiate(func::FuncOp kernel, ValueRange arguments, OpBuilder &ir,
                                  SymbolTable &symbols, DenseMap<Value, Value> &addresses);

/// Leaves only the scalars of what `instantiate` copied.
void eraseTensorOps(Block &block);

/// The kernels on tensors that a host program launches, or that nothing does. The others are only
/// stages of chains.
SmallVector<func::FuncOp> findLaunchedKernels(ModuleOp module);

/// Erases every kernel on tensors.
void eraseTensorKernels(ModuleOp module);

} // namespace headrace::codegen

#endif
