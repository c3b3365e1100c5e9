#include "Families.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace headrace::evaluator {

using dfg::BinaryKind;

namespace {

/// Combines elements in double precision or 64 bits, and rounds once.
class Accumulator {
public:
  Accumulator(BinaryKind kind, Array &result)
      : kind(kind), result(result), identity(Array::fromAttribute(DenseElementsAttr::get(
                                        result.getType().clone(ArrayRef<int64_t>()),
                                        dfg::getIdentity(kind, result.getElementType())))) {
    reset();
  }

  void add(const Array &input, int64_t i) {
    if (result.isFloat())
      number = applyBinary(kind, number, input.getFloat(i));
    else
      integer = applyBinary(kind, integer, input.getInt(i), result);
  }

  void addProduct(const Array &lhs, int64_t i, const Array &rhs, int64_t j) {
    if (result.isFloat())
      number += lhs.getFloat(i) * rhs.getFloat(j);
    else
      integer =
          applyBinary(BinaryKind::Add, integer,
                      applyBinary(BinaryKind::Mul, lhs.getInt(i), rhs.getInt(j), result), result);
  }

  void storeAt(int64_t position) {
    result.isFloat() ? result.setFloat(position, number) : result.setInt(position, integer);
    reset();
  }

private:
  void reset() {
    if (result.isFloat())
      number = identity.getFloat(0);
    else
      integer = identity.getInt(0);
  }

  BinaryKind kind;
  Array &result;
  Array identity;
  double number = 0;
  int64_t integer = 0;
};

/// The geometry of a window that slides over `[batch, spatial..., channels]`.
struct Window {
  ArrayRef<int64_t> inputShape, strides, dilations, low;

  /// The position of the first channel that `tap` reads for `output`, or -1 in the padding.
  int64_t locate(ArrayRef<int64_t> output, ArrayRef<int64_t> tap) const {
    int64_t position = output.front();
    for (size_t i = 0; i < strides.size(); ++i) {
      int64_t at = output[i + 1] * strides[i] + tap[i] * dilations[i] - low[i];
      if (at < 0 || at >= inputShape[i + 1])
        return -1;
      position = position * inputShape[i + 1] + at;
    }
    return position * inputShape.back();
  }
};

} // namespace

static SmallVector<int64_t> pick(ArrayRef<int64_t> values, ArrayRef<int64_t> axes) {
  return llvm::map_to_vector(axes, [&](int64_t axis) { return values[axis]; });
}

static void reduce(dfg::ReduceOp op, const Array &input, Array &result) {
  SmallVector<int64_t> strides = getStrides(input.getShape());
  SmallVector<int64_t> kept =
      pick(strides, llvm::filter_to_vector(llvm::seq(input.getType().getRank()), [&](int64_t axis) {
             return !llvm::is_contained(op.getAxes(), axis);
           }));
  SmallVector<int64_t> steps = pick(strides, op.getAxes());
  SmallVector<int64_t> extents = pick(input.getShape(), op.getAxes());
  Accumulator total(op.getKind(), result);
  forEachIndex(result.getShape(), [&](ArrayRef<int64_t> outer, int64_t position) {
    forEachIndex(extents, [&](ArrayRef<int64_t> inner, int64_t) {
      total.add(input, getOffset(outer, kept) + getOffset(inner, steps));
    });
    total.storeAt(position);
  });
}

static void reduceWindow(dfg::ReduceWindowOp op, const Array &input, Array &result) {
  SmallVector<int64_t> ones(op.getWindow().size(), 1);
  Window window{input.getShape(), op.getStrides(), ones, op.getStaticLow()};
  Accumulator total(op.getKind(), result);
  forEachIndex(result.getShape(), [&](ArrayRef<int64_t> output, int64_t position) {
    forEachIndex(op.getWindow(), [&](ArrayRef<int64_t> tap, int64_t) {
      if (int64_t pixel = window.locate(output, tap); pixel >= 0)
        total.add(input, pixel + output.back());
    });
    total.storeAt(position);
  });
}

