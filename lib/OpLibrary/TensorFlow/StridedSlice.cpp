#include "StridedSlice.h"

namespace headrace::ops::tensorflow {

void Subscript::addWhole(const IndexExpr &size) {
  offsets.push_back(0);
  sizes.push_back(size);
  strides.push_back(1);
  resultShape.push_back(size);
}

void Subscript::addIndex(CoreBuilder &builder, const IndexExpr &size, const IndexExpr &index) {
  std::string reason = "index " + index.str() + " is outside dimension " +
                       std::to_string(offsets.size()) + ", of size " + size.str();
  builder.expectAtMost(-size, index, reason);
  builder.expectAtMost(index, size - 1, reason);
  offsets.push_back(builder.indices.ifLess(index, 0, index + size, index));
  sizes.push_back(1);
  strides.push_back(1);
}

/// A null bound was left out.
void Subscript::addRange(IndexBuilder &indices, const IndexExpr &size, const IndexExpr *begin,
                         const IndexExpr *end, int64_t stride) {
  if (stride == 1 && (!begin || *begin == 0) && !end)
    return addWhole(size);
  IndexExpr lowest = stride > 0 ? 0 : -1, highest = size + lowest;
  auto resolve = [&](const IndexExpr &spelled) {
    IndexExpr bound = spelled.isConstant() ? std::clamp(spelled.getConstantTerm(),
                                                        -dfg::kMaxElements, dfg::kMaxElements)
                                           : spelled;
    if (bound == 0 && stride > 0)
      return bound;
    if (CoreBuilder::isNatural(bound))
      return indices.min(bound, highest);
    return indices.ifLess(bound, 0, indices.max(bound + size, lowest), indices.min(bound, highest));
  };
  IndexExpr first = begin ? resolve(*begin) : stride > 0 ? lowest : highest;
  IndexExpr last = end ? resolve(*end) : stride > 0 ? highest : lowest;
  IndexExpr count = indices.ceilDiv(stride > 0 ? last - first : first - last, std::abs(stride));
  offsets.push_back(first);
  sizes.push_back(begin && end && !CoreBuilder::isNatural(count) ? indices.max(count, 0) : count);
  strides.push_back(stride);
  resultShape.push_back(sizes.back());
}

Subscript::Subscript(const Node &node, ArrayRef<IndexExpr> shape) {
  CoreBuilder &builder = node.builder;
  Shape begin = builder.toSizes(node[1], "begin"), end = builder.toSizes(node[2], "end");
  SmallVector<int64_t> steps = builder.toInts(node[3], "strides");
  if (begin.size() != steps.size() || end.size() != steps.size() || steps.size() > dfg::kMaxRank)
    throw NodeError("expected begin, end and strides of one length, got " + Twine(begin.size()) +
                    ", " + Twine(end.size()) + " and " + Twine(steps.size()));
  auto has = [&](StringRef mask, size_t i) { return (node.getInt(mask) >> i & 1) != 0; };
  size_t indexed = 0, ellipses = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (has("ellipsis_mask", i))
      ++ellipses;
    else if (!has("new_axis_mask", i))
      ++indexed;
  }
  if (ellipses > 1)
    throw NodeError("a subscript may have only one ellipsis");
  if (indexed > shape.size())
    throw NodeError("cannot index " + Twine(indexed) + " dimensions of " + toString(shape));

  for (auto [i, step] : llvm::enumerate(steps)) {
    if (has("ellipsis_mask", i)) {
      for (size_t skipped = indexed; skipped < shape.size(); ++skipped)
        addWhole(shape[offsets.size()]);
    } else if (has("new_axis_mask", i)) {
      resultShape.push_back(1);
    } else if (step == 0) {
      throw NodeError("a stride must not be zero");
    } else if (has("shrink_axis_mask", i)) {
      addIndex(builder, shape[offsets.size()], begin[i]);
    } else {
      addRange(builder.indices, shape[offsets.size()], has("begin_mask", i) ? nullptr : &begin[i],
               has("end_mask", i) ? nullptr : &end[i],
               std::clamp(step, -dfg::kMaxElements, dfg::kMaxElements));
    }
  }
  while (offsets.size() < shape.size())
    addWhole(shape[offsets.size()]);
}

} // namespace headrace::ops::tensorflow
