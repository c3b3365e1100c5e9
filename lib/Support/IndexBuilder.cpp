#include "headrace/Support/IndexExpr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace headrace {

bool IndexBuilder::isInScope(Value value) const {
  if (!value)
    return false;
  Block *block = builder.getInsertionBlock();
  Operation *next =
      builder.getInsertionPoint() == block->end() ? nullptr : &*builder.getInsertionPoint();
  while (block) {
    if (block == value.getParentBlock())
      return !movesBack || !next || value.getDefiningOp()->isBeforeInBlock(next);
    next = block->getParent() ? block->getParentOp() : nullptr;
    block = next ? next->getBlock() : nullptr;
  }
  return false;
}

void IndexBuilder::leaveRegions(ValueRange operands) {
  while (hoists) {
    Block *block = builder.getInsertionBlock();
    Operation *parent = block->getParentOp();
    if (!parent || !parent->getBlock() || parent->hasTrait<OpTrait::IsIsolatedFromAbove>() ||
        llvm::any_of(operands, [&](Value x) { return x && x.getParentBlock() == block; }))
      return;
    builder.setInsertionPoint(parent);
  }
}

Value IndexBuilder::constant(int64_t value) {
  // The pair keeps every int64_t clear of DenseMap's reserved keys.
  Value &cached = constants[{value, 0}];
  if (isInScope(cached))
    return cached;
  OpBuilder::InsertionGuard guard(builder);
  leaveRegions({});
  return cached = arith::ConstantIndexOp::create(builder, loc, value);
}

Value IndexBuilder::apply(Operator op, Value lhs, Value rhs, Value condition) {
  Value &cached = applications[{static_cast<int>(op), lhs, rhs, condition}];
  if (isInScope(cached))
    return cached;
  OpBuilder::InsertionGuard guard(builder);
  leaveRegions({lhs, rhs, condition});
  switch (op) {
  case Operator::Add:
    return cached = arith::AddIOp::create(builder, loc, lhs, rhs);
  case Operator::Mul:
    return cached = arith::MulIOp::create(builder, loc, lhs, rhs);
  case Operator::FloorDiv:
    return cached = arith::FloorDivSIOp::create(builder, loc, lhs, rhs);
  case Operator::Min:
    return cached = arith::MinSIOp::create(builder, loc, lhs, rhs);
  case Operator::Max:
    return cached = arith::MaxSIOp::create(builder, loc, lhs, rhs);
  case Operator::Equal:
    return cached = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq, lhs, rhs);
  case Operator::Less:
    return cached = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::slt, lhs, rhs);
  case Operator::Select:
    return cached = arith::SelectOp::create(builder, loc, condition, lhs, rhs);
  }
  llvm_unreachable("every operator is handled");
}

Value IndexBuilder::toValue(const IndexExpr &expr) {
  assert(!expr.isUnknown() && "an unknown size has no value");
  Value sum;
  auto accumulate = [&](Value &into, Operator op, Value value) {
    into = into ? apply(op, into, value) : value;
  };
  for (const IndexExpr::Term &term : expr.getTerms()) {
    Value monomial;
    for (Value factor : term.factors)
      accumulate(monomial, Operator::Mul, factor);
    if (term.coefficient != 1)
      accumulate(monomial, Operator::Mul, constant(term.coefficient));
    accumulate(sum, Operator::Add, monomial);
  }
  if (!sum || expr.getConstantTerm() != 0)
    accumulate(sum, Operator::Add, constant(expr.getConstantTerm()));
  return sum;
}

OpFoldResult IndexBuilder::toFoldResult(const IndexExpr &expr) {
  if (std::optional<int64_t> value = expr.asConstant())
    return builder.getIndexAttr(*value);
  return toValue(expr);
}

SmallVector<OpFoldResult> IndexBuilder::toFoldResults(ArrayRef<IndexExpr> exprs) {
  return llvm::map_to_vector(exprs, [&](const IndexExpr &expr) { return toFoldResult(expr); });
}

