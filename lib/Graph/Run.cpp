#include "Run.h"

namespace headrace::graph {

using namespace std::chrono_literals;

static constexpr auto kInterruptPeriod = 20ms;

Run::Run(SharedState &shared, Host &host, Options options)
    : shared(shared), host(host), options(options) {
  if (options.timeoutMs > 0)
    deadline = Clock::now() + std::min(options.timeoutMs, int64_t{1} << 40) * 1ms;
}

void Run::enter() {
  if (!options.usesVariables)
    return;
  std::unique_lock lock = lockIfShared();
  if (!std::exchange(holdsVariables, true)) {
    options.writesVariables ? shared.variablesLock.lock() : shared.variablesLock.lock_shared();
    ++generation;
  }
  ++insideCount;
}

void Run::releaseIfIdle() {
  if (insideCount == 0 && callerCount > 0 && std::exchange(holdsVariables, false))
    options.writesVariables ? shared.variablesLock.unlock() : shared.variablesLock.unlock_shared();
}

void Run::leave() {
  if (!options.usesVariables)
    return;
  std::unique_lock lock = lockIfShared();
  --insideCount;
  releaseIfIdle();
}

void Run::countCallers(int change) {
  if (!options.usesVariables)
    return;
  std::unique_lock lock = lockIfShared();
  callerCount += change;
  releaseIfIdle();
}

void Run::end() { countCallers(1); }

void Run::callOut(function_ref<void()> work) {
  countCallers(1);
  leave();
  work();
  enter();
  countCallers(-1);
}

uint64_t Run::getRandomRun() {
  std::unique_lock lock = lockIfShared();
  if (!randomRun)
    randomRun = options.salt + shared.randomRuns.fetch_add(1, std::memory_order_relaxed);
  return *randomRun;
}

/// A signal's handler may run this session too. Between two tasks the step is not whole, so a
/// thread that only waits for them gives up the variables if the handler asks, and not before.
bool Run::isInterrupted(bool isInside) {
  VariableLock::beforeLocking = [this] {
    isSuspended = true;
    countCallers(1);
  };
  bool answer = false;
  auto ask = [&] {
    answer = host.isInterrupted();
    VariableLock::beforeLocking = nullptr;
    if (!isSuspended.exchange(false))
      return;
    isSuspended.notify_all();
    countCallers(-1);
  };
  isInside ? callOut(ask) : ask();
  return answer;
}

/// Reading the clock would be most of a short iteration, so it is read less often while it shows
/// that they are short.
bool Run::mustStop(bool isInside) {
  if (isAborted.load(std::memory_order_relaxed))
    return true;
  if (std::this_thread::get_id() != owner) {
    if (isInside && isSuspended.load(std::memory_order_relaxed))
      callOut([&] { isSuspended.wait(true); });
    return shared.isClosed;
  }
  if (--questionsUntilClock > 0)
    return false;
  constexpr int kMaxStride = 64;
  Clock::time_point now = Clock::now();
  questionsUntilClock = stride =
      isInside && now - lastClock < 50us ? std::min(stride * 2, kMaxStride) : 1;
  if (std::exchange(lastClock, now) == Clock::time_point())
    nextCheck = now + kInterruptPeriod;
  hasTimedOut = now >= deadline;
  if (hasTimedOut || shared.isClosed || (stop && std::atomic_ref(*stop).load() != 0)) {
    abort();
  } else if (now >= nextCheck) {
    nextCheck = now + kInterruptPeriod;
    if (isInterrupted(isInside))
      abort();
  }
  return isAborted;
}

} // namespace headrace::graph
