#include "Families.h"

#include <numbers>

namespace headrace::ops::onnx {

static Tensor hardSigmoid(Tensor x, double slope, double offset) {
  return maximum(minimum(x * slope + offset, 1), 0);
}

static Tensor gelu(Node &n, Tensor x) {
  using namespace std::numbers;
  Tensor curve = getChoice(n, "approximate", {"none", "tanh"}) == "none"
                     ? unary(UnaryKind::Erf, x * (1 / sqrt2))
                     : unary(UnaryKind::Tanh, (x + x * x * x * 0.044715) * (sqrt2 * inv_sqrtpi));
  return x * 0.5 * (curve + 1);
}

/// Before version 13, these treat all the axes from `axis` on as one.
static Tensor alongAxis(Node &n, function_ref<Tensor(Tensor)> alongLast) {
  bool merges = getOpset(n) < 13;
  int64_t axis = n[0].normalize(isGiven(n, "axis") ? n.getInt("axis") : merges ? 1 : -1);
  if (merges)
    return reshape(alongLast(collapse(n[0], axis, n[0].rank())), n[0].shape());
  return moveAxis(alongLast(moveAxis(n[0], axis, -1)), -1, axis);
}

static Tensor markLargest(Node &n, Tensor x) {
  Tensor best = apply(n, "onnx.ArgMax", x, {{"axis", n.builder.ir.getI64IntegerAttr(-1)}});
  return convert(equal(positions(n.builder, x.shape(), x.rank() - 1), best), x.type());
}

static Tensor shrink(Node &n) {
  Tensor x = n[0].type().isFloat() ? n[0] : convert(n[0], n.builder.ir.getF64Type());
  double limit = n.getFloat("lambd"), bias = n.getFloat("bias");
  return convert(select(x < -limit, x + bias, select(x > limit, x - bias, 0)), n[0].type());
}

static Outputs dropout(Node &n) {
  if (Tensor isTraining = findInput(n, 2)) {
    Tensor ratio = findInput(n, 1), drops = ratio ? isTraining & notEqual(ratio, 0) : isTraining;
    if (std::optional<Array> known = n.builder.getConstant(drops);
        known && known->size() == 1 && known->getInt(0) != 0)
      throw NodeError("dropout in training mode is not supported");
    n.builder.assertAll(~drops, "dropout in training mode is not supported");
  }
  return {n[0], full(n.builder, n.builder.ir.getI1Type(), n[0].shape(), 1)};
}

void addActivations(Library &library) {
  // A formula of several steps is computed in float32 and rounded once.
  auto addFloat = [&](StringRef name, StringRef attributes, Tensor (*formula)(Node &, Tensor)) {
    library.add((name + "(X) -> Y {" + attributes + "}").str(), [formula](Node &n) {
      return convert(formula(n, widen(expectFloats(n[0]))), n[0].type());
    });
  };
  for (StringRef name : {"Relu", "Sigmoid", "Softplus", "Softsign"})
    library.add((name + "(X) -> Y").str(), [name](Node &n) { return apply(n, name, n[0]); });
  library.add("LeakyRelu(X) -> Y {alpha = 0.01 : f32}", [](Node &n) {
    return apply(n, "LeakyRelu", n[0], {{"alpha", n.getAttribute("alpha")}});
  });
  library.add("PRelu(X, Slope) -> Y", [](Node &n) { return select(n[0] < 0, n[0] * n[1], n[0]); });
  library.add("Shrink(X) -> Y {bias = 0.0 : f32, lambd = 0.5 : f32}", shrink);
  library.add("Dropout(X, Ratio?, Training?) -> (Y, Mask) {ratio, seed}", dropout);

  StringRef alpha = "alpha = 1.0 : f32";
  addFloat("Elu", alpha, [](Node &n, Tensor x) {
    return select(x < 0, unary(UnaryKind::Expm1, x) * n.getFloat("alpha"), x);
  });
  addFloat("Celu", alpha, [](Node &n, Tensor x) {
    return select(x < 0, unary(UnaryKind::Expm1, x / n.getFloat("alpha")) * n.getFloat("alpha"), x);
  });
  addFloat("Selu", "alpha = 1.67326319 : f32, gamma = 1.05070102 : f32", [](Node &n, Tensor x) {
    return apply(n, "onnx.Elu", x, {{"alpha", n.getAttribute("alpha")}}) * n.getFloat("gamma");
  });
  addFloat("ThresholdedRelu", alpha,
           [](Node &n, Tensor x) { return select(x > n.getFloat("alpha"), x, 0); });
  addFloat("Swish", alpha,
           [](Node &n, Tensor x) { return x * apply(n, "Sigmoid", x * n.getFloat("alpha")); });
  addFloat("HardSigmoid", "alpha = 0.2 : f32, beta = 0.5 : f32", [](Node &n, Tensor x) {
    return hardSigmoid(x, n.getFloat("alpha"), n.getFloat("beta"));
  });
  addFloat("HardSwish", "", [](Node &, Tensor x) { return x * hardSigmoid(x, 1.0 / 6, 0.5); });
  addFloat("Mish", "",
           [](Node &n, Tensor x) { return x * unary(UnaryKind::Tanh, apply(n, "Softplus", x)); });
  addFloat("Gelu", R"(approximate = "none")", gelu);

  for (StringRef name : {"Softmax", "LogSoftmax"})
    library.add((name + "(X) -> Y {axis}").str(), [name](Node &n) {
      return alongAxis(n, [&](Tensor x) { return apply(n, name, x); });
    });
  library.add("Hardmax(X) -> Y {axis}",
              [](Node &n) { return alongAxis(n, [&](Tensor x) { return markLargest(n, x); }); });
}

} // namespace headrace::ops::onnx
