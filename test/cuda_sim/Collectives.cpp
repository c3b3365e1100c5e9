// Shuffles, votes and the matrix instructions, with the layouts of the PTX ISA.
#include "Lanes.h"

namespace headrace::sim {

static void checkMembers(Warp &warp, Slot members) {
  if (static_cast<Mask>(warp[members][0]) != kAllLanes)
    throw Fault("only whole warps can exchange values here");
}

static Action decodeShuffle(const Statement &s) {
  if (!s.has("bfly") && !s.has("idx"))
    return {};
  return [isButterfly = s.has("bfly"), dests = s.operands.at(0), a = s[1], b = s[2], c = s[3],
          members = s[4]](Warp &warp, Mask) {
    checkMembers(warp, members);
    Register values = warp[a];
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      unsigned pick = warp[b][lane] % kLanes, clamp = warp[c][lane] % kLanes,
               segment = (warp[c][lane] >> 8) % kLanes;
      unsigned source = isButterfly ? lane ^ pick : (lane & segment) | (pick & ~segment);
      bool isValid = source <= ((lane & segment) | (clamp & ~segment));
      warp[dests[0]][lane] = values[isValid ? source : lane];
      if (dests.size() > 1)
        warp[dests[1]][lane] = isValid;
    }
  };
}

static Action decodeBallot(const Statement &s) {
  return [dest = s[0], predicate = s[1], members = s[2]](Warp &warp, Mask) {
    checkMembers(warp, members);
    uint64_t votes = 0;
    for (unsigned lane = 0; lane < kLanes; ++lane)
      votes |= (warp[predicate][lane] & 1) << lane;
    warp[dest].fill(votes);
  };
}

/// Each register gets an 8x8 matrix, whose rows are where eight lanes point. Four lanes share a row
/// of it, or with `trans`, a column.
static Action decodeMatrixLoad(const Statement &s) {
  if (!s.has("m8n8") || !s.has("shared"))
    return {};
  return [transposes = s.has("trans"), dests = s.operands.at(0), base = s[1],
          offset = s.offsets.at(1)](Warp &warp, Mask) {
    std::array<std::array<uint16_t, 8>, kLanes> rows{};
    for (unsigned lane = 0; lane < dests.size() * 8; ++lane) {
      auto address = static_cast<uint32_t>(warp[base][lane] + offset);
      if (address % sizeof rows[0] != 0)
        throw Fault("a matrix row is not aligned to 16 bytes");
      std::memcpy(&rows[lane], warp.shared->read(address, sizeof rows[0], warp.firstThread + lane),
                  sizeof rows[0]);
    }
    for (size_t matrix = 0; matrix < dests.size(); ++matrix) {
      for (unsigned lane = 0; lane < kLanes; ++lane) {
        auto get = [&](unsigned along) -> uint32_t {
          return transposes ? rows[matrix * 8 + along][lane / 4]
                            : rows[matrix * 8 + lane / 4][along];
        };
        warp[dests[matrix]][lane] = get(lane % 4 * 2) | get(lane % 4 * 2 + 1) << 16;
      }
    }
  };
}

static Action decodeMatrixProduct(const Statement &s) {
  Type type(s.words.at(s.words.size() - 2));
  bool isHalf = type.bits == 16;
  if (!s.has(isHalf ? "m16n8k16" : "m16n8k8") || !type.isFloat() || s.words.at(4) != "row" ||
      s.words.at(5) != "col" || s.words.at(6) != "f32" || s.words.back() != "f32")
    return {};
  return [isHalf, isBrain = type.kind == "bf", d = s.operands.at(0), a = s.operands.at(1),
          b = s.operands.at(2), c = s.operands.at(3)](Warp &warp, Mask) {
    unsigned perWord = isHalf ? 2 : 1;
    auto decode = [&](uint64_t word, unsigned part) {
      return isHalf ? decodeHalf(word >> part * 16, isBrain)
                    : fromBits<float>(word & ~uint64_t{0x1FFF});
    };
    std::array<std::array<float, 16>, 16> lhs{};
    std::array<std::array<float, 8>, 16> rhs{}, sums{};
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      unsigned group = lane / 4, member = lane % 4;
      for (unsigned i = 0; i < 4; ++i) {
        sums[group + i / 2 * 8][member * 2 + i % 2] = fromBits<float>(warp[c[i]][lane]);
        for (unsigned part = 0; part < perWord; ++part) {
          lhs[group + i % 2 * 8][(member + i / 2 * 4) * perWord + part] =
              decode(warp[a[i]][lane], part);
          if (i < 2)
            rhs[(member + i * 4) * perWord + part][group] = decode(warp[b[i]][lane], part);
        }
      }
    }
    for (unsigned row = 0; row < 16; ++row)
      for (unsigned term = 0; term < 8 * perWord; ++term)
        for (unsigned column = 0; column < 8; ++column)
          sums[row][column] += lhs[row][term] * rhs[term][column];
    for (unsigned lane = 0; lane < kLanes; ++lane)
      for (unsigned i = 0; i < 4; ++i)
        warp[d[i]][lane] = toBits(sums[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2]);
  };
}

Action decodeCollective(const Statement &s) {
  std::string_view name = s.getName();
  if (!s.has("sync"))
    return {};
  return name == "shfl"                      ? decodeShuffle(s)
         : name == "vote" && s.has("ballot") ? decodeBallot(s)
         : name == "ldmatrix"                ? decodeMatrixLoad(s)
         : name == "mma"                     ? decodeMatrixProduct(s)
                                             : Action();
}

} // namespace headrace::sim
