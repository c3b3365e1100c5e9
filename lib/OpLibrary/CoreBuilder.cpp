#include "headrace/OpLibrary/CoreBuilder.h"

#include "headrace/Evaluator/Evaluator.h"
#include "headrace/OpLibrary/Ops.h"

namespace headrace::ops {

/// Shapes, axes and paddings are at most this long. Larger constants are left to the folding pass.
static constexpr int64_t kMaxSizeElements = 1024;

Shape Tensor::shape() const { return owner->getShape(value); }

int64_t normalizeAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    throw NodeError("axis " + Twine(axis) + " is outside [" + Twine(-rank) + ", " + Twine(rank) +
                    ")");
  return axis < 0 ? axis + rank : axis;
}

int64_t Tensor::normalize(int64_t axis) const { return normalizeAxis(axis, rank()); }

Tensor Tensor::withRank(int64_t expected, const Twine &role) const {
  if (rank() != expected)
    throw NodeError("expected " + role + " of rank " + Twine(expected) + ", got shape " +
                    toString(shape()));
  return *this;
}

CoreBuilder::CoreBuilder(OpBuilder &ir, IndexBuilder &indices)
    : SymbolicShapes(indices), ir(ir), loc(ir.getUnknownLoc()) {}

void CoreBuilder::beginNode(Location nodeLoc, ValueRange controls) {
  loc = nodeLoc;
  indices.setLoc(loc);
  after.assign(controls.begin(), controls.end());
  effects.clear();
}

void CoreBuilder::nameArgumentSizes(func::FuncOp function) {
  DenseMap<Attribute, Value> symbols;
  for (BlockArgument argument : function.getArguments()) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    auto names = function.getArgAttrOfType<ArrayAttr>(argument.getArgNumber(), dfg::kSymbolsAttr);
    if (!type || type.getNumDynamicDims() != (names ? names.size() : 0))
      throw NodeError("expected ranked arguments with a name for each dynamic dimension");
    Shape shape = toShape(type.getShape());
    for (size_t next = 0; auto [axis, size] : llvm::enumerate(shape)) {
      if (size.isConstant())
        continue;
      Value &value = symbols[names[next++]];
      if (!value)
        value = dfg::DimOp::create(ir, argument.getLoc(), argument, axis);
      size = IndexExpr::variable(value);
    }
    setShape(argument, shape);
  }
}

void CoreBuilder::restoreNode(const NodeState &state) {
  beginNode(state.loc, state.after);
  effects = state.effects;
}

void CoreBuilder::discard(Operation *op) {
  op->dropAllReferences();
  op->remove();
  discarded.emplace_back(op);
}

RankedTensorType CoreBuilder::getType(Type element, ArrayRef<IndexExpr> shape) {
  if (llvm::any_of(shape, [](const IndexExpr &size) { return size.asConstant().value_or(0) < 0; }))
    throw NodeError("shape " + toString(shape) + " has a negative size");
  SmallVector<int64_t> dimensions = toDimensions(shape);
  if (!dfg::isWithinLimits(dimensions))
    throw NodeError("shape " + toString(shape) + " has over 32 dimensions or 2^40 elements");
  return RankedTensorType::get(dimensions, element);
}

Tensor CoreBuilder::finish(Operation *op) {
  Value result = op->getResult(0);
  Shape shape;
  try {
    OpBuilder::InsertionGuard guard(ir);
    ir.setInsertionPoint(op);
    if (failed(cast<dfg::CoreOp>(op).inferShape(*this, shape)))
      throw NodeError(getFailure());
    result.setType(getType(dfg::getTensorType(result).getElementType(), shape));
  } catch (const NodeError &) {
    // The expansion goes on if nothing needs the node.
    op->erase();
    throw;
  }
  if (Value simpler = simplify(op)) {
    op->erase();
    return {*this, simpler};
  }
  setShape(result, std::move(shape));
  return {*this, result};
}

