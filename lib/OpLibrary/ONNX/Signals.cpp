#include "Families.h"

#include <cmath>
#include <numbers>

namespace headrace::ops::onnx {

/// A transform is a product with a matrix, whose size grows with the square of the length.
static constexpr int64_t kMaxTransformLength = 4096;

namespace {

struct Transform {
  int64_t length;
  bool isInverse, isOneSided;

  /// `x` is `[..., samples, 1 or 2]`, for real or complex numbers.
  Tensor of(Tensor x) const {
    CoreBuilder &builder = x.builder();
    int64_t parts = x.dim(-1).asDimension();
    if (length < 1 || length > kMaxTransformLength)
      throw NodeError("expected a length from 1 to 4096 that is known at compile time");
    if (parts != 1 && parts != 2)
      throw NodeError("expected a last size of 1 or 2, got shape " + toString(x.shape()));
    bool givesReal = isInverse && isOneSided;
    int64_t half = length / 2 + 1, inputs = givesReal ? half : length;
    int64_t outputs = isOneSided && !isInverse ? half : length, resultParts = givesReal ? 1 : 2;
    Shape low(x.rank(), 0), high = low;
    IndexExpr kept = builder.indices.min(x.dim(-2), inputs);
    high[x.rank() - 2] = inputs - kept;
    x = pad(sliceAxis(widen(expectFloats(x)), -2, 0, kept), 0, low, high);

    Array matrix(RankedTensorType::get({inputs * parts, outputs * resultParts}, x.type()));
    for (int64_t j = 0, next = 0; j < inputs; ++j) {
      // Each frequency but the first and the middle one also stands for its mirror image.
      double gain = (givesReal && j != 0 && 2 * j != length ? 2.0 : 1.0) /
                    static_cast<double>(isInverse ? length : 1);
      for (int64_t from = 0; from < parts; ++from)
        for (int64_t k = 0; k < outputs; ++k)
          for (int64_t to = 0; to < resultParts; ++to)
            matrix.setFloat(next++,
                            gain * findCosine((isInverse ? 4 : -4) * j * k + (from - to) * length));
    }
    Shape shape(ArrayRef(x.shape()).drop_back(2));
    shape.append({outputs, resultParts});
    Tensor rows = collapse(x, x.rank() - 2, x.rank());
    return reshape(dot(rows, builder.constant(matrix.toAttribute()), rows.rank() - 1, 0), shape);
  }

  /// A turn has four times `length` steps, so that a right angle is exact.
  double findCosine(int64_t steps) const {
    steps = std::abs(steps) % (4 * length);
    if (steps % (2 * length) == length)
      return 0;
    return std::cos(std::numbers::pi / 2 * static_cast<double>(steps) /
                    static_cast<double>(length));
  }
};

} // namespace

static Tensor fourierTransform(Node &n) {
  Tensor stated = findInput(n, 1), where = findInput(n, 2);
  int64_t axis = where                ? n.builder.toInt(where, "the axis")
                 : isGiven(n, "axis") ? n.getInt("axis")
                 : getOpset(n) < 20   ? 1
                                      : -2;
  Tensor x = moveAxis(expectRankFrom(n[0], 2, "a signal"), axis, -2);
  Transform transform{x.dim(-2).asDimension(), isSet(n, "inverse"), isSet(n, "onesided")};
  if (stated)
    transform.length = n.builder.toInt(stated, "the length");
  else if (transform.isInverse && transform.isOneSided)
    transform.length = (x.dim(-2) * 2 - 2).asDimension();
  return convert(moveAxis(transform.of(x), -2, axis), n[0].type());
}

static Tensor shortTimeTransform(Node &n) {
  Tensor signal = widen(n[0].rank() == 2 ? expandDims(n[0], 2) : n[0].withRank(3, "a signal"));
  Tensor window = findInput(n, 2), stated = findInput(n, 3);
  IndexExpr hop = toSize(n[1], "the step");
  IndexExpr length = stated   ? n.builder.toInt(stated, "the length")
                     : window ? window.dim(0)
                              : signal.dim(1);
  n.builder.expectAtMost(1, hop, "the step must be positive");
  n.builder.expectAtMost(length, signal.dim(1), "the signal is shorter than a frame");
  Shape grid{n.builder.indices.floorDiv(signal.dim(1) - length, hop) + 1, length};
  Tensor starts = positions(n.builder, grid, 0);
  Tensor frames = gather(signal, starts * sizeLike(starts, hop) + positions(n.builder, grid, 1), 1);
  if (window)
    frames = frames * spreadAlong(window, frames, 2, "a window");
  return convert(Transform{length.asDimension(), false, isSet(n, "onesided")}.of(frames),
                 n[0].type());
}

void addSignals(Library &library) {
  library.add("DFT(X, Length?, Axis?) -> Y {axis, inverse = 0, onesided = 0}", fourierTransform);
  library.add("STFT(X, Step, Window?, Length?) -> Y {onesided = 1}", shortTimeTransform);
  auto addWindow = [&](StringRef name, double constant, double first, double second) {
    library.add((name + "Window(Size) -> Y {output_datatype = 1, periodic = 1}").str(),
                [=](Node &n) {
                  IndexExpr size = toSize(n[0], "the size");
                  n.builder.expectValidShape(size);
                  Tensor steps = iota(n.builder, n.builder.ir.getF64Type(), size);
                  Tensor angle = steps * (2 * std::numbers::pi) /
                                 sizeLike(steps, size - (isSet(n, "periodic") ? 0 : 1));
                  return convert(constant - first * unary(UnaryKind::Cos, angle) +
                                     second * unary(UnaryKind::Cos, angle * 2),
                                 getDataType(n, "output_datatype"));
                });
  };
  addWindow("Hann", 0.5, 0.5, 0);
  addWindow("Hamming", 25.0 / 46, 21.0 / 46, 0);
  addWindow("Blackman", 0.42, 0.5, 0.08);
}

} // namespace headrace::ops::onnx
