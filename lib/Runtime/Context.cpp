#include "BlockCache.h"
#include "Failure.h"
#include "Gpu.h"
#include "Scheduler.h"
#include "headrace-c/cluster.h"
#include "headrace-c/runtime.h"

#include <algorithm>
#include <sched.h>
#include <string>
#include <utility>

namespace headrace::runtime {
namespace {

struct Runtime {
  Runtime(int kernelThreads, int taskThreads) : scheduler(kernelThreads, taskThreads) {}
  static Runtime &of(const headrace_context *context) {
    return *static_cast<Runtime *>(context->runtime);
  }

  Scheduler scheduler;
  BlockCache blocks;
  std::shared_ptr<Gpu> gpu;
  std::atomic<uint64_t> randomRuns = 0;
  headrace_context context{};
};

thread_local std::string lastError;
thread_local headrace_status lastStatus = HEADRACE_OK;

int countProcessors() {
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    return CPU_COUNT(&allowed);
#endif
  return std::clamp<int>(static_cast<int>(std::thread::hardware_concurrency()), 1,
                         HEADRACE_MAX_THREADS);
}

void connect(Runtime &runtime, int taskThreads) {
  headrace_context &context = runtime.context;
  context.size = sizeof context;
  context.abi_version = HEADRACE_ABI_VERSION;
  context.runtime = &runtime;
  if (runtime.scheduler.getPool().getThreadCount() > 1)
    context.parallel_for = [](const headrace_context *self, headrace_tasks tasks,
                              const void *arguments, int64_t count) {
      Runtime::of(self).scheduler.getPool().run(tasks, arguments, count);
    };
  if (taskThreads > 1)
    context.run_graph = [](const headrace_context *self, int64_t count,
                           const headrace_task_info *tasks, const int32_t *successors,
                           headrace_graph_task run, void *frame, int32_t *stop) {
      return Runtime::of(self).scheduler.run(*self, {count, tasks, successors, run, frame, stop});
    };
  context.call_host = headrace_cluster_call;
  context.allocate = [](const headrace_context *self, size_t bytes) {
    return Runtime::of(self).blocks.allocate(bytes);
  };
  context.release = [](const headrace_context *self, void *block) {
    Runtime::of(self).blocks.release(block);
  };
  context.next_random_run = [](const headrace_context *self) {
    return Runtime::of(self).randomRuns.fetch_add(1, std::memory_order_relaxed);
  };
}

} // namespace

headrace_status fail(headrace_status status, std::string message) {
  lastError = std::move(message);
  return lastStatus = status;
}

headrace_status takeFailure() { return std::exchange(lastStatus, HEADRACE_OK); }

} // namespace headrace::runtime

using namespace headrace::runtime;

headrace_status headrace_context_create(int threads, headrace_context **out_context) {
  return headrace_context_create_with_limits(threads, 0, out_context);
}

headrace_status headrace_context_create_with_limits(int kernel_threads, int task_threads,
                                                    headrace_context **out_context) {
  if (!out_context)
    return fail(HEADRACE_INVALID_ARGUMENT, "out_context is null");
  *out_context = nullptr;
  for (int threads : {kernel_threads, task_threads})
    if (threads < 0 || threads > HEADRACE_MAX_THREADS)
      return fail(HEADRACE_INVALID_ARGUMENT, "expected 0 to " +
                                                 std::to_string(HEADRACE_MAX_THREADS) +
                                                 " threads, got " + std::to_string(threads));
  kernel_threads = kernel_threads == 0 ? countProcessors() : kernel_threads;
  task_threads = task_threads == 0 ? kernel_threads : task_threads;
  try {
    auto *runtime = new Runtime(kernel_threads, task_threads);
    connect(*runtime, task_threads);
    *out_context = &runtime->context;
    return HEADRACE_OK;
  } catch (const std::exception &error) {
    return fail(HEADRACE_OUT_OF_MEMORY, std::string("cannot start the threads: ") + error.what());
  }
}

headrace_status headrace_context_create_cuda(int gpu, int threads, headrace_context **out_context) {
  if (headrace_status status = headrace_context_create(threads, out_context))
    return status;
  Runtime &runtime = Runtime::of(*out_context);
  headrace_status status = attempt([&] { runtime.gpu = Gpu::open(gpu); });
  runtime.context.device = runtime.gpu.get();
  if (status != HEADRACE_OK)
    headrace_context_destroy(std::exchange(*out_context, nullptr));
  return status;
}

void headrace_context_destroy(headrace_context *context) {
  if (context)
    delete &Runtime::of(context);
}

int headrace_context_threads(const headrace_context *context) {
  return context ? Runtime::of(context).scheduler.getPool().getThreadCount() : 1;
}

void headrace_context_set_seed(headrace_context *context, uint64_t seed) {
  if (context)
    Runtime::of(context).randomRuns = seed;
}

const char *headrace_last_error(void) { return lastError.c_str(); }