static void dot(dfg::DotOp op, const Array &lhs, const Array &rhs, Array &result) {
  SmallVector<int64_t> left = getStrides(lhs.getShape()), right = getStrides(rhs.getShape());
  SmallVector<int64_t> leftOuter = pick(left, op.getLhsBatch());
  leftOuter.append(pick(left, op.getLhsFree()));
  SmallVector<int64_t> rightOuter = pick(right, op.getRhsBatch());
  rightOuter.resize(leftOuter.size());
  rightOuter.append(pick(right, op.getRhsFree()));
  leftOuter.resize(rightOuter.size());
  SmallVector<int64_t> leftInner = pick(left, op.getLhsContract());
  SmallVector<int64_t> rightInner = pick(right, op.getRhsContract());
  SmallVector<int64_t> extents = pick(lhs.getShape(), op.getLhsContract());

  std::vector<std::pair<int64_t, int64_t>> terms;
  forEachIndex(extents, [&](ArrayRef<int64_t> inner, int64_t) {
    terms.emplace_back(getOffset(inner, leftInner), getOffset(inner, rightInner));
  });
  // Small eager products come here, so each element is widened only once.
  auto multiply = [&](auto read, auto store) {
    auto x = llvm::map_to_vector<0>(llvm::seq(lhs.size()), [&](int64_t i) { return read(lhs, i); });
    auto y = llvm::map_to_vector<0>(llvm::seq(rhs.size()), [&](int64_t i) { return read(rhs, i); });
    forEachIndex(result.getShape(), [&](ArrayRef<int64_t> outer, int64_t position) {
      int64_t row = getOffset(outer, leftOuter), column = getOffset(outer, rightOuter);
      typename decltype(x)::value_type total = 0;
      for (auto [i, j] : terms)
        total += x[row + i] * y[column + j];
      store(position, total);
    });
  };
  if (result.isFloat())
    return multiply([](const Array &x, int64_t i) { return x.getFloat(i); },
                    [&](int64_t i, double total) { result.setFloat(i, total); });
  multiply([](const Array &x, int64_t i) { return static_cast<uint64_t>(x.getInt(i)); },
           [&](int64_t i, uint64_t total) { result.setInt(i, static_cast<int64_t>(total)); });
}

static void convolve(dfg::ConvolutionOp op, const Array &input, const Array &filter,
                     Array &result) {
  Window window{input.getShape(), op.getStrides(), op.getDilations(), op.getStaticLow()};
  int64_t outputs = filter.getShape().back(), inputs = filter.getShape().drop_back().back();
  int64_t outputsPerGroup = outputs / static_cast<int64_t>(op.getGroups());
  Accumulator total(BinaryKind::Add, result);
  forEachIndex(result.getShape(), [&](ArrayRef<int64_t> output, int64_t position) {
    int64_t firstChannel = output.back() / outputsPerGroup * inputs;
    forEachIndex(filter.getShape().drop_back(), [&](ArrayRef<int64_t> tap, int64_t row) {
      if (int64_t pixel = window.locate(output, tap); pixel >= 0)
        total.addProduct(input, pixel + firstChannel + tap.back(), filter,
                         row * outputs + output.back());
    });
    total.storeAt(position);
  });
}

static void correlate(dfg::CorrelationOp op, const Array &input, const Array &output,
                      Array &result) {
  Window window{input.getShape(), op.getStrides(), op.getDilations(), op.getStaticLow()};
  int64_t outputs = result.getShape().back(), inputs = result.getShape().drop_back().back();
  int64_t outputsPerGroup = outputs / static_cast<int64_t>(op.getGroups());
  Accumulator total(BinaryKind::Add, result);
  forEachIndex(result.getShape(), [&](ArrayRef<int64_t> tap, int64_t position) {
    int64_t channel = tap.back() / outputsPerGroup * inputs + tap.drop_back().back();
    forEachIndex(output.getShape().drop_back(), [&](ArrayRef<int64_t> at, int64_t row) {
      if (int64_t pixel = window.locate(at, tap); pixel >= 0)
        total.addProduct(input, pixel + channel, output, row * outputs + tap.back());
    });
    total.storeAt(position);
  });
}

bool evaluateReduction(Operation *op, ArrayRef<Array> operands, Array &result) {
  if (auto reduction = dyn_cast<dfg::ReduceOp>(op))
    reduce(reduction, operands[0], result);
  else if (auto window = dyn_cast<dfg::ReduceWindowOp>(op))
    reduceWindow(window, operands[0], result);
  else if (auto product = dyn_cast<dfg::DotOp>(op))
    dot(product, operands[0], operands[1], result);
  else if (auto convolution = dyn_cast<dfg::ConvolutionOp>(op))
    convolve(convolution, operands[0], operands[1], result);
  else if (auto correlation = dyn_cast<dfg::CorrelationOp>(op))
    correlate(correlation, operands[0], operands[1], result);
  else
    return false;
  return true;
}

} // namespace headrace::evaluator
