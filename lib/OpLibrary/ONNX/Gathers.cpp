#include "Families.h"

namespace headrace::ops::onnx {

/// For each index, the position in `x`, read as a vector, that it names along `axis`.
static Tensor locateElements(Node &n) {
  Tensor x = n[0], indices = n[1].withRank(x.rank(), "indices"), flat;
  int64_t chosen = x.normalize(n.getInt("axis"));
  for (int64_t axis : allAxes(x)) {
    if (axis != chosen)
      n.builder.expectAtMost(indices.dim(axis), x.dim(axis),
                             "indices " + toString(indices.shape()) + " do not fit " +
                                 toString(x.shape()));
    Tensor at = axis == chosen ? wrapIndices(indices, x.dim(axis))
                               : positions(n.builder, indices.shape(), axis);
    flat = flat ? flat * sizeLike(at, x.dim(axis)) + at : at;
  }
  return flat;
}

/// Merges the dimensions of `x` that the coordinates index, and gives their positions in that one.
static std::pair<Tensor, Tensor> locateSlices(Tensor x, Tensor coordinates, int64_t batchDims) {
  int64_t depth = coordinates.dim(-1).asDimension();
  if (depth < 0 || batchDims < 0 || batchDims >= coordinates.rank() || depth > x.rank() - batchDims)
    throw NodeError("indices " + toString(coordinates.shape()) + " do not fit shape " +
                    toString(x.shape()) + ": their last size must be known and at most its rank");
  Shape outer(ArrayRef(coordinates.shape()).drop_back());
  Tensor rows = full(x.builder(), x.builder().ir.getI64Type(), outer, 0);
  for (int64_t i = 0; i < depth; ++i) {
    IndexExpr size = x.dim(batchDims + i);
    Tensor at = wrapIndices(reshape(sliceAxis(coordinates, -1, i, 1), outer), size);
    rows = i == 0 ? at : rows * sizeLike(at, size) + at;
  }
  return {collapse(x, batchDims, batchDims + depth), rows};
}

static std::optional<BinaryKind> getReduction(Node &n) {
  bool isBool = n[0].type().isInteger(1);
  StringRef name = getChoice(n, "reduction", {"none", "add", "mul", "max", "min"});
  if (name == "none")
    return std::nullopt;
  if (isBool)
    return name == "add" || name == "max" ? BinaryKind::Or : BinaryKind::And;
  return dfg::symbolizeBinaryKind(name);
}

static Tensor oneHot(Node &n) {
  IndexExpr depth = toSize(n[1], "the depth");
  n.builder.expectValidShape(depth);
  Tensor indices = expandDims(toInt64(n[0]), n.getInt("axis"));
  Tensor values = expectShape(n[2], {2}, "values");
  int64_t axis = indices.normalize(n.getInt("axis"));
  Shape shape = indices.shape();
  shape[axis] = depth;
  indices = select(indices < 0, indices + sizeLike(indices, depth), indices);
  return select(equal(indices, positions(n.builder, shape, axis)),
                toScalar(sliceAxis(values, 0, 1, 1)), toScalar(sliceAxis(values, 0, 0, 1)));
}

void addGathers(Library &library) {
  library.add("Gather(X, Indices) -> Y {axis = 0}", [](Node &n) {
    return gather(n[0], wrapIndices(n[1], n[0].dim(n.getInt("axis"))), n.getInt("axis"));
  });
  library.add("GatherElements(X, Indices) -> Y {axis = 0}", [](Node &n) {
    Tensor places = locateElements(n);
    return gather(collapse(n[0], 0, n[0].rank()), places, 0);
  });
  library.add("GatherND(X, Indices) -> Y {batch_dims = 0}", [](Node &n) {
    auto [merged, rows] = locateSlices(n[0], n[1], n.getInt("batch_dims"));
    return gather(merged, rows, n.getInt("batch_dims"), n.getInt("batch_dims"));
  });
  library.add(R"(Scatter|ScatterElements(X, Indices, Updates) -> Y {axis = 0, reduction = "none"})",
              [](Node &n) {
                Tensor places = locateElements(n);
                return reshape(
                    scatter(getReduction(n), collapse(n[0], 0, n[0].rank()), places, n[2]),
                    n[0].shape());
              });
  library.add(R"(ScatterND(X, Indices, Updates) -> Y {reduction = "none"})", [](Node &n) {
    auto [merged, rows] = locateSlices(n[0], n[1], 0);
    return reshape(scatter(getReduction(n), merged, rows, n[2]), n[0].shape());
  });
  library.add("OneHot(Indices, Depth, Values) -> Y {axis = -1}", oneHot);
}

} // namespace headrace::ops::onnx
