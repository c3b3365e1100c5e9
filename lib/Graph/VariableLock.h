#ifndef HEADRACE_LIB_GRAPH_VARIABLELOCK_H
#define HEADRACE_LIB_GRAPH_VARIABLELOCK_H

#include <condition_variable>
#include <functional>
#include <mutex>

namespace headrace::graph {

/// Like std::shared_mutex, but it belongs to a run, so any of the run's threads may unlock it.
class VariableLock {
public:
  /// If set, this thread has interrupted a run, which must let go before the thread can lock.
  static inline thread_local std::function<void()> beforeLocking;

  // NOLINTBEGIN(readability-identifier-naming): the names are those that std::shared_lock calls.
  void lock() {
    acquire([&] { return holders == 0; }, kExclusive);
  }
  void lock_shared() {
    acquire([&] { return holders >= 0; }, 1);
  }
  bool try_lock() {
    std::scoped_lock guard(mutex);
    return holders == 0 && (holders = kExclusive) != 0;
  }
  void unlock() { release(kExclusive); }
  void unlock_shared() { release(1); }
  // NOLINTEND(readability-identifier-naming)

private:
  static constexpr int kExclusive = -1;

  template <typename Predicate>
  void acquire(const Predicate &isFree, int share) {
    if (beforeLocking)
      std::exchange(beforeLocking, nullptr)();
    std::unique_lock guard(mutex);
    changed.wait(guard, isFree);
    holders += share;
  }

  void release(int share) {
    std::scoped_lock guard(mutex);
    holders -= share;
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable changed;
  int holders = 0;
};

} // namespace headrace::graph

#endif
