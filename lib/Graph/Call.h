#ifndef HEADRACE_LIB_GRAPH_CALL_H
#define HEADRACE_LIB_GRAPH_CALL_H

#include "Parts.h"
#include "Run.h"
#include "Transfers.h"

namespace headrace::graph {

/// One call of compiled code: its buffers, and a context that leads back to the host.
class Call {
public:
  /// `transfers` is null if the step has no other part.
  Call(const Part &part, const headrace_context &base, Run &run, Transfers *transfers);
  ~Call();
  Call(const Call &) = delete;
  Call &operator=(const Call &) = delete;

  /// Takes the inputs, and memory for the outputs. It needs the host's lock.
  Error prepare(ArrayRef<Buffer> inputs);
  /// Any thread may call it, without the host's lock.
  void invoke();
  /// Whether it has failed for a reason of its own, and not because another part has.
  bool hasOwnFault() const { return status != HEADRACE_OK && !wasStopped(); }
  Error getError() const;
  /// After a success, and with the host's lock.
  Error collectOutputs();

private:
  struct Output {
    SmallVector<int64_t, 6> shape;
    void *block = nullptr;
  };

  static Call &of(const headrace_context *context) {
    return *static_cast<Call *>(context->user_data);
  }
  Error addInput(const Buffer &value);
  int prepareOutputs();
  bool wasStopped() const;
  bool keepVariablesHere();
  int runGraph(int64_t count, const headrace_task_info *tasks, const int32_t *successors,
               headrace_graph_task body, void *frame, int32_t *stop);
  int callHost(StringRef target, ArrayRef<headrace_tensor> inputs,
               MutableArrayRef<headrace_tensor> results);
  Error exchange(StringRef target, ArrayRef<headrace_tensor> inputs,
                 MutableArrayRef<headrace_tensor> results);

  const Part &part;
  const headrace_entry_info &entry;
  const headrace_context &base;
  headrace_context context;
  Run &run;
  Transfers *transfers;
  SmallVector<int64_t> symbols;
  SmallVector<void *, 16> buffers;
  SmallVector<Output, 4> outputs;
  int status = HEADRACE_OK;
  std::atomic<int> generation = 1;
  /// A part's exchanges never overlap, so these need no lock.
  Transfers::Message received;
  std::optional<std::pair<Status, std::string>> exchangeFailure;
};

/// Runs the parts of a step at once, each on a thread of its own.
Error runParts(const Parts &parts, ArrayRef<Buffer> inputs, const headrace_context &base, Run &run);

} // namespace headrace::graph

#endif
