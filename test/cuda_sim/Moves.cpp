// Moves, selections and conversions.
#include "Lanes.h"

#include <cmath>

namespace headrace::sim {

/// Packs the registers in braces into one, or unpacks one into them.
static Action decodePacking(const Statement &s) {
  bool unpacks = s.operands[0].size() > 1;
  std::vector<Slot> parts = s.operands[unpacks ? 0 : 1];
  size_t bits = Type(s.words.back()).bits / parts.size();
  return [=, whole = s[unpacks ? 1 : 0]](Warp &warp, Mask mask) {
    forEachLane(mask, [&](unsigned lane) {
      uint64_t value = unpacks ? warp[whole][lane] : 0;
      for (size_t i = 0; i < parts.size(); ++i) {
        if (unpacks)
          warp[parts[i]][lane] = value >> i * bits;
        else
          value |= (warp[parts[i]][lane] & ((uint64_t{1} << bits) - 1)) << i * bits;
      }
      warp[whole][lane] = value;
    });
  };
}

/// A long double holds every integer and every float exactly.
static long double toReal(uint64_t bits, const Type &type) {
  if (type.isInteger())
    return type.kind == "s" ? static_cast<long double>(static_cast<int64_t>(type.extend(bits)))
                            : type.extend(bits);
  return type.bits == 64   ? fromBits<double>(bits)
         : type.bits == 32 ? fromBits<float>(bits)
                           : decodeHalf(bits, type.kind == "bf");
}

static uint64_t fromReal(long double value, const Type &type) {
  if (type.isFloat())
    return type.bits == 64   ? toBits(static_cast<double>(value))
           : type.bits == 32 ? toBits(static_cast<float>(value))
                             : encodeHalf(static_cast<double>(value), type.kind == "bf");
  if (std::isnan(value))
    return 0;
  bool isSigned = type.kind == "s";
  long double limit = std::ldexp(1.0L, static_cast<int>(type.bits) - isSigned);
  value = std::clamp(value, isSigned ? -limit : 0, limit - 1);
  return isSigned ? static_cast<uint64_t>(static_cast<int64_t>(value))
                  : static_cast<uint64_t>(value);
}

static Action decodeConversion(const Statement &s) {
  Type to(s.words.at(s.words.size() - 2)), from(s.words.back());
  bool saturates = s.has("sat");
  if (s.has("relu") || s.has("satfinite"))
    return {};
  if (to.isInteger() && from.isInteger() && !saturates) {
    auto extend = [](uint64_t x, unsigned unused, bool isSigned) {
      return isSigned ? static_cast<uint64_t>(static_cast<int64_t>(x << unused) >> unused)
                      : x << unused >> unused;
    };
    return compute<uint64_t>(
        s, [=, a = 64 - from.bits, b = 64 - to.bits, p = from.kind == "s",
            q = to.kind == "s"](uint64_t x) { return extend(extend(x, a, p), b, q); });
  }
  if (to.kind == "tf")
    return s.has("rna") ? compute<uint32_t>(s,
                                            [](uint32_t x) {
                                              return std::isfinite(fromBits<float>(x))
                                                         ? (x + 0x1000) & ~0x1FFFU
                                                         : x;
                                            })
                        : Action();

  bool isWhole = s.has("rni") || s.has("rzi") || s.has("rmi") || s.has("rpi");
  auto convert = [=, flushes = s.has("ftz") && from.name == "f32"](uint64_t bits) {
    long double value = toReal(bits, from);
    if (flushes && std::abs(value) < 0x1p-126L)
      value = std::copysign(0.0L, value);
    if (saturates && to.isFloat())
      value = std::fmin(std::fmax(value, 0.0L), 1.0L);
    return fromReal(isWhole ? std::nearbyint(value) : value, to);
  };
  if (to.isPair)
    return withRounding(s, compute<uint64_t, uint64_t>(s, [=](uint64_t high, uint64_t low) {
                          return convert(high) << 16 | convert(low);
                        }));
  return withRounding(s, compute<uint64_t>(s, convert));
}

Action decodeMove(const Statement &s) {
  std::string_view name = s.getName();
  if (name == "cvt")
    return decodeConversion(s);
  if (name == "selp")
    return compute<uint64_t, uint64_t, uint64_t>(
        s, [](uint64_t a, uint64_t b, uint64_t predicate) { return predicate & 1 ? a : b; });
  if (name == "mov")
    return s.operands.at(0).size() + s.operands.at(1).size() > 2
               ? decodePacking(s)
               : compute<uint64_t>(s, std::identity());
  if (name != "cvta")
    return {};
  uint64_t window = s.has("shared") ? kSharedWindow : s.has("local") ? kLocalWindow : 0;
  return compute<uint64_t>(
      s, [shift = s.has("to") ? -window : window](uint64_t address) { return address + shift; });
}

} // namespace headrace::sim