Value CoreBuilder::simplify(Operation *op) {
  if (isa<dfg::ConstantOp, dfg::FromSizesOp>(op))
    return {};
  RankedTensorType type = dfg::getTensorType(op->getResult(0));
  bool mayBeSizes =
      type.hasStaticShape() &&
      type.getNumElements() <= (type.getElementType().isFloat() ? dfg::kMaxRank : kMaxSizeElements);
  if (mayBeSizes && !isa<dfg::BroadcastOp>(op)) {
    if (ElementsAttr value = foldToConstant(op, kMaxSizeElements))
      return constant(value).getValue();
  }
  if (std::optional<Shape> sizes = mayBeSizes ? foldSizes(op) : std::nullopt)
    return fromSizes(*sizes, type.getShape(), type.getElementType()).getValue();
  SmallVector<Value> folded;
  return succeeded(ir.tryFold(op, folded)) && !folded.empty() ? folded.front() : Value();
}

Tensor CoreBuilder::constant(ElementsAttr value) {
  return finish(dfg::ConstantOp::create(ir, loc, value));
}

Tensor CoreBuilder::scalar(double value, Type type) {
  Array array(RankedTensorType::get({}, type));
  array.isFloat() ? array.setFloat(0, value) : array.setInt(0, static_cast<int64_t>(value));
  return constant(array.toAttribute());
}

Tensor CoreBuilder::fromSizes(ArrayRef<IndexExpr> sizes, ArrayRef<int64_t> shape, Type element) {
  if (!element.isSignlessInteger(32) && !element.isSignlessInteger(64))
    throw NodeError("expected int32 or int64 for sizes, got " + dfg::getTypeName(element));
  auto type = RankedTensorType::get(shape, element);
  if (!llvm::all_of(sizes, std::mem_fn(&IndexExpr::isConstant)))
    return finish(dfg::FromSizesOp::create(
        ir, loc, type,
        llvm::map_to_vector(sizes, [&](const IndexExpr &size) { return indices.toValue(size); })));
  Array array(type);
  for (auto [i, size] : llvm::enumerate(sizes))
    array.setInt(static_cast<int64_t>(i), size.getConstantTerm());
  return constant(array.toAttribute());
}

std::optional<Array> CoreBuilder::getConstant(Tensor tensor) {
  Operation *op = tensor.getValue().getDefiningOp();
  if (!isa_and_present<dfg::ConstantOp, dfg::BroadcastOp>(op))
    return std::nullopt;
  ElementsAttr value = isa<dfg::ConstantOp>(op) ? cast<dfg::ConstantOp>(op).getValue()
                                                : foldToConstant(op, kMaxSizeElements);
  return value ? std::optional(Array::fromAttribute(value)) : std::nullopt;
}

static bool canHoldSizes(RankedTensorType type) {
  return type.hasStaticShape() && type.getNumElements() <= kMaxSizeElements &&
         type.getElementType().isInteger() && !type.getElementType().isInteger(1);
}

std::optional<Shape> CoreBuilder::getKnownSizes(Value tensor) {
  if (auto sizes = tensor.getDefiningOp<dfg::FromSizesOp>())
    return llvm::map_to_vector<4>(sizes.getElements(), IndexExpr::parse);
  std::optional<Array> array =
      canHoldSizes(dfg::getTensorType(tensor)) ? getConstant({*this, tensor}) : std::nullopt;
  if (!array)
    return std::nullopt;
  return llvm::map_to_vector<4>(llvm::seq(array->size()),
                                [&](int64_t i) { return IndexExpr(array->getInt(i)); });
}

