// Lavin and Gray, "Fast algorithms for convolutional neural networks":
// a block of outputs is At [ (G g Gt) * (Bt d B) ] A, for a filter g and a patch d of the input.
#include "headrace/Codegen/CPU/Target.h"
#include "headrace/Codegen/Passes.h"
#include "headrace/Dialect/Host/IR/Host.h"
#include "headrace/Evaluator/Array.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <cmath>

namespace headrace {

#define GEN_PASS_DEF_WINOGRAD
#include "headrace/Codegen/Passes.h.inc"

namespace {

using ExprLists = ArrayRef<ArrayRef<AffineExpr>>;
using Matrix = SmallVector<SmallVector<double>>;

/// The Toom-Cook matrices for `outputs` results of a filter with `taps` taps, from a patch of 4
/// or 6.
struct Transform {
  Transform(int64_t outputs, int64_t taps) : outputs(outputs), patch(outputs + taps - 1) {
    // Points near one in size round much less than the usual 1 and 2, and are as exact.
    SmallVector<double> points{0, 1, -1};
    if (patch == 6)
      points = {0, 0.75, -0.75, 1.5, -1.5};
    output.assign(outputs, SmallVector<double>(patch));
    // The last row is the point at infinity.
    for (int64_t row = 0; row < patch; ++row) {
      SmallVector<double> &polynomial = input.emplace_back(patch);
      polynomial[0] = 1;
      double scale = 1;
      for (auto [other, root] : llvm::enumerate(points)) {
        if (std::cmp_equal(other, row))
          continue;
        for (int64_t i = patch - 1; i >= 0; --i)
          polynomial[i] = (i > 0 ? polynomial[i - 1] : 0) - root * polynomial[i];
        scale *= row + 1 < patch ? points[row] - root : 1;
      }
      if (row + 1 == patch) {
        filter.emplace_back(taps).back() = 1;
        output.back().back() = 1;
        continue;
      }
      double point = points[row];
      filter.push_back(llvm::map_to_vector(llvm::seq(taps),
                                           [&](int64_t i) { return std::pow(point, i) / scale; }));
      for (int64_t i = 0; i < outputs; ++i)
        output[i][row] = std::pow(point, i);
    }
  }

  int64_t outputs, patch;
  Matrix input, filter, output;
};

/// A 3x3 or 5x5 convolution with stride 1, as dfg-to-linalg writes it.
struct Convolution {
  linalg::GenericOp op;
  Value input;
  Shape inputShape, low, shape;
  Value weights;

  static std::optional<Convolution> match(linalg::GenericOp op) {
    MLIRContext *context = op.getContext();
    AffineExpr n, h, w, o, y, x, c;
    bindDims(context, n, h, w, o, y, x, c);
    if (op.getIndexingMapsArray() !=
        AffineMap::inferFromExprList(ExprLists{{n, h + y, w + x, c}, {y, x, c, o}, {n, h, w, o}},
                                     context))
      return std::nullopt;
    Value weights = op.getInputs()[1];
    auto type = cast<ShapedType>(weights.getType());
    if (!type.hasStaticShape() || !type.getElementType().isF32() ||
        type.getDimSize(0) != type.getDimSize(1) || !llvm::is_contained({3, 5}, type.getDimSize(0)))
      return std::nullopt;
    Convolution found{op,     op.getInputs()[0], {}, Shape(4, 0), host::getShape(op.getResult(0)),
                      weights};
    if (auto pad = found.input.getDefiningOp<tensor::PadOp>()) {
      found.input = pad.getSource();
      found.low = llvm::map_to_vector<4>(pad.getMixedLowPad(), IndexExpr::parse);
    }
    found.inputShape = host::getShape(found.input);
    return found;
  }

  int64_t getTaps() const { return cast<ShapedType>(weights.getType()).getDimSize(0); }
  int64_t getInputs() const { return cast<ShapedType>(weights.getType()).getDimSize(2); }
  int64_t getOutputs() const { return cast<ShapedType>(weights.getType()).getDimSize(3); }
  int64_t countPoints(int64_t size) const {
    return (size + getTaps() - 1) * (size + getTaps() - 1);
  }

  bool fitsCache(int64_t size, const cpu::Target &target) const {
    return countPoints(size) * getInputs() * getOutputs() * 4 <= target.getResidentBytes();
  }

