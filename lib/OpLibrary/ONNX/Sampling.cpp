#include "Families.h"

#include <cmath>

namespace headrace::ops::onnx {

static Tensor roundUpward(Tensor x) { return unary(UnaryKind::Ceil, x); }

/// The weight of a pixel at `distance`, for the linear kernel or for Keys' with the parameter `a`.
static Tensor weighDistance(Tensor distance, std::optional<double> a) {
  Tensor d = abs(distance);
  if (!a)
    return maximum(1 - d, 0);
  return select(d <= 1, ((*a + 2) * d - (*a + 3)) * d * d + 1,
                select(d < 2, (((d - 5) * d + 8) * d - 4) * *a, 0));
}

static std::optional<double> findNumber(Tensor scalar) {
  std::optional<Array> known = scalar.builder().getConstant(scalar);
  return known ? std::optional(known->getFloat(0)) : std::nullopt;
}

static Tensor fromReal(Tensor x, Type type) {
  if (type.isInteger(8))
    x = type.isUnsignedInteger() ? maximum(minimum(x, 255), 0) : maximum(minimum(x, 127), -128);
  return convert(type.isFloat() ? x : unary(UnaryKind::RoundEven, x), type);
}

namespace {

/// How a resize changes one axis. Its numbers are float32 scalars.
struct Stretch {
  int64_t axis;
  IndexExpr size;
  /// The scale is their quotient, which would round. `length` is `size` before it is rounded.
  Tensor larger, smaller, length;
  /// The part of the axis to read, from 0 to 1, if the mode crops.
  Tensor start, end;
};

class Resizer {
public:
  explicit Resizer(Node &n)
      : n(n), builder(n.builder), isOld(getOpset(n) < 11 || n.getOpType().ends_with("Upsample")),
        mode(getChoice(n, "mode", {"nearest", "linear", "cubic"})),
        mapping(isOld ? "asymmetric"
                      : getChoice(n, "coordinate_transformation_mode",
                                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                   "align_corners", "asymmetric", "tf_half_pixel_for_nn",
                                   "tf_crop_and_resize"})) {}

  Tensor run() {
    Tensor x = n[0];
    if (mode != "nearest")
      x = x.type().isFloat() ? widen(x) : toFloat32(x);
    SmallVector<std::pair<int64_t, Tensor>> insides;
    // The later axes go first, since the passes along the earlier ones read whole rows.
    SmallVector<Stretch, 0> stretches = plan();
    for (const Stretch &stretch : llvm::reverse(stretches)) {
      if (!stretch.start && stretch.size == x.dim(stretch.axis) &&
          (stretch.larger.getValue() == stretch.smaller.getValue() ||
           findNumber(stretch.larger / stretch.smaller) == 1))
        continue;
      builder.expectValidShape(stretch.size);
      builder.expectAtMost(builder.indices.min(stretch.size, 1), x.dim(stretch.axis),
                           "cannot resize an empty axis");
      Tensor at = locate(stretch, number(x.dim(stretch.axis)));
      if (stretch.start)
        insides.emplace_back(stretch.axis, (at >= 0) & (at <= number(x.dim(stretch.axis) - 1)));
      x = mode == "nearest" ? gather(x, toInt64(round(at, stretch)), stretch.axis)
                            : blend(x, at, stretch);
    }
    builder.expectValidShape(x.shape());
    for (auto [axis, isInside] : insides)
      x = select(broadcastInto(isInside, axis, x.shape()), x, n.getFloat("extrapolation_value"));
    return mode == "nearest" ? x : fromReal(x, n[0].type());
  }

private:
  Tensor number(const IndexExpr &size) {
    return sizeAsScalar(builder, size, builder.ir.getF32Type());
  }
  static Tensor pick(Tensor vector, int64_t i) {
    return toFloat32(toScalar(sliceAxis(vector, 0, i, 1)));
  }

  Tensor findList(size_t position, int64_t count, StringRef role) {
    Tensor list = findInput(n, position);
    return list && product(list.shape()) != 0 ? expectShape(list, {count}, role) : Tensor();
  }

  Stretch scaleAxis(int64_t axis, Tensor scale, double rounding) {
    IndexExpr from = n[0].dim(axis);
    Tensor length = number(from) * scale;
    double known = findNumber(scale).value_or(0.5);
    builder.assertAll((scale > 0) & (length < 0x1p40), "a scale is not positive, or is too large");
    IndexExpr size = known == std::floor(known) && known > 0 && known < INT32_MAX
                         ? from * static_cast<int64_t>(known)
                         : toSize(length + rounding, "a size");
    return {axis, size, scale, builder.scalar(1, scale.type()), length};
  }

