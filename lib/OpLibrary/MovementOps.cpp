#include "headrace/OpLibrary/Ops.h"

namespace headrace::ops {

/// Whether `capped` is the smaller of `size` and a number above one, as the length of a table's
/// first `size` rows is. The two then broadcast only if they are equal.
static bool isCapped(const IndexExpr &capped, const IndexExpr &size) {
  if (capped.isConstant() || capped.isUnknown())
    return false;
  auto smaller = capped.getTerms().front().factors.front().getDefiningOp<arith::MinSIOp>();
  return smaller && capped == IndexExpr::variable(smaller) &&
         IndexExpr::parse(smaller.getLhs()) == size &&
         IndexExpr::parse(smaller.getRhs()).asDimension() > 1;
}

Shape broadcastShapes(CoreBuilder &builder, ArrayRef<IndexExpr> lhs, ArrayRef<IndexExpr> rhs) {
  Shape shape(lhs.size() >= rhs.size() ? lhs : rhs);
  ArrayRef<IndexExpr> shorter = lhs.size() >= rhs.size() ? rhs : lhs;
  for (auto [size, other] : llvm::zip(llvm::reverse(shape), llvm::reverse(shorter))) {
    if (size == other || other == 1 || isCapped(other, size) ||
        (size.isConstant() && size != 1 && !other.isConstant()))
      continue;
    if (size == 1 || isCapped(size, other) || (other.isConstant() && !size.isConstant()))
      size = other;
    else if (size.isConstant())
      throw NodeError("shapes " + toString(lhs) + " and " + toString(rhs) + " do not broadcast");
    else
      size = builder.indices.ifLess(size, 1, size, builder.indices.ifLess(size, 2, other, size));
  }
  return shape;
}

Tensor broadcastInto(Tensor x, ArrayRef<int64_t> axes, ArrayRef<IndexExpr> shape) {
  CoreBuilder &builder = x.builder();
  if (axes.size() == shape.size() && ArrayRef<IndexExpr>(x.shape()) == shape)
    return x;
  return builder.declare<dfg::BroadcastOp>(x.type(), shape, x.getValue(), axes,
                                           builder.indices.toDynamicSizes(shape));
}

Tensor broadcastTo(Tensor x, ArrayRef<IndexExpr> shape) {
  Shape own = x.shape();
  if (ArrayRef<IndexExpr>(own) == shape)
    return x;
  CoreBuilder &builder = x.builder();
  std::string reason = "cannot broadcast " + toString(own) + " to " + toString(shape);
  if (own.size() > shape.size())
    throw NodeError(reason);

  SmallVector<int64_t> axes;
  Shape kept, stretched, strides;
  for (auto [i, size] : llvm::enumerate(own)) {
    size_t axis = shape.size() - own.size() + i;
    if (size == 1)
      continue;
    axes.push_back(static_cast<int64_t>(axis));
    kept.push_back(size);
    stretched.push_back(shape[axis]);
    bool mayStretch = size != shape[axis] && !isCapped(size, shape[axis]);
    // A size that turns out to be one at run time is read with a stride of zero.
    strides.push_back(mayStretch ? builder.indices.ifLess(size, 2, 0, 1) : 1);
    builder.expectEqual((size - shape[axis]) * (mayStretch && !size.isConstant() ? size - 1 : 1), 0,
                        reason);
  }
  x = reshape(x, kept);
  if (kept != stretched)
    x = slice(x, Shape(kept.size(), 0), stretched, strides);
  return broadcastInto(x, axes, shape);
}

Tensor fullLike(Tensor like, double value) {
  return broadcastInto(like.builder().scalar(value, like.type()), {}, like.shape());
}

Tensor iota(CoreBuilder &builder, Type type, ArrayRef<IndexExpr> shape, int64_t axis) {
  Tensor vector =
      builder.declare<dfg::IotaOp>(type, shape[axis], builder.indices.toDynamicSizes(shape[axis]));
  return broadcastInto(vector, axis, shape);
}

Tensor sizeAsScalar(CoreBuilder &builder, const IndexExpr &size, Type type) {
  return convert(builder.fromSizes(size, {}, builder.ir.getI64Type()), type);
}

Tensor reshape(Tensor x, ArrayRef<IndexExpr> shape) {
  if (ArrayRef<IndexExpr>(x.shape()) == shape)
    return x;
  CoreBuilder &builder = x.builder();
  return builder.declare<dfg::ReshapeOp>(x.type(), shape, x.getValue(),
                                         builder.indices.toDynamicSizes(shape));
}

Tensor expandDims(Tensor x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + normalizeAxis(axis, x.rank() + 1), 1);
  return reshape(x, shape);
}

