#include "KernelBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace headrace::codegen {

Number KernelBuilder::toNumber(const IndexExpr &index, unsigned bits) {
  return wrap(indices.toValue(index)).to<arith::IndexCastOp>(ir.getIntegerType(bits));
}

IndexExpr KernelBuilder::toIndex(Number number) {
  return IndexExpr::variable(number.to<arith::IndexCastOp>(ir.getIndexType()).getValue());
}

Number KernelBuilder::spread(Number scalar) {
  ElementEmitter::Scope scope(elements);
  return wrap(elements.toVector(scalar.getValue()));
}

Number KernelBuilder::load(Value tensor, const IndexExpr &offset) {
  ElementEmitter::Scope scope(elements);
  return wrap(elements.evaluate(tensor, Coordinate(offset, elements.width > 1 ? 1 : 0)));
}

void KernelBuilder::store(Value tensor, const IndexExpr &offset, Number element) {
  ElementEmitter::Scope scope(elements);
  elements.store(tensor, Coordinate(offset, 1), element.getValue());
}

Number KernelBuilder::combine(arith::AtomicRMWKind kind, Number x, Number y) {
  Type type = x.getElementType();
  if (type.isF16() || type.isBF16()) {
    Number wide = x.to<arith::ExtFOp>(ir.getF32Type());
    return combine(kind, wide, y.to<arith::ExtFOp>(ir.getF32Type())).to<arith::TruncFOp>(type);
  }
  return wrap(arith::getReductionOp(kind, ir, ir.getLoc(), x.getValue(), y.getValue()));
}

void KernelBuilder::forEach(const IndexExpr &begin, const IndexExpr &end, const IndexExpr &step,
                            State &state, LoopBody body) {
  if (std::optional<int64_t> count = (end - begin).asConstant(); count && *count <= 1) {
    if (*count == 1)
      body(begin);
    return;
  }
  ElementEmitter::Scope scope(elements);
  Value lower = indices.toValue(begin), upper = indices.toValue(end), by = indices.toValue(step);
  // The loop is in place before its body is built, so that the body can see what surrounds it.
  auto loop = scf::ForOp::create(ir, lower, upper, by, state,
                                 [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(ir);
  ir.setInsertionPointToEnd(loop.getBody());
  state = llvm::to_vector_of<Value>(loop.getRegionIterArgs());
  body(IndexExpr::variable(loop.getInductionVar()));
  scf::YieldOp::create(ir, state);
  state = loop.getResults();
}

void KernelBuilder::forEach(const IndexExpr &begin, const IndexExpr &end, LoopBody body) {
  State nothing;
  forEach(begin, end, nothing, body);
}

void KernelBuilder::when(Value condition, State &state, function_ref<void()> body) {
  if (!condition)
    return body();
  ElementEmitter::Scope scope(elements);
  auto branch = scf::IfOp::create(ir, ValueRange(state).getTypes(), condition,
                                  /*addThenBlock=*/true, /*addElseBlock=*/!state.empty());
  OpBuilder::InsertionGuard guard(ir);
  if (!state.empty()) {
    ir.setInsertionPointToEnd(branch.elseBlock());
    scf::YieldOp::create(ir, state);
  }
  ir.setInsertionPointToEnd(branch.thenBlock());
  body();
  scf::YieldOp::create(ir, state);
  state = branch.getResults();
}

void KernelBuilder::when(Value condition, function_ref<void()> body) {
  State nothing;
  when(condition, nothing, body);
}

void KernelBuilder::repeat(State &state, function_ref<Number()> test, function_ref<void()> body) {
  State start = state;
  auto loop = scf::WhileOp::create(ir, ValueRange(start).getTypes(), start);
  OpBuilder::InsertionGuard guard(ir);
  auto enter = [&](Region &region) {
    SmallVector<Location> locations(start.size(), ir.getLoc());
    Block *block = ir.createBlock(&region, {}, ValueRange(start).getTypes(), locations);
    state.assign(block->args_begin(), block->args_end());
  };
  enter(loop.getBefore());
  Value holds = test().getValue();
  scf::ConditionOp::create(ir, holds, state);
  enter(loop.getAfter());
  body();
  scf::YieldOp::create(ir, state);
  state = loop.getResults();
}

} // namespace headrace::codegen
