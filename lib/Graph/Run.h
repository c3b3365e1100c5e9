#ifndef HEADRACE_LIB_GRAPH_RUN_H
#define HEADRACE_LIB_GRAPH_RUN_H

#include "VariableLock.h"
#include "headrace/Graph/Session.h"

#include <atomic>
#include <chrono>
#include <shared_mutex>
#include <thread>

namespace headrace::graph {

/// What the runs of a session share.
struct SharedState {
  /// A step that writes variables has them to itself, so each of its updates is whole.
  VariableLock variablesLock;
  std::atomic<bool> isClosed = false;
  std::atomic<uint64_t> randomRuns = 0;
};

/// What the threads and the devices of one run of a step share.
///
/// The run holds the session's variables from start to end, except while it waits for the program
/// and none of its threads is *inside* compiled code: a callback may run the session too.
class Run {
public:
  struct Options {
    bool usesVariables, writesVariables;
    /// Added to the number of the run, which random ops draw from.
    uint64_t salt;
    int64_t timeoutMs;
  };

  /// While it is set, the runs that this thread starts end when it points to anything but zero.
  static inline thread_local int32_t *outerStop = nullptr;

  Run(SharedState &shared, Host &host, Options options);

  Host &getHost() const { return host; }
  /// Call it before another thread uses the run.
  void share() {
    if (!isShared)
      isShared = true;
  }
  void enter();
  void leave();
  /// Call it when the last thread has left.
  void end();
  /// Changes when others may have used the variables.
  int getGeneration() const { return generation; }
  /// Runs the program's own code from inside.
  void callOut(function_ref<void()> work);

  /// Only the thread that made the run asks the program and reads the clock.
  bool mustStop(bool isInside);
  void abort() { isAborted = true; }
  bool isLate() const { return hasTimedOut; }
  /// The same for all devices.
  uint64_t getRandomRun();

private:
  using Clock = std::chrono::steady_clock;

  std::unique_lock<std::mutex> lockIfShared() {
    return isShared ? std::unique_lock(mutex) : std::unique_lock<std::mutex>();
  }
  void countCallers(int change);
  void releaseIfIdle();
  bool isInterrupted(bool isInside);

  SharedState &shared;
  Host &host;
  Options options;
  std::thread::id owner = std::this_thread::get_id();
  int32_t *stop = outerStop;

  std::mutex mutex;
  int insideCount = 0, callerCount = 0;
  bool isShared = false, holdsVariables = false;
  std::optional<uint64_t> randomRun;
  std::atomic<int> generation = 0;
  std::atomic<bool> isAborted = false, isSuspended = false;

  Clock::time_point lastClock, nextCheck, deadline = Clock::time_point::max();
  /// The first question comes as the run starts, and needs no clock.
  int questionsUntilClock = 2, stride = 1;
  bool hasTimedOut = false;
};

} // namespace headrace::graph

#endif
