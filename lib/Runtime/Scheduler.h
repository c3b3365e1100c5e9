#ifndef HEADRACE_LIB_RUNTIME_SCHEDULER_H
#define HEADRACE_LIB_RUNTIME_SCHEDULER_H

#include "ThreadPool.h"

namespace headrace::runtime {

/// The arguments of headrace_context::run_graph.
struct TaskGraph {
  int64_t count;
  const headrace_task_info *tasks;
  const int32_t *successors;
  headrace_graph_task run;
  void *frame;
  int32_t *stop;
};

/// Runs the tasks of any number of graphs on the threads that also split kernels.
///
/// A thread that finishes a task goes on with one that this has made ready. The thread that brings
/// a graph runs no other graph's tasks and can run all of its own, so a graph never waits for a
/// thread, however many tasks block or start graphs themselves.
class Scheduler final : ThreadPool::Backlog {
public:
  Scheduler(int kernelThreads, int taskThreads) : pool(kernelThreads, taskThreads, *this) {}

  ThreadPool &getPool() { return pool; }
  int run(const headrace_context &context, const TaskGraph &graph);

private:
  struct Run;

  void runOne() override;
  /// Takes a ready task of `only`, or of any run if that is null, and runs what follows from it.
  void runReady(Run *only);
  void runFrom(Run &run, int32_t task);
  void offer(Run &run, int32_t task);
  void fail(Run &run, int32_t task, int status);

  std::mutex mutex;
  /// The runs that have ready tasks, oldest first.
  Run *waiting = nullptr;
  /// Last, so that its threads find the rest whole from start to end.
  ThreadPool pool;
};

} // namespace headrace::runtime

#endif
