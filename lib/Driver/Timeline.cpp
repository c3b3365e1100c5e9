#include "headrace/Driver/Timeline.h"

#include "headrace-c/cluster.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Threading.h"

namespace headrace {

void Timeline::add(StringRef device, StringRef kind, StringRef name, Clock::time_point start) {
  Clock::time_point end = Clock::now();
  static thread_local const uint64_t thread = llvm::get_threadid();
  bool isOnGpu = kind == "kernel" && device.contains("GPU");
  std::scoped_lock lock(mutex);
  if (events.size() == kMaxEvents)
    ++droppedCount;
  else
    events.push_back({texts.save(device), texts.save(kind), texts.save(name), isOnGpu ? 0 : thread,
                      start - origin, end - start});
}

std::string Timeline::toJson() const {
  std::scoped_lock lock(mutex);
  auto sorted = llvm::to_vector(llvm::make_pointer_range(events));
  // Of two events that start together, the one that holds the other must come first.
  llvm::stable_sort(sorted, [](const Event *a, const Event *b) {
    return std::pair(a->start, b->length) < std::pair(b->start, a->length);
  });
  auto toMicroseconds = [](Clock::duration time) {
    return llvm::formatv("{0:f3}", std::chrono::duration<double, std::micro>(time).count()).str();
  };

  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::json::OStream out(stream);
  // A device is a process to the viewer, and a row's number is unique among all of them.
  DenseMap<StringRef, int64_t> processes;
  DenseMap<std::pair<StringRef, uint64_t>, int64_t> rows;
  DenseMap<uint64_t, size_t> threads;
  auto label = [&](StringRef what, int64_t process, int64_t row, StringRef name) {
    out.value(llvm::json::Object{{"ph", "M"},
                                 {"name", what},
                                 {"pid", process},
                                 {"tid", row},
                                 {"args", llvm::json::Object{{"name", name}}}});
  };
  auto write = [&](const Event &event) {
    int64_t next = processes.size() + rows.size() + 1;
    auto [process, isNewProcess] = processes.try_emplace(event.device, next);
    if (isNewProcess)
      label("process_name", next, next, event.device);
    auto [row, isNewRow] =
        rows.try_emplace({event.device, event.thread}, next + (isNewProcess ? 1 : 0));
    if (isNewRow)
      label("thread_name", process->second, row->second,
            event.thread == 0
                ? "stream"
                : "thread " + std::to_string(
                                  threads.try_emplace(event.thread, threads.size()).first->second));
    out.object([&, process = process->second, row = row->second] {
      out.attribute("ph", "X");
      out.attribute("name", llvm::json::isUTF8(event.name) ? event.name.str()
                                                           : llvm::json::fixUTF8(event.name));
      out.attribute("cat", event.kind);
      out.attribute("pid", process);
      out.attribute("tid", row);
      for (auto [key, time] : {std::pair("ts", event.start), {"dur", event.length}}) {
        out.attributeBegin(key);
        out.rawValue(toMicroseconds(time));
        out.attributeEnd();
      }
    });
  };
  out.object([&] {
    out.attributeArray("traceEvents", [&] {
      for (const Event *event : sorted)
        write(*event);
    });
    out.attribute("displayTimeUnit", "ns");
    out.attribute("otherData", llvm::json::Object{{"dropped_events", droppedCount}});
  });
  return text + "\n";
}

/// The kernel that this thread has launched.
static thread_local const char *launchedNodes = "";
static thread_local Timeline::Clock::time_point launchTime;

Timeline::Probe::Probe(Timeline &timeline, const headrace_context &base, std::string device)
    : timeline(timeline), base(base), device(std::move(device)), context(base) {
  context.user_data = this;
  if (base.is_cancelled)
    context.is_cancelled = [](const headrace_context *self) {
      return of(self).base.is_cancelled(&of(self).base);
    };
  if (base.next_random_run)
    context.next_random_run = [](const headrace_context *self) {
      return of(self).base.next_random_run(&of(self).base);
    };
  if (base.call_host)
    context.call_host = [](const headrace_context *self, const char *target, int64_t inputCount,
                           const headrace_tensor *inputs, int64_t outputCount,
                           headrace_tensor *outputs) {
      Probe &probe = of(self);
      Clock::time_point start = Clock::now();
      int status =
          probe.base.call_host(&probe.base, target, inputCount, inputs, outputCount, outputs);
      StringRef name = target;
      bool isExchange = name.consume_front(HEADRACE_RUNTIME_TARGET);
      probe.timeline.add(probe.device, isExchange ? "exchange" : "callback", name, start);
      return status;
    };
  watchKernels();
  watchTasks();
}

void Timeline::Probe::watchKernels() {
  context.trace = [](const headrace_context *self, int64_t, const char *nodes, int done) {
    if (done)
      return of(self).timeline.add(of(self).device, "kernel", nodes, launchTime);
    launchedNodes = nodes;
    launchTime = Clock::now();
  };
  if (!base.parallel_for)
    return;
  struct Shared {
    Probe &probe;
    headrace_tasks tasks;
    const void *arguments;
    const char *const *launcher;
    const char *nodes;
  };
  context.parallel_for = [](const headrace_context *self, headrace_tasks tasks,
                            const void *arguments, int64_t count) {
    auto runPart = [](const void *given, int64_t begin, int64_t end) {
      const auto &shared = *static_cast<const Shared *>(given);
      Clock::time_point start = Clock::now();
      shared.tasks(shared.arguments, begin, end);
      if (shared.launcher != &launchedNodes)
        shared.probe.timeline.add(shared.probe.device, "help", shared.nodes, start);
    };
    Shared shared{of(self), tasks, arguments, &launchedNodes, launchedNodes};
    of(self).base.parallel_for(&of(self).base, runPart, &shared, count);
  };
}

void Timeline::Probe::watchTasks() {
  if (!base.run_graph)
    return;
  struct Watched {
    Probe &probe;
    headrace_graph_task run;
    void *frame;
  };
  context.run_graph = [](const headrace_context *self, int64_t count,
                         const headrace_task_info *tasks, const int32_t *successors,
                         headrace_graph_task run, void *frame, int32_t *stop) {
    auto runTask = [](void *given, int64_t task) {
      auto &watched = *static_cast<Watched *>(given);
      Clock::time_point start = Clock::now();
      int status = watched.run(watched.frame, task);
      watched.probe.timeline.add(watched.probe.device, "task", "task " + std::to_string(task),
                                 start);
      return status;
    };
    Watched watched{of(self), run, frame};
    return of(self).base.run_graph(&of(self).base, count, tasks, successors, runTask, &watched,
                                   stop);
  };
}

} // namespace headrace
