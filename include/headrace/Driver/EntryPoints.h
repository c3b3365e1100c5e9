#ifndef HEADRACE_DRIVER_ENTRYPOINTS_H
#define HEADRACE_DRIVER_ENTRYPOINTS_H

#include "headrace/Driver/Compiler.h"
#include "llvm/ADT/StringMap.h"

namespace headrace {

struct PreparedEntry {
  /// What users call it, and the name of its graph or function.
  std::string name, symbol;
  llvm::StringMap<std::string> inputAliases, outputAliases;
  /// What was asked of a graph or function that had already fixed its inputs and outputs.
  dfg::Boundary unchecked;
};

/// The inputs and outputs of a function of core ops. The type of what is no ranked tensor is null.
Signature readSignature(func::FuncOp function);

/// Names each open size that has no name yet, like "PREFIX_dim0". The feed must have a shape.
void nameOpenSizes(dfg::Feed &feed, StringRef prefix);

/// An entry point for each of the signatures `keys`. Each has all of `given`, apart from the names
/// that only the other signatures know.
Expected<std::vector<EntryPoint>> splitBySignature(ModuleOp module, const EntryPoint &given,
                                                   ArrayRef<std::string> keys);

/// Leaves one pruned public graph, or one function, for each entry point, and the functions that
/// they call. Their variables get their initial values, so the module then needs no file.
FailureOr<std::vector<PreparedEntry>> prepareEntries(ModuleOp module, ArrayRef<EntryPoint> entries);

} // namespace headrace

#endif
