#include "Patterns.h"

#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"

#include <cmath>

namespace headrace::dfg {

static Value cloneOn(PatternRewriter &rewriter, Operation *op, ValueRange operands,
                     ArrayRef<int64_t> shape) {
  Operation *clone = rewriter.clone(*op);
  clone->setOperands(operands);
  clone->getResult(0).setType(getTensorType(op->getResult(0)).clone(shape));
  return clone->getResult(0);
}

static Value createScalar(PatternRewriter &rewriter, Location loc, TypedAttr element) {
  auto type = RankedTensorType::get({}, element.getType());
  return ConstantOp::create(rewriter, loc, DenseElementsAttr::get(type, Attribute(element)));
}

namespace {

struct ElementwisePattern : OpInterfaceRewritePattern<CoreOp> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;
};

/// f(broadcast(a), broadcast(b)) is broadcast(f(a, b)), which computes each element once.
struct ComputeBeforeBroadcast final : ElementwisePattern {
  using ElementwisePattern::ElementwisePattern;

  LogicalResult matchAndRewrite(CoreOp op, PatternRewriter &rewriter) const override {
    if (!isElementwise(op))
      return rewriter.notifyMatchFailure(op, "is not elementwise");
    BroadcastOp widest;
    for (Value operand : op->getOperands()) {
      auto broadcast = operand.getDefiningOp<BroadcastOp>();
      if (!broadcast)
        return rewriter.notifyMatchFailure(op, "has an operand that is not a broadcast");
      if (widest && !widest.getAxes().empty() && !broadcast.getAxes().empty() &&
          (widest.getAxes() != broadcast.getAxes()))
        return rewriter.notifyMatchFailure(op, "has broadcasts along different axes");
      if (!widest || widest.getAxes().empty())
        widest = broadcast;
    }
    RankedTensorType type = getTensorType(op->getResult(0));
    RankedTensorType small = widest.getInput().getType();
    auto hasSameShapes = [&](Value operand) {
      RankedTensorType input = operand.getDefiningOp<BroadcastOp>().getInput().getType();
      return getTensorType(operand).getShape() == type.getShape() &&
             (input.getRank() == 0 || input.getShape() == small.getShape());
    };
    if (!llvm::all_of(op->getOperands(), hasSameShapes))
      return rewriter.notifyMatchFailure(op, "mixes static and dynamic sizes");

    IndexBuilder indices(rewriter, op.getLoc());
    Shape shape = getDeclaredShape(widest), smallShape;
    for (auto [axis, size] : llvm::zip(widest.getAxes(), small.getShape())) {
      if (size != type.getDimSize(axis))
        return rewriter.notifyMatchFailure(op, "mixes static and dynamic sizes");
      smallShape.push_back(shape[axis]);
    }
    SmallVector<Value> operands;
    for (Value operand : op->getOperands()) {
      TypedValue<RankedTensorType> input = operand.getDefiningOp<BroadcastOp>().getInput();
      if (input.getType().getRank() != small.getRank())
        input = BroadcastOp::create(rewriter, op.getLoc(), input.getType().clone(small.getShape()),
                                    input, ArrayRef<int64_t>(), indices.toDynamicSizes(smallShape));
      operands.push_back(input);
    }
    rewriter.replaceOpWithNewOp<BroadcastOp>(op, type,
                                             cloneOn(rewriter, op, operands, small.getShape()),
                                             widest.getAxes(), widest.getSizes());
    return success();
  }
};

/// f(reshape(a), b) is reshape(f(a, reshape(b))), which lets f join the kernel that computes a.
struct ComputeBeforeReshape final : ElementwisePattern {
  using ElementwisePattern::ElementwisePattern;

