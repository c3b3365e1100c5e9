#include "Families.h"

namespace headrace::ops::onnx {

static Outputs constant(Node &n) {
  Builder &ir = n.builder.ir;
  if (isGiven(n, "value"))
    return applyAll(n, "Const", {}, {{"value", n.getAttribute("value")}});
  if (isGiven(n, "value_int"))
    return toScalar(toVector(n.builder, {n.getInt("value_int")}));
  if (isGiven(n, "value_ints"))
    return toVector(n.builder, getNumbers(n, "value_ints"));
  if (isGiven(n, "value_float"))
    return n.builder.scalar(n.getFloat("value_float"), ir.getF32Type());
  auto list = dyn_cast<ArrayAttr>(n.getAttribute("value_floats"));
  auto isFloat32 = [](Attribute x) {
    return isa<FloatAttr>(x) && cast<FloatAttr>(x).getType().isF32();
  };
  if (!list || !llvm::all_of(list, isFloat32))
    throw NodeError("expected a value that is a tensor, or numbers");
  auto type = RankedTensorType::get({std::ssize(list)}, ir.getF32Type());
  return n.builder.constant(DenseElementsAttr::get(type, list.getValue()));
}

static Tensor fillShape(Node &n) {
  Tensor value = isGiven(n, "value") ? apply(n, "Const", {}, {{"value", n.getAttribute("value")}})
                                     : n.builder.scalar(0, n.builder.ir.getF32Type());
  return apply(n, "Fill", {n[0], value});
}

/// Unlike TensorFlow's, a range that leads away from its limit is empty.
static Tensor range(Node &n) {
  Tensor start = widen(toScalar(n[0])), limit = widen(toScalar(n[1])),
         delta = widen(toScalar(n[2]));
  std::optional<Shape> step = n.builder.getKnownSizes(delta.getValue());
  if (step && step->front().asDimension() > 0) {
    IndexExpr first = toSize(start, "start");
    IndexExpr last = first + n.builder.clampAtZero(toSize(limit, "limit") - first);
    limit = convert(toScalar(toVector(n.builder, last)), start.type());
  } else {
    limit = select(delta > 0, maximum(limit, start), minimum(limit, start));
  }
  return convert(apply(n, "Range", {start, limit, delta}), n[0].type());
}

static Tensor eyeLike(Node &n) {
  Shape shape = n[0].withRank(2, "an input").shape();
  Tensor diagonal = positions(n.builder, shape, 1) - positions(n.builder, shape, 0);
  return convert(equal(diagonal, sizeLike(diagonal, n.getInt("k"))),
                 getDataType(n, "dtype", n[0].type()));
}

static Tensor draw(Node &n, StringRef op) {
  Tensor like = findInput(n, 0);
  Type type = getDataType(n, "dtype", like ? like.type() : n.builder.ir.getF32Type());
  SmallVector<NamedAttribute> attributes{{"dtype", TypeAttr::get(type)}};
  if (isGiven(n, "seed"))
    attributes.emplace_back(
        "seed2", n.builder.ir.getI64IntegerAttr(~llvm::bit_cast<int64_t>(n.getFloat("seed"))));
  return apply(n, op, toVector(n.builder, like ? like.shape() : getNumbers(n, "shape")),
               attributes);
}

void addSources(Library &library) {
  library.add("Constant() -> Y {value, value_float, value_floats, value_int, value_ints}",
              constant);
  library.add("ConstantOfShape(Shape) -> Y {value}", fillShape);
  library.add("Identity(X) -> Y", [](Node &n) { return Outputs(Edges(n.getEdges())); });
  library.add("Range(Start, Limit, Delta) -> Y {stash_type}", range);
  library.add("EyeLike(X) -> Y {dtype, k = 0}", eyeLike);
  library.add("RandomNormal|RandomNormalLike(X?) -> Y {dtype, mean = 0.0 : f32, scale = 1.0 : f32, "
              "seed, shape}",
              [](Node &n) {
                return draw(n, "RandomStandardNormal") * n.getFloat("scale") + n.getFloat("mean");
              });
  library.add("RandomUniform|RandomUniformLike(X?) -> Y {dtype, high = 1.0 : f32, low = 0.0 : f32, "
              "seed, shape}",
              [](Node &n) {
                return draw(n, "RandomUniform") * (n.getFloat("high") - n.getFloat("low")) +
                       n.getFloat("low");
              });
}

} // namespace headrace::ops::onnx
