#include "ElementEmitter.h"

#include "headrace/Dialect/Host/IR/Host.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace headrace::codegen {

/// One run of a generic's body. It computes only what the result needs, so a choice that the
/// indices decide costs nothing.
class ElementEmitter::Body {
public:
  Body(ElementEmitter &emitter, linalg::GenericOp op, ArrayRef<Coordinate> loops, Value accumulator)
      : emitter(emitter), op(op), loops(loops), accumulator(accumulator) {}

  Value get(Value scalar) {
    if (scalar.getType().isIndex())
      return emitter.materialize(getIndex(scalar));
    if (scalar.getParentBlock() != op.getBody() && !matchPattern(scalar, m_Constant()))
      return scalar;
    if (Value known = elements.lookup(scalar))
      return known;
    Value element = compute(scalar);
    return elements[scalar] = element;
  }

private:
  Value applyToOperands(Operation *inner) {
    return emitter.apply(
        inner, llvm::map_to_vector(inner->getOperands(), [&](Value x) { return get(x); }));
  }

  Value readOperand(unsigned position) {
    // Panels are padded, so all their lanes can be read.
    IndexExpr active = emitter.active;
    if (auto panel = op->getAttrOfType<IntegerAttr>(host::kPanelWidthAttr);
        panel && panel.getInt() > 1 && position == 1)
      emitter.active = emitter.width;
    Value element =
        emitter.evaluate(op->getOperand(position), emitter.mapToOperand(op, position, loops));
    emitter.active = active;
    return element;
  }

  std::optional<bool> decide(Value condition) {
    auto comparison = condition.getDefiningOp<arith::CmpIOp>();
    if (!comparison || comparison.getPredicate() != arith::CmpIPredicate::eq ||
        !comparison.getLhs().getType().isIndex())
      return std::nullopt;
    Coordinate lhs = getIndex(comparison.getLhs()), rhs = getIndex(comparison.getRhs());
    if (!lhs.isUniform() || !rhs.isUniform() || !(lhs.base - rhs.base).isConstant())
      return std::nullopt;
    return lhs.base == rhs.base;
  }

  Value compute(Value scalar) {
    if (auto argument = dyn_cast<BlockArgument>(scalar))
      return argument.getArgNumber() < op.getInputs().size() ? readOperand(argument.getArgNumber())
                                                             : accumulator;
    Operation *inner = scalar.getDefiningOp();
    if (auto extract = dyn_cast<tensor::ExtractOp>(inner))
      return emitter.evaluate(
          extract.getTensor(),
          llvm::map_to_vector<6>(extract.getIndices(), [&](Value i) { return getIndex(i); }));
    if (auto select = dyn_cast<arith::SelectOp>(inner))
      if (std::optional<bool> choice = decide(select.getCondition()))
        return get(*choice ? select.getTrueValue() : select.getFalseValue());
    if (auto sum = dyn_cast<arith::AddFOp>(inner); sum && op.getInputs().size() == 2 && accumulator)
      if (auto term = sum.getRhs().getDefiningOp<arith::MulFOp>())
        return multiplyAdd({get(term.getLhs()), get(term.getRhs()), get(sum.getLhs())});
    return applyToOperands(inner);
  }

  Value multiplyAdd(SmallVector<Value, 3> terms) {
    if (isa<VectorType>(terms.back().getType()))
      for (Value &term : terms)
        term = emitter.toVector(term);
    return LLVM::FMulAddOp::create(emitter.ir, emitter.loc, terms[0], terms[1], terms[2]);
  }

  Coordinate getIndex(Value index) {
    if (index.getParentBlock() != op.getBody())
      return IndexExpr::parse(index);
    if (auto known = coordinates.find(index); known != coordinates.end())
      return known->second;
    Coordinate coordinate = computeIndex(index.getDefiningOp());
    return coordinates[index] = coordinate;
  }

  Coordinate computeIndex(Operation *inner) {
    if (auto index = dyn_cast<linalg::IndexOp>(inner))
      return loops[index.getDim()];
    if (isa<arith::ConstantOp>(inner))
      return IndexExpr::parse(inner->getResult(0));
    if (isa<arith::AddIOp, arith::MulIOp, arith::MinSIOp, arith::MaxSIOp, arith::FloorDivSIOp>(
            inner)) {
      Coordinate lhs = getIndex(inner->getOperand(0)), rhs = getIndex(inner->getOperand(1));
      if (isa<arith::AddIOp>(inner))
        return emitter.add(lhs, rhs);
      if (isa<arith::MulIOp>(inner) && (lhs.isUniform() || rhs.isUniform()))
        return rhs.isUniform() ? emitter.scale(lhs, rhs.base) : emitter.scale(rhs, lhs.base);
      if (lhs.isUniform() && rhs.isUniform())
        return isa<arith::MinSIOp>(inner)   ? emitter.indices.min(lhs.base, rhs.base)
               : isa<arith::MaxSIOp>(inner) ? emitter.indices.max(lhs.base, rhs.base)
                                            : emitter.indices.floorDiv(lhs.base, rhs.base);
    }
    Value computed = applyToOperands(inner);
    Coordinate result;
    if (isa<VectorType>(computed.getType()))
      result.irregular = computed;
    else
      result.base = IndexExpr::variable(computed);
    return result;
  }

