#include "Cluster.h"

#include "Failure.h"
#include "headrace/Runtime/Patience.h"

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace headrace::runtime {

static constexpr int kMessageTag = 0, kDepartureTag = 1;
static constexpr std::chrono::microseconds kMovePeriod(200);

Payload allocatePayload(size_t bytes) {
  // Never destroyed, since threads may hold payloads while the process ends.
  static auto *cache = new BlockCache;
  void *block = cache->allocate(bytes);
  if (!block)
    throw std::bad_alloc();
  return {static_cast<char *>(block), [](char *unused) { cache->release(unused); }};
}

static Refusal describeDeparture(size_t rank) {
  return {HEADRACE_CLUSTER_ERROR, "rank " + std::to_string(rank) + " has left the job"};
}

Cluster *Cluster::get() {
  static Cluster *const cluster = []() -> Cluster * {
    const char *size = std::getenv("OMPI_COMM_WORLD_SIZE");
    if (size ? std::strcmp(size, "1") == 0 : !std::getenv("PMIX_RANK"))
      return nullptr;
    auto *joined = new Cluster;
    std::atexit([] { get()->leave(); });
    return joined;
  }();
  return cluster;
}

Cluster::Cluster() {
  int isRunning = 0, level = 0;
  mpi.initialized(&isRunning);
  ownsMpi = isRunning == 0;
  ownsMpi ? mpi.initThread(nullptr, nullptr, mpi::kThreadSerialized, &level)
          : mpi.queryThread(&level);
  if (level < (ownsMpi ? mpi::kThreadSerialized : mpi::kThreadMultiple))
    throw Refusal{HEADRACE_CLUSTER_ERROR,
                  "a program that starts MPI itself must ask for MPI_THREAD_MULTIPLE"};
  mpi.rank(mpi.world, &rank);
  mpi.size(mpi.world, &size);
  for (mpi::Handle *communicator : {&forHeaders, &forData, &forMessages}) {
    mpi.duplicate(mpi.world, communicator);
    mpi.setErrorHandler(*communicator, mpi.errorsReturn);
  }
  departures.resize(size);
  mover = std::thread(&Cluster::serve, this);
}

/// MPI_Finalize waits for all ranks, so those that are waiting for this one must be told.
void Cluster::leave() {
  std::unique_lock lock(mutex);
  isLeaving = true;
  lock.unlock();
  hasWork.notify_one();
  mover.join();
  lock.lock();
  attempt([&] {
    int isOver = 0;
    mpi.finalized(&isOver);
    if (isOver != 0)
      return;
    Payload count = allocatePayload(sizeof startedCount);
    std::memcpy(count.get(), &startedCount, sizeof startedCount);
    for (int other = 0; other < size; ++other)
      if (other != rank)
        post(other, kDepartureTag, count, sizeof startedCount);
    // The others count on this rank's part in whatever it has started.
    auto isAlone = [&] {
      return std::count(departures.begin(), departures.end(), std::nullopt) == 1;
    };
    while (!agreeing.empty() || !moving.empty() || (!sendings.empty() && !isAlone())) {
      advance();
      std::this_thread::sleep_for(kMovePeriod);
    }
    if (ownsMpi)
      mpi.finalize();
  });
}

void Cluster::serve() {
  std::unique_lock lock(mutex);
  while (!isLeaving) {
    if (agreeing.empty() && moving.empty() && sendings.empty()) {
      hasWork.wait(lock);
      continue;
    }
    // Whoever waits for the exchange meets the failure again.
    if (waiterCount == 0)
      attempt([&] { advance(); });
    lock.unlock();
    std::this_thread::sleep_for(kMovePeriod);
    lock.lock();
  }
}

bool Cluster::testAll(std::vector<mpi::Handle> &requests) const {
  for (int isDone = 0; !requests.empty(); requests.pop_back())
    if (mpi.test(&requests.back(), &isDone, nullptr); isDone == 0)
      return false;
  return true;
}

void Cluster::noteDepartures() {
  for (int hasCome = 0;;) {
    mpi::Status status{};
    if (mpi.probe(mpi::kAnySource, kDepartureTag, forMessages, &hasCome, &status); hasCome == 0)
      return;
    mpi.receive(&departures[status.source].emplace(), sizeof(int64_t), mpi.byte, status.source,
                kDepartureTag, forMessages, nullptr);
  }
}

void Cluster::advance() {
  noteDepartures();
  while (!agreeing.empty()) {
    Collective &first = *agreeing.front();
    int64_t number = startedCount - std::ssize(agreeing);
    auto absent = std::ranges::find_if(
        departures, [&](std::optional<int64_t> count) { return count && *count <= number; });
    if (absent != departures.end()) {
      first.failure = describeDeparture(absent - departures.begin()).message;
      first.isDone = true;
      // MPI still holds its headers, and a collective cannot be cancelled.
      static auto *abandoned = new std::vector<std::shared_ptr<Collective>>;
      abandoned->push_back(agreeing.front());
    } else if (testAll(first.requests)) {
      agree(first);
      moving.push_back(agreeing.front());
    } else {
      break;
    }
    agreeing.pop_front();
  }
  moving.remove_if([&](const std::shared_ptr<Collective> &collective) {
    while (testAll(collective->requests))
      if (!collective->ring || !collective->ring->takeStep(collective->requests))
        return collective->isDone = true;
    return false;
  });
  sendings.remove_if([&](Sending &sending) {
    int isDone = 0;
    mpi.test(&sending.request, &isDone, nullptr);
    return isDone != 0;
  });
}

/// Every rank sees the same headers, so all skip the transfer, or none.
void Cluster::agree(Collective &collective) {
  auto other = std::ranges::find_if(collective.headers, [&](const Collective::Header &header) {
    return header.signature != collective.own.signature;
  });
  if (other == collective.headers.end())
    return startTransfer(collective);
  collective.failure = "this rank runs " + collective.description + ", but rank " +
                       std::to_string(other - collective.headers.begin()) +
                       " runs something else; all must run the same collectives in the same order";
}

void Cluster::startReduction(Collective &collective) {
  // Below this for each rank, a ring's many steps take longer than its small parts save.
  constexpr size_t kMinRingPartBytes = 16 << 10;
  // The least that MPI must allow.
  constexpr int64_t kTagCount = 1 << 15;
  mpi::Handle datatype = mpi.findDatatype(collective.elementType),
              operation = mpi.findOperation(collective.reduction);
  if (collective.bytes / size < kMinRingPartBytes) {
    collective.scratch = std::exchange(collective.data, allocatePayload(collective.bytes));
    return mpi.allReduce(collective.scratch.get(), collective.data.get(),
                         static_cast<int>(collective.bytes / collective.elementBytes), datatype,
                         operation, forData, &collective.requests.emplace_back());
  }
  auto tag = static_cast<int>(ringCount++ % kTagCount);
  RingReduction::Setting setting{
      forData, datatype, operation, rank, size, tag, collective.elementBytes};
  collective.scratch = allocatePayload(RingReduction::getScratchBytes(collective.bytes, setting));
  collective.ring.emplace(setting, std::span(collective.data.get(), collective.bytes),
                          collective.scratch.get());
}

void Cluster::startTransfer(Collective &collective) {
  auto broadcast = [&](size_t begin, size_t end, int root) {
    mpi::forEachPiece(begin, end, [&](size_t at, int bytes) {
      mpi.broadcast(collective.data.get() + at, bytes, mpi.byte, root, forData,
                    &collective.requests.emplace_back());
    });
  };
  if (collective.kind == Collective::Kind::Broadcast)
    return broadcast(0, collective.bytes, collective.root);
  if (collective.kind == Collective::Kind::AllReduce)
    return startReduction(collective);

  Payload contribution = std::move(collective.data);
  size_t rowBytes = collective.elementBytes, ownBytes = collective.bytes;
  for (int64_t extent : std::span(collective.shape).subspan(1))
    rowBytes *= extent;
  std::vector<size_t> starts{0};
  collective.shape.front() = 0;
  for (const Collective::Header &header : collective.headers) {
    starts.push_back(starts.back() + header.rows * rowBytes);
    collective.shape.front() += header.rows;
  }
  collective.data = allocatePayload(collective.bytes = starts.back());
  std::memcpy(collective.data.get() + starts[rank], contribution.get(), ownBytes);
  for (int root = 0; root < size; ++root)
    broadcast(starts[root], starts[root + 1], root);
}

void Cluster::start(std::shared_ptr<Collective> collective) {
  collective->own = {std::hash<std::string>()(collective->description),
                     collective->shape.empty() ? 0 : collective->shape.front()};
  collective->headers.resize(size);
  std::scoped_lock lock(mutex);
  mpi.allGather(&collective->own, sizeof(Collective::Header), mpi.byte, collective->headers.data(),
                sizeof(Collective::Header), mpi.byte, forHeaders,
                &collective->requests.emplace_back());
  agreeing.push_back(std::move(collective));
  ++startedCount;
  advance();
  hasWork.notify_one();
}

bool Cluster::wait(const Collective &collective, const std::function<bool()> &isCancelled) {
  Patience patience;
  std::unique_lock lock(mutex);
  while (!collective.isDone) {
    advance();
    if (collective.isDone)
      break;
    bool isMoving = !moving.empty();
    ++waiterCount;
    lock.unlock();
    isMoving ? std::this_thread::yield() : patience.pause();
    bool givesUp = isCancelled();
    lock.lock();
    --waiterCount;
    if (givesUp)
      return false;
  }
  if (!collective.failure.empty())
    throw Refusal{HEADRACE_CLUSTER_ERROR, collective.failure};
  return true;
}

void Cluster::post(int to, int tag, Payload message, size_t bytes) {
  Sending sending{std::move(message)};
  mpi.send(sending.message.get(), static_cast<int>(bytes), mpi.byte, to, tag, forMessages,
           &sending.request);
  sendings.push_back(std::move(sending));
}

void Cluster::send(int to, Payload message, size_t bytes) {
  require(to >= 0 && to < size, "there is no such rank");
  require(bytes <= INT_MAX, "a tensor that passes between ranks must be under 2 GiB");
  std::scoped_lock lock(mutex);
  post(to, kMessageTag, std::move(message), bytes);
  advance();
  if (!sendings.empty())
    hasWork.notify_one();
}

void Cluster::poll(int from, const std::function<void *(size_t bytes)> &take) {
  require(from >= 0 && from < size, "there is no such rank");
  std::scoped_lock lock(mutex);
  advance();
  int hasCome = 0, bytes = 0;
  mpi::Status status{};
  mpi.probe(from, kMessageTag, forMessages, &hasCome, &status);
  if (hasCome == 0 && departures[from])
    throw describeDeparture(from);
  if (hasCome == 0)
    return;
  mpi.getCount(&status, mpi.byte, &bytes);
  void *buffer = take(bytes);
  if (!buffer && bytes > 0)
    throw std::bad_alloc();
  mpi.receive(buffer, bytes, mpi.byte, from, kMessageTag, forMessages, nullptr);
}

} // namespace headrace::runtime
