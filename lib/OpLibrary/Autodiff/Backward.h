#ifndef HEADRACE_LIB_OPLIBRARY_AUTODIFF_BACKWARD_H
#define HEADRACE_LIB_OPLIBRARY_AUTODIFF_BACKWARD_H

#include "headrace/OpLibrary/Indexing.h"
#include "headrace/OpLibrary/Regions.h"

namespace headrace::ops::autodiff {

/// What all the regions of one `dfg.gradient` share.
struct Context {
  CoreBuilder &builder;
  /// The floats that depend on the gradient's inputs.
  DenseSet<Value> active;
  /// What forward regions have been made to keep: a list for a loop's value, and a result for a
  /// branch's. A loop's body stands for the count of its iterations.
  DenseMap<const void *, Edge> saved{0};
  /// The blocks of each branch and loop, which move when it is extended.
  DenseMap<Operation *, std::array<Block *, 2>> blocks{0};
  Extensions extensions;
};

/// Gives the values of a forward block where its backward code runs. Cheap ones are computed again,
/// and the forward region is made to keep the others.
class Primals {
public:
  /// For the block of the gradient itself, whose values are at hand.
  explicit Primals(Context &context) : context(context) {}
  /// The insertion point must be the start of the backward code. A loop's body has an `iteration`.
  Primals(Primals &outer, Block *forward, std::optional<IndexExpr> iteration = std::nullopt);

  Value get(Value value);
  IndexExpr get(const IndexExpr &size);
  Shape get(ArrayRef<IndexExpr> sizes);
  /// How often the loop with this body has run.
  IndexExpr countIterations(Block *body);

  Context &context;

private:
  Value recompute(Operation *op);
  Value restore(Value value);
  Edge save(Value value);

  Primals *outer = nullptr;
  Block *forward = nullptr;
  std::optional<IndexExpr> iteration;
  /// Values are fetched just before this.
  Operation *anchor = nullptr;
  DenseMap<Value, Value> known;
};

/// Sends gradients back through the ops of one block.
class Backward {
public:
  explicit Backward(Primals &primals) : builder(primals.context.builder), primals(primals) {}

  void run(ArrayRef<Operation *> ops);

  bool wants(Value value) const { return primals.context.active.contains(value); }
  /// The forward value, with exactly the shape `getShape(like)`.
  Tensor get(Value value, Value like = {});
  Shape getShape(Value value) { return primals.get(builder.getShape(value)); }
  Shape getSizes(ArrayRef<int64_t> sizes, ValueRange values) {
    return primals.get(builder.getSizes(sizes, values));
  }

  /// The gradient so far, which is null if there is none.
  Tensor findGradient(Value value) const { return gradients.lookup(value); }
  Tensor getGradient(Value value);
  void setGradient(Value value, Tensor gradient);
  /// Calls `compute` only if the gradient is wanted.
  void add(Value value, function_ref<Tensor()> compute);

  CoreBuilder &builder;

private:
  void throughBranch(Operation *op);
  void throughLoop(Operation *op);
  SmallVector<Value> findCaptured(ArrayRef<Block *> blocks) const;

  Primals &primals;
  DenseMap<Value, Tensor> gradients;
};

/// The rule of each op that has one result, whose gradient is `dy`.
void applyRule(Backward &backward, Operation *op, Tensor dy);
/// For a `plugin.call`, which may have several.
void throughPluginCall(Backward &backward, Operation *op);

} // namespace headrace::ops::autodiff

#endif