  /// The axes of `to` that hold the dimensions `axes` of `from`, if the reshape leaves them whole.
  static std::optional<SmallVector<int64_t>> mapAxes(ArrayRef<int64_t> axes, ArrayRef<int64_t> from,
                                                     ArrayRef<int64_t> to) {
    SmallVector<int64_t> mapped;
    for (int64_t axis : axes) {
      int64_t inner = ShapedType::getNumElements(from.drop_front(axis + 1));
      auto candidates = llvm::seq(mapped.empty() ? 0 : mapped.back() + 1, std::ssize(to));
      auto found = llvm::find_if(candidates, [&](int64_t other) {
        return to[other] == from[axis] &&
               ShapedType::getNumElements(to.drop_front(other + 1)) == inner;
      });
      if (found == candidates.end())
        return std::nullopt;
      mapped.push_back(*found);
    }
    return mapped;
  }

  LogicalResult matchAndRewrite(CoreOp op, PatternRewriter &rewriter) const override {
    auto isStatic = [](Type type) { return cast<ShapedType>(type).hasStaticShape(); };
    if (!isElementwise(op) || !llvm::all_of(op->getOperandTypes(), isStatic))
      return rewriter.notifyMatchFailure(op, "is not elementwise on static shapes");
    auto isWorthPassing = [&](Value operand) {
      auto reshape = operand.getDefiningOp<ReshapeOp>();
      // Going only to a lower rank keeps two reshaped operands from pulling in turn for ever.
      if (!reshape || !isStatic(reshape.getInput().getType()) ||
          reshape.getInput().getType().getRank() >= reshape.getType().getRank())
        return false;
      Operation *producer = reshape.getInput().getDefiningOp();
      return isElementwise(producer) ||
             isa_and_present<DotOp, ConvolutionOp, ReduceOp, ReduceWindowOp>(producer);
    };
    auto found = llvm::find_if(op->getOperands(), isWorthPassing);
    if (found == op->getOperands().end())
      return rewriter.notifyMatchFailure(op, "follows no reshape of a computed tensor");
    RankedTensorType type = getTensorType(op->getResult(0));
    ArrayRef<int64_t> shape = (*found).getDefiningOp<ReshapeOp>().getInput().getType().getShape();

    SmallVector<std::optional<SmallVector<int64_t>>> axes;
    for (Value operand : op->getOperands()) {
      auto broadcast = operand.getDefiningOp<BroadcastOp>();
      axes.push_back(broadcast ? mapAxes(broadcast.getAxes(), type.getShape(), shape)
                               : std::nullopt);
      // Reshaping any other computed operand would only move the obstacle.
      Operation *producer = operand.getDefiningOp();
      if (!axes.back() && producer && !isa<ReshapeOp, ConstantOp>(producer) &&
          llvm::all_of(operand.getUsers(), isElementwise))
        return rewriter.notifyMatchFailure(op, "has an operand that cannot follow");
      if (broadcast && !axes.back())
        return rewriter.notifyMatchFailure(op, "has a broadcast that cannot follow");
    }

    SmallVector<Value> operands;
    for (auto [operand, mapped] : llvm::zip(op->getOperands(), axes)) {
      Type reshaped = getTensorType(operand).clone(shape);
      if (mapped)
        operands.push_back(BroadcastOp::create(rewriter, op.getLoc(), reshaped,
                                               operand.getDefiningOp<BroadcastOp>().getInput(),
                                               *mapped, ValueRange()));
      else
        operands.push_back(
            rewriter.createOrFold<ReshapeOp>(op.getLoc(), reshaped, operand, ValueRange()));
    }
    rewriter.replaceOpWithNewOp<ReshapeOp>(op, type, cloneOn(rewriter, op, operands, shape),
                                           ValueRange());
    return success();
  }
};

} // namespace

