#ifndef HEADRACE_LIB_GRAPH_TRANSFERS_H
#define HEADRACE_LIB_GRAPH_TRANSFERS_H

#include "headrace-c/abi.h"
#include "headrace/Dialect/DFG/IR/DeviceName.h"
#include "headrace/Graph/Devices.h"
#include "llvm/Support/MemoryBuffer.h"

#include <condition_variable>
#include <deque>
#include <map>

namespace headrace::graph {

/// The tensors on their way between the devices of one run. Any thread may call it.
class Transfers {
public:
  using Message = std::unique_ptr<llvm::WritableMemoryBuffer>;

  /// The ranks of a step must give the same `signature`.
  Transfers(Ranks ranks, uint64_t signature) : ranks(ranks), signature(signature) {}
  ~Transfers();
  Transfers(const Transfers &) = delete;
  Transfers &operator=(const Transfers &) = delete;

  /// Ranks tell their steps apart by their order, so a process runs one such step at a time.
  Error begin();
  Error send(int64_t channel, const dfg::DeviceName &to, const headrace_tensor &tensor);
  /// Points `tensor` into the result, which is null if `mustStop` has ended the wait.
  Expected<Message> receive(int64_t channel, const dfg::DeviceName &from, const dfg::DeviceName &on,
                            headrace_tensor &tensor, function_ref<bool()> mustStop);
  /// Tells the other ranks how this one has fared, and waits for them. If one fails, all do.
  Error finish(Error own, function_ref<bool()> mustStop);

private:
  /// A channel, and the number of the GPU that it leads to, or -1 for the CPU.
  using Address = std::pair<int64_t, int64_t>;

  Expected<bool> poll(int rank);
  Error lookForMistakes(int awaited);
  void file(int rank, Message message);

  Ranks ranks;
  uint64_t signature;
  bool hasBegun = false;
  std::mutex mutex;
  std::condition_variable arrival;
  std::map<Address, std::deque<Message>> queues;
  DenseSet<int> reminded;
  /// The first that another rank has reported.
  std::optional<std::pair<Status, std::string>> failure;
};

} // namespace headrace::graph

#endif
