#ifndef HEADRACE_LIB_CODEGEN_COMMON_DEPENDENCIES_H
#define HEADRACE_LIB_CODEGEN_COMMON_DEPENDENCIES_H

#include "headrace-c/cluster.h"
#include "headrace/Dialect/Host/IR/Host.h"

namespace headrace::codegen {

/// Ops of a host program that stay together: one op, or a call with what takes over its results. A
/// unit without ops stands for several that many others wait for.
struct Unit {
  SmallVector<Operation *, 1> ops;
  /// Positions of earlier units.
  SmallVector<size_t, 2> predecessors;
  /// It runs the application's code, or holds a branch or a loop that does.
  bool callsBack = false;
};

/// What each op of the function's own block must wait for, before memory is planned. The units are
/// in the order of the program. They leave out what needs nothing but arguments and constants and
/// takes no time, which can run before them all.
std::vector<Unit> findDependencies(func::FuncOp function);

/// Whether the call is one of the runtime's, between devices or ranks.
inline bool isExchange(host::CallOp call) {
  return call.getTarget().starts_with(HEADRACE_RUNTIME_TARGET);
}

} // namespace headrace::codegen

#endif
