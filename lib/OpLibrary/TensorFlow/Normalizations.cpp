#include "Families.h"
#include "Layout.h"
#include "headrace/OpLibrary/Indexing.h"

namespace headrace::ops::tensorflow {

/// `x` has its channels last.
static Tensor normalize(Tensor x, Tensor average, Tensor variance, Operand scale, Tensor offset,
                        double epsilon) {
  Tensor wide = convert(x, average.type());
  Tensor factor = scale / sqrt(variance + epsilon);
  Tensor centered = wide - perChannel(average, wide, -1, "a mean");
  Tensor scaled = centered * perChannel(factor, wide, -1, "a scale and a variance");
  return convert(scaled + perChannel(offset, wide, -1, "an offset"), x.type());
}

static Outputs fusedBatchNorm(Node &n) {
  Layout layout(n);
  Tensor x = layout.toChannelsLast(n[0].withRank(n[0].rank() == 5 ? 5 : 4, "an input"));
  Tensor average = n[3], variance = n[4], runningAverage = average, runningVariance = variance;
  if (n.getBool("is_training")) {
    Tensor wide = convert(x, n[1].type());
    SmallVector<int64_t> axes = llvm::to_vector(llvm::seq(x.rank() - 1));
    average = mean(wide, axes);
    Tensor deviation = wide - average;
    variance = mean(deviation * deviation, axes);

    Tensor count = sizeAsScalar(n.builder, product(ArrayRef(x.shape()).drop_back()), wide.type());
    double weight = n.getFloat("exponential_avg_factor");
    auto blend = [&](Tensor old, Tensor batch) {
      return weight == 1 ? batch : old * (1 - weight) + batch * weight;
    };
    runningAverage = blend(runningAverage, average);
    runningVariance = blend(runningVariance, variance * (count / maximum(count - 1, 1)));
  }
  Tensor y = normalize(x, average, variance, n[1], n[2], n.getFloat("epsilon"));
  return {layout.fromChannelsLast(y),         runningAverage, runningVariance, average, variance,
          n.builder.scalar(0, average.type())};
}

static Outputs fusedBatchNormGradient(Node &n) {
  Layout layout(n);
  Tensor scale = widen(n[2]);
  Tensor dy = layout.toChannelsLast(n[0].withRank(n[0].rank() == 5 ? 5 : 4, "a gradient"));
  dy = convert(dy, scale.type());
  Tensor x = layout.toChannelsLast(expectShape(n[1], n[0].shape(), "an input"));
  auto spread = [&](Tensor vector) { return perChannel(vector, dy, -1, "a scale and statistics"); };
  SmallVector<int64_t> axes = llvm::to_vector(llvm::seq(dy.rank() - 1));
  Tensor centered = convert(x, dy.type()) - spread(convert(n[3], dy.type()));
  Tensor inverse = 1 / sqrt(convert(n[4], dy.type()) + n.getFloat("epsilon"));
  Tensor dOffset = sum(dy, axes), dScale = sum(dy * centered, axes) * inverse, dx = dy;
  if (n.getBool("is_training")) {
    Tensor count = sizeLike(dy, product(ArrayRef(dy.shape()).drop_back()));
    dx = dy - spread(dOffset / count) - centered * spread(dScale * inverse / count);
  }
  Tensor unused = full(n.builder, n[3].type(), {0}, 0);
  return {layout.fromChannelsLast(convert(dx * spread(scale * inverse), n[0].type())),
          convert(dScale, n[3].type()), convert(dOffset, n[3].type()), unused, unused};
}

/// Sums each channel's neighbours, as an image with one dimension and one channel.
static Tensor sumNeighbours(Node &n, Tensor x) {
  int64_t radius = n.getInt("depth_radius");
  if (radius < 0 || radius > INT32_MAX / 2)
    throw NodeError("expected a depth_radius from 0 to 2^30, got " + Twine(radius));
  radius = std::min(radius, x.dim(-1).asConstant().value_or(radius));
  Tensor lines = expandDims(collapse(x.withRank(4, "an input"), 0, 3), -1);
  return reshape(
      reduceWindow(BinaryKind::Add, lines, 2 * radius + 1, {{1}, {1}, {radius}, {radius}}),
      x.shape());
}

static Tensor getResponseNorm(Node &n, Tensor x) {
  return sumNeighbours(n, x * x) * n.getFloat("alpha") + n.getFloat("bias");
}

/// The usual exponents are roots, which are much faster than a power.
static Tensor attenuate(Node &n, Tensor x, Tensor norm) {
  double beta = n.getFloat("beta");
  if (beta != 0.5 && beta != 0.75)
    return x * binary(BinaryKind::Pow, norm, -beta);
  Tensor root = sqrt(norm);
  return x / (beta == 0.5 ? root : root * sqrt(root));
}

static Tensor responseNormGradient(Node &n) {
  Tensor dy = widen(n[0]), x = widen(expectShape(n[1], dy.shape(), "an input"));
  Tensor y = widen(expectShape(n[2], dy.shape(), "an output")), norm = getResponseNorm(n, x);
  double factor = 2 * n.getFloat("alpha") * n.getFloat("beta");
  return convert(attenuate(n, dy, norm) - factor * x * sumNeighbours(n, dy * y / norm),
                 n[0].type());
}

static Tensor biasGradient(Node &n) {
  SmallVector<int64_t> axes = allAxes(expectRankFrom(n[0], 2, "a gradient"));
  llvm::erase(axes, Layout(n).getChannelAxis(n[0]));
  return sum(n[0], axes);
}

static Tensor addBias(Node &n) {
  Tensor x = expectRankFrom(n[0], 2, "an input");
  return x + perChannel(n[1], x, Layout(n).getChannelAxis(x), "a bias");
}

void addNormalizations(Registry &registry) {
  std::string defaults = R"( {epsilon = 1.0e-4 : f32, exponential_avg_factor = 1.0 : f32,)"
                         R"( data_format = "NHWC", is_training = true})";
  auto addFused = [&](StringRef name, StringRef statistic, StringRef more = "") {
    registry.add(
        llvm::formatv("{0}(T, {1}, {1}, {1}, {1}) -> (y: T, batch_mean: {1}, batch_variance: {1}, "
                      "reserve_space_1: {1}, reserve_space_2: {1}{2})",
                      name, statistic, more)
                .str() +
            defaults,
        fusedBatchNorm);
  };
  addFused("FusedBatchNorm", "T");
  addFused("FusedBatchNormV2", "U");
  addFused("FusedBatchNormV3", "U", ", reserve_space_3: U");
  auto addGradient = [&](StringRef inputs, StringRef statistic, int firstUnused) {
    registry.add(llvm::formatv("{0} -> (x_backprop: T, scale_backprop: {1}, offset_backprop: {1}, "
                               "reserve_space_{2}: {1}, reserve_space_{3}: {1})",
                               inputs, statistic, firstUnused, firstUnused + 1)
                         .str() +
                     defaults,
                 fusedBatchNormGradient);
  };
  addGradient("FusedBatchNormGrad(T, T, T, T, T)", "T", 3);
  addGradient("FusedBatchNormGradV2(T, T, float32, U, U)", "U", 3);
  addGradient("FusedBatchNormGradV3(T, T, float32, U, U, U)", "U", 4);
  registry.add("BatchNormWithGlobalNormalization(T, T, T, T, T) -> T", [](Node &n) {
    Operand scale = n.getBool("scale_after_normalization") ? Operand(n[4]) : Operand(1);
    return normalize(n[0], n[1], n[2], scale, n[3], n.getFloat("variance_epsilon"));
  });
  registry.add("BiasAdd|BiasAddV1(T, T) -> T {data_format = \"NHWC\"}", addBias);
  registry.add("BiasAddGrad(T) -> T {data_format = \"NHWC\"}", biasGradient);

  std::string response =
      " {depth_radius = 5, bias = 1.0 : f32, alpha = 1.0 : f32, beta = 0.5 : f32}";
  registry.add("LRN(T) -> T" + response, [](Node &n) {
    Tensor x = widen(expectFloats(n[0]));
    return convert(attenuate(n, x, getResponseNorm(n, x)), n[0].type());
  });
  registry.add("LRNGrad(T, T, T) -> T" + response, responseNormGradient);
}

} // namespace headrace::ops::tensorflow
