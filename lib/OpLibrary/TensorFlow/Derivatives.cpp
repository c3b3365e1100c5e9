// The node that tf.gradients adds, and the gradients that replace what an op's formula would give,
// because that is unstable, slow, or not TensorFlow's choice at a corner.
#include "Families.h"
#include "Formulas.h"
#include "headrace/OpLibrary/Indexing.h"

namespace headrace::ops::tensorflow {

static const Edge &getPort(const Edges &edges, int64_t position) {
  if (position < 0 || position >= std::ssize(edges))
    throw NodeError("the node that it differentiates has no port " + Twine(position));
  require(edges[position]);
  return edges[position];
}

/// The vector-Jacobian product of the node that is its first control input. It takes that node's
/// inputs, then the gradient for each output in `of`, and gives that for each input in `for`.
static Outputs gradientOfNode(Node &n) {
  if (n.getInt("version") != 1)
    throw NodeError("version " + Twine(n.getInt("version")) + " needs a newer Headrace");
  const Recording &forward = n.getEnvironment().getRecording(n.getOp());
  SmallVector<int64_t> ports = n.getInts("of"), wanted = n.getInts("for");
  if (n.getEdges().size() != forward.inputs.size() + ports.size())
    throw NodeError("expected the other node's inputs, then a gradient for each entry of 'of'");

  SmallVector<Value> outputs, seeds, inputs;
  for (auto [port, given] : llvm::zip(ports, n.getEdges().take_back(ports.size()))) {
    Tensor output = getDifferentiable(getPort(forward.outputs, port));
    Tensor seed = getDifferentiable(n.dereference(given));
    if (!output || !seed)
      continue;
    if (seed.type() != output.type())
      throw NodeError("expected a gradient of type " + dfg::getTypeName(output.type()));
    outputs.push_back(output.getValue());
    seeds.push_back(broadcastTo(seed, output.shape()).getValue());
  }
  for (int64_t position : wanted)
    if (Tensor input = getDifferentiable(getPort(forward.inputs, position)))
      inputs.push_back(input.getValue());
  auto gradient = dfg::GradientOp::create(n.builder.ir, n.builder.getLoc(),
                                          ValueRange(inputs).getTypes(), outputs, seeds, inputs);

  Outputs results;
  for (auto next = gradient.result_begin(); int64_t position : wanted) {
    Edge &result = results.emplace_back(forward.inputs[position]);
    auto *list = std::get_if<List>(&result);
    if (Tensor input = getDifferentiable(result)) {
      Tensor value(n.builder, *next++);
      n.builder.setShape(value.getValue(), input.shape());
      list ? (void)(list->items = value) : (void)(result = value);
    } else if (!list) {
      throw NodeError("input " + Twine(position) + " is " + describe(result) +
                      ", which has no gradient");
    }
  }
  return results;
}

/// Sums over what broadcasting `like` added.
static Tensor sumTo(Tensor gradient, Tensor like) {
  SmallVector<int64_t> axes;
  for (int64_t axis = -gradient.rank(); axis < 0; ++axis)
    if (axis < -like.rank() || like.dim(axis) == 1)
      axes.push_back(axis);
    else
      like.builder().expectEqual(like.dim(axis), gradient.dim(axis),
                                 "the shapes must be known to broadcast");
  return reshape(sum(gradient, axes), like.shape());
}

/// As in TensorFlow, each row of `labels` is taken to add up to one.
static Tensor throughCrossEntropy(Tensor logits, Tensor labels, Tensor dy) {
  return expandDims(dy, -1) * (softmax(logits) - labels);
}

void addDerivatives(Registry &registry) {
  registry.add("HeadraceGradient([Tin]) -> [Tout] {version = 1}", gradientOfNode);
  registry.setTraits("HeadraceGradient", {.isLazy = true});
  registry.setTraits("Ceil|Floor|FloorDiv|OnesLike|PyFunc|PyFuncStateless|RandomShuffle|Range|"
                     "Rint|Round|StopGradient|ZerosLike",
                     {.stopsGradients = true});
  registry.setGradient("StopGradient", [](Node &, Tensor, Tensor) { return Outputs(); });
  registry.setGradient("PreventGradient", [](Node &, Tensor, Tensor) -> Outputs {
    throw NodeError("its gradient is prevented");
  });

  // Where it can, a rule reads the result, so that the forward pass need not store the input.
  for (auto [name, rule] : {std::pair<StringRef, Tensor (*)(Tensor, Tensor)>{"Relu", reluGradient},
                            {"Relu6", relu6Gradient},
                            {"Elu", eluGradient},
                            {"Selu", seluGradient},
                            {"Sigmoid", sigmoidGradient},
                            {"Rsqrt", rsqrtGradient}})
    registry.setGradient(name, [rule](Node &, Tensor y, Tensor dy) { return rule(dy, y); });
  auto add = [&](StringRef name, Tensor (*rule)(Tensor x, Tensor y, Tensor dy)) {
    registry.setGradient(name, [rule](Node &n, Tensor y, Tensor dy) { return rule(n[0], y, dy); });
  };
  add("Softplus", [](Tensor, Tensor y, Tensor dy) { return dy * -unary(UnaryKind::Expm1, -y); });
  add("Softmax", [](Tensor, Tensor y, Tensor dy) { return (dy - sum(dy * y, -1, true)) * y; });
  add("LogSoftmax", [](Tensor, Tensor y, Tensor dy) { return dy - sum(dy, -1, true) * exp(y); });
  add("Square", [](Tensor x, Tensor, Tensor dy) { return dy * (x * 2); });
  add("Sinh", [](Tensor, Tensor y, Tensor dy) { return dy * sqrt(1 + y * y); });
  add("Cosh", [](Tensor x, Tensor, Tensor dy) {
    return dy * (unary(UnaryKind::Expm1, x) - unary(UnaryKind::Expm1, -x)) * 0.5;
  });
  add("Asinh", [](Tensor x, Tensor, Tensor dy) { return dy / sqrt(1 + x * x); });
  add("Acosh", [](Tensor x, Tensor, Tensor dy) { return dy / sqrt((x - 1) * (x + 1)); });
  add("Sign", [](Tensor, Tensor, Tensor dy) { return fullLike(dy, 0); });

  registry.setGradient("SoftmaxCrossEntropyWithLogits", [](Node &n, Tensor, Tensor dy) -> Outputs {
    return {sumTo(throughCrossEntropy(n[0], n[1], dy), n[0]),
            sumTo(-expandDims(dy, -1) * logSoftmax(n[0]), n[1])};
  });
  registry.setGradient("SparseSoftmaxCrossEntropyWithLogits", [](Node &n, Tensor, Tensor dy) {
    Shape shape = n[0].shape();
    Tensor isLabel = equal(broadcastInto(n[1], 0, shape), iota(n.builder, n[1].type(), shape, 1));
    return throughCrossEntropy(n[0], convert(isLabel, dy.type()), dy);
  });
}

} // namespace headrace::ops::tensorflow
