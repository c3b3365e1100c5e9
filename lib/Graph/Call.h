#ifndef HEADRACE_LIB_GRAPH_CALL_H
#define HEADRACE_LIB_GRAPH_CALL_H

#include "headrace/Graph/Session.h"

#include <atomic>
#include <chrono>
#include <shared_mutex>

namespace headrace::graph {

/// What the runs of a session share.
struct SharedState {
  /// A step that writes variables has them to itself, so each of its updates is whole.
  std::shared_mutex variablesLock;
  std::atomic<bool> isClosed = false;
  std::atomic<uint64_t> randomRuns = 0;
};

/// One call of compiled code: its buffers, and a context that leads back to the host.
class Call {
public:
  struct Options {
    bool writesVariables;
    /// Added to the number of the run, which random ops draw from.
    uint64_t salt;
    int64_t timeoutMs;
    const headrace_device *device;
  };

  Call(const LoadedModel &model, const headrace_context &base, SharedState &shared, Host &host,
       Options options);
  ~Call();
  Call(const Call &) = delete;
  Call &operator=(const Call &) = delete;

  Error addInput(const Buffer &value);
  Error run();

private:
  using Clock = std::chrono::steady_clock;
  struct Output {
    SmallVector<int64_t, 6> shape;
    void *block = nullptr;
  };

  static Call &of(const headrace_context *context) {
    return *static_cast<Call *>(context->user_data);
  }
  void lockVariables();
  void unlockVariables();
  bool mustStop();
  int prepareOutputs();
  int collectOutputs();
  Error describe(int status) const;

  const LoadedModel &model;
  const headrace_entry_info &entry;
  headrace_context context;
  SharedState &shared;
  Host &host;
  Options options;
  SmallVector<int64_t> symbols;
  SmallVector<void *, 16> buffers;
  SmallVector<Output, 4> outputs;

  Clock::time_point lastClock, nextCheck, deadline = Clock::time_point::max();
  /// The first question comes as the run starts, and needs no clock.
  int questionsUntilClock = 2, stride = 1;
  bool isLate = false;
};

} // namespace headrace::graph

#endif
