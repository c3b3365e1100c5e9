#ifndef HEADRACE_DRIVER_OBSERVER_H
#define HEADRACE_DRIVER_OBSERVER_H

#include "headrace/Support/LLVM.h"
#include "mlir/IR/BuiltinOps.h"

namespace headrace {

/// Follows a compilation, in a context without threads, and changes nothing of it.
class CompileObserver {
public:
  virtual ~CompileObserver() = default;

  /// A step is a pass, or work of that size. A pass on functions is a step for each function.
  virtual void beginStep(StringRef name) {}
  /// Only for a step that leaves a module.
  virtual void finishStep(StringRef name, ModuleOp module) {}
  /// How far the step has come. Any thread may call it.
  virtual void noteProgress(size_t done, size_t total) {}
  /// The steps from here to the machine code are for one processor, or for "cuda".
  virtual void beginVariant(StringRef processor) {}
  /// Code that is no longer MLIR. `name` is like "llvm.ll".
  virtual void noteCode(StringRef name, function_ref<void(raw_ostream &)> print) {}
};

} // namespace headrace

#endif
