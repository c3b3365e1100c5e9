#include "Families.h"

namespace headrace::ops::onnx {

namespace {

struct Moments {
  Moments(Tensor x, ArrayRef<int64_t> axes)
      : average(mean(x, axes, true)), centered(x - average),
        variance(mean(centered * centered, axes, true)) {}
  Tensor getScale(Node &n) const { return 1 / sqrt(variance + n.getFloat("epsilon")); }

  Tensor average, centered, variance;
};

} // namespace

static Tensor readChannelsLast(Node &n) {
  return moveAxis(widen(expectRankFrom(expectFloats(n[0]), 2, "an input")), 1, -1);
}

static Tensor scaleAndShift(Node &n, Tensor x, Tensor scale, Tensor bias) {
  x = x * spreadAlong(scale, x, -1, "a scale") + spreadAlong(bias, x, -1, "a bias");
  return moveAxis(convert(x, n[0].type()), -1, 1);
}

static Outputs batchNorm(Node &n) {
  Tensor x = readChannelsLast(n);
  Tensor average = convert(n[3], x.type()), variance = convert(n[4], x.type());
  Outputs outputs{Tensor()};
  if (!isSet(n, "spatial") || (!isSet(n, "training_mode") && n.getOp().getOutputs().size() > 1))
    throw NodeError("its forms from before opset 14 are supported only for inference, by channel");
  if (isSet(n, "training_mode")) {
    Moments moments(x, llvm::to_vector(llvm::seq(x.rank() - 1)));
    auto blend = [&](Tensor &statistic, Tensor batch, Type type) {
      Tensor old = std::exchange(statistic, reshape(batch, x.dim(-1)));
      double kept = n.getFloat("momentum");
      outputs.push_back(convert(old * kept + statistic * (1 - kept), type));
    };
    blend(average, moments.average, n[3].type());
    blend(variance, moments.variance, n[4].type());
  }
  outputs.front() =
      scaleAndShift(n, x - spreadAlong(average, x, -1, "a mean"),
                    convert(n[1], x.type()) / sqrt(variance + n.getFloat("epsilon")), n[2]);
  return outputs;
}

static Tensor instanceNorm(Node &n) {
  Tensor x = readChannelsLast(n);
  Moments moments(x, llvm::to_vector(llvm::seq<int64_t>(1, x.rank() - 1)));
  return scaleAndShift(n, moments.centered * moments.getScale(n), n[1], n[2]);
}

/// Sums over the places first, which reads the channels in order.
static Tensor groupNorm(Node &n) {
  Tensor x = readChannelsLast(n);
  int64_t groups = n.getInt("num_groups");
  if (groups < 1)
    throw NodeError("expected a positive num_groups, got " + Twine(groups));
  Shape grouped{x.dim(0), groups, n.builder.indices.floorDiv(x.dim(-1), groups)};
  auto spreadMean = [&](Tensor values) {
    Tensor channels = mean(values, llvm::to_vector(llvm::seq<int64_t>(1, x.rank() - 1)));
    Tensor means = broadcastTo(mean(reshape(channels, grouped), 2, true), grouped);
    return broadcastInto(reshape(means, channels.shape()), {0, x.rank() - 1}, x.shape());
  };
  // Before version 21, the scale and the bias have an entry for each group.
  auto perChannel = [&](Tensor vector) {
    if (getOpset(n) >= 21 || vector.shape() != Shape{groups})
      return vector;
    return collapse(broadcastInto(vector, 0, {groups, grouped[2]}), 0, 2);
  };
  Tensor centered = x - spreadMean(x);
  Tensor scale = 1 / sqrt(spreadMean(centered * centered) + n.getFloat("epsilon"));
  return scaleAndShift(n, centered * scale, perChannel(n[1]), perChannel(n[2]));
}

static SmallVector<int64_t> getTrailingAxes(Node &n) {
  return llvm::to_vector(llvm::seq(n[0].normalize(n.getInt("axis")), n[0].rank()));
}

static Tensor spreadLike(Tensor parameter, Tensor x) {
  return broadcastTo(convert(parameter, x.type()), x.shape());
}

static Outputs layerNorm(Node &n) {
  Moments moments(widen(expectFloats(n[0])), getTrailingAxes(n));
  Tensor scale = moments.getScale(n), y = moments.centered * scale;
  y = y * spreadLike(n[1], y);
  if (Tensor bias = findInput(n, 2))
    y = y + spreadLike(bias, y);
  Type stash = getDataType(n, "stash_type");
  return {convert(y, n[0].type()), convert(moments.average, stash), convert(scale, stash)};
}

static Tensor rmsNorm(Node &n) {
  Tensor x = widen(expectFloats(n[0]));
  Tensor scale = 1 / sqrt(mean(x * x, getTrailingAxes(n), true) + n.getFloat("epsilon"));
  return convert(x * scale * spreadLike(n[1], x), n[1].type());
}

static Tensor standardize(Node &n) {
  Moments moments(widen(expectFloats(n[0])),
                  findAxes(n, 1, n[0].rank()).value_or(SmallVector<int64_t>{0, 2, 3}));
  return convert(moments.centered / (sqrt(moments.variance) + 1e-9), n[0].type());
}

static Tensor lpNorm(Node &n) {
  Tensor x = widen(expectFloats(n[0]));
  int64_t p = n.getInt("p"), axis = n.getInt("axis");
  if (p != 1 && p != 2)
    throw NodeError("expected p to be 1 or 2, got " + Twine(p));
  Tensor length = p == 1 ? sum(abs(x), axis, true) : sqrt(sum(x * x, axis, true));
  return convert(select(equal(length, 0), 0, x / length), n[0].type());
}

static Tensor responseNorm(Node &n) {
  Tensor x = readChannelsLast(n);
  int64_t size = n.getInt("size");
  if (size < 1 || size > INT32_MAX)
    throw NodeError("expected a size from 1 to 2^31, got " + Twine(size));
  Tensor lines = expandDims(collapse(x * x, 0, x.rank() - 1), -1);
  Tensor sums =
      reduceWindow(BinaryKind::Add, lines, size, {{1}, {1}, {(size - 1) / 2}, {size / 2}});
  Tensor norm = reshape(sums, x.shape()) * (n.getFloat("alpha") / static_cast<double>(size)) +
                n.getFloat("bias");
  return moveAxis(convert(x * binary(BinaryKind::Pow, norm, -n.getFloat("beta")), n[0].type()), -1,
                  1);
}

void addNormalizations(Library &library) {
  std::string epsilon = " {epsilon = 1.0e-5 : f32";
  library.add("BatchNormalization(X, Scale, Bias, Mean, Variance) -> (Y, Mean, Variance)" +
                  epsilon + ", momentum = 0.9 : f32, spatial = 1, training_mode = 0}",
              batchNorm);
  library.add("InstanceNormalization(X, Scale, Bias) -> Y" + epsilon + "}", instanceNorm);
  library.add("GroupNormalization(X, Scale, Bias) -> Y" + epsilon + ", num_groups, stash_type}",
              groupNorm);
  library.add("LayerNormalization(X, Scale, Bias?) -> (Y, Mean, Inverse)" + epsilon +
                  ", axis = -1, stash_type = 1}",
              layerNorm);
  library.add("RMSNormalization(X, Scale) -> Y" + epsilon + ", axis = -1, stash_type}", rmsNorm);
  library.add("MeanVarianceNormalization(X) -> Y {axes}", standardize);
  library.add("LpNormalization(X) -> Y {axis = -1, p = 2}", lpNorm);
  library.add("LRN(X) -> Y {alpha = 1.0e-4 : f32, beta = 0.75 : f32, bias = 1.0 : f32, size}",
              responseNorm);
}

} // namespace headrace::ops::onnx
