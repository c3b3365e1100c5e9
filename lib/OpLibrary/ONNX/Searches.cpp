#include "Families.h"

#include <cmath>

namespace headrace::ops::onnx {

static Outputs topK(Node &n) {
  int64_t axis = n.getInt("axis");
  Tensor x = moveAxis(n[0], axis, -1);
  Shape k = findSizes(n, "k", 1).value_or(Shape());
  if (k.size() != 1)
    throw NodeError("expected one number for k");
  n.builder.expectAtMost(0, k.front(), "k must not be negative");
  Tensor order = isSet(n, "largest") ? findTop(x, k.front()) : findBottom(x, k.front());
  return {moveAxis(gather(x, order, -1, x.rank() - 1), -1, axis), moveAxis(order, -1, axis)};
}

/// Without an axis, the input is read as a vector.
static std::pair<Tensor, int64_t> readAlongAxis(Node &n) {
  if (isGiven(n, "axis"))
    return {n[0], n[0].normalize(n.getInt("axis"))};
  return {collapse(n[0], 0, n[0].rank()), 0};
}

static Tensor compress(Node &n) {
  auto [x, axis] = readAlongAxis(n);
  Tensor kept = findTrue(n[1].withRank(1, "a condition"));
  assertInRange(kept, x.dim(axis));
  return gather(x, kept, axis);
}

static Outputs unique(Node &n) {
  auto [x, axis] = readAlongAxis(n);
  Outputs found = applyAll(n, "UniqueWithCountsV2", {x, toVector(n.builder, {axis})},
                           {{"out_idx", TypeAttr::get(n.builder.ir.getI64Type())}});
  Tensor values = n.toTensor(found[0]), numbers = n.toTensor(found[1]),
         counts = n.toTensor(found[2]);
  Tensor firsts = scatter(BinaryKind::Min, fullLike(counts, 0x1p62), numbers,
                          positions(n.builder, numbers.shape()));
  if (!isSet(n, "sorted"))
    return {values, firsts, numbers, counts};

  // Stable sorts from the last column to the first give the order of whole rows.
  Tensor rows = collapse(moveAxis(values, axis, 0), 1, x.rank());
  Tensor places = positions(n.builder, counts.shape()), order = places;
  for (int64_t column = rows.dim(1).asDimension() - 1; column >= 0; --column) {
    Tensor keys = gather(squeeze(sliceAxis(rows, 1, column, 1), 1), order, 0);
    order = gather(order, findBottom(keys, counts.dim(0)), 0);
  }
  return {gather(values, order, axis), gather(firsts, order, 0),
          gather(scatter(std::nullopt, places, order, places), numbers, 0),
          gather(counts, order, 0)};
}

/// Each row of the result is an example, a class and a box.
static Tensor nonMaxSuppression(Node &n) {
  CoreBuilder &builder = n.builder;
  Tensor scores = n[1].withRank(3, "scores");
  IndexExpr batch = scores.dim(0), classes = scores.dim(1), count = scores.dim(2);
  Tensor boxes = expectShape(n[0], {batch, count, 4}, "boxes");
  if (isSet(n, "center_point_box")) {
    Tensor centers = sliceAxis(boxes, 2, 0, 2), halves = sliceAxis(boxes, 2, 2, 2) * 0.5;
    boxes = concat({centers - halves, centers + halves}, 2);
  }
  auto read = [&](size_t position, double fallback) {
    Tensor given = findInput(n, position);
    return given ? toFloat32(toScalar(given)) : builder.scalar(fallback, builder.ir.getF32Type());
  };
  Tensor most = findInput(n, 2);
  IndexExpr limit = builder.indices.clamp(most ? toSize(most, "the limit") : 0, 0, count);
  scores = suppress(broadcastInto(boxes, {0, 2, 3}, {batch, classes, count, 4}), scores, limit,
                    read(3, 0), read(4, -HUGE_VAL));

  Tensor order = findTop(scores, limit);
  Tensor kept = expandDims(findTrue(collapse(gather(scores, order, 2, 2) > -HUGE_VAL, 0, 3)), 1);
  Tensor list = kept / sizeLike(kept, limit), perExample = sizeLike(kept, classes);
  return concat({list / perExample, list % perExample, gather(collapse(order, 0, 3), kept, 0)}, 1);
}

void addSearches(Library &library) {
  library.add("TopK(X, K?) -> (Values, Indices) {axis = -1, k, largest = 1, sorted}", topK);
  library.add("NonZero(X) -> Y", [](Node &n) { return moveAxis(apply(n, "Where", n[0]), 1, 0); });
  library.add("Compress(X, Condition) -> Y {axis}", compress);
  library.add("Unique(X) -> (Y, Firsts, Numbers, Counts) {axis, sorted = 1}", unique);
  library.add(
      "NonMaxSuppression(Boxes, Scores, Limit?, Overlap?, Threshold?) -> Y {center_point_box = 0}",
      nonMaxSuppression);
}

} // namespace headrace::ops::onnx
