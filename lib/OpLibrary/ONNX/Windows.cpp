#include "Families.h"
#include "headrace/OpLibrary/WindowGradients.h"

namespace headrace::ops::onnx {

/// Core ops keep the channels last. The transposes between two layers cancel.
static Tensor readImage(Node &n) { return moveAxis(expectRankFrom(n[0], 3, "an input"), 1, -1); }

/// A list that has `count` entries of at least `least`, which is also their default.
static SmallVector<int64_t> getSpatialList(Node &n, StringRef name, int64_t count, int64_t least) {
  if (!isGiven(n, name))
    return SmallVector<int64_t>(count, least);
  SmallVector<int64_t> list = n.getInts(name);
  if (std::ssize(list) != count ||
      llvm::any_of(list, [&](int64_t entry) { return entry < least || entry > INT32_MAX; }))
    throw NodeError("expected " + Twine(count) + " entries from " + Twine(least) + " to 2^31 for " +
                    name + ", got " + toString(toShape(list)));
  return list;
}

static StringRef getAutoPad(Node &n) {
  if (!isGiven(n, "auto_pad") || n.getString("auto_pad").empty())
    return "NOTSET";
  return getChoice(n, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

namespace {

struct Window : Sliding {
  /// Reads all but the automatic padding.
  Window(Node &n, ArrayRef<IndexExpr> taps) {
    int64_t count = std::ssize(taps);
    strides = getSpatialList(n, "strides", count, 1);
    dilations = getSpatialList(n, "dilations", count, 1);
    Shape pads = getAutoPad(n) == "NOTSET" ? toShape(getSpatialList(n, "pads", 2 * count, 0))
                                           : Shape(2 * count, 0);
    low.assign(pads.begin(), pads.begin() + count);
    high.assign(pads.begin() + count, pads.end());
    for (auto [size, dilation] : llvm::zip(taps, dilations))
      spans.push_back((size - 1) * dilation + 1);
  }

  Window(Node &n, ArrayRef<IndexExpr> taps, Tensor image) : Window(n, taps) {
    for (size_t i = 0; getAutoPad(n).starts_with("SAME") && i < taps.size(); ++i) {
      IndexExpr size = image.shape()[i + 1];
      share(n, i, (n.builder.indices.ceilDiv(size, strides[i]) - 1) * strides[i] + spans[i] - size);
    }
  }

  void share(Node &n, size_t axis, IndexExpr total) {
    total = n.builder.clampAtZero(total);
    IndexExpr half = n.builder.indices.floorDiv(total, 2);
    low[axis] = getAutoPad(n) == "SAME_UPPER" ? half : total - half;
    high[axis] = total - low[axis];
  }

  Shape spans;
};

class Pooling {
public:
  Pooling(Node &n, Tensor x)
      : taps(getSpatialList(n, "kernel_shape", x.rank() - 2, 1)), window(n, toShape(taps), x),
        stated(window.high) {
    if (!isGiven(n, "kernel_shape"))
      throw NodeError("attribute 'kernel_shape' is missing");
    IndexBuilder &indices = n.builder.indices;
    // Rounding up adds a window only if that starts inside the input.
    for (size_t i = 0; isSet(n, "ceil_mode") && i < taps.size(); ++i) {
      IndexExpr end = x.shape()[i + 1] + window.low[i], stride = window.strides[i];
      IndexExpr last = indices.min(indices.ceilDiv(end + stated[i] - window.spans[i], stride),
                                   indices.floorDiv(end - 1, stride));
      window.high[i] = n.builder.clampAtZero(last * stride + window.spans[i] - end);
      stated[i] = indices.min(stated[i], window.high[i]);
    }
  }

  bool isDilated() const { return window.spans != toShape(taps); }

  Tensor combine(BinaryKind kind, Tensor x) const { return combine(kind, x, window); }

  /// The number of elements in each window, with or without the padding that the node states.
  Tensor count(Tensor x, bool includesPadding) const {
    Shape plane = x.shape();
    plane.front() = plane.back() = 1;
    Window inner = window;
    for (size_t i = 0; includesPadding && i < taps.size(); ++i) {
      plane[i + 1] = plane[i + 1] + std::exchange(inner.low[i], 0) + stated[i];
      inner.high[i] = inner.high[i] - stated[i];
    }
    if (inner.low == inner.high && inner.low == Shape(taps.size(), 0))
      return sizeLike(x, product(toShape(taps)));
    return combine(BinaryKind::Add, full(x.builder(), x.type(), plane, 1), inner);
  }

  SmallVector<int64_t> taps;
  Window window;

private:
  /// A dilated window is combined one axis and one tap at a time.
  Tensor combine(BinaryKind kind, Tensor x, const Window &sliding) const {
    if (!isDilated())
      return reduceWindow(kind, x, taps, sliding);
    CoreBuilder &builder = x.builder();
    Shape counts = getWindowedShape(builder, x.shape(), taps, sliding);
    Tensor identity = identityOf(builder, kind, x.type());
    for (int64_t i = 0; i < std::ssize(taps); ++i) {
      if (taps[i] > 256)
        throw NodeError("a dilated window of more than 256 taps is not supported");
      Shape before(x.rank(), 0), after = before;
      std::tie(before[i + 1], after[i + 1]) = std::pair(sliding.low[i], sliding.high[i]);
      Tensor padded = pad(x, identity, before, after);
      for (int64_t tap = 0; tap < taps[i]; ++tap) {
        Tensor term =
            sliceAxis(padded, i + 1, tap * sliding.dilations[i], counts[i + 1], sliding.strides[i]);
        x = tap == 0 ? term : binary(kind, x, term);
      }
    }
    return x;
  }

  Shape stated;
};

} // namespace

/// `[outputs, inputs, taps...]` becomes `[taps..., inputs, outputs]`.
static Tensor readFilter(Node &n) {
  Tensor filter = n[1].withRank(n[0].rank(), "a filter");
  Shape shape = filter.shape();
  if (isGiven(n, "kernel_shape"))
    for (auto [size, stated] : llvm::zip(llvm::drop_begin(shape, 2),
                                         getSpatialList(n, "kernel_shape", filter.rank() - 2, 1)))
      n.builder.expectEqual(
          size, stated, "kernel_shape does not fit a filter of shape " + toString(filter.shape()));
  return widen(moveAxis(moveAxis(filter, 1, -1), 0, -1));
}

static int64_t getGroups(Node &n) {
  int64_t groups = n.getInt("group");
  if (groups < 1 || groups > INT32_MAX)
    throw NodeError("expected a group from 1 to 2^31, got " + Twine(groups));
  return groups;
}

static Tensor finishConvolution(Node &n, Tensor y) {
  if (Tensor bias = findInput(n, 2))
    y = y + spreadAlong(bias, y, -1, "a bias");
  return moveAxis(convert(y, n[0].type()), -1, 1);
}

static Tensor convolution(Node &n) {
  Tensor x = widen(readImage(n)), filter = readFilter(n);
  return finishConvolution(
      n, convolve(x, filter, Window(n, ArrayRef(filter.shape()).drop_back(2), x), getGroups(n)));
}

static Tensor transposedConvolution(Node &n) {
  Tensor x = widen(readImage(n)), filter = readFilter(n);
  int64_t count = x.rank() - 2;
  Window window(n, ArrayRef(filter.shape()).drop_back(2));
  SmallVector<int64_t> added = getSpatialList(n, "output_padding", count, 0);
  Shape image = x.shape(), none(x.rank(), 0), unreached = none;
  image.back() = filter.dim(-2) * getGroups(n);
  for (int64_t i = 0; i < count; ++i) {
    IndexExpr reached = (x.dim(i + 1) - 1) * window.strides[i] + window.spans[i];
    IndexExpr size = reached + added[i] - window.low[i] - window.high[i];
    if (isGiven(n, "output_shape") || getAutoPad(n).starts_with("SAME")) {
      size = isGiven(n, "output_shape") ? getSpatialList(n, "output_shape", count, 0)[i]
                                        : x.dim(i + 1) * window.strides[i];
      window.share(n, i, reached + added[i] - size);
    }
    window.high[i] = n.builder.clampAtZero(reached - window.low[i] - size);
    image[i + 1] = reached - window.low[i] - window.high[i];
    unreached[i + 1] = size - image[i + 1];
  }
  n.builder.expectValidShape(image);
  return finishConvolution(
      n, pad(convolveTransposed(x, filter, image, window, getGroups(n)), 0, none, unreached));
}

/// A depthwise convolution over time, which goes on from the last inputs of an earlier call.
static Outputs causalConvolution(Node &n) {
  Tensor x = n[0].withRank(3, "an input"), past = findInput(n, 3), filter = readFilter(n);
  Shape state{x.dim(0), x.dim(1), filter.dim(0) - 1};
  if (!x.dim(1).isConstant())
    throw NodeError("the number of channels must be known at compile time");
  Tensor all = concat(
      {past ? expectShape(past, state, "a state") : full(n.builder, x.type(), state, 0), x}, 2);
  Tensor y = finishConvolution(n, convolve(widen(moveAxis(all, 1, -1)), filter,
                                           {{1}, {1}, {0}, {0}}, x.dim(1).asDimension()));
  if (getChoice(n, "activation", {"none", "silu", "swish"}) != "none")
    y = apply(n, "onnx.Swish", y);
  return {y, sliceAxis(all, 2, x.dim(2), state[2])};
}

/// Where each maximum is in the whole input.
static Tensor locateMaxima(Node &n, Tensor x, const Pooling &pooling) {
  if (pooling.isDilated())
    throw NodeError("the indices of a dilated window are not supported");
  Tensor places = toInt64(findWindowExtremes(BinaryKind::Max, x, pooling.taps, pooling.window));
  if (isSet(n, "storage_order")) {
    Tensor rest = std::exchange(places, fullLike(places, 0));
    for (int64_t axis = x.rank() - 2; axis > 0; --axis) {
      Tensor size = sizeLike(rest, x.dim(axis));
      places = places * size + rest % size;
      rest = rest / size;
    }
  }
  Tensor plane = positions(n.builder, places.shape(), 0) * sizeLike(places, x.dim(-1)) +
                 positions(n.builder, places.shape(), x.rank() - 1);
  return places + plane * sizeLike(places, product(ArrayRef(n[0].shape()).drop_front(2)));
}

static Outputs maxPool(Node &n) {
  Tensor x = readImage(n);
  Pooling pooling(n, x);
  Outputs outputs = moveAxis(pooling.combine(BinaryKind::Max, x), -1, 1);
  if (n.getOp().getOutputs().size() > 1)
    outputs.push_back(moveAxis(locateMaxima(n, x, pooling), -1, 1));
  return outputs;
}

static Tensor averagePool(Node &n) {
  Tensor x = widen(expectFloats(readImage(n)));
  Pooling pooling(n, x);
  Tensor y = pooling.combine(BinaryKind::Add, x) / pooling.count(x, isSet(n, "count_include_pad"));
  return moveAxis(convert(y, n[0].type()), -1, 1);
}

static Tensor normPool(Node &n, function_ref<Tensor(Tensor)> addUp) {
  auto p = static_cast<double>(n.getInt("p"));
  Tensor powers = binary(BinaryKind::Pow, abs(widen(expectFloats(readImage(n)))), p);
  return moveAxis(convert(binary(BinaryKind::Pow, addUp(powers), 1 / p), n[0].type()), -1, 1);
}

/// Those of an image whose channels are last.
static SmallVector<int64_t> getSpatialAxes(Node &n) {
  return llvm::to_vector(llvm::seq<int64_t>(1, expectRankFrom(n[0], 3, "an input").rank() - 1));
}

void addWindows(Library &library) {
  std::string window = " {auto_pad, dilations, kernel_shape, pads, strides";
  library.add("Conv(X, W, Bias?) -> Y" + window + ", group = 1}", convolution);
  library.add("ConvTranspose(X, W, Bias?) -> Y" + window +
                  ", group = 1, output_padding, output_shape}",
              transposedConvolution);
  library.add(R"(CausalConvWithState(X, W, Bias?, State?) -> (Y, State) {activation = "none"})",
              causalConvolution);

  window += ", ceil_mode = 0";
  library.add("MaxPool(X) -> (Y, Indices)" + window + ", storage_order = 0}", maxPool);
  library.add("AveragePool(X) -> Y" + window + ", count_include_pad = 0}", averagePool);
  library.add("LpPool(X) -> Y" + window + ", p = 2}", [](Node &n) {
    return normPool(n, [&](Tensor x) { return Pooling(n, x).combine(BinaryKind::Add, x); });
  });
  library.add("GlobalLpPool(X) -> Y {p = 2}", [](Node &n) {
    return normPool(n, [&](Tensor x) { return sum(x, getSpatialAxes(n), true); });
  });
  library.add("GlobalAveragePool(X) -> Y",
              [](Node &n) { return moveAxis(mean(readImage(n), getSpatialAxes(n), true), -1, 1); });
  library.add("GlobalMaxPool(X) -> Y", [](Node &n) {
    return moveAxis(reduce(BinaryKind::Max, readImage(n), getSpatialAxes(n), true), -1, 1);
  });
}

} // namespace headrace::ops::onnx
