#include "ThreadPool.h"

#include <algorithm>
#include <chrono>

namespace headrace::runtime {

/// Waking a thread costs more than many kernels take, so an idle worker spins this long first.
static constexpr std::chrono::microseconds kSpinTime(500);
static constexpr std::chrono::milliseconds kLimitedSleep(5);
static constexpr int kSpinsPerCheck = 64;

/// The share that this thread starts on, and the last job that it has helped with.
static thread_local size_t ownShare = 0;
static thread_local uint64_t lastJob = 0;

static void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

template <typename Predicate>
void ThreadPool::Sleepers::sleep(const Predicate &isReady, bool isLimited) {
  std::unique_lock lock(mutex);
  ++count;
  if (isLimited)
    wakeUp.wait_for(lock, kLimitedSleep, isReady);
  else
    wakeUp.wait(lock, isReady);
  --count;
}

void ThreadPool::Sleepers::wake() {
  if (count == 0)
    return;
  std::scoped_lock lock(mutex);
  wakeUp.notify_all();
}

ThreadPool::ThreadPool(int kernelThreads, int backlogThreads, Backlog &backlog)
    : backlog(backlog), shares(kernelThreads) {
  try {
    for (int thread = 1; thread < kernelThreads; ++thread)
      workers.emplace_back(&ThreadPool::serve, this, thread, thread < backlogThreads);
    for (int thread = kernelThreads; thread < backlogThreads; ++thread)
      workers.emplace_back(&ThreadPool::serveBacklog, this);
  } catch (...) {
    stop();
    throw;
  }
}

void ThreadPool::wakeAll() {
  active.wake();
  spare.wake();
}

void ThreadPool::stop() {
  isStopping = true;
  wakeAll();
  for (std::thread &worker : workers)
    worker.join();
}

void ThreadPool::run(headrace_tasks tasks, const void *arguments, int64_t count) {
  auto threads = static_cast<int64_t>(shares.size());
  if (threads == 1 || count < 2)
    return tasks(arguments, 0, count);
  // While another kernel has the pool, this one starts alone.
  constexpr int64_t kChances = 4;
  int64_t first = 0;
  while (isBusy.load(std::memory_order_relaxed) ||
         isBusy.exchange(true, std::memory_order_acquire)) {
    int64_t end = std::min(count, first + (count + kChances - 1) / kChances);
    tasks(arguments, first, end);
    first = end;
    if (first == count)
      return;
  }

  count -= first;
  for (int64_t thread = 0; thread < threads; ++thread) {
    shares[thread].next.store(first + count * thread / threads, std::memory_order_relaxed);
    shares[thread].end = first + count * (thread + 1) / threads;
  }
  jobTasks = tasks;
  jobArguments = arguments;
  minimumChunk = std::max<int64_t>(1, count / (threads * 32));
  ++epoch;
  active.wake();

  work();
  ++epoch;
  for (int spins = 0; helping > 0; ++spins)
    spins < kSpinsPerCheck *kSpinsPerCheck ? relax() : std::this_thread::yield();
  isBusy.store(false, std::memory_order_release);
}

void ThreadPool::work() {
  for (size_t start = ownShare, offset = 0; offset < shares.size(); ++offset) {
    Share &share = shares[(start + offset) % shares.size()];
    // Chunks shrink as a share runs out, so that the threads finish together.
    for (int64_t begin = share.next.load(std::memory_order_relaxed); begin < share.end;) {
      int64_t end = std::min(share.end, begin + std::max(minimumChunk, (share.end - begin) / 3));
      if (share.next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) {
        jobTasks(jobArguments, begin, end);
        begin = share.next.load(std::memory_order_relaxed);
      }
    }
  }
}

template <typename Predicate>
void ThreadPool::helpOrWait(const Predicate &isReady, bool isLimited) {
  uint64_t job = 0, previous = lastJob;
  auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int spins = 0; spins < kSpinsPerCheck; ++spins) {
      if (isReady())
        return;
      job = epoch;
      if (job % 2 == 1 && job != previous) {
        lastJob = job;
        ++helping;
        if (epoch == job)
          work();
        --helping;
        return;
      }
      relax();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  // Any new epoch ends the sleep, even a closed one: more kernels are likely to follow.
  active.sleep([&] { return isReady() || epoch != job; }, isLimited);
}

void ThreadPool::helpOrWait(const std::function<bool()> &isReady) { helpOrWait(isReady, true); }

void ThreadPool::serve(size_t thread, bool takesBacklog) {
  ownShare = thread;
  auto hasBacklog = [&] { return takesBacklog && backlog.size > 0; };
  while (!isStopping) {
    if (hasBacklog())
      backlog.runOne();
    else
      helpOrWait([&] { return hasBacklog() || isStopping; }, false);
  }
}

void ThreadPool::serveBacklog() {
  while (!isStopping) {
    backlog.runOne();
    spare.sleep([&] { return backlog.size > 0 || isStopping; }, false);
  }
}

} // namespace headrace::runtime
