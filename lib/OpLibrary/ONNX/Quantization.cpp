#include "Families.h"

#include <cmath>

namespace headrace::ops::onnx {

/// A scale or a zero point has one entry, one for each index along `axis`, or one for each block.
static Tensor spreadParameter(Tensor parameter, Tensor x, int64_t axis, int64_t block = 0) {
  parameter = convert(parameter, x.type());
  if (product(parameter.shape()) == 1)
    return toScalar(parameter);
  if (block <= 0)
    return parameter.rank() == 1 ? spreadAlong(parameter, x, axis, "a scale or zero point")
                                 : broadcastTo(parameter, x.shape());
  Shape shape = x.shape();
  shape[x.normalize(axis)] = x.builder().indices.ceilDiv(x.dim(axis), block);
  return gather(expectShape(parameter, shape, "a scale or zero point"),
                positions(x.builder(), x.dim(axis)) / static_cast<double>(block), axis);
}

/// Rounds `steps`, adds the zero point and saturates.
static Tensor roundInto(Tensor steps, Operand zero, Type type) {
  if (!type.isInteger() || type.getIntOrFloatBitWidth() > 16)
    throw NodeError("cannot quantize to " + dfg::getTypeName(type));
  double count = std::ldexp(1, static_cast<int>(type.getIntOrFloatBitWidth()));
  double low = type.isUnsignedInteger() ? 0 : -count / 2;
  Tensor rounded = unary(UnaryKind::RoundEven, select(equal(steps, steps), steps, 0)) + zero;
  return convert(maximum(minimum(rounded, low + count - 1), low), type);
}

static Tensor quantize(Node &n) {
  Tensor x = convert(n[0], getDataType(n, "precision", expectFloats(n[1]).type()));
  Tensor zero = findInput(n, 2);
  int64_t axis = n.getInt("axis"), block = n.getInt("block_size");
  Tensor steps = widen(x / spreadParameter(n[1], x, axis, block));
  Type type = zero ? zero.type() : n.builder.ir.getIntegerType(8, false);
  return roundInto(steps, zero ? Operand(spreadParameter(zero, steps, axis, block)) : Operand(0),
                   getDataType(n, "output_dtype", type));
}

static Tensor center(Tensor x, Tensor zero, int64_t axis, int64_t block = 0) {
  x = convert(x, x.builder().ir.getI32Type());
  return zero ? x - spreadParameter(zero, x, axis, block) : x;
}

static Tensor dequantize(Node &n) {
  int64_t axis = n.getInt("axis"), block = n.getInt("block_size");
  Tensor steps = toFloat32(center(n[0], findInput(n, 2), axis, block));
  return convert(steps * spreadParameter(n[1], steps, axis, block),
                 getDataType(n, "output_dtype", n[1].type()));
}

static Outputs quantizeByRange(Node &n) {
  Tensor x = toFloat32(n[0]);
  Type byte = n.builder.ir.getIntegerType(8, false);
  Tensor low = minimum(reduce(BinaryKind::Min, x, allAxes(x)), 0);
  Tensor span = maximum(reduce(BinaryKind::Max, x, allAxes(x)), 0) - low;
  Tensor scale = select(equal(span, 0), 1, span / 255), zero = roundInto(-low / scale, 0, byte);
  return {roundInto(x / scale, toFloat32(zero), byte), scale, zero};
}

static Tensor multiplyIntegers(Node &n, Tensor a, Tensor aZero, Tensor b, Tensor bZero) {
  return apply(n, "onnx.MatMul", {center(a, aZero, -2), center(b, bZero, -1)});
}

static Tensor convolveIntegers(Node &n, Tensor x, Tensor xZero, Tensor w, Tensor wZero) {
  return apply(n, "onnx.Conv", {center(x, xZero, 1), center(w, wZero, 0)},
               n.getAttributes().getValue());
}

static Tensor requantize(Node &n, Tensor sums, int64_t firstAxis, int64_t secondAxis) {
  sums = toFloat32(sums);
  Tensor scale = spreadParameter(n[1], sums, firstAxis) * spreadParameter(n[4], sums, secondAxis) /
                 spreadParameter(n[6], sums, firstAxis);
  return roundInto(sums * scale, spreadParameter(n[7], sums, firstAxis), n[7].type());
}

void addQuantization(Library &library) {
  std::string spread = " -> Y {axis = 1, block_size = 0, output_dtype";
  library.add("QuantizeLinear(X, Scale, Zero?)" + spread + ", precision, saturate}", quantize);
  library.add("DequantizeLinear(X, Scale, Zero?)" + spread + "}", dequantize);
  library.add("DynamicQuantizeLinear(X) -> (Y, Scale, Zero)", quantizeByRange);

  std::string window = " -> Y {auto_pad, dilations, group = 1, kernel_shape, pads, strides}";
  library.add("MatMulInteger(A, B, AZero?, BZero?) -> Y", [](Node &n) {
    return multiplyIntegers(n, n[0], findInput(n, 2), n[1], findInput(n, 3));
  });
  library.add("ConvInteger(X, W, XZero?, WZero?)" + window, [](Node &n) {
    return convolveIntegers(n, n[0], findInput(n, 2), n[1], findInput(n, 3));
  });
  library.add("QLinearMatMul(A, AScale, AZero, B, BScale, BZero, Scale, Zero) -> Y", [](Node &n) {
    return requantize(n, multiplyIntegers(n, n[0], n[2], n[3], n[5]), -2, -1);
  });
  library.add(
      "QLinearConv(X, XScale, XZero, W, WScale, WZero, Scale, Zero, Bias?)" + window, [](Node &n) {
        Tensor sums = convolveIntegers(n, n[0], n[2], n[3], n[5]), bias = findInput(n, 8);
        return requantize(n, bias ? sums + spreadAlong(bias, sums, 1, "a bias") : sums, 1, 1);
      });
}

} // namespace headrace::ops::onnx