  /// Rough cycles with blocks of `size` by `size` outputs; a size of one is the direct form.
  double estimate(int64_t size, const cpu::Target &target) const {
    int64_t lanes = target.vectorBytes / 4;
    constexpr double kWeightBytesPerCycle = 5, kCyclesPerTransformedVector = 14;
    auto blocks = [&](const IndexExpr &extent, int64_t guess, int64_t step) {
      return static_cast<double>(llvm::divideCeil(extent.asConstant().value_or(guess), step));
    };
    double count = blocks(shape[0], 1, 1) * blocks(shape[1], 56, size) * blocks(shape[2], 56, size);
    auto points = static_cast<double>(countPoints(size));
    auto inputs = static_cast<double>(getInputs()), outputs = static_cast<double>(getOutputs());
    double arithmetic = count * points * inputs * outputs / static_cast<double>(lanes);
    double streaming = points * inputs * outputs * sizeof(float) / kWeightBytesPerCycle;
    double transforms =
        size == 1 ? 0 : count * points * (inputs + outputs) / static_cast<double>(lanes);
    // Transformed images that outgrow the caches go through memory, twice.
    constexpr double kCachedVectors = 250'000, kUncachedFactor = 3;
    if (transforms > kCachedVectors && !fitsCache(size, target))
      transforms *= kUncachedFactor;
    // Weights that change are transformed in each run, and then packed.
    if (size > 1 && !weights.getDefiningOp<arith::ConstantOp>())
      transforms += 2 * points * inputs * outputs / static_cast<double>(lanes);
    return std::max(arithmetic, streaming) + std::min(arithmetic, streaming) / 2 +
           transforms * kCyclesPerTransformedVector;
  }
};

class Rewriter {
public:
  Rewriter(const Convolution &conv, const Transform &transform, bool isByBlock)
      : conv(conv), transform(transform), isByBlock(isByBlock), ir(conv.op), loc(conv.op->getLoc()),
        indices(ir, loc) {}

  Value run() {
    int64_t patch = transform.patch;
    Shape blocks{patch,
                 patch,
                 conv.shape[0],
                 indices.ceilDiv(conv.shape[1], transform.outputs),
                 indices.ceilDiv(conv.shape[2], transform.outputs),
                 conv.getInputs()};
    Value patches =
        createBlocked(arrange(blocks), arrange(SmallVector<int64_t>{patch, patch, 1, 1, 1, 1}),
                      [&] { return transformInput(); });
    blocks.back() = conv.getOutputs();
    Value products = multiply(patches, arrange(blocks));
    Value result = createBlocked(conv.shape, {1, transform.outputs, transform.outputs, 1},
                                 [&] { return transformOutput(products); });
    if (isByBlock)
      result.getDefiningOp()->setAttr(host::kRowLoopsAttr, ir.getI64IntegerAttr(3));
    return result;
  }

private:
  /// Puts (point, point, image, block, block, channel) in the order of the transformed tensors.
  template <typename List>
  List arrange(List items) const {
    if (isByBlock)
      std::rotate(items.begin(), items.begin() + 2, items.end() - 1);
    return items;
  }

  IndexExpr index(int64_t loop) {
    return IndexExpr::variable(linalg::IndexOp::create(ir, loc, loop));
  }
  Value number(double value) {
    return arith::ConstantOp::create(ir, loc, ir.getF32FloatAttr(static_cast<float>(value)));
  }
  Value empty(ArrayRef<IndexExpr> shape) {
    return tensor::EmptyOp::create(ir, loc, indices.toFoldResults(shape), ir.getF32Type());
  }

  Value createBlocked(ArrayRef<IndexExpr> shape, ArrayRef<int64_t> block,
                      function_ref<Value()> body) {
    Value init = empty(shape);
    auto op = linalg::GenericOp::create(
        ir, loc, init.getType(), ValueRange(), init, ir.getMultiDimIdentityMap(shape.size()),
        SmallVector<utils::IteratorType>(shape.size(), utils::IteratorType::parallel),
        [&](OpBuilder &, Location, ValueRange) { linalg::YieldOp::create(ir, loc, body()); });
    op->setAttr(host::kBlockAttr, ir.getDenseI64ArrayAttr(block));
    return op.getResult(0);
  }

