#include "Transfers.h"

#include "headrace-c/cluster.h"
#include "headrace-c/runtime.h"
#include "headrace/Runtime/Patience.h"
#include "headrace/Runtime/Tensors.h"

#include <atomic>

namespace headrace::graph {

using runtime::Patience;

namespace {

/// The sizes and the elements of a tensor follow it. A rank's last message of a step has no
/// channel; `detail` is then a Status or kNoFailure, and the error's text follows.
struct Envelope {
  uint64_t signature;
  int64_t channel, detail, rank;
};

constexpr int64_t kNoChannel = -1, kNoFailure = -1;
/// A message on it only shows its signature.
constexpr int64_t kReminderChannel = -2;

/// For each other rank, how many of its steps this process has begun and not read to their end. It
/// is more than one after a wait for them has been given up.
struct Streams {
  std::atomic<bool> isInUse = false;
  std::vector<int64_t> openSteps;
};

Streams streams;

} // namespace

static Error checkCluster(headrace_status status) {
  return status == HEADRACE_OK ? Error::success()
                               : makeError(Status::Unavailable, headrace_last_error());
}

static int64_t toNumber(const dfg::DeviceName &device) {
  return device.isGpu() ? device.index.value_or(0) : -1;
}

Transfers::~Transfers() {
  if (hasBegun)
    streams.isInUse = false;
}

Error Transfers::begin() {
  if (ranks.size == 1)
    return Error::success();
  if (streams.isInUse.exchange(true))
    return makeError(Status::FailedPrecondition,
                     "only one step that spans ranks can run at a time in a process");
  hasBegun = true;
  streams.openSteps.resize(ranks.size);
  for (int64_t &count : streams.openSteps)
    ++count;
  streams.openSteps[ranks.own] = 0;
  return Error::success();
}

Error Transfers::send(int64_t channel, const dfg::DeviceName &to, const headrace_tensor &tensor) {
  ArrayRef shape(tensor.shape, tensor.rank);
  Envelope envelope{signature, channel, toNumber(to), tensor.rank};
  SmallVector<char, 128> head(sizeof envelope + shape.size() * sizeof(int64_t));
  std::memcpy(head.data(), &envelope, sizeof envelope);
  std::copy_n(reinterpret_cast<const char *>(shape.data()), head.size() - sizeof envelope,
              head.begin() + sizeof envelope);
  size_t bytes = runtime::countBytes(tensor.element_type, shape);
  if (to.task != ranks.own && ranks.size > 1)
    return checkCluster(headrace_cluster_send(static_cast<int>(to.task.value_or(0)), head.data(),
                                              head.size(), tensor.data, bytes));

  Message message = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(head.size() + bytes);
  if (!message)
    return makeError(Status::ResourceExhausted, "there is no memory for a transfer");
  std::copy_n(static_cast<const char *>(tensor.data), bytes,
              llvm::copy(head, message->getBufferStart()));
  std::scoped_lock lock(mutex);
  queues[{channel, envelope.detail}].push_back(std::move(message));
  arrival.notify_all();
  return Error::success();
}

void Transfers::file(int rank, Message message) {
  Envelope envelope{};
  std::memcpy(&envelope, message->getBufferStart(), sizeof envelope);
  bool isLast = envelope.channel == kNoChannel, isCurrent = streams.openSteps[rank] == 1;
  streams.openSteps[rank] -= isLast ? 1 : 0;
  if (!isCurrent || failure)
    return;
  std::string name = "rank " + std::to_string(rank);
  if (envelope.signature != signature)
    failure = {Status::FailedPrecondition,
               name + " is running another step; all ranks must run the same fetches and feeds"};
  else if (!isLast)
    queues[{envelope.channel, envelope.detail}].push_back(std::move(message));
  else if (envelope.detail != kNoFailure)
    failure = {static_cast<Status>(envelope.detail),
               name + ": " + message->MemoryBuffer::getBuffer().drop_front(sizeof envelope).str()};
}

/// Returns whether a message has come.
Expected<bool> Transfers::poll(int rank) {
  if (streams.openSteps[rank] == 0)
    return false;
  Message message;
  auto take = [](void *into, size_t bytes) -> void * {
    Message &taken = *static_cast<Message *>(into);
    taken = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(bytes);
    return taken ? taken->getBufferStart() : nullptr;
  };
  if (Error error = checkCluster(headrace_cluster_poll(rank, take, static_cast<void *>(&message))))
    return error;
  if (!message)
    return false;
  file(rank, std::move(message));
  return true;
}

/// Ranks that run different steps could each wait for a message that the other will never send.
Error Transfers::lookForMistakes(int awaited) {
  Envelope reminder{signature, kReminderChannel};
  if (reminded.insert(awaited).second)
    if (Error error =
            checkCluster(headrace_cluster_send(awaited, &reminder, sizeof reminder, nullptr, 0)))
      return error;
  for (int rank = 0; rank < ranks.size; ++rank)
    if (Error error = poll(rank).takeError())
      return error;
  return Error::success();
}

Expected<Transfers::Message> Transfers::receive(int64_t channel, const dfg::DeviceName &from,
                                                const dfg::DeviceName &on, headrace_tensor &tensor,
                                                function_ref<bool()> mustStop) {
  using namespace std::chrono_literals;
  bool isRemote = ranks.size > 1 && from.task != ranks.own;
  auto source = static_cast<int>(from.task.value_or(0));
  std::unique_lock lock(mutex);
  std::deque<Message> &queue = queues[{channel, toNumber(on)}];
  for (Patience patience; queue.empty();) {
    if (failure)
      return makeError(failure->first, failure->second);
    if (isRemote && streams.openSteps[source] == 0)
      return makeError(Status::FailedPrecondition,
                       "rank " + Twine(source) + " has ended its step without sending a tensor; " +
                           "all ranks must have the same graph and feeds");
    if (isRemote) {
      Expected<bool> hasCome = poll(source);
      if (!hasCome)
        return hasCome.takeError();
      if (*hasCome)
        continue;
      if (patience.isOver())
        if (Error error = lookForMistakes(source))
          return error;
    } else if (arrival.wait_for(lock, 2ms, [&] { return !queue.empty(); })) {
      break;
    }
    lock.unlock();
    if (mustStop())
      return nullptr;
    patience.pause();
    lock.lock();
  }
  Message message = std::move(queue.front());
  queue.pop_front();
  const auto *envelope = reinterpret_cast<const Envelope *>(message->getBufferStart());
  if (envelope->rank != tensor.rank)
    return makeError(Status::FailedPrecondition,
                     "a tensor from rank " + Twine(source) + " has another number of dimensions");
  tensor.shape = reinterpret_cast<const int64_t *>(envelope + 1);
  tensor.data = tensor.shape + tensor.rank;
  return message;
}

Error Transfers::finish(Error own, function_ref<bool()> mustStop) {
  if (!hasBegun)
    return own;
  std::optional<std::pair<Status, std::string>> outcome;
  llvm::handleAllErrors(std::move(own),
                        [&](const StatusError &error) { outcome = {error.status, error.text}; });
  Envelope last{signature, kNoChannel, outcome ? static_cast<int64_t>(outcome->first) : kNoFailure};
  std::string text = outcome ? outcome->second : "";
  auto note = [&](Error error) {
    llvm::handleAllErrors(std::move(error), [&](const StatusError &problem) {
      failure = failure.value_or(std::pair(problem.status, problem.text));
    });
  };
  for (int rank = 0; rank < ranks.size; ++rank)
    if (rank != ranks.own)
      note(checkCluster(headrace_cluster_send(rank, &last, sizeof last, text.data(), text.size())));
  // After a failure, what is still to come is skipped by the next step.
  for (int rank = 0; rank < ranks.size && !outcome; ++rank) {
    for (Patience patience; streams.openSteps[rank] > 0 && !failure; patience.pause()) {
      note(poll(rank).takeError());
      if (mustStop())
        note(makeError(Status::Cancelled, "the run was cancelled"));
    }
  }
  outcome = outcome ? outcome : failure;
  return outcome ? makeError(outcome->first, outcome->second) : Error::success();
}

} // namespace headrace::graph
