#ifndef HEADRACE_LIB_OPLIBRARY_EXPANDER_H
#define HEADRACE_LIB_OPLIBRARY_EXPANDER_H

#include "Functions.h"
#include "Origins.h"
#include "headrace/OpLibrary/Registry.h"

namespace headrace::ops {

/// Expands the nodes of a graph, and of the functions that it calls, at a builder's insertion
/// point.
class Expander final : public Environment {
public:
  /// The values of one run of a graph.
  struct Frame {
    DenseMap<Value, Edge> edges;
    /// For each control edge whose node did not fail.
    DenseMap<Value, Value> controls;
    ArrayRef<Edge> arguments;
    DenseMap<Operation *, Edge> results;
    DenseMap<Operation *, Recording> recordings;
    Origins::Exits exits;
    const GraphPlan *plan = nullptr;
  };

  Expander(CoreBuilder &builder, Functions &functions, Variables &variables, Origins &origins)
      : builder(builder), functions(functions), variables(variables), origins(origins) {}

  /// `frame` holds the feeds. A node that fails leaves a Failure on each of its edges.
  void expand(dfg::GraphOp graph, Frame &frame);
  /// Reports all the unsupported ops behind `failures`, or else the first failure.
  LogicalResult report(ArrayRef<Failure> failures, Location loc);

  Edges call(Attribute function, ArrayRef<Edge> arguments) override;
  bool returnsArgument(Attribute function, size_t position) override;
  Variables &getVariables() override { return variables; }
  const Recording &getRecording(dfg::NodeOp gradient) override;
  uint64_t getCallSite() const override { return callSite; }

  /// If set, it is told the type of each tensor that a node yields.
  function_ref<void(OpResult, RankedTensorType)> listener;

private:
  /// Links a failure to those that it comes from, so that one message can list every missing op.
  struct Trail {
    dfg::NodeOp node;
    SmallVector<unsigned, 1> causes;
  };

  void expand(dfg::NodeOp op, Frame &frame);
  Outputs build(dfg::NodeOp op, const OpEntry &entry, ArrayRef<Edge> inputs, Frame &frame);
  Failure fail(dfg::NodeOp op, Failure own, const Frame &frame);
  Edge gate(const Edge &input, ValueRange after);
  void watch(dfg::NodeOp op, MutableArrayRef<Edge> inputs, const Frame &frame);

  CoreBuilder &builder;
  Functions &functions;
  Variables &variables;
  Origins &origins;
  /// Of the node that is being expanded.
  dfg::Origin origin;
  DenseMap<const OpEntry *, DictionaryAttr> defaults;
  SmallVector<Trail, 0> trails{Trail()};
  SmallVector<dfg::GraphOp> callers;
  Frame *current = nullptr;
  /// Whether the node, or one that calls it, is differentiated.
  bool isWatched = false;
  uint64_t callSite = 0;
  size_t inlinedNodes = 0;
};

} // namespace headrace::ops

#endif
