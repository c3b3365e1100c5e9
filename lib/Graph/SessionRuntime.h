#ifndef HEADRACE_LIB_GRAPH_SESSIONRUNTIME_H
#define HEADRACE_LIB_GRAPH_SESSIONRUNTIME_H

#include "Run.h"
#include "headrace-c/runtime.h"

namespace headrace::graph {

class Workbench;

uint64_t drawEntropy();
/// For the status of the latest call into the runtime.
Error toError(int status);

/// What a session holds while it is open, and a run until it ends.
struct Session::Runtime : SharedState {
  ~Runtime() {
    headrace_session_destroy(variables);
    headrace_context_destroy(threads);
  }

  headrace_context *threads = nullptr;
  headrace_session *variables = nullptr;
  /// Those that may hold variables.
  std::map<int, Gpu> gpus;
  /// Added to the run's number for random nodes that have no seed.
  uint64_t salt = drawEntropy();
  bool isRepeatable = false;
  /// Holds the ops that are evaluated. A context for each would take far more memory than they do.
  std::shared_ptr<Workbench> evaluatorBench;
};

} // namespace headrace::graph

#endif
