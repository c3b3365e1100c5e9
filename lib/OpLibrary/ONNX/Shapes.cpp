#include "Families.h"

namespace headrace::ops::onnx {

static Tensor shapeOf(Node &n) {
  int64_t rank = n[0].rank();
  auto resolve = [&](int64_t bound) {
    return std::clamp<int64_t>(bound < 0 ? bound + rank : bound, 0, rank);
  };
  int64_t start = resolve(n.getInt("start")),
          end = isGiven(n, "end") ? resolve(n.getInt("end")) : rank;
  return toVector(n.builder, ArrayRef(n[0].shape()).slice(start, std::max(end, start) - start));
}

/// Unless `allowzero` is set, a zero stands for the input's size at that position.
static Tensor reshapeWithCopies(Node &n) {
  Tensor sizes = n[1].withRank(1, "a shape");
  if (!isSet(n, "allowzero")) {
    Shape own = n[0].shape(), wanted = n.builder.toSizes(sizes, "the shape");
    own.resize(wanted.size(), 0);
    for (auto [size, old] : llvm::zip(wanted, own))
      size = size == 0 ? old : size;
    sizes = n.builder.getKnownSizes(sizes.getValue())
                ? toVector(n.builder, wanted)
                : select(equal(sizes, 0), toVector(n.builder, own), toInt64(sizes));
  }
  return apply(n, "Reshape", {n[0], sizes});
}

static Tensor flatten(Node &n) {
  int64_t rank = n[0].rank(),
          axis = n.getInt("axis") == rank ? rank : n[0].normalize(n.getInt("axis"));
  return collapse(collapse(n[0], axis, rank), 0, axis);
}

static Tensor unsqueeze(Node &n) {
  std::optional<Shape> listed = findSizes(n, "axes", 1);
  if (!listed)
    throw NodeError("it has no axes");
  SmallVector<int64_t> axes =
      findAxes(n, 1, n[0].rank() + std::ssize(*listed)).value_or(SmallVector<int64_t>());
  llvm::sort(axes);
  Shape shape = n[0].shape();
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return reshape(n[0], shape);
}

static Tensor expand(Node &n) {
  Shape shape = n.builder.toSizes(n[1], "the shape");
  n.builder.expectValidShape(shape);
  Shape both = broadcastShapes(n.builder, n[0].shape(), shape);
  for (auto [size, result] : llvm::zip(llvm::reverse(shape), llvm::reverse(both)))
    n.builder.expectEqual((size - 1) * (size - result), 0,
                          "cannot expand " + toString(n[0].shape()) + " to " + toString(shape));
  return broadcastTo(n[0], both);
}

void addShapes(Library &library) {
  library.add("Shape(X) -> Y {end, start = 0}", shapeOf);
  library.add("Size(X) -> Y",
              [](Node &n) { return toScalar(toVector(n.builder, product(n[0].shape()))); });
  library.add("Reshape(X, Shape) -> Y {allowzero = 0}", reshapeWithCopies);
  library.add("Flatten(X) -> Y {axis = 1}", flatten);
  library.add("Squeeze(X, Axes?) -> Y {axes}", [](Node &n) {
    std::optional<SmallVector<int64_t>> axes = findAxes(n, 1, n[0].rank());
    return axes && !axes->empty() ? squeeze(n[0], *axes) : apply(n, "Squeeze", n[0]);
  });
  library.add("Unsqueeze(X, Axes?) -> Y {axes}", unsqueeze);
  library.add("Expand(X, Shape) -> Y", expand);
}

} // namespace headrace::ops::onnx