  Value combine(ArrayRef<double> coefficients, ArrayRef<Value> terms) {
    Value sum;
    // Terms with a coefficient of one go first, so that each other one costs one multiply-add.
    for (bool isUnit : {true, false}) {
      for (auto [coefficient, term] : llvm::zip(coefficients, terms)) {
        if (coefficient == 0 || (coefficient == 1) != isUnit)
          continue;
        if (isUnit)
          sum = sum ? arith::AddFOp::create(ir, loc, sum, term) : term;
        else if (sum)
          sum = LLVM::FMulAddOp::create(ir, loc, term, number(coefficient), sum);
        else
          sum = arith::MulFOp::create(ir, loc, term, number(coefficient));
      }
    }
    return sum;
  }

  /// Element `row` of `matrix` times `terms`. The emitter knows the row, and resolves the choice.
  Value applyRow(IndexBuilder &inside, const Matrix &matrix, const IndexExpr &row,
                 ArrayRef<Value> terms) {
    Value chosen = combine(matrix.front(), terms);
    for (int64_t i = 1; i < std::ssize(matrix); ++i) {
      Value candidate = combine(matrix[i], terms);
      chosen = arith::SelectOp::create(ir, loc, inside.isEqual(row, i), candidate, chosen);
    }
    return chosen;
  }

  /// Element (`row`, `column`) of `matrix * elements * transpose(matrix)`.
  Value sandwich(IndexBuilder &inside, const Matrix &matrix, const IndexExpr &row,
                 const IndexExpr &column, function_ref<Value(int64_t, int64_t)> element) {
    auto points = llvm::seq(std::ssize(matrix.front()));
    auto columns = llvm::map_to_vector(points, [&](int64_t j) {
      return applyRow(inside, matrix, row,
                      llvm::map_to_vector(points, [&](int64_t i) { return element(i, j); }));
    });
    return applyRow(inside, matrix, column, columns);
  }

  Value transformInput() {
    IndexBuilder inside(ir, loc);
    std::array<IndexExpr, 6> at;
    for (auto [loop, meaning] : llvm::enumerate(arrange(std::array{0, 1, 2, 3, 4, 5})))
      at[meaning] = index(static_cast<int64_t>(loop));
    return sandwich(inside, transform.input, at[0], at[1], [&](int64_t i, int64_t j) -> Value {
      SmallVector<Value> clamped{inside.toValue(at[2])};
      Value isInside;
      for (auto [axis, offset] : {std::pair(1, i), std::pair(2, j)}) {
        IndexExpr wanted = at[axis + 2] * transform.outputs + offset - conv.low[axis];
        IndexExpr nearest = inside.clamp(wanted, 0, conv.inputShape[axis] - 1);
        clamped.push_back(inside.toValue(nearest));
        Value fits = inside.isEqual(wanted, nearest);
        isInside = isInside ? arith::AndIOp::create(ir, loc, isInside, fits) : fits;
      }
      clamped.push_back(inside.toValue(at[5]));
      Value element = tensor::ExtractOp::create(ir, loc, conv.input, clamped);
      return arith::SelectOp::create(ir, loc, isInside, element, number(0));
    });
  }

  Value transformOutput(Value products) {
    IndexBuilder inside(ir, loc);
    std::array at{index(0), index(1), index(2), index(3)};
    IndexExpr blockRow = inside.floorDiv(at[1], transform.outputs);
    IndexExpr blockColumn = inside.floorDiv(at[2], transform.outputs);
    return sandwich(inside, transform.output, at[1] - blockRow * transform.outputs,
                    at[2] - blockColumn * transform.outputs, [&](int64_t i, int64_t j) -> Value {
                      Shape where = arrange(Shape{i, j, at[0], blockRow, blockColumn, at[3]});
                      auto values =
                          llvm::map_to_vector(where, [&](auto &x) { return inside.toValue(x); });
                      return tensor::ExtractOp::create(ir, loc, products, values);
                    });
  }

