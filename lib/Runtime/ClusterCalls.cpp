// The C functions of cluster.h. A process that is alone is rank 0 of 1, and needs no MPI.
#include "Cluster.h"
#include "Failure.h"
#include "headrace-c/cluster.h"
#include "headrace/Runtime/Tensors.h"

#include <map>

namespace headrace::runtime {
namespace {

/// The collectives that have been started and not waited for.
class Tickets {
public:
  static Tickets &get() {
    static auto *tickets = new Tickets;
    return *tickets;
  }

  int64_t add(std::shared_ptr<Collective> collective) {
    std::scoped_lock lock(mutex);
    open[++count] = std::move(collective);
    return count;
  }

  std::shared_ptr<Collective> take(int64_t ticket) {
    std::scoped_lock lock(mutex);
    auto entry = open.extract(ticket);
    require(!entry.empty(), "no collective has that ticket");
    return entry.mapped();
  }

private:
  std::mutex mutex;
  std::map<int64_t, std::shared_ptr<Collective>> open;
  int64_t count = 0;
};

/// What this thread's latest call has given to the model.
thread_local int64_t lentTicket;
thread_local std::shared_ptr<Collective> lentResult;

std::shared_ptr<Collective> describeCollective(std::string_view name, std::string_view argument,
                                               const headrace_tensor &input, int size) {
  auto collective = std::make_shared<Collective>();
  collective->shape.assign(input.shape, input.shape + input.rank);
  collective->elementType = input.element_type;
  collective->elementBytes = countBytes(input.element_type, {});
  collective->bytes = countBytes(input.element_type, collective->shape);
  if (name == "all_reduce") {
    collective->kind = Collective::Kind::AllReduce;
    collective->reduction = argument;
  } else if (name == "broadcast") {
    collective->kind = Collective::Kind::Broadcast;
    long long root = std::strtoll(std::string(argument).c_str(), nullptr, 10);
    if (root < 0 || root >= size)
      throw Refusal{HEADRACE_INVALID_ARGUMENT, "the root is rank " + std::string(argument) +
                                                   ", but the job has only " +
                                                   std::to_string(size)};
    collective->root = static_cast<int>(root);
  } else {
    require(name == "all_gather" && input.rank > 0, "the runtime has no such call");
    collective->kind = Collective::Kind::AllGather;
  }
  std::string &text = collective->description;
  text.append(name).append(argument.empty() ? "" : " ").append(argument);
  text.append(" of ").append(input.element_type).append(" [");
  for (int64_t axis = 0; axis < input.rank; ++axis)
    text.append(axis == 0 ? "" : ", ")
        .append(axis == 0 && name == "all_gather" ? "?" : std::to_string(input.shape[axis]));
  text += "]";
  return collective;
}

void callCluster(const headrace_context *context, std::string_view target,
                 const headrace_tensor &input, headrace_tensor &output) {
  Cluster *cluster = Cluster::get();
  if (target == "wait") {
    std::shared_ptr<Collective> awaited =
        Tickets::get().take(*static_cast<const int64_t *>(input.data));
    if (cluster && !cluster->wait(*awaited, [&] {
          return context->is_cancelled && context->is_cancelled(context);
        }))
      throw Refusal{HEADRACE_CANCELLED, "the run was cancelled"};
    lentResult = awaited;
    output.shape = lentResult->shape.data();
    output.data = lentResult->data.get();
    return;
  }
  lentResult.reset();
  size_t space = std::min(target.find(' '), target.size());
  std::shared_ptr<Collective> collective =
      describeCollective(target.substr(0, space), target.substr(std::min(space + 1, target.size())),
                         input, cluster ? cluster->getSize() : 1);
  collective->data = allocatePayload(collective->bytes);
  std::copy_n(static_cast<const char *>(input.data), collective->bytes, collective->data.get());
  if (cluster)
    cluster->start(collective);
  lentTicket = Tickets::get().add(collective);
  output.data = &lentTicket;
}

Cluster &getCluster() {
  Cluster *cluster = Cluster::get();
  require(cluster != nullptr, "there are no other ranks");
  return *cluster;
}

} // namespace
} // namespace headrace::runtime

using namespace headrace::runtime;

headrace_status headrace_cluster_join(int *out_rank, int *out_size) {
  return attempt([&] {
    require(out_rank && out_size, "out_rank or out_size is null");
    Cluster *cluster = Cluster::get();
    *out_rank = cluster ? cluster->getRank() : 0;
    *out_size = cluster ? cluster->getSize() : 1;
  });
}

int headrace_cluster_call(const headrace_context *context, const char *target, int64_t input_count,
                          const headrace_tensor *inputs, int64_t output_count,
                          headrace_tensor *outputs) {
  return attempt([&] {
    std::string_view name = target, prefix = HEADRACE_RUNTIME_TARGET;
    require(name.starts_with(prefix) && input_count == 1 && output_count == 1,
            "the context has no function for the model's callback");
    callCluster(context, name.substr(prefix.size()), *inputs, *outputs);
  });
}

headrace_status headrace_cluster_send(int rank, const void *head, size_t head_bytes,
                                      const void *body, size_t body_bytes) {
  return attempt([&] {
    Payload message = allocatePayload(head_bytes + body_bytes);
    std::copy_n(static_cast<const char *>(head), head_bytes, message.get());
    std::copy_n(static_cast<const char *>(body), body_bytes, message.get() + head_bytes);
    getCluster().send(rank, message, head_bytes + body_bytes);
  });
}

headrace_status headrace_cluster_poll(int rank, void *(*take)(void *user_data, size_t bytes),
                                      void *user_data) {
  return attempt(
      [&] { getCluster().poll(rank, [&](size_t bytes) { return take(user_data, bytes); }); });
}