Shape CoreBuilder::toSizes(Tensor tensor, const Twine &role) {
  RankedTensorType type = dfg::getTensorType(tensor.getValue());
  if (!canHoldSizes(type))
    throw NodeError("expected a short list of integers for " + role + ", got " +
                    dfg::getTypeName(tensor.type()) + " " + toString(tensor.shape()));
  if (std::optional<Shape> known = getKnownSizes(tensor.getValue()))
    return *known;

  // Reading a tensor once makes the sizes that come from it provably equal.
  Shape sizes = readSizes.lookup(tensor.getValue());
  auto isInScope = [&](const IndexExpr &size) {
    Value read = size.getTerms().front().factors.front();
    return read.getParentRegion()->isAncestor(ir.getInsertionBlock()->getParent());
  };
  if (!sizes.empty() && isInScope(sizes.front()))
    return sizes;
  sizes.clear();
  Value words =
      (tensor.type().isSignlessInteger(32) ? tensor : convert(tensor, ir.getI64Type())).getValue();
  for (int64_t i = 0; i < type.getNumElements(); ++i)
    sizes.push_back(IndexExpr::variable(dfg::ToSizeOp::create(ir, loc, words, i)));
  return readSizes[tensor.getValue()] = sizes;
}

SmallVector<int64_t> CoreBuilder::toInts(Tensor tensor, const Twine &role) {
  return llvm::map_to_vector(toSizes(tensor, role), [&](const IndexExpr &size) {
    if (!size.isConstant())
      throw NodeError(role + " must be known at compile time, but depends on the inputs");
    return size.getConstantTerm();
  });
}

int64_t CoreBuilder::toInt(Tensor tensor, const Twine &role) {
  SmallVector<int64_t> values = toInts(tensor, role);
  if (values.size() != 1)
    throw NodeError("expected one number for " + role + ", got shape " + toString(tensor.shape()));
  return values.front();
}

void CoreBuilder::expectEqual(IndexExpr lhs, const IndexExpr &rhs, const Twine &reason) {
  if (failed(unify(lhs, rhs, reason)))
    throw NodeError(getFailure());
}

void CoreBuilder::expectAtMost(const IndexExpr &low, const IndexExpr &high, const Twine &reason) {
  if (failed(requireAtMost(low, high, reason)))
    throw NodeError(getFailure());
}

void CoreBuilder::expectValidShape(ArrayRef<IndexExpr> shape) {
  IndexExpr room = dfg::kMaxElements;
  for (const IndexExpr &size : shape) {
    expectAtMost(0, size, "shape " + toString(shape) + " has a negative size");
    expectAtMost(size, room, "shape " + toString(shape) + " has over 2^40 elements");
    room = indices.floorDiv(room, indices.max(size, 1));
  }
}

void CoreBuilder::addAssertion(Value condition, const Twine &reason) {
  // Only an assertion that always runs makes a later one needless.
  if (asserted.contains(condition))
    return;
  if (isa<FunctionOpInterface>(ir.getInsertionBlock()->getParentOp()))
    asserted.insert(condition);
  effects.push_back(dfg::AssertOp::create(ir, loc, condition, ir.getStringAttr(reason), after));
}

void CoreBuilder::assertAll(Tensor condition, const Twine &reason) {
  Value all = reduce(BinaryKind::And, condition, allAxes(condition)).getValue();
  if (!matchPattern(all, m_One()))
    addAssertion(all, reason);
}

void CoreBuilder::checkEqual(const IndexExpr &lhs, const IndexExpr &rhs, const Twine &reason) {
  if (!trustsShapes)
    addAssertion(indices.isEqual(lhs, rhs), reason);
}

void CoreBuilder::checkAtMost(const IndexExpr &low, const IndexExpr &high, const Twine &reason) {
  if (!trustsShapes)
    addAssertion(low.isConstant() ? indices.isLess(low - 1, high) : indices.isLess(low, high + 1),
                 reason);
}

std::pair<SmallVector<Value>, SmallVector<int64_t>> CoreBuilder::split(ArrayRef<IndexExpr> sizes) {
  // That number marks the entries that are values.
  if (llvm::is_contained(sizes, IndexExpr(ShapedType::kDynamic)))
    throw NodeError("an offset or a padding of -2^63 is out of range");
  return {indices.toDynamicSizes(sizes), toDimensions(sizes)};
}

} // namespace headrace::ops