  SmallVector<Stretch, 0> plan() {
    SmallVector<int64_t> axes = findAxes(n, 4, n[0].rank()).value_or(allAxes(n[0]));
    int64_t count = std::ssize(axes);
    Tensor scales = findList(isOld ? 1 : 2, count, "scales"), sizes = findList(3, count, "sizes");
    if (!scales == !sizes)
      throw NodeError("expected either scales or sizes");
    SmallVector<Stretch, 0> stretches;
    for (int64_t i = 0; scales && i < count; ++i)
      stretches.push_back(scaleAxis(axes[i], pick(scales, i), 0));
    for (auto [axis, size] :
         llvm::zip(axes, sizes ? builder.toSizes(sizes, "the sizes") : Shape())) {
      Tensor length = number(size);
      stretches.push_back(
          {axis, size, length, size == n[0].dim(axis) ? length : number(n[0].dim(axis)), length});
    }
    StringRef policy =
        getChoice(n, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (sizes && policy != "stretch") {
      Tensor scale = stretches.front().larger / stretches.front().smaller;
      for (const Stretch &stretch : stretches)
        scale = binary(policy == "not_larger" ? BinaryKind::Min : BinaryKind::Max, scale,
                       stretch.larger / stretch.smaller);
      for (Stretch &stretch : stretches)
        stretch = scaleAxis(stretch.axis, scale, 0.5);
    }
    if (mapping != "tf_crop_and_resize")
      return stretches;
    Tensor region = findList(1, 2 * count, "a region");
    if (!region)
      throw NodeError("tf_crop_and_resize needs a region");
    for (int64_t i = 0; i < count; ++i)
      std::tie(stretches[i].start, stretches[i].end) =
          std::pair(pick(region, i), pick(region, count + i));
    return stretches;
  }

  /// Where each new pixel lies among the `from` old ones.
  Tensor locate(const Stretch &stretch, Tensor from) {
    Tensor steps = iota(builder, from.type(), stretch.size), length = stretch.length;
    auto unscale = [&](Tensor x) { return x * stretch.smaller / stretch.larger; };
    if (mapping == "asymmetric" || mapping == "tf_half_pixel_for_nn")
      return unscale(mapping == "asymmetric" ? steps : steps + 0.5);
    if (mapping == "align_corners")
      return select(length > 1, steps * (from - 1) / (length - 1), 0);
    if (mapping == "tf_crop_and_resize")
      return select(length > 1,
                    stretch.start * (from - 1) +
                        steps * (stretch.end - stretch.start) * (from - 1) / (length - 1),
                    (stretch.start + stretch.end) * 0.5 * (from - 1));
    Tensor at = unscale(steps + 0.5) - 0.5;
    if (mapping == "half_pixel_symmetric")
      return at + from * 0.5 * (1 - number(stretch.size) / length);
    return mapping == "half_pixel" ? at : select(number(stretch.size) > 1, at, 0);
  }

  Tensor round(Tensor at, const Stretch &stretch) {
    if (isOld)
      return select(stretch.larger < stretch.smaller, roundUpward(at), floor(at));
    StringRef rule =
        getChoice(n, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    if (rule.starts_with("round"))
      return rule.ends_with("floor") ? roundUpward(at - 0.5) : floor(at + 0.5);
    return rule == "floor" ? floor(at) : roundUpward(at);
  }

  /// Against aliasing, a shrinking axis widens the kernel.
  double getNarrowing(const Stretch &stretch) {
    if (!isSet(n, "antialias"))
      return 1;
    std::optional<double> scale = findNumber(stretch.larger / stretch.smaller);
    if (!scale)
      throw NodeError(
          "with antialias, the scale must be known at compile time, but depends on the inputs");
    if (!(*scale >= 1.0 / 256))
      throw NodeError("with antialias, a scale below 1/256 is not supported");
    return std::min(*scale, 1.0);
  }

  Tensor blend(Tensor x, Tensor at, const Stretch &stretch) {
    double narrowing = getNarrowing(stretch);
    auto keys = mode == "cubic" ? std::optional(n.getFloat("cubic_coeff_a")) : std::nullopt;
    auto reach = static_cast<int>(std::ceil((keys ? 2 : 1) / narrowing));
    SmallVector<std::pair<Tensor, Tensor>> taps;
    Tensor total = fullLike(at, 0), result;
    for (int tap = 1 - reach; tap <= reach; ++tap) {
      Tensor place = floor(at) + tap, weight = weighDistance((place - at) * narrowing, keys);
      if (isSet(n, "exclude_outside"))
        weight = select((place >= 0) & (place < number(x.dim(stretch.axis))), weight, 0);
      taps.emplace_back(toInt64(place), weight);
      total = total + weight;
    }
    for (auto [place, weight] : taps) {
      Tensor term = gather(x, place, stretch.axis);
      term = term * spreadAlong(weight / total, term, stretch.axis, "weights");
      result = result ? result + term : term;
    }
    return result;
  }

  Node &n;
  CoreBuilder &builder;
  bool isOld;
  StringRef mode, mapping;
};

/// A pixel's place along the axes so far, as a position in the flattened image, and its share.
struct GridTap {
  Tensor place, weight, isInside;
};

} // namespace

/// Folds `x` into [low, high] as two mirrors would.
static Tensor reflectInto(Tensor x, Tensor low, Tensor high) {
  Tensor span = high - low, rest = abs(x - low) % (span * 2);
  return select(span > 0, low + minimum(rest, span * 2 - rest), low);
}

/// `unit` runs from -1 to 1 along an axis of `size` pixels.
static SmallVector<GridTap> findGridTaps(Node &n, Tensor unit, const IndexExpr &size) {
  StringRef mode = getChoice(n, "mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  StringRef padding = getChoice(n, "padding_mode", {"zeros", "border", "reflection"});
  Tensor last = sizeLike(unit, size - 1),
         low = n.builder.scalar(isSet(n, "align_corners") ? 0 : -0.5, unit.type());
  Tensor high = last - low, at = low + (unit + 1) * 0.5 * (high - low);
  auto keys = mode.ends_with("cubic") ? std::optional(-0.75) : std::nullopt;
  if (mode == "nearest")
    at = unary(UnaryKind::RoundEven, at);
  SmallVector<GridTap> taps;
  for (int tap = keys ? -1 : 0; tap <= (keys ? 2 : mode == "nearest" ? 0 : 1); ++tap) {
    Tensor place = floor(at) + tap, weight = weighDistance(place - at, keys);
    if (padding == "reflection")
      place = reflectInto(place, low, high);
    Tensor clamped = select(place > 0, minimum(place, last), 0);
    taps.push_back(
        {toInt64(clamped), weight, equal(clamped, padding == "zeros" ? place : clamped)});
  }
  return taps;
}

static Tensor sampleGrid(Node &n) {
  Tensor x = moveAxis(expectRankFrom(n[0], 3, "an input"), 1, -1);
  int64_t rank = x.rank(), spatial = rank - 2;
  if (spatial > 3)
    throw NodeError("more than 3 spatial dimensions are not supported");
  Tensor grid = widen(expectFloats(n[1]).withRank(rank, "a grid"));
  n.builder.expectEqual(grid.dim(-1), spatial,
                        "expected " + Twine(spatial) + " coordinates for each point");
  SmallVector<GridTap> taps;
  for (int64_t i = 0; i < spatial; ++i) {
    // The first coordinate is along the last axis.
    Tensor unit = squeeze(sliceAxis(grid, -1, spatial - 1 - i, 1), -1);
    SmallVector<GridTap> own = findGridTaps(n, unit, x.dim(1 + i));
    if (i == 0)
      taps = own;
    for (const GridTap &outer : i == 0 ? SmallVector<GridTap>() : std::exchange(taps, {}))
      for (const GridTap &inner : own)
        taps.push_back({outer.place * sizeLike(inner.place, x.dim(1 + i)) + inner.place,
                        outer.weight * inner.weight, outer.isInside & inner.isInside});
  }
  Tensor pixels = collapse(x, 1, rank - 1), result;
  for (const GridTap &tap : taps) {
    Tensor term = gather(pixels, tap.place, 1, 1);
    if (taps.size() > 1)
      term = convert(term, grid.type()) * expandDims(tap.weight, -1);
    term = select(expandDims(tap.isInside, -1), term, 0);
    result = result ? result + term : term;
  }
  return moveAxis(convert(result, x.type()), -1, 1);
}

void addSampling(Library &library) {
  library.add(R"(Resize|Upsample(X, Region?, Scales?, Sizes?) -> Y {antialias = 0, axes, )"
              R"(coordinate_transformation_mode = "half_pixel", cubic_coeff_a = -0.75 : f32, )"
              R"(exclude_outside = 0, extrapolation_value = 0.0 : f32, )"
              R"(keep_aspect_ratio_policy = "stretch", mode = "nearest", )"
              R"(nearest_mode = "round_prefer_floor"})",
              [](Node &n) { return Resizer(n).run(); });
  library.add(
      R"(GridSample(X, Grid) -> Y {align_corners = 0, mode = "linear", padding_mode = "zeros"})",
      sampleGrid);
}

} // namespace headrace::ops::onnx
