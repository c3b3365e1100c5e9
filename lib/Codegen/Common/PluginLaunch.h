#ifndef HEADRACE_LIB_CODEGEN_COMMON_PLUGINLAUNCH_H
#define HEADRACE_LIB_CODEGEN_COMMON_PLUGINLAUNCH_H

#include "headrace/Dialect/Plugin/IR/Plugin.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace headrace::codegen {

/// What a launcher shares with the rest of its module.
struct LauncherGlobals {
  SymbolTable &symbols;
  /// The address of a string, or of a tensor's elements, in the host's memory.
  function_ref<Value(OpBuilder &ir, Attribute value)> getData;
  /// The model's status for a fault of the launch's node.
  function_ref<int64_t(StringRef reason)> getStatus;
};

/// Makes a function like a kernel's, `(context, words)`, that calls the plugin's. The words are the
/// operands of `launch`. It leaves the model's status, an `i32`, in the first word.
func::FuncOp emitPluginLauncher(plugin::LaunchOp launch, const LauncherGlobals &globals);

/// Renames the module's kernels that have the name of a plugin's.
LogicalResult freePluginSymbols(ModuleOp module, SymbolTable &symbols);

} // namespace headrace::codegen

#endif
