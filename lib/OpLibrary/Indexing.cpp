#include "headrace/OpLibrary/Indexing.h"

#include <cmath>

namespace headrace::ops {

Tensor full(CoreBuilder &builder, Type type, ArrayRef<IndexExpr> shape, double value) {
  return broadcastInto(builder.scalar(value, type), {}, shape);
}

Tensor identityOf(CoreBuilder &builder, BinaryKind kind, Type type) {
  return builder.constant(DenseElementsAttr::get(RankedTensorType::get({}, type),
                                                 Attribute(dfg::getIdentity(kind, type))));
}

Tensor sizeLike(Tensor like, const IndexExpr &size) {
  return sizeAsScalar(like.builder(), size, like.type());
}

Type getPositionType(CoreBuilder &builder, const IndexExpr &limit) {
  return builder.ir.getIntegerType(limit.asConstant().value_or(INT64_MAX) < INT32_MAX ? 32 : 64);
}

Tensor expectFloats(Tensor x) {
  if (!x.type().isFloat())
    throw NodeError("expected floats, got " + dfg::getTypeName(x.type()));
  return x;
}

Tensor expectRankFrom(Tensor x, int64_t least, const Twine &role) {
  if (x.rank() < least)
    throw NodeError("expected " + role + " of rank " + Twine(least) + " or more, got shape " +
                    toString(x.shape()));
  return x;
}

Tensor expectShape(Tensor x, ArrayRef<IndexExpr> shape, const Twine &role) {
  std::string reason =
      ("expected " + role + " of shape " + toString(shape) + ", got " + toString(x.shape())).str();
  if (x.rank() != std::ssize(shape))
    throw NodeError(reason);
  for (auto [size, expected] : llvm::zip(x.shape(), shape))
    x.builder().expectEqual(size, expected, reason);
  return reshape(x, shape);
}

Tensor collapse(Tensor x, int64_t begin, int64_t end) {
  Shape own = x.shape(), shape(own.begin(), own.begin() + begin);
  shape.push_back(product(ArrayRef(own).slice(begin, end - begin)));
  shape.append(own.begin() + end, own.end());
  return reshape(x, shape);
}

Tensor reverse(Tensor x, ArrayRef<int64_t> axes) {
  Shape offsets(x.rank(), 0), strides(x.rank(), 1);
  for (int64_t axis : axes) {
    if (x.dim(axis) == 1)
      continue;
    offsets[x.normalize(axis)] = x.dim(axis) - 1;
    strides[x.normalize(axis)] = -1;
  }
  return slice(x, offsets, x.shape(), strides);
}

Tensor scatter(std::optional<BinaryKind> kind, Tensor x, Tensor indices, Tensor updates,
               int64_t axis, int64_t batchDims) {
  CoreBuilder &builder = x.builder();
  if (!indices.type().isInteger() || indices.type().isInteger(1))
    throw NodeError("expected integer indices, got " + dfg::getTypeName(indices.type()));
  if (!indices.type().isSignlessInteger(32))
    indices = convert(indices, builder.ir.getI64Type());
  if (kind == BinaryKind::Sub)
    return scatter(BinaryKind::Add, x, indices, -updates, axis, batchDims);
  return builder.infer<dfg::ScatterOp>(
      x.type(), kind ? dfg::BinaryKindAttr::get(builder.ir.getContext(), *kind) : nullptr,
      x.getValue(), indices.getValue(), updates.getValue(), x.normalize(axis), batchDims);
}

Tensor scan(BinaryKind kind, Tensor x, int64_t axis, bool exclusive, bool reverse) {
  Tensor wide = widen(x);
  return convert(x.builder().infer<dfg::ScanOp>(wide.type(), kind, wide.getValue(),
                                                x.normalize(axis), exclusive, reverse),
                 x.type());
}

/// Signed integers of 32 or 64 bits that have the order of `x`.
static Tensor toKeys(Tensor x) {
  x = widen(x);
  unsigned width = std::max(x.type().getIntOrFloatBitWidth(), 32U);
  Type type = x.builder().ir.getIntegerType(width);
  Tensor lowest = x.builder().scalar(-std::ldexp(1, static_cast<int>(width) - 1), type);
  if (x.type().isUnsignedInteger(width))
    return binary(BinaryKind::Xor, bitcast(x, type), lowest);
  if (!x.type().isFloat())
    return convert(x, type);
  // Negating the magnitude's bits makes the two zeros equal.
  Tensor magnitude = bitcast(abs(x), type);
  return select(notEqual(x, x), ~lowest, select(x < 0, -magnitude, magnitude));
}

Tensor findTop(Tensor x, const IndexExpr &k) {
  CoreBuilder &builder = x.builder();
  Shape shape = x.shape();
  shape[x.normalize(-1)] = k;
  Value keys = toKeys(x).getValue();
  return builder.declare<dfg::TopKOp>(builder.ir.getI64Type(), shape, keys,
                                      builder.indices.toDynamicSizes(shape));
}

Tensor findBottom(Tensor x, const IndexExpr &k) { return findTop(~toKeys(x), k); }

Tensor findTrue(Tensor mask) {
  CoreBuilder &builder = mask.builder();
  Type i64 = builder.ir.getI64Type();
  Tensor ones = convert(mask, getPositionType(builder, mask.dim(0)));
  Shape count = builder.toSizes(sum(ones, 0), "the count");
  // A false element writes to the place of the next true one, which then replaces it. So the
  // scatter has no branch to mispredict.
  Tensor places = scan(BinaryKind::Add, ones, 0, /*exclusive=*/true);
  return scatter(std::nullopt, full(builder, i64, count, 0), places,
                 iota(builder, i64, mask.shape()));
}

Tensor findFirstEqual(Tensor rows) {
  CoreBuilder &builder = rows.builder();
  IndexExpr count = rows.dim(0);
  Tensor positions = iota(builder, builder.ir.getI64Type(), count), order = positions;
  constexpr int64_t kMaxColumns = 256;
  int64_t columns = rows.dim(1).asConstant().value_or(INT64_MAX);
  if (columns > kMaxColumns)
    throw NodeError("can only compare rows of a size up to 256 that is "
                    "known at compile time, got " +
                    rows.dim(1).str());
  // A stable sort by each column brings equal rows together, the first of them in front.
  for (int64_t column = 0; column < columns; ++column) {
    Tensor keys = reshape(sliceAxis(rows, 1, column, 1), count);
    order = column == 0 ? findTop(keys, count)
                        : gather(order, findTop(gather(keys, order, 0), count), 0);
  }
  Tensor sorted = gather(rows, order, 0);
  Tensor isNew = reduce(BinaryKind::Or, notEqual(sorted, gather(sorted, positions - 1, 0)), 1);
  Tensor fronts = scan(BinaryKind::Max, select(isNew, positions, 0), 0);
  return scatter(std::nullopt, positions, order, gather(order, fronts, 0));
}

Tensor searchSorted(Tensor sorted, Tensor values, bool countsEqual) {
  CoreBuilder &builder = sorted.builder();
  IndexExpr length = sorted.dim(1);
  builder.expectAtMost(length, INT32_MAX, "cannot search 2^31 elements or more");
  // A spare element keeps every read inside an empty row.
  sorted = pad(sorted, 0, {0, 0}, {0, length.asDimension() > 0 ? 0 : 1});
  Tensor count = full(builder, builder.ir.getI32Type(), values.shape(), 0);
  Tensor limit = sizeLike(count, length);
  for (uint64_t step = llvm::bit_floor<uint64_t>(length.asConstant().value_or(INT32_MAX)); step > 0;
       step /= 2) {
    Tensor last = count + static_cast<double>(step - 1), element = gather(sorted, last, 1, 1);
    Tensor isBelow = countsEqual ? ~(values < element) : element < values;
    count = select((last < limit) & isBelow, last + 1, count);
  }
  return count;
}

Tensor suppress(Tensor boxes, Tensor scores, const IndexExpr &limit, Tensor threshold,
                Tensor minScore, Tensor sigma) {
  CoreBuilder &builder = scores.builder();
  builder.assertAll((threshold >= 0) & (threshold <= 1), "iou_threshold must be in [0, 1]");
  Tensor sides = moveAxis(toFloat32(boxes), -1, -2);
  Tensor first = sliceAxis(sides, -2, 0, 2), second = sliceAxis(sides, -2, 2, 2);
  Tensor corners = concat({minimum(first, second), maximum(first, second)}, -2);
  auto dropLow = [&](Tensor x) { return select(x > minScore, x, -HUGE_VAL); };
  scores = dropLow(toFloat32(scores));

  Tensor decay;
  if (sigma && !matchPattern(sigma.getValue(), m_AnyZeroFloat())) {
    builder.assertAll(sigma >= 0, "soft_nms_sigma must not be negative");
    builder.assertAll(equal(sigma, 0) | (scores >= 0) | equal(scores, -HUGE_VAL),
                      "soft suppression of negative scores is not supported");
    decay = select(sigma > 0, -0.5 / sigma, 0);
    threshold = select(sigma > 0, HUGE_VAL, threshold);
  }
  Tensor count = sizeAsScalar(builder, limit, builder.ir.getI64Type());
  return dropLow(builder.infer<dfg::SuppressOp>(scores.type(), scores.getValue(),
                                                corners.getValue(), count.getValue(),
                                                threshold.getValue(), decay.getValue()));
}

} // namespace headrace::ops
