#ifndef HEADRACE_LIB_GRAPH_EVALUATION_H
#define HEADRACE_LIB_GRAPH_EVALUATION_H

#include "Run.h"
#include "headrace-c/runtime.h"

namespace headrace::graph {

/// An eager op that is too small to be worth compiling. The evaluator runs its core ops.
class Evaluation {
public:
  /// In elements read or written. The evaluator takes about 0.1 ms for this many.
  static constexpr int64_t kMaxWork = 8192;

  /// Null if the optimized module has a loop, a callback, a dynamic size or too much work.
  static std::unique_ptr<Evaluation> create(OwningOpRef<ModuleOp> module);

  /// `salt` is as in Run::Options. The host's lock is kept, since it guards the module's context.
  Error run(ArrayRef<Buffer> inputs, headrace_session &variables, SharedState &shared,
            uint64_t salt, Host &host) const;

private:
  struct Instruction {
    Operation *op;
    /// Positions among the values: the arguments, then the result of each instruction that has one.
    SmallVector<unsigned, 3> operands;
  };

  OwningOpRef<ModuleOp> module;
  SmallVector<RankedTensorType, 2> arguments;
  std::vector<Instruction> instructions;
  bool usesVariables = false;
};

} // namespace headrace::graph

#endif
