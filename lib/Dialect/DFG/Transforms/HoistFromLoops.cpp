#include "headrace/Dialect/DFG/IR/DFG.h"
#include "headrace/Dialect/DFG/Transforms/Passes.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

namespace headrace::dfg {

#define GEN_PASS_DEF_HOISTFROMLOOPS
#include "headrace/Dialect/DFG/Transforms/Passes.h.inc"

namespace {

class LoopHoister {
public:
  explicit LoopHoister(WhileOp loop) : loop(loop), body(loop.getBodyRegion().front()), ir(loop) {}

  void run() {
    hoistInvariants();
    for (DotOp dot : llvm::to_vector(body.getOps<DotOp>()))
      if (isRecurrentProduct(dot))
        projectAhead(dot);
  }

private:
  /// Row `i` of a sequence from outside the loop, where `i` follows a counter.
  struct Step {
    SliceOp slice;
    /// The dynamic size of the row's batch, if it has one.
    ValueRange sizes;
  };

  bool isOutside(Value value) const {
    return !loop->isAncestor(value.getParentBlock()->getParentOp());
  }

  /// An op with a dynamic size may rely on an assertion before it.
  void hoistInvariants() {
    auto isStatic = [](Type type) {
      return isa<TensorType>(type) && cast<TensorType>(type).hasStaticShape();
    };
    moveLoopInvariantCode(
        {&loop.getConditionRegion(), &loop.getBodyRegion()},
        [&](Value value, Region *) { return isOutside(value); },
        [&](Operation *op, Region *) {
          return isa<CoreOp>(op) && !isa<RandomBitsOp>(op) && isMemoryEffectFree(op) &&
                 llvm::all_of(op->getOperandTypes(), isStatic) &&
                 llvm::all_of(op->getResultTypes(), isStatic);
        },
        [&](Operation *op, Region *) { op->moveBefore(loop); });
  }

  bool followsCounter(Value value, int depth = 0) const {
    constexpr int kMaxDepth = 8;
    if (auto argument = dyn_cast<BlockArgument>(value); argument && argument.getOwner() == &body) {
      auto next =
          body.getTerminator()->getOperand(argument.getArgNumber()).getDefiningOp<BinaryOp>();
      auto step = dyn_cast_if_present<IntegerAttr>(
          next && next.getLhs() == value ? matchSplat(next.getRhs()) : TypedAttr());
      return step && step.getValue().abs().isOne() &&
             (next.getKind() == BinaryKind::Add || next.getKind() == BinaryKind::Sub);
    }
    Operation *op = value.getDefiningOp();
    return op && depth < kMaxDepth &&
           (isa<ToSizeOp>(op) || isElementwise(op) || isa<arith::ArithDialect>(op->getDialect())) &&
           llvm::any_of(
               op->getOperands(),
               [&](Value operand) { return followsCounter(operand, depth + 1); });
  }

  /// The product of all the rows must not take much more memory than they do.
  std::optional<Step> matchStep(Value rows, int64_t columns) const {
    auto reshape = rows.getDefiningOp<ReshapeOp>();
    auto slice = (reshape ? reshape.getInput() : rows).getDefiningOp<SliceOp>();
    if (!slice || !isOutside(slice.getInput()) || slice.getOffsets().size() != 1 ||
        !followsCounter(slice.getOffsets().front()))
      return std::nullopt;
    RankedTensorType whole = slice.getInput().getType();
    int64_t depth = getTensorType(rows).getDimSize(1);
    if (whole.getRank() < 2 || whole.getShape().back() != depth || depth <= 0 ||
        ShapedType::isDynamic(slice.getStaticOffsets().back()) ||
        slice.getStaticStrides().back() != 1 || slice.getType().getShape().back() != depth)
      return std::nullopt;
    // Rows that the loop skips would be multiplied for nothing.
    for (auto [offset, size, all] :
         llvm::zip(slice.getStaticOffsets(), slice.getType().getShape(), whole.getShape()))
      if (ShapedType::isDynamic(offset) ? size != 1 : size != all)
        return std::nullopt;
    constexpr int64_t kMaxGrowth = 16, kSmallElements = 1 << 22;
    if (columns > depth * kMaxGrowth &&
        !(whole.hasStaticShape() && whole.getNumElements() / depth * columns <= kSmallElements))
      return std::nullopt;
    return Step{slice, reshape ? reshape.getSizes() : slice.getSizes()};
  }

