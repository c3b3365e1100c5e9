#ifndef HEADRACE_LIB_GRAPH_VARIABLELOCK_H
#define HEADRACE_LIB_GRAPH_VARIABLELOCK_H

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>

namespace headrace::graph {

/// Like std::shared_mutex, but it belongs to a run, so any of the run's threads may unlock it.
/// It serves in the order of arrival, since readers that overlap would keep a writer out for good.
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
    return holders == 0 && served == arrived && (holders = kExclusive) != 0;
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
    uint64_t turn = arrived++;
    changed.wait(guard, [&] { return served == turn && isFree(); });
    holders += share;
    // The next may be able to share it.
    if (++served != arrived && share != kExclusive)
      changed.notify_all();
  }

  void release(int share) {
    std::scoped_lock guard(mutex);
    holders -= share;
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable changed;
  int holders = 0;
  uint64_t arrived = 0, served = 0;
};

} // namespace headrace::graph

#endif
