#include "Families.h"
#include "Layout.h"
#include "headrace/OpLibrary/Indexing.h"
#include "headrace/OpLibrary/WindowGradients.h"

namespace headrace::ops::tensorflow {

namespace {

/// A convolution node, or one of its gradients, in the terms of the core op.
struct Convolution {
  /// `image` has its channels last.
  Convolution(Node &n, ArrayRef<IndexExpr> image, ArrayRef<IndexExpr> filter) : taps(filter) {
    if (taps.size() != image.size())
      throw NodeError("expected a filter of rank " + Twine(image.size()) + ", got shape " +
                      toString(taps));
    IndexExpr &inputs = taps[taps.size() - 2];
    // Channels that are not known at compile time make one group, which the shape check confirms.
    if (n.getOpType().starts_with("Depthwise")) {
      if (inputs.asDimension() < 1)
        throw NodeError("expected a filter with a positive number of channels that is "
                        "known at compile time, got " +
                        toString(taps));
      groups = inputs.getConstantTerm();
      taps.back() = taps.back() * std::exchange(inputs, 1);
    } else if (image.back().isConstant() && inputs.asDimension() > 0) {
      groups = std::max<int64_t>(image.back().getConstantTerm() / inputs.getConstantTerm(), 1);
    }
    sliding = Layout(n).getSliding(n, image, taps, n.getInts("strides"));
  }

  /// The shape of the core op's filter.
  Shape taps;
  int64_t groups = 1;
  Sliding sliding;
};

/// A pooling node, or one of its gradients.
struct Pool {
  /// The second versions take the window and the strides as their last inputs.
  Pool(Node &n, ArrayRef<IndexExpr> image) {
    bool areInputs = n.getOpType().ends_with("V2");
    Layout layout(n);
    window = layout.getSpatial(areInputs ? n.builder.toInts(n[-2], "ksize") : n.getInts("ksize"),
                               std::ssize(image), "ksize");
    sliding =
        layout.getSliding(n, image, toShape(window),
                          areInputs ? n.builder.toInts(n[-1], "strides") : n.getInts("strides"));
  }

  /// Divides by the size of each window, towards which padding does not count.
  Tensor average(Tensor sums, ArrayRef<IndexExpr> image) const {
    if (llvm::all_of(llvm::concat<const IndexExpr>(sliding.low, sliding.high),
                     [](const IndexExpr &amount) { return amount == 0; }))
      return sums / static_cast<double>(ShapedType::getNumElements(window));
    Shape plane(image);
    plane.front() = plane.back() = 1;
    Tensor ones = full(sums.builder(), sums.type(), plane, 1);
    return sums / reduceWindow(BinaryKind::Add, ones, window, sliding);
  }

  Tensor findMaxima(Tensor x) const {
    return findWindowExtremes(BinaryKind::Max, x, window, sliding);
  }

  SmallVector<int64_t> window;
  Sliding sliding;
};

/// A node whose images are read with their channels last. An entry that takes one takes a Node.
struct Images {
  Images(Node &n) : n(n), layout(n), rank(n.getOpType().contains("3D") ? 5 : 4) {}
  Tensor get(int64_t position, const Twine &role) const {
    return layout.toChannelsLast(n[position].withRank(rank, role));
  }

