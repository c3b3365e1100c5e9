#include "Lanes.h"

#include <cfenv>
#include <cmath>

namespace headrace::sim {

float decodeHalf(uint16_t bits, bool isBrain) {
  return isBrain ? fromBits<float>(uint64_t{bits} << 16)
                 : static_cast<float>(std::bit_cast<_Float16>(bits));
}

uint16_t encodeHalf(double value, bool isBrain) {
  if (std::isnan(value))
    return 0x7FFF;
  // Rounded here to the type's last place, so that the conversions below are exact or overflow.
  int exponent = 0;
  std::frexp(value, &exponent);
  int lastPlace = isBrain ? std::max(exponent, -125) - 8 : std::max(exponent, -13) - 11;
  auto rounded =
      static_cast<float>(std::ldexp(std::nearbyint(std::ldexp(value, -lastPlace)), lastPlace));
  return isBrain ? toBits(rounded) >> 16 : std::bit_cast<uint16_t>(static_cast<_Float16>(rounded));
}

Action withRounding(const Statement &s, Action action) {
  auto names = [&](std::string_view mode) { return s.has(mode) || s.has(std::string(mode) + "i"); };
  int mode = names("rz")   ? FE_TOWARDZERO
             : names("rm") ? FE_DOWNWARD
             : names("rp") ? FE_UPWARD
                           : FE_TONEAREST;
  if (mode == FE_TONEAREST || !action)
    return action;
  return [mode, action = std::move(action)](Warp &warp, Mask mask) {
    std::fesetround(mode);
    action(warp, mask);
    std::fesetround(FE_TONEAREST);
  };
}

template <typename T>
static T flush(T x) {
  return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(T{0}, x) : x;
}

template <typename T, size_t>
using Repeated = T;

/// `function` takes `Count` floats or doubles, and gives one of them or a bool.
template <size_t Count, typename Function>
static Action computeFloats(const Statement &s, Function function) {
  Type type(s.words.back());
  return [&]<size_t... I>(std::index_sequence<I...>) -> Action {
    constexpr bool kTests =
        std::is_same_v<std::invoke_result_t<Function, Repeated<float, I>...>, bool>;
    if (type.bits == 64)
      return compute<Repeated<double, I>...>(s, function);
    if (type.bits == 32 && !s.has("ftz") && !s.has("sat"))
      return compute<Repeated<float, I>...>(s, function);

    bool isBrain = type.kind == "bf", flushes = s.has("ftz"), saturates = s.has("sat");
    auto computePart = [=](unsigned shift, auto... bits) -> uint64_t {
      auto tidy = [&](float x) { return flushes ? flush(x) : x; };
      auto result = function(
          tidy(type.bits == 32 ? fromBits<float>(bits) : decodeHalf(bits >> shift, isBrain))...);
      if constexpr (kTests) {
        return result;
      } else {
        result = saturates ? std::fmin(std::fmax(tidy(result), 0.0F), 1.0F) : tidy(result);
        return type.bits == 32 ? toBits(result) : uint64_t{encodeHalf(result, isBrain)} << shift;
      }
    };
    if (kTests && type.isPair) {
      Statement low = s, high = s;
      low.operands[0] = {kCarry};
      high.operands[0] = {s.operands[0].at(1)};
      return [=, first = compute<Repeated<uint64_t, I>...>(low, std::bind_front(computePart, 0)),
              second = compute<Repeated<uint64_t, I>...>(high, std::bind_front(computePart, 16)),
              dest = s[0]](Warp &warp, Mask mask) {
        first(warp, mask);
        second(warp, mask);
        forEachLane(mask, [&](unsigned lane) { warp[dest][lane] = warp[kCarry][lane]; });
      };
    }
    return compute<Repeated<uint64_t, I>...>(s, [=](auto... bits) {
      return computePart(0, bits...) | (type.isPair ? computePart(16, bits...) : 0);
    });
  }(std::make_index_sequence<Count>());
}

static Action decodeFloatComparison(const Statement &s) {
  std::string_view kind = s.words.at(1), order = kind.substr(0, 2);
  bool isNumber = kind == "num", ifNan = kind == "nan" || kind.substr(2) == "u";
  bool ifLess = isNumber || order == "lt" || order == "le" || order == "ne";
  bool ifGreater = isNumber || order == "gt" || order == "ge" || order == "ne";
  bool ifEqual = isNumber || order == "eq" || order == "le" || order == "ge";
  if (s.operands.size() != 3)
    return {};
  return computeFloats<2>(s, [=](auto a, auto b) {
    return a < b ? ifLess : a > b ? ifGreater : a == b ? ifEqual : ifNan;
  });
}

/// The approximate instructions are as exact here as the C library makes them.
static Action decodeOperation(const Statement &s) {
  std::string_view name = s.getName();
  if (name == "add")
    return computeFloats<2>(s, std::plus<>());
  if (name == "sub")
    return computeFloats<2>(s, std::minus<>());
  if (name == "mul")
    return computeFloats<2>(s, std::multiplies<>());
  if (name == "div")
    return computeFloats<2>(s, std::divides<>());
  if (name == "fma" && !s.has("relu"))
    return computeFloats<3>(s, [](auto a, auto b, auto c) { return std::fma(a, b, c); });
  if (name == "neg")
    return computeFloats<1>(s, std::negate<>());
  if (name == "abs")
    return computeFloats<1>(s, [](auto a) { return std::abs(a); });
  if (name == "copysign")
    return computeFloats<2>(
        s, [](auto sign, auto magnitude) { return std::copysign(magnitude, sign); });
  if ((name == "min" || name == "max") && s.operands.size() == 3)
    return computeFloats<2>(s, [isMax = name == "max", keepsNan = s.has("NaN")](auto a, auto b) {
      if (std::isnan(a) || std::isnan(b))
        return keepsNan ? a + b : std::isnan(a) ? b : a;
      return (a == b ? std::signbit(a) : a < b) == isMax ? b : a;
    });
  if (name == "sqrt")
    return computeFloats<1>(s, [](auto a) { return std::sqrt(a); });
  if (name == "rsqrt")
    return computeFloats<1>(s, [](auto a) { return 1 / std::sqrt(a); });
  if (name == "rcp")
    return computeFloats<1>(s, [](auto a) { return 1 / a; });
  if (name == "ex2")
    return computeFloats<1>(s, [](auto a) { return std::exp2(a); });
  if (name == "lg2")
    return computeFloats<1>(s, [](auto a) { return std::log2(a); });
  if (name == "testp" && (s.has("finite") || s.has("infinite")))
    return computeFloats<1>(s, [wantsFinite = s.has("finite")](auto a) {
      return wantsFinite ? std::isfinite(a) : std::isinf(a);
    });
  return name == "setp" ? decodeFloatComparison(s) : Action();
}

Action decodeFloat(const Statement &s) {
  return Type(s.words.back()).isFloat() ? withRounding(s, decodeOperation(s)) : Action();
}

} // namespace headrace::sim
