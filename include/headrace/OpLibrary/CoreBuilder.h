#ifndef HEADRACE_OPLIBRARY_COREBUILDER_H
#define HEADRACE_OPLIBRARY_COREBUILDER_H

#include "headrace/Dialect/DFG/IR/DFG.h"
#include "headrace/Evaluator/Array.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <stdexcept>

namespace headrace::ops {

/// Why a node cannot be expanded. It is thrown so that entries stay short, and is caught by the
/// expansion before it can reach any upstream code.
class NodeError : public std::runtime_error {
public:
  explicit NodeError(const Twine &reason) : std::runtime_error(reason.str()) {}
};

class CoreBuilder;

/// A ranked tensor together with the builder that extends its graph.
class Tensor {
public:
  Tensor() = default;
  Tensor(CoreBuilder &builder, Value value) : owner(&builder), value(value) {}

  explicit operator bool() const { return static_cast<bool>(value); }
  CoreBuilder &builder() const { return *owner; }
  Value getValue() const { return value; }
  Type type() const { return dfg::getTensorType(value).getElementType(); }
  int64_t rank() const { return dfg::getTensorType(value).getRank(); }
  Shape shape() const;
  /// Negative axes count from the end.
  IndexExpr dim(int64_t axis) const { return shape()[normalize(axis)]; }
  int64_t normalize(int64_t axis) const;
  /// Returns the tensor, or throws an error that calls it `role`.
  Tensor withRank(int64_t expected, const Twine &role) const;

private:
  CoreBuilder *owner = nullptr;
  Value value;
};

/// Maps an axis in [-rank, rank) to [0, rank).
int64_t normalizeAxis(int64_t axis, int64_t rank);

/// Builds core ops. It infers each result's shape, adds the run-time checks that the op's shape
/// function asks for, and folds shape arithmetic as it goes.
class CoreBuilder final : public dfg::SymbolicShapes {
public:
  CoreBuilder(OpBuilder &ir, IndexBuilder &indices);

  OpBuilder &ir;
  using SymbolicShapes::indices;
  Location getLoc() const { return loc; }

  /// Attributes what follows to a node, whose effects wait for `after`.
  void beginNode(Location nodeLoc, ValueRange after);
  ValueRange getAfter() const { return after; }
  /// The control edges of the effects since beginNode.
  SmallVector<Value> effects;

  /// What beginNode replaces, for a node that expands others.
  struct NodeState {
    Location loc;
    SmallVector<Value> after, effects;
  };
  NodeState saveNode() const { return {loc, after, effects}; }
  void restoreNode(const NodeState &state);
  /// Changes whenever the insertion point enters or leaves a region.
  size_t getEpoch() const { return epoch; }
  void advanceEpoch() { ++epoch; }
  /// Takes an op out of the IR. Its values stay allocated, since caches may still hold them.
  void discard(Operation *op);

  /// Gives each symbol of the function's arguments a value, at the insertion point.
  void nameArgumentSizes(func::FuncOp function);
  /// Leaves out the run-time checks of sizes, for ops that repeat what others have checked.
  void trustShapes(bool isTrusted = true) { trustsShapes = isTrusted; }

  /// Creates an op whose shape follows from its operands.
  template <typename Op, typename... Args>
  Tensor infer(Type element, Args &&...args) {
    return finish(
        Op::create(ir, loc, RankedTensorType::get({}, element), std::forward<Args>(args)...));
  }

  /// Creates an op that declares its shape.
  template <typename Op, typename... Args>
  Tensor declare(Type element, ArrayRef<IndexExpr> shape, Args &&...args) {
    return finish(Op::create(ir, loc, getType(element, shape), std::forward<Args>(args)...));
  }

  Tensor constant(ElementsAttr value);
  Tensor scalar(double value, Type type);
  /// An integer tensor of `shape` that holds `sizes`.
  Tensor fromSizes(ArrayRef<IndexExpr> sizes, ArrayRef<int64_t> shape, Type type);

  /// The value of `tensor` if it is known at compile time.
  std::optional<Array> getConstant(Tensor tensor);
  /// The elements of a small integer tensor, if they are known without running a kernel.
  std::optional<Shape> getKnownSizes(Value tensor);
  /// The elements of a small integer tensor, read at run time if need be.
  Shape toSizes(Tensor tensor, const Twine &role);
  /// Like toSizes, for elements that must be constant.
  SmallVector<int64_t> toInts(Tensor tensor, const Twine &role);
  int64_t toInt(Tensor tensor, const Twine &role);

  /// Whether `size` is known not to be negative.
  static bool isNatural(const IndexExpr &size, unsigned depth = 0);
  IndexExpr clampAtZero(const IndexExpr &size) {
    return isNatural(size) ? size : indices.max(size, 0);
  }

  /// These throw if the condition is known to be false, and check at run time if it is not known.
  void expectEqual(IndexExpr lhs, const IndexExpr &rhs, const Twine &reason);
  void expectAtMost(const IndexExpr &low, const IndexExpr &high, const Twine &reason);
  void expectValidShape(ArrayRef<IndexExpr> shape);
  /// Ends the run with an error unless every element of `condition` is true.
  void assertAll(Tensor condition, const Twine &reason);
  /// `condition` is an `i1` or a boolean scalar.
  void addAssertion(Value condition, const Twine &reason);

  /// Splits sizes into the two lists that ops store them as.
  std::pair<SmallVector<Value>, SmallVector<int64_t>> split(ArrayRef<IndexExpr> sizes);

private:
  RankedTensorType getType(Type element, ArrayRef<IndexExpr> shape);
  Tensor finish(Operation *op);
  Value simplify(Operation *op);
  std::optional<Shape> foldSizes(Operation *op);
  std::optional<Shape> foldChoice(dfg::SelectOp op);

  void checkEqual(const IndexExpr &lhs, const IndexExpr &rhs, const Twine &reason) override;
  void checkAtMost(const IndexExpr &low, const IndexExpr &high, const Twine &reason) override;

  Location loc;
  SmallVector<Value> after;
  DenseSet<Value> asserted;
  DenseMap<Value, Shape> readSizes;
  size_t epoch = 0;
  bool trustsShapes = false;
  std::vector<OwningOpRef<Operation *>> discarded;
};

} // namespace headrace::ops

#endif
