#ifndef HEADRACE_LIB_RUNTIME_CLUSTER_H
#define HEADRACE_LIB_RUNTIME_CLUSTER_H

#include "BlockCache.h"
#include "RingReduction.h"

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <thread>
#include <vector>

namespace headrace::runtime {

/// A block that goes back to a cache, since a step's exchanges repeat.
using Payload = std::shared_ptr<char>;
Payload allocatePayload(size_t bytes);

/// One operation in which all ranks take part.
struct Collective {
  enum class Kind : uint8_t { AllReduce, Broadcast, AllGather };
  /// What the ranks compare before any data moves.
  struct Header {
    uint64_t signature;
    int64_t rows;
  };

  Kind kind;
  /// Like "all_reduce add of float32 [2, 3]". It must be the same on all ranks.
  std::string description;
  std::string elementType, reduction;
  int root = 0;
  size_t elementBytes = 0, bytes = 0;
  /// These start as this rank's contribution, and end as the result.
  std::vector<int64_t> shape;
  Payload data;

  Header own{};
  std::vector<Header> headers;
  Payload scratch;
  std::optional<RingReduction> ring;
  std::vector<mpi::Handle> requests;
  bool isDone = false;
  std::string failure;
};

/// This process as a rank of an MPI job. Any thread may call it. Failures are Refusals.
///
/// Nothing here waits inside MPI for a rank that may never come, so a wait can be cancelled, and
/// ends when that rank leaves. MPI moves data only during its calls, so while an exchange is in
/// flight and no one waits for it, a thread of this class makes a call now and then.
class Cluster {
public:
  /// Null unless mpirun has started the process with others.
  static Cluster *get();

  int getRank() const { return rank; }
  int getSize() const { return size; }

  void start(std::shared_ptr<Collective> collective);
  /// Returns false if `isCancelled` came first.
  bool wait(const Collective &collective, const std::function<bool()> &isCancelled);

  void send(int to, Payload message, size_t bytes);
  /// Gives `take` the next message from a rank, if one has come.
  void poll(int from, const std::function<void *(size_t bytes)> &take);

private:
  struct Sending {
    Payload message;
    mpi::Handle request = nullptr;
  };

  Cluster();
  void leave();
  void serve();
  void advance();
  void noteDepartures();
  void agree(Collective &collective);
  void startTransfer(Collective &collective);
  void startReduction(Collective &collective);
  bool testAll(std::vector<mpi::Handle> &requests) const;
  void post(int to, int tag, Payload message, size_t bytes);

  const mpi::Library &mpi = mpi::Library::get();
  int rank = 0, size = 1;
  bool ownsMpi = false;
  /// Each has an order of its own.
  mpi::Handle forHeaders = nullptr, forData = nullptr, forMessages = nullptr;

  std::mutex mutex;
  std::condition_variable hasWork;
  std::deque<std::shared_ptr<Collective>> agreeing;
  std::list<std::shared_ptr<Collective>> moving;
  std::list<Sending> sendings;
  int64_t startedCount = 0, ringCount = 0;
  /// For each rank that has left, how many collectives it had started.
  std::vector<std::optional<int64_t>> departures;
  int waiterCount = 0;
  bool isLeaving = false;
  std::thread mover;
};

} // namespace headrace::runtime

#endif