  /// A product with few rows reads all its weights for little arithmetic.
  bool isRecurrentProduct(DotOp dot) const {
    constexpr int64_t kManyRows = 32;
    RankedTensorType weights = dot.getRhs().getType();
    return dot.getLhs().getType().getRank() == 2 && weights.getRank() == 2 &&
           weights.hasStaticShape() && isOutside(dot.getRhs()) && dot.getLhsBatch().empty() &&
           dot.getLhsContract() == ArrayRef<int64_t>{1} && dot.getType().getDimSize(0) < kManyRows;
  }

  Value multiply(DotOp like, Value lhs, Value weights) {
    SmallVector<int64_t> shape(getTensorType(lhs).getShape());
    shape.back() = like.getType().getDimSize(1);
    return DotOp::create(ir, like.getLoc(), like.getType().clone(shape), lhs, weights,
                         like.getLhsBatch(), like.getRhsBatch(),
                         ArrayRef<int64_t>{std::ssize(shape) - 1}, like.getRhsContract());
  }

  /// For `concat(x[i], state) * weights`, the part of `x` is multiplied once, for all steps.
  void projectAhead(DotOp dot) {
    auto concat = dot.getLhs().getDefiningOp<ConcatOp>();
    auto pieces = concat && concat.getAxis() == 1 ? llvm::to_vector_of<Value>(concat.getInputs())
                                                  : SmallVector<Value>{dot.getLhs()};
    int64_t columns = dot.getType().getDimSize(1), first = 0;
    if (columns < 0 ||
        llvm::any_of(
            pieces,
            [&](Value piece) {
              return getTensorType(piece).isDynamicDim(1) ||
                     getTensorType(piece).getDimSize(0) != dot.getType().getDimSize(0);
            }) ||
        llvm::none_of(pieces, [&](Value piece) { return matchStep(piece, columns).has_value(); }))
      return;
    Location loc = dot.getLoc();
    SmallVector<Value> terms;
    for (Value piece : pieces) {
      SmallVector<int64_t> shape(dot.getRhs().getType().getShape()), offsets(2), strides(2, 1);
      int64_t axis = dot.getRhsContract().front();
      shape[axis] = getTensorType(piece).getDimSize(1);
      offsets[axis] = std::exchange(first, first + shape[axis]);
      ir.setInsertionPoint(loop);
      Value weights =
          ir.createOrFold<SliceOp>(loc, dot.getRhs().getType().clone(shape), dot.getRhs(),
                                   ValueRange(), ValueRange(), ValueRange(), offsets, strides);
      std::optional<Step> step = matchStep(piece, columns);
      Value all = step ? multiply(dot, step->slice.getInput(), weights) : Value();
      ir.setInsertionPoint(dot);
      if (!step) {
        terms.push_back(multiply(dot, piece, weights));
        continue;
      }
      auto row = cast<SliceOp>(ir.clone(*step->slice));
      shape.assign(row.getType().getShape());
      shape.back() = columns;
      row.getInputMutable().assign(all);
      row.getResult().setType(row.getType().clone(shape));
      terms.push_back(ir.createOrFold<ReshapeOp>(
          loc, row.getType().clone({getTensorType(piece).getDimSize(0), columns}), row,
          step->sizes));
    }
    Value sum = terms.front();
    for (Value term : llvm::drop_begin(terms))
      sum = BinaryOp::create(ir, loc, dot.getType(), BinaryKind::Add, sum, term);
    dot.replaceAllUsesWith(sum);
    dot.erase();
  }

  WhileOp loop;
  Block &body;
  OpBuilder ir;
};

struct HoistFromLoops : impl::HoistFromLoopsBase<HoistFromLoops> {
  void runOnOperation() override {
    getOperation().walk([](WhileOp loop) { LoopHoister(loop).run(); });
  }
};

} // namespace

} // namespace headrace::dfg
