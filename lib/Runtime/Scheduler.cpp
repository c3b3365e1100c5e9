#include "Scheduler.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

namespace headrace::runtime {

static constexpr int32_t kNoTask = INT32_MAX;

struct Scheduler::Run {
  const TaskGraph &graph;
  /// For each task, the predecessors that are not done.
  int32_t *pending;
  /// A heap with the lowest number on top, which is the order that memory was planned for. It and
  /// the next three fields are under the scheduler's mutex.
  int32_t *ready;
  Run *next = nullptr;
  int status = HEADRACE_OK;
  int32_t failedTask = kNoTask;
  std::atomic<int32_t> readyCount = 0;
  /// The tasks that are ready or running. Only the run's own thread may touch it once this is zero.
  std::atomic<int32_t> outstanding = 1;

  bool isStopped() const { return std::atomic_ref(*graph.stop).load(std::memory_order_relaxed); }
};

void Scheduler::offer(Run &run, int32_t task) {
  ++run.outstanding;
  {
    std::scoped_lock lock(mutex);
    if (run.readyCount == 0) {
      Run **end = &waiting;
      while (*end)
        end = &(*end)->next;
      *end = &run;
    }
    run.ready[run.readyCount] = task;
    std::push_heap(run.ready, run.ready + ++run.readyCount, std::greater());
    ++size;
  }
  pool.wakeAll();
}

void Scheduler::runOne() { runReady(nullptr); }

void Scheduler::runReady(Run *only) {
  std::unique_lock lock(mutex);
  Run **link = &waiting;
  while (only && *link && *link != only)
    link = &(*link)->next;
  if (!*link)
    return;
  Run &run = **link;
  std::pop_heap(run.ready, run.ready + run.readyCount, std::greater());
  int32_t task = run.ready[--run.readyCount];
  if (run.readyCount == 0)
    *link = std::exchange(run.next, nullptr);
  --size;
  lock.unlock();
  runFrom(run, task);
}

/// Of several faults, the one that a single thread would have met first is reported.
void Scheduler::fail(Run &run, int32_t task, int status) {
  std::scoped_lock lock(mutex);
  if (run.status == HEADRACE_OK || (status != HEADRACE_CANCELLED && task < run.failedTask)) {
    run.status = status;
    run.failedTask = status == HEADRACE_CANCELLED ? kNoTask : task;
  }
  std::atomic_ref(*run.graph.stop).store(1, std::memory_order_relaxed);
}

void Scheduler::runFrom(Run &run, int32_t task) {
  const TaskGraph &graph = run.graph;
  while (task != kNoTask && !run.isStopped()) {
    if (int status = graph.run(graph.frame, task)) {
      fail(run, task, status);
      break;
    }
    const headrace_task_info &done = graph.tasks[std::exchange(task, kNoTask)];
    for (int32_t i = 0; i < done.successor_count; ++i) {
      int32_t successor = graph.successors[done.first_successor + i];
      if (std::atomic_ref(run.pending[successor]).fetch_sub(1, std::memory_order_acq_rel) > 1)
        continue;
      if (task == kNoTask)
        task = successor;
      else
        offer(run, successor);
    }
  }
  if (--run.outstanding == 0)
    pool.wakeWaiters();
}

int Scheduler::run(const headrace_context &context, const TaskGraph &graph) {
  if (graph.count == 0)
    return HEADRACE_OK;
  constexpr int64_t kFewTasks = 256;
  std::array<int32_t, 2 * kFewTasks> few; // NOLINT(cppcoreguidelines-pro-type-member-init)
  int32_t *memory = few.data();
  if (size_t bytes = 2 * graph.count * sizeof *memory; graph.count > kFewTasks)
    memory = static_cast<int32_t *>(context.allocate ? context.allocate(&context, bytes)
                                                     : std::malloc(bytes));
  if (!memory)
    return HEADRACE_OUT_OF_MEMORY;

  Run run{graph, memory, memory + graph.count};
  for (int32_t task = 0; task < graph.count; ++task)
    run.pending[task] = graph.tasks[task].predecessor_count;
  for (int32_t task = 1; task < graph.count; ++task)
    if (graph.tasks[task].predecessor_count == 0)
      offer(run, task);
  runFrom(run, 0);
  while (run.outstanding > 0) {
    if (run.readyCount > 0) {
      runReady(&run);
      continue;
    }
    pool.helpOrWait([&run] { return run.readyCount > 0 || run.outstanding == 0; });
    // Some programs can only be asked on their own thread, as Python is about signals.
    if (run.outstanding > 0 && !run.isStopped() && context.is_cancelled &&
        context.is_cancelled(&context))
      fail(run, kNoTask, HEADRACE_CANCELLED);
  }
  if (memory != few.data())
    context.release ? context.release(&context, memory) : std::free(memory);
  return run.status;
}

} // namespace headrace::runtime
