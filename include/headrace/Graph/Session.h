#ifndef HEADRACE_GRAPH_SESSION_H
#define HEADRACE_GRAPH_SESSION_H

#include "headrace/Driver/LoadedModel.h"
#include "headrace/Graph/Devices.h"
#include "headrace/Graph/Subgraph.h"

#include <map>

namespace headrace {
class Timeline;
} // namespace headrace

namespace headrace::graph {

/// A dense, row-major tensor in the caller's memory, which for a step on a GPU may be the GPU's.
struct Buffer {
  void *data;
  ArrayRef<int64_t> shape;
};

/// The program around a run. It holds one lock, such as Python's, during all its calls on graphs,
/// sessions and steps.
class Host {
public:
  virtual ~Host() = default;

  /// Does `work`, which may take long, without the lock.
  virtual void unlocked(function_ref<void()> work) = 0;
  /// Memory for an output, which is null if there is none. dfg::getTypeName spells the type.
  virtual MutableArrayRef<char> makeOutput(size_t position, StringRef elementType,
                                           ArrayRef<int64_t> shape) = 0;
  /// Asked now and then during a loop, without the lock.
  virtual bool isInterrupted() = 0;
  /// Runs a `PyFunc`, as headrace_context::call_host describes. It is called without the lock, on
  /// any thread.
  virtual bool call(StringRef token, ArrayRef<headrace_tensor> inputs,
                    MutableArrayRef<headrace_tensor> outputs) = 0;
  /// Where the run is recorded, if anywhere. It is asked without the lock.
  virtual Timeline *getTimeline() { return nullptr; }
  /// Shows lines of text to the user.
  virtual void log(StringRef text) {}
};

/// Threads, variables and the stream of random numbers, which the steps of a session share.
class Session {
public:
  /// The counts are as for headrace_context_create_with_limits.
  static Expected<std::shared_ptr<Session>> create(int threads, Placement placement = {},
                                                   int taskThreads = 0);
  const Placement &getPlacement() const { return placement; }
  /// Runs each task on one of the session's threads, once those that `after` lists for it have run.
  /// Those are earlier ones. A task that returns false ends them all, and the steps that they run.
  bool runTasks(ArrayRef<std::vector<int32_t>> after, function_ref<bool(int64_t)> runTask,
                Host &host);
  /// Cancels the runs in progress, and frees everything when the last has ended.
  void close();
  /// Nothing if the variable has no value.
  std::optional<Array> readVariable(StringRef name, MLIRContext *context, Host &host);
  /// Declares the variable if no step has.
  Error writeVariable(StringRef name, const Array &value, Host &host);

  /// What the random nodes without a seed add to the number of runs that have drawn, and that
  /// number.
  using RandomState = std::pair<uint64_t, uint64_t>;
  RandomState getRandomState() const;
  /// From the first call on, the state alone decides the numbers, so that a run can be repeated.
  void setRandomState(RandomState state);

private:
  friend class Step;
  struct Runtime;
  Placement placement;
  std::shared_ptr<Runtime> runtime;
};

struct CoreOpSummary {
  /// `kind` is like "Dot" or "Sin", and `node` is a source node.
  std::string kind, node;
  /// Positions in the list of summaries.
  std::vector<size_t> inputs;
};

/// One computation, which is compiled for the shapes that it is given.
class Step {
public:
  struct Input {
    std::string name, elementType;
    /// What the graph states, with ShapedType::kDynamic for an open size.
    std::optional<SmallVector<int64_t>> shape;
    bool isUsed = true;
  };
  /// Makes a pruned module that takes `feeds`, one for each input that is used. Failures are
  /// diagnostics.
  using Source = std::function<OwningOpRef<ModuleOp>(MLIRContext *, ArrayRef<dfg::Feed> feeds)>;

  /// A null source computes nothing.
  Step(std::shared_ptr<Session> session, SmallVector<Input> inputs, Source source)
      : session(std::move(session)), inputs(std::move(inputs)), source(std::move(source)) {}
  static Expected<Step> create(std::shared_ptr<Session> session, const Graph &graph,
                               Subgraph subgraph);

  /// Runs all of it there, whatever its nodes name. Call it before the first compilation.
  void placeOn(std::optional<Gpu> chosen) { gpu = std::move(chosen); }
  /// Leaves to the evaluator the shapes for which there is very little work. It is for eager ops.
  void allowEvaluation() { mayEvaluate = true; }
  const std::optional<Gpu> &getGpu() const { return gpu; }
  ArrayRef<Input> getInputs() const { return inputs; }
  size_t countCompilations() const { return variants.size(); }
  /// Compiles for the shapes of `values`, if that has not been done.
  Error prepare(ArrayRef<Buffer> values, Host &host);
  /// The core ops that are left after optimization for the shapes of `values`.
  Expected<std::vector<CoreOpSummary>> summarize(ArrayRef<Buffer> values) const;
  /// Gives `host` an output for each fetch. A timeout of zero is none.
  Error run(ArrayRef<Buffer> values, Host &host, int64_t timeoutMs = 0);

private:
  struct Variant;
  struct Evaluated;
  /// Each used input's rank and sizes, where a negative size is HEADRACE_SYMBOLIC_SIZE.
  using Key = SmallVector<int64_t, 16>;

  Error checkShapes(ArrayRef<Buffer> values) const;
  Key getKey(ArrayRef<Buffer> values) const;
  Key generalize(const Key &exact) const;
  SmallVector<dfg::Feed> toFeeds(ArrayRef<int64_t> key) const;
  Expected<const Variant *> compile(const Key &key, Host &host);
  Expected<const Variant *> findVariant(ArrayRef<Buffer> values, Host &host);
  std::shared_ptr<Evaluated> findEvaluated(ArrayRef<Buffer> values, Host &host);
  FailureOr<SmallVector<dfg::DeviceName, 1>> place(ModuleOp module, Host &host) const;

  std::shared_ptr<Session> session;
  SmallVector<Input> inputs;
  Source source;
  std::optional<Gpu> gpu;
  /// Set if the nodes go on the devices that they name.
  std::optional<Ranks> ranks;
  /// Null for a symbolic key that cannot be compiled.
  std::map<Key, std::shared_ptr<Variant>> variants;
  bool mayEvaluate = false;
  /// Null for the shapes that must be compiled.
  std::map<Key, std::shared_ptr<Evaluated>> evaluated;
};

} // namespace headrace::graph

#endif
