#include "Lanes.h"

#include <limits>

namespace headrace::sim {

__extension__ using Signed128 = __int128;
__extension__ using Unsigned128 = unsigned __int128;

template <typename T>
static Action decodeComparison(const Statement &s) {
  std::string_view kind = s.words.at(1);
  bool ifLess = kind == "lt" || kind == "le" || kind == "ne",
       ifGreater = kind == "gt" || kind == "ge" || kind == "ne";
  bool ifEqual = kind == "eq" || kind == "le" || kind == "ge";
  if (s.words.size() != 3 || !(ifLess || ifGreater || ifEqual))
    return {};
  return compute<T, T>(s, [=](T a, T b) { return a < b ? ifLess : a > b ? ifGreater : ifEqual; });
}

/// The instructions that pass a carry from one word of a long number to the next.
template <typename T>
static Action decodeCarry(const Statement &s) {
  using U = std::make_unsigned_t<T>;
  std::string_view name = s.getName();
  bool multiplies = name.starts_with("mad"), subtracts = name.starts_with("sub"),
       takes = name.size() == 4;
  return [=, gives = s.has("cc"), isHigh = s.has("hi"), d = s[0], a = s[1], b = s[2],
          c = s[multiplies ? 3 : 2]](Warp &warp, Mask mask) {
    forEachLane(mask, [&](unsigned lane) {
      U x = warp[a][lane];
      if (multiplies)
        x = static_cast<Unsigned128>(static_cast<T>(x)) * static_cast<T>(warp[b][lane]) >>
            (isHigh ? sizeof(T) * 8 : 0);
      Unsigned128 y = Unsigned128{static_cast<U>(warp[c][lane])} + (takes ? warp[kCarry][lane] : 0);
      Unsigned128 total = subtracts ? x - y : x + y;
      warp[d][lane] = static_cast<U>(total);
      if (gives)
        warp[kCarry][lane] = total >> sizeof(T) * 8 & 1;
    });
  };
}

template <typename T>
static Action decodeProduct(const Statement &s) {
  bool adds = s.getName() == "mad";
  auto finish = [&](auto multiply) {
    return adds ? compute<T, T, uint64_t>(s,
                                          [=](T a, T b, uint64_t c) { return multiply(a, b) + c; })
                : compute<T, T>(s, multiply);
  };
  if (s.has("hi"))
    return finish([](T a, T b) {
      return static_cast<uint64_t>(static_cast<Unsigned128>(a) * b >> sizeof(T) * 8);
    });
  return finish([](T a, T b) { return toBits(a) * toBits(b); });
}

template <typename T>
static Action decodeBits(const Statement &s) {
  using U = std::make_unsigned_t<T>;
  constexpr uint32_t kBits = sizeof(T) * 8;
  std::string_view name = s.getName();
  if (name == "shl")
    return compute<U, uint32_t>(s,
                                [](U a, uint32_t n) { return n < kBits ? uint64_t{a} << n : 0; });
  if (name == "shr")
    return compute<T, uint32_t>(
        s, [](T a, uint32_t n) -> T { return n < kBits ? a >> n : a >> (kBits - 1) >> 1; });
  if (name == "shf")
    return compute<uint32_t, uint32_t, uint32_t>(
        s, [isLeft = s.has("l"), wraps = s.has("wrap")](uint32_t low, uint32_t high, uint32_t n) {
          uint64_t both = uint64_t{high} << 32 | low;
          n = wraps ? n % 32 : std::min(n, 32U);
          return isLeft ? both << n >> 32 : both >> n;
        });
  if (name == "clz")
    return compute<U>(s, [](U a) { return std::countl_zero(a); });
  if (name == "popc")
    return compute<U>(s, [](U a) { return std::popcount(a); });
  if (name == "brev")
    return compute<U>(s, [](U a) { return __builtin_bitreverse64(a) >> (64 - kBits); });
  if (name == "bfe")
    return compute<T, uint8_t, uint8_t>(s, [](T a, uint32_t position, uint32_t length) -> T {
      length = length < kBits ? length : kBits;
      T shifted = position < kBits ? a >> position : a >> (kBits - 1) >> 1;
      return length == 0 ? 0
                         : static_cast<T>(toBits(shifted) << (kBits - length)) >> (kBits - length);
    });
  if (name == "bfi")
    return compute<U, U, uint8_t, uint8_t>(
        s, [](U field, U a, uint32_t position, uint32_t length) -> U {
          if (position >= kBits)
            return a;
          uint64_t mask = (length < 64 ? (uint64_t{1} << length) - 1 : UINT64_MAX) << position;
          return (a & ~mask) | (uint64_t{field} << position & mask);
        });
  if (name == "prmt" && s.words.size() == 2)
    return compute<uint32_t, uint32_t, uint32_t>(
        s, [](uint32_t low, uint32_t high, uint32_t picks) {
          uint32_t result = 0;
          for (unsigned i = 0; i < 4; ++i, picks >>= 4) {
            auto byte = static_cast<int8_t>((uint64_t{high} << 32 | low) >> picks % 8 * 8);
            result |= static_cast<uint32_t>(static_cast<uint8_t>(picks & 8 ? byte >> 7 : byte))
                      << i * 8;
          }
          return result;
        });
  return {};
}

/// A result may have any bits above its type's, since whatever reads it drops them.
template <typename T>
static Action decodeTyped(const Statement &s) {
  std::string_view name = s.getName();
  if (s.has("sat"))
    return {};
  if (s.has("cc") || name == "addc" || name == "subc" || name == "madc")
    return decodeCarry<T>(s);
  if (name == "setp")
    return decodeComparison<T>(s);
  if (name == "mul" || name == "mad")
    return decodeProduct<T>(s);
  if (name == "abs")
    return compute<T>(s, [](T a) { return a < 0 ? -toBits(a) : toBits(a); });
  if (name == "min" || name == "max")
    return compute<T, T>(
        s, [isMax = name == "max", floor = s.has("relu") ? T{0} : std::numeric_limits<T>::min()](
               T a, T b) { return std::max(isMax ? std::max(a, b) : std::min(a, b), floor); });
  // Dividing by zero gives an unspecified result, and no trap.
  if (name == "div")
    return compute<T, T>(
        s, [](T a, T b) { return b == 0 ? UINT64_MAX : static_cast<uint64_t>(Signed128{a} / b); });
  if (name == "rem")
    return compute<T, T>(
        s, [](T a, T b) { return b == 0 ? UINT64_MAX : static_cast<uint64_t>(Signed128{a} % b); });
  return decodeBits<T>(s);
}

Action decodeInteger(const Statement &s) {
  Type type(s.words.back());
  std::string_view name = s.getName();
  bool isPredicate = type.kind == "pred";
  if ((!type.isInteger() && !isPredicate) || type.isPair)
    return {};
  using Word = uint64_t;
  if (name == "add" && s.words.size() == 2)
    return compute<Word, Word>(s, std::plus<>());
  if (name == "sub" && s.words.size() == 2)
    return compute<Word, Word>(s, std::minus<>());
  if (name == "neg")
    return compute<Word>(s, std::negate<>());
  if (name == "and")
    return compute<Word, Word>(s, std::bit_and<>());
  if (name == "or")
    return compute<Word, Word>(s, std::bit_or<>());
  if (name == "xor")
    return compute<Word, Word>(s, std::bit_xor<>());
  if (name == "not")
    return compute<Word>(s, std::bit_not<>());
  bool isSigned = type.kind == "s";
  switch (type.bits) {
  case 16:
    return isSigned ? decodeTyped<int16_t>(s) : decodeTyped<uint16_t>(s);
  case 32:
    return isSigned ? decodeTyped<int32_t>(s) : decodeTyped<uint32_t>(s);
  case 64:
    return isSigned ? decodeTyped<int64_t>(s) : decodeTyped<uint64_t>(s);
  default:
    return {};
  }
}

} // namespace headrace::sim
