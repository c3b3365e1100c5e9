#include "headrace/Driver/Timing.h"

#include "headrace/Dialect/DFG/IR/DeviceName.h"
#include "headrace/Driver/Timeline.h"
#include "headrace/Support/Files.h"
#include "llvm/Support/FormatVariadic.h"

#include <chrono>

namespace headrace {

using Clock = std::chrono::steady_clock;

static double getMicrosecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

static double getMedian(std::vector<double> &times) {
  llvm::sort(times);
  return times[times.size() / 2];
}

static Error timeRuns(Invocation &invocation, const headrace_context &context, size_t maxRuns,
                      std::vector<double> &times) {
  constexpr double kBudget = 1e6;
  constexpr size_t kMinRuns = 5;
  for (Clock::time_point start = Clock::now();
       times.size() < kMinRuns ||
       (times.size() < maxRuns && getMicrosecondsSince(start) < kBudget);) {
    Clock::time_point before = Clock::now();
    if (Error error = invocation.run(&context))
      return error;
    times.push_back(getMicrosecondsSince(before));
  }
  return Error::success();
}

Error benchmark(Invocation &invocation, const headrace_context &context, raw_ostream &out) {
  std::vector<double> times;
  if (Error error = timeRuns(invocation, context, 100000, times))
    return error;
  double median = getMedian(times);
  out << llvm::formatv("median {0:f4} ms, best {1:f4} ms, {2} runs\n", median / 1000,
                       times.front() / 1000, times.size());
  return Error::success();
}

namespace {

struct Recorder {
  struct Launch {
    const char *nodes = nullptr;
    std::vector<double> times;
    int64_t tasks = 1;
  };

  static void trace(const headrace_context *context, int64_t number, const char *nodes, int done) {
    auto &self = *static_cast<Recorder *>(context->user_data);
    if (!done) {
      self.tasks = 1;
      self.start = Clock::now();
      return;
    }
    double time = getMicrosecondsSince(self.start);
    self.launches.resize(std::max<size_t>(self.launches.size(), number + 1));
    self.launches[number].nodes = nodes;
    self.launches[number].tasks = self.tasks;
    self.launches[number].times.push_back(time);
  }

  static void runTasks(const headrace_context *context, headrace_tasks tasks, const void *arguments,
                       int64_t count) {
    auto &self = *static_cast<Recorder *>(context->user_data);
    self.tasks = count;
    self.base->parallel_for ? self.base->parallel_for(self.base, tasks, arguments, count)
                            : tasks(arguments, 0, count);
  }

  const headrace_context *base;
  int64_t tasks = 1;
  Clock::time_point start;
  std::vector<Launch> launches;
};

} // namespace

Error profile(Invocation &invocation, const headrace_context &context, raw_ostream &out) {
  Recorder recorder{&context};
  headrace_context traced = context;
  traced.user_data = &recorder;
  traced.trace = Recorder::trace;
  traced.parallel_for = Recorder::runTasks;
  // Kernels that overlapped would lengthen each other.
  traced.run_graph = nullptr;
  std::vector<double> times;
  if (Error error = timeRuns(invocation, traced, 1000, times))
    return error;

  // A kernel in a loop counts once for each iteration, and one in a branch may never run.
  llvm::erase_if(recorder.launches,
                 [](const Recorder::Launch &launch) { return launch.times.empty(); });
  auto getTime = [&](Recorder::Launch &launch) {
    return getMedian(launch.times) * static_cast<double>(launch.times.size()) /
           static_cast<double>(times.size());
  };
  constexpr int64_t kManyCores = 16;
  double total = 0, narrow = 0;
  for (Recorder::Launch &launch : recorder.launches) {
    total += getTime(launch);
    narrow += launch.tasks < kManyCores ? getTime(launch) : 0;
  }
  out << " median us   share  tasks  kernel: nodes\n";
  for (Recorder::Launch &launch : recorder.launches)
    out << llvm::formatv("{0,10:f2} {1,7:p1} {2,6}  {3}\n", getTime(launch),
                         getTime(launch) / total, launch.tasks, launch.nodes);
  out << llvm::formatv("{0,10:f2}                 in {1} launches\n", total,
                       recorder.launches.size());
  if (!context.device && total > 0)
    out << llvm::formatv("{0,18:p1}         in kernels with fewer than {1} tasks\n", narrow / total,
                         kManyCores);
  return Error::success();
}

Error trace(Invocation &invocation, const headrace_context &context, StringRef path) {
  Timeline timeline;
  Timeline::Probe probe(timeline, context,
                        dfg::DeviceName{0, context.device ? "GPU" : "CPU"}.str());
  // Writing the outputs has let the threads fall asleep.
  for (const headrace_context *used : {&context, &probe.getContext()})
    if (Error error = invocation.run(used))
      return error;
  return writeFile(path, timeline.toJson());
}

} // namespace headrace
