#ifndef HEADRACE_LIB_RUNTIME_THREADPOOL_H
#define HEADRACE_LIB_RUNTIME_THREADPOOL_H

#include "headrace-c/abi.h"

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace headrace::runtime {

/// Splits one kernel at a time. Each thread starts on its own contiguous share of the kernel, so
/// that consecutive kernels find their data in the same core's cache, and then helps the others.
/// An idle thread takes from a backlog first.
class ThreadPool {
public:
  /// Work that waits for a thread.
  class Backlog {
  public:
    virtual ~Backlog() = default;
    /// Another thread may have taken the last item first.
    virtual void runOne() = 0;

    std::atomic<int> size = 0;
  };

  /// Both counts include the thread that brings the work.
  ThreadPool(int kernelThreads, int backlogThreads, Backlog &backlog);
  ~ThreadPool() { stop(); }
  ThreadPool(const ThreadPool &) = delete;
  ThreadPool &operator=(const ThreadPool &) = delete;

  int getThreadCount() const { return static_cast<int>(shares.size()); }
  void run(headrace_tasks tasks, const void *arguments, int64_t count);

  /// Waits until `isReady`, or a kernel has been helped with, or some milliseconds have passed.
  void helpOrWait(const std::function<bool()> &isReady);
  /// Call it after making an `isReady` true.
  void wakeWaiters() { active.wake(); }
  /// Call it after adding to the backlog.
  void wakeAll();

private:
  static constexpr size_t kCacheLine = 64;

  struct alignas(kCacheLine) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  class Sleepers {
  public:
    template <typename Predicate>
    void sleep(const Predicate &isReady, bool isLimited);
    void wake();

  private:
    std::atomic<int> count = 0;
    std::mutex mutex;
    std::condition_variable wakeUp;
  };

  void stop();
  void serve(size_t thread, bool takesBacklog);
  void serveBacklog();
  template <typename Predicate>
  void helpOrWait(const Predicate &isReady, bool isLimited);
  void work();

  Backlog &backlog;
  std::vector<Share> shares;
  std::vector<std::thread> workers;

  /// Odd while a job is open. Workers read the job only after counting themselves as `helping`
  /// and finding it still open, so the caller never waits for a worker that has not started.
  alignas(kCacheLine) std::atomic<uint64_t> epoch = 0;
  headrace_tasks jobTasks = nullptr;
  const void *jobArguments = nullptr;
  int64_t minimumChunk = 1;

  alignas(kCacheLine) std::atomic<int> helping = 0;
  alignas(kCacheLine) std::atomic<bool> isBusy = false;
  std::atomic<bool> isStopping = false;
  /// The threads beyond the kernels' may be more than there are processors, so they never spin.
  Sleepers active, spare;
};

} // namespace headrace::runtime

#endif
