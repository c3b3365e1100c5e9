#ifndef HEADRACE_LIB_DRIVER_OBJECTBUILDER_H
#define HEADRACE_LIB_DRIVER_OBJECTBUILDER_H

#include "DeviceCode.h"
#include "headrace/Codegen/CPU/Target.h"
#include "headrace/Driver/Compiler.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

namespace headrace {

/// An entry point's code for one processor.
struct Variant {
  cpu::Target target;
  llvm::Function *invoke, *measure;
};

/// What an object holds besides the code's signatures.
struct ObjectParts {
  /// For each entry point, a variant for each processor.
  SmallVector<SmallVector<Variant, 1>, 1> variants;
  /// For each variable, its bytes or a null pointer.
  SmallVector<llvm::Constant *> initialValues;
  SmallVector<std::string> faults;
  std::optional<DeviceCode> deviceCode;
};

/// Gathers the variants of a model in one LLVM module, and compiles it.
class ObjectBuilder {
public:
  /// `baseline` is the processor that the exported functions must run on.
  explicit ObjectBuilder(cpu::Target baseline);

  /// `initial` is an entry of `dfg.variables`.
  void addVariable(Attribute initial);
  /// Call it before addVariant.
  void addDeviceCode(DeviceCode code) { parts.deviceCode = std::move(code); }
  /// `lowered` is in the LLVM dialect, and `entries` were its host programs.
  LogicalResult addVariant(ModuleOp lowered, ArrayRef<std::string> entries,
                           const cpu::Target &target);
  std::unique_ptr<llvm::MemoryBuffer>
  finish(const Compiled &compiled, const CompileOptions &options, CompileObserver &observer);

private:
  cpu::Target baseline;
  llvm::LLVMContext context;
  llvm::Module module;
  ObjectParts parts;
};

/// Adds the functions and the descriptor that the header declares.
void addExports(llvm::Module &module, const Compiled &compiled, const ObjectParts &parts,
                const CompileOptions &options);

/// Adds a function that passes its arguments to the best variant that the processor supports.
llvm::Function *addDispatcher(llvm::Module &module, ArrayRef<Variant> variants,
                              llvm::Function *Variant::*function);

} // namespace headrace

#endif