  ElementEmitter &emitter;
  linalg::GenericOp op;
  ArrayRef<Coordinate> loops;
  Value accumulator;
  DenseMap<Value, Value> elements;
  DenseMap<Value, Coordinate> coordinates;
};

Value ElementEmitter::evaluateBody(linalg::GenericOp op, ArrayRef<Coordinate> loops,
                                   Value accumulator) {
  return Body(*this, op, loops, accumulator).get(op.getBody()->getTerminator()->getOperand(0));
}

Value ElementEmitter::find(Value key, ArrayRef<Coordinate> at) const {
  if (auto entries = cache.find(key); entries != cache.end())
    for (const auto &[where, element] : entries->second)
      if (ArrayRef<Coordinate>(where) == at)
        return element;
  return {};
}

void ElementEmitter::remember(Value tensor, ArrayRef<Coordinate> at, Value element) {
  cache[tensor].emplace_back(Coordinates(at), element);
}

Value ElementEmitter::evaluate(Value tensor, ArrayRef<Coordinate> at) {
  if (Value known = find(tensor, at))
    return known;
  Value element;
  if (auto generic = tensor.getDefiningOp<linalg::GenericOp>()) {
    element = evaluateBody(generic, at);
  } else if (auto pad = tensor.getDefiningOp<tensor::PadOp>()) {
    // The loops around this leave the padding out.
    Coordinates inner(at);
    for (auto [coordinate, low] : llvm::zip(inner, pad.getMixedLowPad()))
      coordinate.base = coordinate.base - IndexExpr::parse(low);
    element = evaluate(pad.getSource(), inner);
  } else {
    element = load(tensor, linearize(tensor, at));
  }
  remember(tensor, at, element);
  return element;
}

Value ElementEmitter::toVector(Value element) {
  if (width == 1 || isa<VectorType>(element.getType()))
    return element;
  if (Value known = find(element, {}))
    return known;
  Value vector =
      vector::BroadcastOp::create(ir, loc, VectorType::get(width, element.getType()), element);
  remember(element, {}, vector);
  return vector;
}

Value ElementEmitter::apply(Operation *op, ValueRange operands) {
  bool isVector = llvm::any_of(operands.getTypes(), llvm::IsaPred<VectorType>);
  auto widened = llvm::map_to_vector(operands, [&](Value x) { return isVector ? toVector(x) : x; });
  Operation *copy = ir.clone(*op);
  copy->setLoc(loc);
  copy->setOperands(widened);
  if (isVector)
    copy->getResult(0).setType(
        cast<VectorType>(widened.front().getType()).clone(op->getResult(0).getType()));
  return copy->getResult(0);
}

Coordinate ElementEmitter::add(const Coordinate &lhs, const Coordinate &rhs) {
  Coordinate sum(lhs.base + rhs.base, lhs.step + rhs.step);
  sum.irregular = lhs.irregular ? lhs.irregular : rhs.irregular;
  if (lhs.irregular && rhs.irregular)
    sum.irregular = arith::AddIOp::create(ir, loc, lhs.irregular, rhs.irregular);
  return sum;
}

Coordinate ElementEmitter::scale(const Coordinate &value, const IndexExpr &factor) {
  Coordinate scaled(value.base * factor, value.step * factor);
  if (value.irregular)
    scaled.irregular =
        arith::MulIOp::create(ir, loc, value.irregular, toVector(indices.toValue(factor)));
  return scaled;
}

Value ElementEmitter::getLaneNumbers(Type element) {
  auto numbers = llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) -> Attribute {
    return ir.getIntegerAttr(element, lane);
  });
  return arith::ConstantOp::create(
      ir, loc, DenseElementsAttr::get(VectorType::get(width, element), numbers));
}

Value ElementEmitter::materialize(const Coordinate &coordinate) {
  Value value = indices.toValue(coordinate.base);
  if (coordinate.step != 0) {
    Value step = toVector(indices.toValue(coordinate.step));
    Value steps = arith::MulIOp::create(ir, loc, getLaneNumbers(ir.getIndexType()), step);
    value = arith::AddIOp::create(ir, loc, toVector(value), steps);
  }
  if (coordinate.irregular)
    value = arith::AddIOp::create(ir, loc, toVector(value), coordinate.irregular);
  return value;
}

Coordinate ElementEmitter::evaluateAffine(AffineExpr expr, ArrayRef<Coordinate> loops) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return loops[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return IndexExpr(constant.getValue());
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Coordinate lhs = evaluateAffine(binary.getLHS(), loops);
  Coordinate rhs = evaluateAffine(binary.getRHS(), loops);
  if (expr.getKind() == AffineExprKind::Add)
    return add(lhs, rhs);
  if (expr.getKind() == AffineExprKind::Mul)
    return scale(lhs, rhs.base);
  // Only panels divide, and a vector never crosses one.
  if (expr.getKind() == AffineExprKind::Mod)
    return {indices.mod(lhs.base, rhs.base), lhs.step};
  return indices.floorDiv(lhs.base, rhs.base);
}

Coordinates ElementEmitter::mapToOperand(linalg::GenericOp op, unsigned position,
                                         ArrayRef<Coordinate> loops) {
  AffineMap map = cast<AffineMapAttr>(op.getIndexingMaps()[position]).getValue();
  return llvm::map_to_vector<6>(map.getResults(),
                                [&](AffineExpr expr) { return evaluateAffine(expr, loops); });
}

} // namespace headrace::codegen
