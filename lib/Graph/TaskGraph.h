#ifndef HEADRACE_LIB_GRAPH_TASKGRAPH_H
#define HEADRACE_LIB_GRAPH_TASKGRAPH_H

#include "headrace/Graph/Session.h"

namespace headrace::graph {

/// Session::runTasks, on the threads of `base`.
bool runTaskGraph(const headrace_context &base, ArrayRef<std::vector<int32_t>> after,
                  function_ref<bool(int64_t)> runTask, Host &host);

} // namespace headrace::graph

#endif