Tensor squeeze(Tensor x, ArrayRef<int64_t> axes) {
  auto dropped = llvm::map_to_vector(axes, [&](int64_t axis) { return x.normalize(axis); });
  Shape own = x.shape(), shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (llvm::is_contained(dropped, axis))
      x.builder().expectEqual(own[axis], 1,
                              "cannot squeeze dimension " + Twine(axis) + " of " + toString(own));
    else
      shape.push_back(own[axis]);
  }
  return reshape(x, shape);
}

Tensor transpose(Tensor x, ArrayRef<int64_t> permutation) {
  return x.builder().infer<dfg::TransposeOp>(x.type(), x.getValue(), permutation);
}

Tensor moveAxis(Tensor x, int64_t from, int64_t to) {
  SmallVector<int64_t> permutation = allAxes(x);
  permutation.erase(permutation.begin() + x.normalize(from));
  permutation.insert(permutation.begin() + x.normalize(to), x.normalize(from));
  return transpose(x, permutation);
}

Tensor slice(Tensor x, ArrayRef<IndexExpr> offsets, ArrayRef<IndexExpr> sizes,
             ArrayRef<IndexExpr> strides) {
  Shape steps = strides.empty() ? Shape(offsets.size(), 1) : Shape(strides);
  if (sizes == ArrayRef<IndexExpr>(x.shape()) && Shape(offsets) == Shape(sizes.size(), 0) &&
      steps == Shape(sizes.size(), 1))
    return x;
  CoreBuilder &builder = x.builder();
  auto [dynamicOffsets, staticOffsets] = builder.split(offsets);
  auto [dynamicStrides, staticStrides] = builder.split(steps);
  return builder.declare<dfg::SliceOp>(x.type(), sizes, x.getValue(), dynamicOffsets,
                                       dynamicStrides, builder.indices.toDynamicSizes(sizes),
                                       staticOffsets, staticStrides);
}

Tensor sliceAxis(Tensor x, int64_t axis, const IndexExpr &offset, const IndexExpr &size,
                 const IndexExpr &stride) {
  Shape offsets(x.rank(), 0), sizes = x.shape(), strides(x.rank(), 1);
  axis = x.normalize(axis);
  offsets[axis] = offset;
  sizes[axis] = size;
  strides[axis] = stride;
  return slice(x, offsets, sizes, strides);
}

Tensor updateSlice(Tensor x, Tensor update, ArrayRef<IndexExpr> offsets,
                   ArrayRef<int64_t> strides) {
  auto [dynamicOffsets, staticOffsets] = x.builder().split(offsets);
  SmallVector<int64_t> ones(offsets.size(), 1);
  return x.builder().infer<dfg::UpdateSliceOp>(x.type(), x.getValue(), update.getValue(),
                                               dynamicOffsets, staticOffsets,
                                               strides.empty() ? ArrayRef(ones) : strides);
}

Tensor pad(Tensor x, Operand value, ArrayRef<IndexExpr> low, ArrayRef<IndexExpr> high) {
  auto [dynamicLow, staticLow] = x.builder().split(low);
  auto [dynamicHigh, staticHigh] = x.builder().split(high);
  Value fill = value.like(x).withRank(0, "a padding value").getValue();
  return x.builder().infer<dfg::PadOp>(x.type(), x.getValue(), fill, dynamicLow, dynamicHigh,
                                       staticLow, staticHigh);
}

Tensor concat(ArrayRef<Tensor> pieces, int64_t axis) {
  if (pieces.empty())
    throw NodeError("expected at least one tensor to join");
  Tensor first = pieces.front();
  return first.builder().infer<dfg::ConcatOp>(
      first.type(), llvm::map_to_vector(pieces, std::mem_fn(&Tensor::getValue)),
      first.normalize(axis));
}

Tensor gather(Tensor x, Tensor indices, int64_t axis, int64_t batchDims) {
  return x.builder().infer<dfg::GatherOp>(x.type(), x.getValue(), indices.getValue(),
                                          x.normalize(axis), batchDims);
}

void assertInRange(Tensor indices, const IndexExpr &limit) {
  CoreBuilder &builder = indices.builder();
  Tensor wide = convert(indices, builder.ir.getI64Type());
  builder.assertAll((wide >= 0) & (wide < sizeAsScalar(builder, limit, wide.type())),
                    "an index is outside [0, " + limit.str() + ")");
}

} // namespace headrace::ops
