// The ops that tf.gradients writes for elementwise ops and broadcasts, and the losses that give
// their own gradient. Other gradient ops are in the family of the op that they belong to.
#include "Families.h"
#include "Formulas.h"
#include "headrace/OpLibrary/Indexing.h"

namespace headrace::ops::tensorflow {

/// The axes to sum over must be constants, so a symbolic size is taken not to be broadcast.
static Outputs findBroadcastAxes(Node &n) {
  std::array shapes{n.builder.toSizes(n[0].withRank(1, "a shape"), "a shape"),
                    n.builder.toSizes(n[1].withRank(1, "a shape"), "a shape")};
  std::string reason = "shapes " + toString(shapes[0]) + " and " + toString(shapes[1]);
  std::array<Shape, 2> axes;
  size_t rank = shapes[0] == shapes[1] ? 0 : std::max(shapes[0].size(), shapes[1].size());
  for (size_t axis = 0; axis < rank; ++axis) {
    std::array<IndexExpr, 2> sizes;
    for (auto [size, shape, summed] : llvm::zip(sizes, shapes, axes)) {
      size = axis + shape.size() < rank ? 1 : shape[axis + shape.size() - rank];
      if (size == 1)
        summed.push_back(static_cast<int64_t>(axis));
    }
    if (sizes[0] != 1 && sizes[1] != 1)
      n.builder.expectEqual(sizes[0], sizes[1],
                            reason + (sizes[0].isConstant() && sizes[1].isConstant()
                                          ? " do not broadcast"
                                          : " differ in a symbolic size; compile for those sizes"));
  }
  return {n.builder.fromSizes(axes[0], std::ssize(axes[0]), n[0].type()),
          n.builder.fromSizes(axes[1], std::ssize(axes[1]), n[0].type())};
}

static Outputs concatOffset(Node &n) {
  Outputs offsets;
  IndexExpr total = 0;
  SmallVector<Tensor> inputs = n.getInputs();
  for (Tensor input : llvm::drop_begin(inputs)) {
    Shape shape = n.builder.toSizes(expectShape(input, n[1].shape(), "a shape"), "a shape");
    Shape offset(shape.size(), 0);
    int64_t axis = normalizeAxis(n.builder.toInt(n[0], "the axis"), std::ssize(shape));
    offset[axis] = std::exchange(total, total + shape[axis]);
    offsets.push_back(n.builder.fromSizes(offset, std::ssize(offset), input.type()));
  }
  return offsets;
}

/// `weigh` multiplies by the labels.
static Outputs crossEntropy(Tensor logits, function_ref<Tensor(Tensor)> weigh) {
  Tensor x = widen(expectFloats(logits).withRank(2, "logits"));
  Tensor shifted = subtractLargest(x), weights = exp(shifted);
  Tensor total = sum(weights, 1, /*keepDims=*/true);
  return {convert(sum(weigh(log(total) - shifted), 1), logits.type()),
          convert(weights * (1 / total) - weigh(fullLike(x, 1)), logits.type())};
}

static Outputs sparseCrossEntropy(Node &n) {
  Tensor labels = expectShape(n[1], n[0].withRank(2, "logits").dim(0), "labels");
  Tensor count = sizeLike(labels, n[0].dim(1));
  n.builder.assertAll((labels >= 0) & (labels < count),
                      "a label is outside [0, " + n[0].dim(1).str() + ")");
  Tensor isLabel = equal(broadcastInto(labels, 0, n[0].shape()),
                         iota(n.builder, labels.type(), n[0].shape(), 1));
  return crossEntropy(n[0], [&](Tensor x) { return select(isLabel, x, 0); });
}

void addGradients(Registry &registry) {
  auto add = [&](StringRef names, Tensor (*formula)(Tensor, Tensor)) {
    registry.add((names + "(T, T) -> T").str(), [formula](Node &n) {
      return convert(formula(widen(n[0]), widen(expectShape(n[1], n[0].shape(), "an operand"))),
                     n[0].type());
    });
  };
  // `x` is the forward op's input, and `y` its result.
  add("ReluGrad", reluGradient);
  add("Relu6Grad", relu6Gradient);
  add("EluGrad", eluGradient);
  add("SeluGrad", seluGradient);
  add("SoftplusGrad", [](Tensor dy, Tensor x) { return dy / (1 + exp(-x)); });
  add("SoftsignGrad", [](Tensor dy, Tensor x) {
    Tensor divisor = 1 + abs(x);
    return dy / (divisor * divisor);
  });
  add("SigmoidGrad", [](Tensor y, Tensor dy) { return sigmoidGradient(dy, y); });
  add("TanhGrad", [](Tensor y, Tensor dy) { return dy * (1 - y * y); });
  add("SqrtGrad", [](Tensor y, Tensor dy) { return 0.5 * dy / y; });
  add("RsqrtGrad", [](Tensor y, Tensor dy) { return rsqrtGradient(dy, y); });
  add("ReciprocalGrad|InvGrad", [](Tensor y, Tensor dy) { return -dy * y * y; });
  registry.add("LeakyReluGrad(T, T) -> T {alpha = 0.2 : f32}",
               [](Node &n) { return select(n[1] > 0, n[0], n[0] * n.getFloat("alpha")); });

  registry.add("BroadcastGradientArgs(T, T) -> (r0: T, r1: T)", findBroadcastAxes);
  registry.add("ConcatOffset(int32, N*shape_type) -> N*shape_type {shape_type = i32}",
               concatOffset);

  registry.add("SoftmaxCrossEntropyWithLogits(T, T) -> (loss: T, backprop: T)", [](Node &n) {
    Shape shape = broadcastShapes(n.builder, n[0].shape(), n[1].shape());
    return crossEntropy(broadcastTo(n[0], shape), [&](Tensor x) { return x * widen(n[1]); });
  });
  registry.add("SparseSoftmaxCrossEntropyWithLogits(T, Tlabels) -> (loss: T, backprop: T)",
               sparseCrossEntropy);
}

} // namespace headrace::ops::tensorflow
