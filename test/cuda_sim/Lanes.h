#ifndef HEADRACE_TEST_CUDA_SIM_LANES_H
#define HEADRACE_TEST_CUDA_SIM_LANES_H

#include "Machine.h"

#include <charconv>
#include <type_traits>

namespace headrace::sim {

template <typename T>
T fromBits(uint64_t bits) {
  if constexpr (std::is_same_v<T, float>)
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  else if constexpr (std::is_same_v<T, double>)
    return std::bit_cast<double>(bits);
  else
    return static_cast<T>(bits);
}

/// A signed number is extended, as it is when a wider register receives it.
template <typename T>
uint64_t toBits(T value) {
  if constexpr (std::is_same_v<T, float>)
    return std::bit_cast<uint32_t>(value);
  else if constexpr (std::is_same_v<T, double>)
    return std::bit_cast<uint64_t>(value);
  else
    return static_cast<uint64_t>(value);
}

template <typename Body>
void forEachLane(Mask mask, const Body &body) {
  for (; mask; mask &= mask - 1)
    body(static_cast<unsigned>(std::countr_zero(mask)));
}

/// Sets the first operand to `function` of the others, whose types are `Inputs`. The function runs
/// in idle lanes too, so it must accept any values.
template <typename... Inputs, typename Function>
Action compute(const Statement &statement, Function function) {
  return [&]<size_t... I>(std::index_sequence<I...>) -> Action {
    return [function, dest = statement[0], sources = std::array{statement[I + 1]...}](Warp &warp,
                                                                                      Mask mask) {
      Register result;
      std::array inputs{warp[sources[I]].data()...};
      for (unsigned lane = 0; lane < kLanes; ++lane)
        result[lane] = toBits(function(fromBits<Inputs>(inputs[I][lane])...));
      Register &out = warp[dest];
      if (mask == kAllLanes)
        out = result;
      else
        forEachLane(mask, [&](unsigned lane) { out[lane] = result[lane]; });
    };
  }(std::index_sequence_for<Inputs...>());
}

/// A type such as `s32`, `bf16` or `f16x2`.
struct Type {
  explicit Type(std::string_view name) : name(name), isPair(name.ends_with("x2")) {
    size_t digits = std::min(name.find_first_of("0123456789"), name.size());
    kind = name.substr(0, digits);
    std::from_chars(name.begin() + digits, name.end(), bits);
  }

  bool isFloat() const { return kind == "f" || kind == "bf" || kind == "tf"; }
  bool isInteger() const { return kind == "b" || kind == "s" || kind == "u"; }
  size_t getBytes() const { return bits / 8 * (isPair ? 2 : 1); }
  /// Keeps the type's own bits, and extends the sign if it has one.
  uint64_t extend(uint64_t value) const {
    unsigned unused = 64 - getBytes() * 8;
    return kind == "s" ? static_cast<uint64_t>(static_cast<int64_t>(value << unused) >> unused)
                       : value << unused >> unused;
  }

  std::string_view name, kind;
  unsigned bits = 0;
  bool isPair;
};

/// For `f16` and `bf16`.
float decodeHalf(uint16_t bits, bool isBrain);
uint16_t encodeHalf(double value, bool isBrain);
/// Runs `action` with the rounding mode that the statement names.
Action withRounding(const Statement &statement, Action action);

} // namespace headrace::sim

#endif
