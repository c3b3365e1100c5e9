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

/// An entry point for each of the signatures `keys`. Each has all of `given`, apart from the names
/// that only the other signatures know.
Expected<std::vector<EntryPoint>> splitBySignature(ModuleOp module, const EntryPoint &given,
                                                   ArrayRef<std::string> keys);

/// Leaves one pruned public graph, or one function, for each entry point, and the functions that
/// they call. Their variables get their initial values, so the module then needs no file.
FailureOr<std::vector<PreparedEntry>> prepareEntries(ModuleOp module, ArrayRef<EntryPoint> entries);

} // namespace headrace

#endif
