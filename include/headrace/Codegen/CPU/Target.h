#ifndef HEADRACE_CODEGEN_CPU_TARGET_H
#define HEADRACE_CODEGEN_CPU_TARGET_H

#include "headrace/Support/LLVM.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Target/TargetMachine.h"

#include <memory>

namespace headrace::cpu {

/// All that the back end knows about a processor. Every tile size follows from it.
struct Target {
  /// An empty triple is this machine's. An empty `cpu` is this machine's processor, or the
  /// architecture's baseline under another triple.
  static Expected<Target> create(StringRef triple, StringRef cpu);

  /// The same for a pass, which reports a failure at `module`.
  static FailureOr<Target> createFor(ModuleOp module, StringRef triple, StringRef cpu);

  int64_t getLanes(Type element) const;
  /// The weights that can stay in the second-level cache while other data passes through it.
  int64_t getResidentBytes() const { return l2Bytes * 5 / 8; }
  bool hasFeature(StringRef feature) const;

  std::shared_ptr<llvm::TargetMachine> machine;
  /// A processor without vectors has 4, which is one float32.
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  /// What a multiply-add needs besides its accumulator and its vector operand.
  int64_t scratchRegisters = 1;
  bool convertsFloat16 = false;
  /// Whether it has instructions for floor and its kin, and for a maximum that propagates NaN.
  bool rounds = false, hasMaximum = false;
  int64_t cacheLineBytes = 64;
  /// Addresses this far apart compete for the `l1Ways` lines of one set.
  int64_t l1WayBytes = 4096;
  int64_t l1Ways = 8;
  int64_t l2Bytes = 512 << 10;
  /// The most that a chain's tensors take on the stack. docs/limits.md states it.
  int64_t stackBytes = 256 << 10;
};

/// Registers LLVM's back ends, once. Compiling and loading code both need them.
void initializeTargets();

} // namespace headrace::cpu

#endif
