#include "Families.h"
#include "headrace/OpLibrary/Indexing.h"

namespace headrace::ops::tensorflow {

/// The first position of the extreme element. As in TensorFlow, a NaN never wins.
static Tensor findExtreme(Node &n, BinaryKind kind) {
  Tensor x = n[0].type().isInteger(1) ? convert(n[0], n.builder.ir.getI8Type()) : widen(n[0]);
  int64_t axis = x.normalize(n.builder.toInt(n[1], "the axis"));
  n.builder.expectAtMost(1, x.dim(axis), "axis " + Twine(axis) + " is empty");
  if (x.type().isFloat())
    x = select(equal(x, x), x, identityOf(n.builder, kind, x.type()));

  Type type = getPositionType(n.builder, x.dim(axis));
  Tensor isExtreme = equal(x, reduce(kind, x, axis, /*keepDims=*/true));
  Tensor positions = select(isExtreme, iota(n.builder, type, x.shape(), axis),
                            sizeAsScalar(n.builder, x.dim(axis), type));
  return convert(reduce(BinaryKind::Min, positions, axis), n.getType("output_type"));
}

void addReductions(Registry &registry) {
  auto add = [&](StringRef signature, auto reduction) {
    registry.add((signature + " {keep_dims = false}").str(), [reduction](Node &n) {
      return reduction(n[0], n.builder.toInts(n[1], "the axes"), n.getBool("keep_dims"));
    });
  };
  add("Sum(T, Tidx) -> T", sum);
  add("Mean(T, Tidx) -> T", mean);
  add("Prod(T, Tidx) -> T", std::bind_front(reduce, BinaryKind::Mul));
  add("Max(T, Tidx) -> T", std::bind_front(reduce, BinaryKind::Max));
  add("Min(T, Tidx) -> T", std::bind_front(reduce, BinaryKind::Min));
  add("All(bool, Tidx) -> bool", std::bind_front(reduce, BinaryKind::And));
  add("Any(bool, Tidx) -> bool", std::bind_front(reduce, BinaryKind::Or));

  registry.add("L2Loss(T) -> T", [](Node &n) {
    Tensor x = widen(expectFloats(n[0]));
    return convert(sum(x * x, allAxes(x)) * 0.5, n[0].type());
  });
  registry.add("Cumsum|Cumprod(T, Tidx) -> T {exclusive = false, reverse = false}", [](Node &n) {
    return scan(n.getOpType() == "Cumsum" ? BinaryKind::Add : BinaryKind::Mul, n[0],
                n.builder.toInt(n[1], "the axis"), n.getBool("exclusive"), n.getBool("reverse"));
  });

  registry.add("ArgMax(T, Tidx) -> output_type {output_type = i64}",
               [](Node &n) { return findExtreme(n, BinaryKind::Max); });
  registry.add("ArgMin(T, Tidx) -> output_type {output_type = i64}",
               [](Node &n) { return findExtreme(n, BinaryKind::Min); });
}

} // namespace headrace::ops::tensorflow
