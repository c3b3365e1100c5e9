// Each function reduces its argument to a small range and sums a series there. They pass NaN
// through by comparing in the direction that is false for it.
#include "VectorMath.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numbers>

namespace headrace::cpu {

using std::numbers::ln2;
using std::numbers::pi;

/// The sum of `coefficient(i) * x^i` for `i` below `count`.
static Number series(Number x, int count, function_ref<double(int)> coefficient) {
  Number sum = Number(coefficient(count - 1)).like(x);
  for (int i = count - 2; i >= 0; --i)
    sum = multiplyAdd(sum, x, coefficient(i));
  return sum;
}

static double inverseFactorial(int n) { return 1 / std::tgamma(n + 1); }
static double alternate(int i) { return i % 2 == 0 ? 1 : -1; }
static Number atMost(Number x, double limit) { return select(x > limit, limit, x); }
static Number atLeast(Number x, double limit) { return select(x < limit, limit, x); }
static Number widen(Number x) { return x.to<arith::ExtFOp>(x.getBuilder().getF64Type()); }
static Number narrow(Number x) { return x.to<arith::TruncFOp>(x.getBuilder().getF32Type()); }
static int getFractionBits(Number x) { return x.getElementType().isF64() ? 52 : 23; }

namespace {

/// The integer nearest to `x * factor`. Adding a large number rounds it into the low bits.
struct Rounded {
  Rounded(Number x, double factor) {
    Number shift = Number(std::ldexp(1.5, getFractionBits(x))).like(x);
    Number shifted = multiplyAdd(x, factor, shift);
    number = shifted - shift;
    integer = toBits(shifted) - toBits(shift);
  }
  Number number = 0, integer = 0;
};

/// exp(x) is 2^exponent * (1 + fraction).
struct Exponential {
  explicit Exponential(Number x) {
    Rounded n(x, 1 / ln2);
    // The first part of ln 2 is short, so that its multiples are exact.
    constexpr double kLn2Head = 355.0 / 512;
    Number r = multiplyAdd(n.number, kLn2Head - ln2, multiplyAdd(n.number, -kLn2Head, x));
    int terms = x.getElementType().isF64() ? 8 : 6;
    fraction =
        multiplyAdd(r * r, series(r, terms, [](int i) { return inverseFactorial(i + 2); }), r);
    exponent = n.integer;
    power = n.number;
  }
  /// `power` is the exponent as a float.
  Number exponent = 0, power = 0, fraction = 0;
};

} // namespace

static Number powerOfTwo(Number exponent, Number like) {
  int bias = like.getElementType().isF64() ? 1023 : 127;
  return fromBits((exponent + bias) << getFractionBits(like), like.getElementType());
}

Number approximateExp(Number x, bool hasScaling) {
  Exponential e(atMost(atLeast(x, -104), 89));
  if (auto vector = dyn_cast<VectorType>(x.getValue().getType());
      hasScaling && vector && vector.getNumElements() == 16) {
    ImplicitLocOpBuilder &ir = x.getBuilder();
    constexpr int kCurrentRounding = 4;
    Value mantissa = (e.fraction + 1).getValue();
    std::array<Value, 5> arguments{mantissa, e.power.getValue(), mantissa,
                                   arith::ConstantIntOp::create(ir, -1, 16),
                                   arith::ConstantIntOp::create(ir, kCurrentRounding, 32)};
    return {ir, LLVM::CallIntrinsicOp::create(
                    ir, vector, ir.getStringAttr("llvm.x86.avx512.mask.scalef.ps.512"), arguments)
                    .getResult(0)};
  }
  // Two factors reach the subnormal numbers and infinity, which one cannot.
  Number half = ((e.exponent + 256) >> 1) - 128;
  return (e.fraction + 1) * powerOfTwo(half, x) * powerOfTwo(e.exponent - half, x);
}

Number approximateExpm1(Number x) {
  Exponential e(atMost(atLeast(x, -20), 89));
  Number half = powerOfTwo(e.exponent - 1, x);
  return select(abs(x) < 0x1p-30, x, multiplyAdd(half, e.fraction, half - 0.5) * 2);
}

/// For an odd function that rounds to one from `limit` on: `x` times a ratio of polynomials in its
/// square, fitted for the least largest relative error.
static Number approximateSigmoidal(Number x, double limit, ArrayRef<double> above,
                                   ArrayRef<double> below) {
  x = atMost(atLeast(x, -limit), limit);
  Number square = x * x;
  auto evaluate = [&](ArrayRef<double> fit) {
    return series(square, static_cast<int>(fit.size()), [&](int i) { return fit[i]; });
  };
  Number numerator = x * evaluate(above);
  return atMost(atLeast(numerator / evaluate(below), -1), 1);
}

Number approximateTanh(Number x) {
  return approximateSigmoidal(x, 9, {1, 0.133810297, 0.00349559216, 2.06091427e-05, 1.33547369e-08},
                              {1, 0.467143446, 0.025876997, 0.000328564114, 7.77659125e-07});
}

/// The logarithm of `x * 2^exponentOffset` for a positive, normal `x`.
static Number logOfNormal(Number x, Number exponentOffset) {
  Type type = x.getElementType();
  int fractionBits = getFractionBits(x);
  // Measuring from the square root of a half leaves a mantissa around one.
  Number origin = toBits(Number(std::numbers::sqrt2 / 2).like(x));
  Number distance = toBits(x) - origin;
  Number exponent = distance.make<arith::ShRSIOp>(distance.getValue(),
                                                  Number(fractionBits).like(distance).getValue());
  Number f = fromBits(toBits(x) - (exponent << fractionBits), type) - 1;
  if (type.isF64())
    exponent = exponent.to<arith::TruncIOp>(x.getBuilder().getI32Type());
  Number s = f / (f + 2), square = s * s;
  Number tail =
      square * series(square, type.isF64() ? 7 : 4, [](int i) { return 2.0 / (2 * i + 3); });
  return multiplyAdd(exponent.to<arith::SIToFPOp>(type) + exponentOffset, ln2,
                     multiplyAdd(s, tail - f, f));
}

/// Sets the logarithm of zero, infinity, NaN and the negative numbers.
static Number withLogLimits(Number x, Number result) {
  result = select(x < HUGE_VAL, result, x);
  return select(x < 0, NAN, select(equal(x, 0), -HUGE_VAL, result));
}

Number approximateLog(Number x) {
  Number isSubnormal = x < 0x1p-126;
  Number scaled = select(isSubnormal, x * 0x1p24, x);
  return withLogLimits(x, logOfNormal(scaled, select(isSubnormal, -24, Number(0).like(x))));
}

Number approximateLog1p(Number x) {
  Number u = x + 1;
  // The second term restores what rounding 1 + x lost.
  Number logarithm = logOfNormal(u, 0);
  Number result = logarithm + (x - (u - 1)) / u;
  return select(equal(u, 1), x, withLogLimits(u, result));
}

Number approximateSin(Number x, bool isCos) {
  Number wide = widen(x);
  Rounded quarters(wide, 2 / pi);
  // Half of pi, as a head of 33 bits and the rest.
  constexpr double kHead = 0x1.921fb544p0, kRest = 0x1.0b4611a626331p-34;
  Number r =
      narrow(multiplyAdd(quarters.number, -kRest, multiplyAdd(quarters.number, -kHead, wide)));
  Number quadrant =
      quarters.integer.to<arith::TruncIOp>(x.getBuilder().getI32Type()) + (isCos ? 1 : 0);
  Number square = r * r;
  Number sine =
      r * series(square, 5, [](int i) { return alternate(i) * inverseFactorial(2 * i + 1); });
  Number cosine = series(square, 6, [](int i) { return alternate(i) * inverseFactorial(2 * i); });
  Number magnitude = select(equal(quadrant & 1, 0), sine, cosine);
  Number result = select(equal(quadrant & 2, 0), magnitude, magnitude * -1);
  return orLibm(result, abs(x) > 0x1p20, isCos ? "cosf" : "sinf", x);
}

/// erfc(x) for `x` that is not negative: exp(-x^2) times a least-squares fit in 2 / (2 + x).
static Number erfcOfPositive(Number x) {
  constexpr std::array kFit{0.510791372,  0.687160841,  0.558939131,  0.145749596,  -0.171870809,
                            -0.103145842, 0.0954723788, 0.0490296434, -0.0601323999};
  x = atMost(x, 10.1);
  Number t = 2 / (x + 2);
  Number fit = t * series(t - 0.5, kFit.size(), [&](int i) { return kFit[i]; });
  // The head's square is exact, and the exponential of the small rest is a short series.
  Number head = fromBits(toBits(x) & -4096, x.getElementType());
  Number rest = (head - x) * (head + x);
  fit = fit * series(rest, 5, inverseFactorial);
  return fit * approximateExp(head * head * -1);
}

Number approximateErfc(Number x) {
  Number tail = erfcOfPositive(abs(x));
  return select(x < 0, 2 - tail, tail);
}

Number approximateErf(Number x) {
  return approximateSigmoidal(
      x, 3.92, {1.12837911, 0.189719409, 0.0514986217, 0.00358114811, 0.000230381484},
      {1, 0.50146687, 0.112799861, 0.0144266561, 0.00105381745, 2.31595332e-05, -1.12210159e-07});
}

Number approximateAtan2(Number y, Number x) {
  Number run = abs(x), rise = abs(y), isSteep = rise > run;
  Number low = select(isSteep, run, rise), high = select(isSteep, rise, run);
  Number slope = select(equal(low, high), select(equal(low, 0), low, 1), low / high);
  Number isLarge = slope > std::numbers::sqrt2 - 1;
  Number z = select(isLarge, (slope - 1) / (slope + 1), slope);
  Number angle = z * series(z * z, 9, [](int i) { return alternate(i) / (2 * i + 1); });
  angle = select(isLarge, angle + pi / 4, angle);
  angle = select(isSteep, pi / 2 - angle, angle);
  return copySign(select(toBits(x) < 0, pi - angle, angle), y);
}

/// The logarithm and its product with `y` need more digits than the result has.
Number approximatePow(Number x, Number y) {
  Number base = widen(abs(x));
  Number logarithm = withLogLimits(base, logOfNormal(base, 0));
  Number product = logarithm * widen(y);
  Exponential e(atMost(atLeast(product, -200), 200));
  Number magnitude = narrow((e.fraction + 1) * powerOfTwo(e.exponent, base));
  magnitude = select(equal(abs(x), 1) & equal(abs(y), HUGE_VAL), 1, magnitude);

  auto isWhole = [](Number n) { return equal(n.make<math::RoundEvenOp>(n.getValue()), n); };
  Number isInteger = isWhole(y), isEven = isWhole(y * 0.5);
  Number signedResult = select(isEven, magnitude, copySign(magnitude, x));
  Number undefined = select((x < 0) & (x > -HUGE_VAL), NAN, magnitude);
  return select(equal(y, 0) | equal(x, 1), 1, select(isInteger, signedResult, undefined));
}

/// In double precision the quotient is right, and its product exact, while it is below 2^28.
Number computeFmod(Number x, Number y) {
  Number dividend = widen(x), divisor = widen(y), quotient = dividend / divisor;
  Number whole = quotient.make<math::TruncOp>(quotient.getValue());
  Number remainder = copySign(narrow(dividend - whole * divisor), x);
  return orLibm(select(abs(x) < abs(y), x, remainder), abs(quotient) > 0x1p28, "fmodf", {x, y});
}

} // namespace headrace::cpu