  Node &n;
  Layout layout;
  int64_t rank;
};

} // namespace

static Tensor convolution(const Images &images) {
  Node &n = images.n;
  Tensor x = images.get(0, "an input");
  Convolution form(n, x.shape(), n[1].shape());
  return images.layout.fromChannelsLast(
      convolve(x, reshape(n[1], form.taps), form.sliding, form.groups));
}

static Tensor inputGradient(const Images &images) {
  Node &n = images.n;
  Tensor dy = images.get(2, "an output gradient"), filter = n[1].withRank(images.rank, "a filter");
  Shape image;
  if (images.rank == 4 && n[0].shape() == Shape{2}) {
    Shape size = n.builder.toSizes(n[0], "the input's size");
    image = {dy.dim(0), size[0], size[1], filter.dim(-2)};
    n.builder.expectValidShape(image);
  } else {
    image = images.layout.readShape(n[0], images.rank);
  }
  Convolution form(n, image, filter.shape());
  return images.layout.fromChannelsLast(
      convolveTransposed(dy, reshape(filter, form.taps), image, form.sliding, form.groups));
}

static Tensor filterGradient(const Images &images) {
  Node &n = images.n;
  Tensor x = images.get(0, "an input"), dy = images.get(2, "an output gradient");
  Shape filter = n.builder.toSizes(n[1], "the filter's shape");
  n.builder.expectValidShape(filter);
  Convolution form(n, x.shape(), filter);
  SmallVector<int64_t> window = toDimensions(ArrayRef(filter).drop_back(2));
  if (ShapedType::isDynamicShape(window))
    throw NodeError("the filter's window must be known at compile time");
  return reshape(
      expectShape(correlate(x, dy, window, form.sliding, form.groups), form.taps, "a filter"),
      filter);
}

static Tensor maxPool(const Images &images) {
  Tensor x = images.get(0, "an input");
  Pool pool(images.n, x.shape());
  return images.layout.fromChannelsLast(
      reduceWindow(BinaryKind::Max, x, pool.window, pool.sliding));
}

static Outputs maxPoolWithArgmax(const Images &images) {
  Node &n = images.n;
  Tensor x = images.get(0, "an input");
  Tensor places = convert(Pool(n, x.shape()).findMaxima(x), n.getType("Targmax"));
  auto along = [&](int64_t axis) { return iota(n.builder, places.type(), places.shape(), axis); };
  if (n.getBool("include_batch_in_index"))
    places = places + along(0) * sizeLike(places, x.dim(1) * x.dim(2));
  return {maxPool(images), places * sizeLike(places, x.dim(3)) + along(3)};
}

static Tensor maxPoolGradient(const Images &images) {
  Tensor x = images.get(0, "an input"), dy = images.get(2, "an output gradient");
  Pool pool(images.n, x.shape());
  return images.layout.fromChannelsLast(
      reduceWindowGradient(BinaryKind::Max, x, dy, pool.window, pool.sliding));
}

/// Takes the elements of the last input that are where the first has its maxima.
static Tensor maxPoolSecondGradient(const Images &images) {
  Tensor x = images.get(0, "an input");
  Tensor values = expectShape(images.get(2, "a gradient"), x.shape(), "a gradient");
  Tensor places = Pool(images.n, x.shape()).findMaxima(x);
  places = places * sizeLike(places, x.dim(-1)) +
           iota(x.builder(), places.type(), places.shape(), x.rank() - 1);
  x.builder().expectAtMost(product(ArrayRef(x.shape()).drop_front()), INT32_MAX,
                           "cannot pool an image of 2^31 elements or more");
  return images.layout.fromChannelsLast(gather(collapse(values, 1, x.rank()), places, 1, 1));
}

static Tensor averagePool(const Images &images) {
  Tensor x = images.get(0, "an input");
  Pool pool(images.n, x.shape());
  Tensor sums = reduceWindow(BinaryKind::Add, widen(x), pool.window, pool.sliding);
  return images.layout.fromChannelsLast(convert(pool.average(sums, x.shape()), x.type()));
}

static Tensor averagePoolGradient(const Images &images) {
  Node &n = images.n;
  Shape image = images.layout.readShape(n[0], images.rank);
  Pool pool(n, image);
  Tensor dy = widen(expectShape(images.get(1, "an output gradient"),
                                getWindowedShape(n.builder, image, pool.window, pool.sliding),
                                "an output gradient"));
  Tensor dx = reduceWindowGradient(BinaryKind::Add, full(n.builder, dy.type(), image, 0),
                                   pool.average(dy, image), pool.window, pool.sliding);
  return images.layout.fromChannelsLast(convert(dx, n[1].type()));
}

void addWindows(Registry &registry) {
  std::string flat = R"( {data_format = "NHWC", dilations = [1, 1, 1, 1]})";
  std::string deep = R"( {data_format = "NDHWC", dilations = [1, 1, 1, 1, 1]})";
  registry.add("Conv2D|DepthwiseConv2dNative(T, T) -> T" + flat, convolution);
  registry.add("Conv3D(T, T) -> T" + deep, convolution);
  registry.add("Conv2DBackpropInput|DepthwiseConv2dNativeBackpropInput(int32, T, T) -> T" + flat,
               inputGradient);
  registry.add("Conv3DBackpropInputV2(Tshape, T, T) -> T" + deep, inputGradient);
  registry.add("Conv2DBackpropFilter|DepthwiseConv2dNativeBackpropFilter(T, int32, T) -> T" + flat,
               filterGradient);
  registry.add("Conv3DBackpropFilterV2(T, int32, T) -> T" + deep, filterGradient);

  flat = R"( {data_format = "NHWC"})";
  registry.add("AvgPool(T) -> T" + flat, averagePool);
  registry.add("AvgPoolGrad(int32, T) -> T" + flat, averagePoolGradient);
  registry.add("MaxPool(T) -> T" + flat, maxPool);
  registry.add("MaxPoolV2(T, int32, int32) -> T" + flat, maxPool);
  registry.add("MaxPoolWithArgmax(T) -> (output: T, argmax: Targmax) "
               "{Targmax = i64, include_batch_in_index = false}",
               maxPoolWithArgmax);
  registry.add("MaxPoolGrad(T, T, T) -> T" + flat, maxPoolGradient);
  registry.add("MaxPoolGradV2(T, T, T, int32, int32) -> T" + flat, maxPoolGradient);
  registry.add("MaxPoolGradGrad(T, T, T) -> T" + flat, maxPoolSecondGradient);
  registry.add("MaxPoolGradGradV2(T, T, T, int32, int32) -> T" + flat, maxPoolSecondGradient);

  deep = R"( {data_format = "NDHWC"})";
  registry.add("AvgPool3D(T) -> T" + deep, averagePool);
  registry.add("AvgPool3DGrad(int32, T) -> T" + deep, averagePoolGradient);
  registry.add("MaxPool3D(T) -> T" + deep, maxPool);
  registry.add("MaxPool3DGrad(TInput, TInput, T) -> T" + deep, maxPoolGradient);
  registry.add("MaxPool3DGradGrad(T, T, T) -> T" + deep, maxPoolSecondGradient);
}

} // namespace headrace::ops::tensorflow