  Value transformWeights() {
    int64_t patch = transform.patch, side = conv.getTaps(),
            channels = conv.getInputs() * conv.getOutputs();
    SmallVector<int64_t> shape{patch, patch, conv.getInputs(), conv.getOutputs()};
    ElementsAttr known;
    if (!matchPattern(conv.weights, m_Constant(&known)))
      return createBlocked(toShape(shape), {patch, patch, 1, 1}, [&] {
        IndexBuilder inside(ir, loc);
        std::array at{index(0), index(1), index(2), index(3)};
        return sandwich(inside, transform.filter, at[0], at[1], [&](int64_t i, int64_t j) -> Value {
          auto values = llvm::map_to_vector(Shape{i, j, at[2], at[3]},
                                            [&](auto &x) { return inside.toValue(x); });
          return tensor::ExtractOp::create(ir, loc, conv.weights, values);
        });
      });

    Array weights = Array::fromAttribute(known), result(weights.getType().clone(shape));
    const auto *taps = reinterpret_cast<const float *>(std::as_const(weights).data());
    std::vector<double> sums(channels);
    for (int64_t point = 0; point < patch * patch; ++point) {
      llvm::fill(sums, 0);
      for (int64_t tap = 0; tap < side * side; ++tap)
        if (double factor = transform.filter[point / patch][tap / side] *
                            transform.filter[point % patch][tap % side];
            factor != 0)
          for (int64_t channel = 0; channel < channels; ++channel)
            sums[channel] += factor * taps[tap * channels + channel];
      llvm::copy(sums, reinterpret_cast<float *>(result.data()) + point * channels);
    }
    return arith::ConstantOp::create(ir, loc, result.toAttribute());
  }

  Value multiply(Value patches, ArrayRef<IndexExpr> shape) {
    std::array<AffineExpr, 6> dims;
    for (auto [loop, meaning] : llvm::enumerate(arrange(std::array{0, 1, 2, 3, 4, 5})))
      dims[meaning] = ir.getAffineDimExpr(loop);
    auto [i, j, n, h, w, o] = dims;
    AffineExpr c = ir.getAffineDimExpr(dims.size());
    Value weights = transformWeights();
    Value zero = number(0);
    Value init = linalg::FillOp::create(ir, loc, zero, empty(shape)).getResult(0);
    SmallVector<utils::IteratorType> iterators(shape.size(), utils::IteratorType::parallel);
    iterators.push_back(utils::IteratorType::reduction);
    auto maps = AffineMap::inferFromExprList(
        ExprLists{arrange(std::array{i, j, n, h, w, c}), {i, j, c, o}, arrange(dims)},
        ir.getContext());
    auto accumulate = [&](OpBuilder &, Location, ValueRange x) {
      Value sum = arith::AddFOp::create(ir, loc, x[2], arith::MulFOp::create(ir, loc, x[0], x[1]));
      linalg::YieldOp::create(ir, loc, sum);
    };
    return linalg::GenericOp::create(ir, loc, init.getType(), ValueRange{patches, weights}, init,
                                     maps, iterators, accumulate)
        .getResult(0);
  }

  const Convolution &conv;
  const Transform &transform;
  /// Each block's points lie together, so that a chain can take a few blocks through all three
  /// steps.
  bool isByBlock;
  OpBuilder ir;
  Location loc;
  IndexBuilder indices;
};

struct Winograd : impl::WinogradBase<Winograd> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<LLVM::LLVMDialect>();
  }

  void runOnOperation() override {
    FailureOr<cpu::Target> target = cpu::Target::createFor(getOperation(), triple, cpu);
    if (failed(target))
      return signalPassFailure();
    getOperation().walk([&](linalg::GenericOp op) {
      std::optional<Convolution> conv = Convolution::match(op);
      constexpr int64_t kMinChannels = 32;
      if (!conv || std::min(conv->getInputs(), conv->getOutputs()) < kMinChannels ||
          !conv->inputShape[1].isConstant() || !conv->inputShape[2].isConstant())
        return;
      int64_t size = std::min<int64_t>({1, 2, 7 - conv->getTaps()}, [&](int64_t a, int64_t b) {
        return conv->estimate(a, *target) < conv->estimate(b, *target);
      });
      if (size == 1)
        return;
      Transform transform(size, conv->getTaps());
      op.getResult(0).replaceAllUsesWith(
          Rewriter(*conv, transform, conv->fitsCache(size, *target)).run());
      op.erase();
    });
  }
};

} // namespace
} // namespace headrace