SmallVector<Value> IndexBuilder::toDynamicSizes(ArrayRef<IndexExpr> shape) {
  SmallVector<Value> sizes;
  for (const IndexExpr &size : shape)
    if (!size.isConstant())
      sizes.push_back(toValue(size));
  return sizes;
}

IndexExpr IndexBuilder::floorDiv(const IndexExpr &dividend, const IndexExpr &divisor) {
  // The division may be computed before the check that refuses a zero divisor.
  if (divisor == 0)
    return 0;
  if (std::optional<IndexExpr> quotient = dividend.divideExactly(divisor))
    return *quotient;
  if (!divisor.isConstant()) {
    Value positive = toValue(max(divisor, 1));
    return IndexExpr::variable(apply(Operator::FloorDiv, toValue(dividend), positive));
  }

  // Whole multiples leave the division, so that (2n + 3) / 2 is n + 1.
  int64_t by = divisor.getConstantTerm();
  IndexExpr quotient(llvm::divideFloorSigned(dividend.getConstantTerm(), by));
  for (const IndexExpr::Term &term : dividend.getTerms())
    if (term.coefficient % by == 0)
      quotient.add({term.coefficient / by, term.factors});
  IndexExpr rest = dividend - quotient * by;
  if (rest.isConstant())
    return quotient;
  return quotient + IndexExpr::variable(apply(Operator::FloorDiv, toValue(rest), constant(by)));
}

IndexExpr IndexBuilder::ceilDiv(const IndexExpr &dividend, const IndexExpr &divisor) {
  return floorDiv(dividend + divisor - 1, divisor);
}

IndexExpr IndexBuilder::mod(const IndexExpr &dividend, const IndexExpr &divisor) {
  return dividend - floorDiv(dividend, divisor) * divisor;
}

/// Whether `lhs < rhs`, if they differ by a constant. That difference itself may overflow.
static std::optional<bool> findIfLess(const IndexExpr &lhs, const IndexExpr &rhs) {
  if (!(lhs - rhs).isConstant())
    return std::nullopt;
  return lhs.getConstantTerm() < rhs.getConstantTerm();
}

IndexExpr IndexBuilder::min(const IndexExpr &lhs, const IndexExpr &rhs) {
  if (std::optional<bool> isBelow = findIfLess(lhs, rhs))
    return *isBelow ? lhs : rhs;
  Value left = toValue(lhs);
  return IndexExpr::variable(apply(Operator::Min, left, toValue(rhs)));
}

IndexExpr IndexBuilder::max(const IndexExpr &lhs, const IndexExpr &rhs) {
  if (std::optional<bool> isBelow = findIfLess(lhs, rhs))
    return *isBelow ? rhs : lhs;
  Value left = toValue(lhs);
  return IndexExpr::variable(apply(Operator::Max, left, toValue(rhs)));
}

IndexExpr IndexBuilder::clamp(const IndexExpr &value, const IndexExpr &low, const IndexExpr &high) {
  return min(max(value, low), high);
}

IndexExpr IndexBuilder::ifLess(const IndexExpr &lhs, const IndexExpr &rhs, const IndexExpr &less,
                               const IndexExpr &otherwise) {
  if (std::optional<bool> isBelow = findIfLess(lhs, rhs))
    return *isBelow ? less : otherwise;
  if (less == otherwise)
    return less;
  Value condition = isLess(lhs, rhs), chosen = toValue(less), other = toValue(otherwise);
  return IndexExpr::variable(apply(Operator::Select, chosen, other, condition));
}

Value IndexBuilder::isEqual(const IndexExpr &lhs, const IndexExpr &rhs) {
  Value left = toValue(lhs);
  return apply(Operator::Equal, left, toValue(rhs));
}

Value IndexBuilder::isLess(const IndexExpr &lhs, const IndexExpr &rhs) {
  Value left = toValue(lhs);
  return apply(Operator::Less, left, toValue(rhs));
}

} // namespace headrace
