#include "Families.h"
#include "headrace/OpLibrary/Indexing.h"

namespace headrace::ops::tensorflow {

static void expectFit(Node &n, const IndexExpr &size) {
  if (n.getType("out_type").isInteger(32))
    n.builder.expectAtMost(size, INT32_MAX, "the size does not fit int32; set out_type to int64");
}

/// A symbolic size needs no check, since the ops that take a shape read it in 64 bits.
static Tensor shapeOf(Node &n, Tensor x) {
  for (const IndexExpr &size : x.shape())
    if (size.isConstant())
      expectFit(n, size);
  return n.builder.fromSizes(x.shape(), x.rank(), n.getType("out_type"));
}

static Tensor reshapeWithWildcard(Node &n) {
  CoreBuilder &builder = n.builder;
  IndexBuilder &indices = builder.indices;
  Shape requested = builder.toSizes(n[1], "the shape"), shape = requested;
  std::string reason = "cannot reshape " + toString(n[0].shape()) + " to " + toString(requested);

  // A size that was read from a tensor may turn out to be the -1; a dimension's size cannot.
  bool isRead = !builder.getKnownSizes(n[1].getValue());
  IndexExpr wildcards = 0;
  for (IndexExpr &size : shape) {
    if (!size.isConstant() && !isRead)
      continue;
    builder.expectAtMost(-1, size, reason);
    wildcards = wildcards + indices.ifLess(size, 0, 1, 0);
    size = indices.ifLess(size, 0, 1, size);
  }
  builder.expectAtMost(wildcards, 1, reason + ": only one size may be -1");
  if (isRead || product(shape).isConstant())
    builder.expectValidShape(shape);

  // With a -1, the zeros on both sides are left out of the count, as TensorFlow does.
  auto countNonZero = [](ArrayRef<IndexExpr> sizes) {
    return product(llvm::filter_to_vector(sizes, [](const IndexExpr &size) { return size != 0; }));
  };
  IndexExpr missing = product(shape) == 0
                          ? indices.floorDiv(countNonZero(n[0].shape()), countNonZero(shape))
                          : indices.floorDiv(product(n[0].shape()), product(shape));
  for (auto [size, spelled] : llvm::zip(shape, requested)) {
    if (spelled.isConstant() || isRead)
      size = indices.ifLess(spelled, 0, missing, size);
    else
      builder.expectAtMost(0, size, reason);
  }
  builder.expectEqual(product(n[0].shape()), product(shape), reason);
  return reshape(n[0], shape);
}

static Tensor squeezeOnes(Node &n) {
  SmallVector<int64_t> axes = n.getInts("squeeze_dims");
  if (!axes.empty())
    return squeeze(n[0], axes);
  for (int64_t axis = 0; axis < n[0].rank(); ++axis) {
    IndexExpr size = n[0].dim(axis);
    if (size == 1)
      axes.push_back(axis);
    else if (!size.isConstant())
      n.builder.expectEqual(n.builder.indices.min((size - 1) * (size - 1), 1), 1,
                            "dimension " + Twine(axis) +
                                " is 1, which changes the rank; compile for that size");
  }
  return squeeze(n[0], axes);
}

static Tensor ensureShape(Node &n) {
  auto stated = dyn_cast_if_present<DenseI64ArrayAttr>(n.getAttribute("shape"));
  if (!stated)
    return n[0];
  Shape shape = n[0].withRank(stated.size(), "an input").shape();
  for (auto [size, known] : llvm::zip(shape, stated.asArrayRef()))
    if (known >= 0)
      size = known;
  return expectShape(n[0], shape, "an input");
}

static Tensor broadcastArgs(Node &n) {
  std::array shapes{n.builder.toSizes(n[0], "a shape"), n.builder.toSizes(n[1], "a shape")};
  Shape shape = broadcastShapes(n.builder, shapes[0], shapes[1]);
  for (const Shape &own : shapes)
    for (auto [size, result] : llvm::zip(llvm::reverse(own), llvm::reverse(shape)))
      n.builder.expectEqual((size - 1) * (size - result), 0, "the shapes do not broadcast");
  return n.builder.fromSizes(shape, std::ssize(shape), n[0].type());
}

void addShapes(Registry &registry) {
  registry.add("Shape(T) -> out_type {out_type = i32}", [](Node &n) { return shapeOf(n, n[0]); });
  registry.add("ShapeN(N*T) -> N*out_type {out_type = i32}", [](Node &n) {
    Outputs shapes;
    for (Tensor x : n.getInputs())
      shapes.push_back(shapeOf(n, x));
    return shapes;
  });
  registry.add("Size(T) -> out_type {out_type = i32}", [](Node &n) {
    expectFit(n, product(n[0].shape()));
    return n.builder.fromSizes(product(n[0].shape()), {}, n.getType("out_type"));
  });
  registry.add("Rank(T) -> int32", [](Node &n) {
    return n.builder.fromSizes(IndexExpr(n[0].rank()), {}, n.builder.ir.getI32Type());
  });

  registry.add("EnsureShape(T) -> T", ensureShape);
  registry.add("BroadcastArgs(T, T) -> T", broadcastArgs);
  registry.add("Reshape(T, Tshape) -> T", reshapeWithWildcard);
  registry.add("Squeeze(T) -> T {squeeze_dims = []}", squeezeOnes);
  registry.add("ExpandDims(T, Tdim) -> T",
               [](Node &n) { return expandDims(n[0], n.builder.toInt(n[1], "the axis")); });
  registry.add("BroadcastTo(T, Tidx) -> T", [](Node &n) {
    Shape shape = n.builder.toSizes(n[1], "the shape");
    n.builder.expectValidShape(shape);
    return broadcastTo(n[0], shape);
  });
}

} // namespace headrace::ops::tensorflow
