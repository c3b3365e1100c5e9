#include "Patterns.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace headrace::dfg {

/// A transpose that only moves dimensions of size one moves no element.
static LogicalResult reshapeInsteadOfTranspose(TransposeOp op, PatternRewriter &rewriter) {
  RankedTensorType input = op.getInput().getType();
  auto moved = llvm::filter_to_vector(op.getPermutation(),
                                      [&](int64_t axis) { return input.getDimSize(axis) != 1; });
  if (!llvm::is_sorted(moved) || !op.getType().hasStaticShape())
    return rewriter.notifyMatchFailure(op, "moves elements");
  rewriter.replaceOpWithNewOp<ReshapeOp>(op, op.getType(), op.getInput(), ValueRange());
  return success();
}

static LogicalResult broadcastInsteadOfReshape(ReshapeOp op, PatternRewriter &rewriter) {
  auto broadcast = op.getInput().getDefiningOp<BroadcastOp>();
  if (!broadcast || !broadcast.getAxes().empty())
    return rewriter.notifyMatchFailure(op, "does not follow the broadcast of a scalar");
  rewriter.replaceOpWithNewOp<BroadcastOp>(op, op.getType(), broadcast.getInput(),
                                           broadcast.getAxes(), op.getSizes());
  return success();
}

/// Reads a slice of one piece of a concatenation from that piece.
static LogicalResult sliceThePiece(SliceOp op, PatternRewriter &rewriter) {
  auto concat = op.getInput().getDefiningOp<ConcatOp>();
  constexpr size_t kMaxPieces = 256;
  if (!concat || !concat.getType().hasStaticShape() || concat.getInputs().size() > kMaxPieces)
    return rewriter.notifyMatchFailure(op, "does not follow a small static concatenation");
  size_t axis = concat.getAxis();
  SmallVector<int64_t> offsets(op.getStaticOffsets());
  int64_t count = op.getType().getDimSize(axis);
  if (ShapedType::isDynamic(offsets[axis]) || count < 1 || op.getStaticStrides()[axis] != 1)
    return rewriter.notifyMatchFailure(op, "is not a fixed range of the joined axis");
  for (Value piece : concat.getInputs()) {
    int64_t size = getTensorType(piece).getDimSize(axis);
    // Sizes that are unknown may still add up to a constant.
    if (ShapedType::isDynamic(size))
      return rewriter.notifyMatchFailure(op, "reaches a piece of unknown size");
    if (offsets[axis] >= 0 && offsets[axis] + count <= size) {
      rewriter.modifyOpInPlace(op, [&] {
        op.getInputMutable().assign(piece);
        op.setStaticOffsets(offsets);
      });
      return success();
    }
    offsets[axis] -= size;
  }
  return rewriter.notifyMatchFailure(op, "spans several pieces");
}

void populateMovementPatterns(RewritePatternSet &patterns) {
  patterns.add(reshapeInsteadOfTranspose);
  patterns.add(broadcastInsteadOfReshape);
  patterns.add(sliceThePiece);
}

} // namespace headrace::dfg
