#include "Patterns.h"
#include "headrace/Dialect/DFG/Transforms/Passes.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace headrace::dfg {

#define GEN_PASS_DEF_SINKTRANSPOSES
#include "headrace/Dialect/DFG/Transforms/Passes.h.inc"

/// The permutation that brings the last dimension to the place after the first.
static SmallVector<int64_t> getChannelsFirst(int64_t rank) {
  SmallVector<int64_t> permutation{0, rank - 1};
  llvm::append_range(permutation, llvm::seq<int64_t>(1, rank - 1));
  return permutation;
}

static bool putsChannelsFirst(Value value) {
  auto transpose = value.getDefiningOp<TransposeOp>();
  int64_t rank = transpose ? transpose.getType().getRank() : 0;
  return rank >= 3 && transpose.getPermutation() == ArrayRef(getChannelsFirst(rank));
}

/// The permutation that sorts distinct `keys`.
static SmallVector<int64_t> findOrder(ArrayRef<int64_t> keys) {
  auto order = llvm::to_vector(llvm::seq(std::ssize(keys)));
  llvm::sort(order, [&](int64_t a, int64_t b) { return keys[a] < keys[b]; });
  return order;
}

namespace {

/// Changes one op, in place, to work on tensors whose channels are last.
class Relayout {
public:
  Relayout(Operation *op, int64_t rank)
      : op(op), ir(op), toFirst(getChannelsFirst(rank)), toLast(invertPermutationVector(toFirst)) {}

  void run() {
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](ReduceOp reduce) { change(reduce); })
        .Case<ConcatOp, GatherOp>([&](auto along) {
          along.setAxis(toFirst[along.getAxis()]);
          finish(isa<GatherOp>(op) ? 1 : op->getNumOperands(), toFirst);
        })
        .Case([&](PadOp pad) {
          pad.setStaticLow(reorder(pad.getStaticLow(), pad.getLowMutable()));
          pad.setStaticHigh(reorder(pad.getStaticHigh(), pad.getHighMutable()));
          finish(1, toFirst);
        })
        .Case([&](SliceOp slice) {
          slice.setStaticOffsets(reorder(slice.getStaticOffsets(), slice.getOffsetsMutable()));
          slice.setStaticStrides(reorder(slice.getStaticStrides(), slice.getStridesMutable()));
          reorder(slice.getType().getShape(), slice.getSizesMutable());
          finish(1, toFirst);
        })
        .Default([&](Operation *) { finish(op->getNumOperands(), toFirst); });
  }

private:
  /// Reorders a list whose dynamic entries are `values`, and returns its static form.
  SmallVector<int64_t> reorder(ArrayRef<int64_t> list, MutableOperandRange values) {
    auto [numbers, dynamic] = decomposeMixedValues(
        applyPermutation(getMixedValues(list, values.getAsOperandRange(), ir), toLast));
    values.assign(dynamic);
    return numbers;
  }

  Value transpose(Value value, ArrayRef<int64_t> permutation) {
    RankedTensorType type = getTensorType(value);
    return ir.createOrFold<TransposeOp>(op->getLoc(),
                                        type.clone(applyPermutation(type.getShape(), permutation)),
                                        value, permutation);
  }

  Value putChannelsLast(Value value) {
    if (putsChannelsFirst(value))
      return value.getDefiningOp<TransposeOp>().getInput();
    auto broadcast = value.getDefiningOp<BroadcastOp>();
    if (!broadcast)
      return transpose(value, toLast);
    SmallVector<int64_t> axes = mapAxes(broadcast.getAxes()), order = findOrder(axes);
    Value input = transpose(broadcast.getInput(), order);
    auto moved = BroadcastOp::create(ir, broadcast.getLoc(), broadcast.getType(), input,
                                     applyPermutation(axes, order), broadcast.getSizes());
    moved.getResult().setType(
        moved.getType().clone(reorder(moved.getType().getShape(), moved.getSizesMutable())));
    return moved;
  }

  SmallVector<int64_t> mapAxes(ArrayRef<int64_t> axes) const {
    return llvm::map_to_vector(axes, [&](int64_t axis) { return toFirst[axis]; });
  }

  void change(ReduceOp reduce) {
    SmallVector<int64_t> axes = mapAxes(reduce.getAxes());
    auto kept = llvm::filter_to_vector(
        toFirst, [&](int64_t axis) { return !llvm::is_contained(axes, axis); });
    llvm::sort(axes);
    reduce.setAxes(axes);
    finish(1, invertPermutationVector(findOrder(kept)));
  }

  /// Gives the op its first `count` operands in the new layout, and its users the old one.
  void finish(unsigned count, ArrayRef<int64_t> back) {
    for (OpOperand &operand : op->getOpOperands().take_front(count))
      operand.set(putChannelsLast(operand.get()));
    if (isIdentityPermutation(back))
      return;
    Value result = op->getResult(0);
    RankedTensorType type = getTensorType(result);
    result.setType(type.clone(applyPermutation(type.getShape(), invertPermutationVector(back))));
    ir.setInsertionPointAfter(op);
    auto restored = TransposeOp::create(ir, op->getLoc(), type, result, back);
    result.replaceAllUsesExcept(restored, restored);
  }

  Operation *op;
  OpBuilder ir;
  SmallVector<int64_t> toFirst, toLast;
};

struct SinkTransposes : impl::SinkTransposesBase<SinkTransposes> {
  void runOnOperation() override {
    // Operands come before their users, so one sweep carries a transpose as far as it can go.
    getOperation().walk([](CoreOp op) {
      auto gather = dyn_cast<GatherOp>(*op);
      bool takesAll = isElementwise(op) || isa<ConcatOp>(op);
      if (!takesAll && !isa<ReduceOp, PadOp, SliceOp>(op) &&
          !(gather && gather.getBatchDims() == 0 && gather.getIndices().getType().getRank() == 1))
        return;
      if (llvm::any_of(op->getOperands().take_front(takesAll ? op->getNumOperands() : 1),
                       putsChannelsFirst))
        Relayout(op, getTensorType(op->getOperand(0)).getRank()).run();
    });
    getOperation().walk([](TransposeOp op) {
      SmallVector<Value> folded;
      OpBuilder ir(op);
      if (succeeded(ir.tryFold(op, folded)) && !folded.empty())
        op.replaceAllUsesWith(folded.front());
    });
  }
};

} // namespace
} // namespace headrace::dfg
