#include "Families.h"

namespace headrace::evaluator {

bool evaluateRandom(Operation *op, ArrayRef<Array> operands, Array &result) {
  auto random = dyn_cast<dfg::RandomBitsOp>(op);
  if (!random)
    return false;
  uint64_t seed =
      random.getSeed() + static_cast<uint64_t>(operands[0].getInt(0)) * 0x9E3779B97F4A7C15;
  for (int64_t first = 0; first < result.size(); first += 4) {
    std::array words{llvm::Lo_32(first / 4), llvm::Hi_32(first / 4),
                     llvm::Lo_32(random.getStream()), llvm::Hi_32(random.getStream())};
    std::array key{llvm::Lo_32(seed), llvm::Hi_32(seed)};
    for (int round = 0; round < 10; ++round) {
      uint64_t even = uint64_t{words[0]} * 0xD2511F53, odd = uint64_t{words[2]} * 0xCD9E8D57;
      words = {llvm::Hi_32(odd) ^ words[1] ^ key[0], llvm::Lo_32(odd),
               llvm::Hi_32(even) ^ words[3] ^ key[1], llvm::Lo_32(even)};
      key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
    }
    for (auto [position, word] : llvm::zip(llvm::seq(first, result.size()), words))
      result.setInt(position, word);
  }
  return true;
}

} // namespace headrace::evaluator