/// Small whole powers are products.
static LogicalResult multiplyOutPower(BinaryOp op, PatternRewriter &rewriter) {
  auto exponent = dyn_cast_if_present<FloatAttr>(matchSplat(op.getRhs()));
  if (op.getKind() != BinaryKind::Pow || !exponent || op.getLhs().getType() != op.getType() ||
      !llvm::is_contained({2.0, 3.0}, exponent.getValueAsDouble()))
    return rewriter.notifyMatchFailure(op, "is not a square or a cube");
  Value base = op.getLhs();
  Value power = BinaryOp::create(rewriter, op.getLoc(), op.getType(), BinaryKind::Mul, base, base);
  if (exponent.getValueAsDouble() == 3.0)
    power = BinaryOp::create(rewriter, op.getLoc(), op.getType(), BinaryKind::Mul, power, base);
  rewriter.replaceOp(op, power);
  return success();
}

/// Dividing by a constant is multiplying by its inverse, which is faster and rounds once more. That
/// is harmless before a smooth function, but not before, say, a floor.
static LogicalResult multiplyByInverse(BinaryOp op, PatternRewriter &rewriter) {
  auto divisor = dyn_cast_if_present<FloatAttr>(matchSplat(op.getRhs()));
  auto broadcast = op.getRhs().getDefiningOp<BroadcastOp>();
  if (op.getKind() != BinaryKind::Div || !divisor || !broadcast || !divisor.getType().isF32() ||
      !std::isnormal(static_cast<float>(1 / divisor.getValueAsDouble())))
    return rewriter.notifyMatchFailure(op, "does not divide by one ordinary number");
  auto isSmooth = [](Operation *user) {
    auto unary = dyn_cast<UnaryOp>(user);
    return unary &&
           llvm::is_contained({UnaryKind::Erf, UnaryKind::Tanh, UnaryKind::Exp}, unary.getKind());
  };
  // A softmax takes the largest of its operand, and the exponential of the difference.
  auto isInSoftmax = [&](Operation *user) {
    auto difference = dyn_cast<BinaryOp>(user);
    return isa<ReduceOp>(user) || (difference && difference.getKind() == BinaryKind::Sub &&
                                   llvm::all_of(user->getUsers(), isSmooth));
  };
  // Attention adds a mask first.
  auto masked = op->hasOneUse() ? dyn_cast<BinaryOp>(*op->user_begin()) : nullptr;
  BinaryOp logits = masked && masked.getKind() == BinaryKind::Add ? masked : op;
  bool feedsSoftmax = !logits->hasOneUse() && llvm::all_of(logits->getUsers(), isInSoftmax) &&
                      !llvm::all_of(logits->getUsers(), llvm::IsaPred<ReduceOp>);
  if (!divisor.getValue().getExactInverse(nullptr) && !llvm::all_of(op->getUsers(), isSmooth) &&
      !feedsSoftmax)
    return rewriter.notifyMatchFailure(op, "may need to be exact");
  Value inverse =
      createScalar(rewriter, op.getLoc(),
                   rewriter.getFloatAttr(divisor.getType(), 1 / divisor.getValueAsDouble()));
  inverse = BroadcastOp::create(rewriter, op.getLoc(), broadcast.getType(), inverse,
                                ArrayRef<int64_t>(), broadcast.getSizes());
  rewriter.replaceOpWithNewOp<BinaryOp>(op, op.getType(), BinaryKind::Mul, op.getLhs(), inverse);
  return success();
}

/// A constant whose elements are all the same is a broadcast scalar, which takes no memory.
static LogicalResult broadcastSplat(ConstantOp constant, PatternRewriter &rewriter) {
  TypedAttr element = matchSplat(constant);
  if (!element || constant.getType().getNumElements() == 1)
    return rewriter.notifyMatchFailure(constant, "does not repeat one element");
  rewriter.replaceOpWithNewOp<BroadcastOp>(constant, constant.getType(),
                                           createScalar(rewriter, constant.getLoc(), element),
                                           ArrayRef<int64_t>(), ValueRange());
  return success();
}

void populateElementwisePatterns(RewritePatternSet &patterns) {
  patterns.add<ComputeBeforeBroadcast, ComputeBeforeReshape>(patterns.getContext());
  patterns.add(multiplyOutPower);
  patterns.add(multiplyByInverse);
  patterns.add(broadcastSplat);
}

} // namespace headrace::dfg
