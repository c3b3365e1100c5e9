#ifndef HEADRACE_GRAPH_STAGES_H
#define HEADRACE_GRAPH_STAGES_H

#include "headrace/Graph/Subgraph.h"

namespace headrace::graph {

/// Part of a run: a step, and then a node that the host runs itself. The step's feeds are among the
/// run's feeds and the results of earlier stages.
struct Stage {
  Subgraph subgraph;
  /// Null in the last stage.
  dfg::NodeOp hostNode;
  /// What the step and the node wait for. The step of stage `i` is task `2i`, and its node `2i +
  /// 1`.
  std::vector<int32_t> stepAfter, nodeAfter;
};

/// Compiled code needs ranked numbers, so a run is split at each `PyFunc` that has a result of
/// unknown rank, or that takes or gives strings. Each node with an effect runs in one stage only.
/// If the run `spans` ranks, each step waits for the one before it.
Expected<std::vector<Stage>> splitIntoStages(const Graph &graph, Subgraph whole, bool spans);

} // namespace headrace::graph

#endif
