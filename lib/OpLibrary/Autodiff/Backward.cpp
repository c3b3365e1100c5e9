#include "Backward.h"

#include "headrace/Dialect/DFG/IR/Origin.h"
#include "headrace/Dialect/Plugin/IR/Plugin.h"

namespace headrace::ops::autodiff {

Tensor Backward::get(Value value, Value like) {
  return reshape({builder, primals.get(value)}, getShape(like ? like : value));
}

Tensor Backward::getGradient(Value value) {
  Tensor gradient = findGradient(value);
  return gradient ? gradient
                  : full(builder, dfg::getTensorType(value).getElementType(), getShape(value), 0);
}

void Backward::setGradient(Value value, Tensor gradient) {
  gradient = reshape(gradient, getShape(value));
  gradients[value] = gradient;
}

void Backward::add(Value value, function_ref<Tensor()> compute) {
  if (!wants(value))
    return;
  Tensor term = compute(), total = findGradient(value);
  if (term)
    setGradient(value, total ? total + reshape(term, total.shape()) : term);
}

/// A gradient has the name and the device of its forward op, but comes where its own node does.
static Location atPointOf(Location gradient, Location forward) {
  auto named = dyn_cast<NameLoc>(forward);
  dfg::Origin origin{dfg::Origin::of(gradient).point, dfg::Origin::of(forward).device};
  return named ? origin.toLocation(named.getName()) : forward;
}

void Backward::run(ArrayRef<Operation *> ops) {
  for (Operation *op : llvm::reverse(ops)) {
    if (llvm::none_of(op->getResults(), [&](Value result) { return gradients.contains(result); }))
      continue;
    builder.beginNode(atPointOf(builder.getLoc(), op->getLoc()), {});
    if (isa<plugin::CallOp>(op)) {
      throughPluginCall(*this, op);
      continue;
    }
    if (!isa<dfg::IfOp, dfg::WhileOp>(op)) {
      applyRule(*this, op, findGradient(op->getResult(0)));
      continue;
    }
    if (!primals.context.blocks.contains(op))
      primals.context.blocks[op] = {&op->getRegion(0).front(), &op->getRegion(1).front()};
    isa<dfg::IfOp>(op) ? throughBranch(op) : throughLoop(op);
  }
}

/// The values from outside that need a gradient from `blocks`.
SmallVector<Value> Backward::findCaptured(ArrayRef<Block *> blocks) const {
  SetVector<Value> captured;
  for (Block *block : blocks)
    block->walk([&](Operation *op) {
      for (Value operand : op->getOperands())
        if (wants(operand) && !block->getParent()->isAncestor(operand.getParentRegion()))
          captured.insert(operand);
    });
  return llvm::to_vector(captured);
}

static SmallVector<Operation *> listOps(Block *block) {
  return llvm::to_vector(llvm::make_pointer_range(block->without_terminator()));
}

// The gradients of captured values pass through a region and are added to in place, so one that
// reads a row of a large tensor costs no more than the row.

void Backward::throughBranch(Operation *op) {
  std::array<Block *, 2> blocks = primals.context.blocks.at(op);
  SmallVector<Value> captured = findCaptured(blocks);
  auto goBack = [&](Block *block) {
    Primals inside(primals, block);
    Backward inner(inside);
    for (Value value : captured)
      if (Tensor gradient = findGradient(value))
        inner.setGradient(value, gradient);
    for (auto [result, yielded] :
         llvm::zip(op->getResults(), llvm::to_vector(block->getTerminator()->getOperands())))
      inner.add(yielded, [&] { return findGradient(result); });
    inner.run(listOps(block));
    return llvm::map_to_vector<1>(captured,
                                  [&](Value value) { return Edge(inner.getGradient(value)); });
  };
  Edges totals = buildIf(
      builder, primals.get(op->getOperand(0)), [&] { return goBack(blocks[0]); },
      [&] { return goBack(blocks[1]); });
  for (auto [value, total] : llvm::zip(captured, totals))
    setGradient(value, std::get<Tensor>(total));
}

void Backward::throughLoop(Operation *op) {
  Block *body = primals.context.blocks.at(op)[1];
  SmallVector<Value> captured = findCaptured(body);
  SmallVector<unsigned> carried;
  for (OpResult result : op->getResults())
    if (wants(result))
      carried.push_back(result.getResultNumber());
  Edges start;
  for (Value value : captured)
    start.push_back(getGradient(value));
  for (unsigned position : carried)
    start.push_back(getGradient(op->getResult(position)));

  IndexExpr count = primals.countIterations(body);
  Edges end = repeat(builder, count, start, [&](const IndexExpr &step, ArrayRef<Edge> given) {
    Primals inside(primals, body, count - 1 - step);
    Backward inner(inside);
    for (auto [value, gradient] : llvm::zip(captured, given))
      inner.setGradient(value, std::get<Tensor>(gradient));
    for (auto [position, gradient] : llvm::zip(carried, given.drop_front(captured.size())))
      inner.add(body->getTerminator()->getOperand(position),
                [&] { return std::get<Tensor>(gradient); });
    inner.run(listOps(body));
    Edges next;
    for (Value value : captured)
      next.push_back(inner.getGradient(value));
    for (unsigned position : carried)
      next.push_back(inner.getGradient(body->getArgument(position)));
    return next;
  });
  for (auto [value, gradient] : llvm::zip(captured, end))
    setGradient(value, std::get<Tensor>(gradient));
  for (auto [position, gradient] : llvm::zip(carried, ArrayRef(end).drop_front(captured.size())))
    add(op->getOperand(position), [&] { return std::get<Tensor>(gradient); });
}

} // namespace headrace::ops::autodiff
