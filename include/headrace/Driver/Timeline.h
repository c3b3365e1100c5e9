#ifndef HEADRACE_DRIVER_TIMELINE_H
#define HEADRACE_DRIVER_TIMELINE_H

#include "headrace-c/abi.h"
#include "headrace/Support/LLVM.h"
#include "llvm/Support/StringSaver.h"

#include <chrono>
#include <mutex>

namespace headrace {

/// What ran when, and on which thread or GPU. Any thread may add to it.
class Timeline {
public:
  using Clock = std::chrono::steady_clock;
  /// Later events are only counted.
  static constexpr size_t kMaxEvents = 1 << 20;

  /// `kind` is like "kernel". The event ends now, and is on the row of this thread, unless it is a
  /// GPU's kernel.
  void add(StringRef device, StringRef kind, StringRef name, Clock::time_point start);
  /// In Chrome's trace event format, which Perfetto opens.
  std::string toJson() const;

  /// A context that records what a model does with `base`.
  class Probe {
  public:
    Probe(Timeline &timeline, const headrace_context &base, std::string device);
    Probe(const Probe &) = delete;
    Probe &operator=(const Probe &) = delete;

    const headrace_context &getContext() const { return context; }

  private:
    static Probe &of(const headrace_context *context) {
      return *static_cast<Probe *>(context->user_data);
    }
    void watchKernels();
    void watchTasks();

    Timeline &timeline;
    const headrace_context &base;
    std::string device;
    headrace_context context;
  };

private:
  struct Event {
    StringRef device, kind, name;
    /// Zero is a GPU's stream.
    uint64_t thread;
    Clock::duration start, length;
  };

  Clock::time_point origin = Clock::now();
  mutable std::mutex mutex;
  llvm::BumpPtrAllocator memory;
  llvm::UniqueStringSaver texts{memory};
  std::vector<Event> events;
  size_t droppedCount = 0;
};

} // namespace headrace

#endif
