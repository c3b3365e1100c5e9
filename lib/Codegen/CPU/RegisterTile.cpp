#include "RegisterTile.h"

namespace headrace::cpu {

int64_t getMaxTileRows(const Target &target, int64_t vectors, const IndexExpr &rowBytes) {
  constexpr int64_t kMaxRows = 14;
  int64_t rows = (target.vectorRegisters - target.scratchRegisters - vectors) / vectors;
  // Rows that share one cache set would evict each other, and the right operand, at every step.
  if (rowBytes != 0 && rowBytes.getKnownDivisor() % target.l1WayBytes == 0)
    rows = std::min(rows, target.l1Ways - 1);
  // Rows at an unknown distance each take a general register.
  if (!rowBytes.isConstant())
    rows = std::min<int64_t>(rows, 6);
  return std::clamp<int64_t>(rows, 1, kMaxRows);
}

/// The cycles of one step on a core with two load ports, two multiply-add ports and a latency of
/// four. The small terms break ties in favour of less traffic.
static double estimateStep(double rows, double vectors) {
  return std::max({rows * vectors / 2, (rows + vectors) / 2, 4.0}) + 0.1 * rows + 0.3 * vectors;
}

int64_t chooseTileVectors(const Target &target, const IndexExpr &rows, int64_t totalVectors,
                          const IndexExpr &rowBytes, int64_t vectorPanelBytes) {
  constexpr int64_t kManyRows = 1000, kMaxVectors = 6;
  int64_t rowCount = std::max<int64_t>(rows.asConstant().value_or(kManyRows), 1), best = 1;
  double bestCost = HUGE_VAL;
  // A single row waits for its weights whatever the width, and narrow panels divide more evenly.
  int64_t most =
      std::min(totalVectors, rowCount == 1 && target.vectorRegisters > 16 ? 4 : kMaxVectors);
  for (int64_t vectors = 1; vectors <= most; ++vectors) {
    int64_t tiles = llvm::divideCeil(rowCount, getMaxTileRows(target, vectors, rowBytes));
    double height = static_cast<double>(rowCount) / static_cast<double>(tiles);
    int64_t panels = totalVectors / vectors, rest = totalVectors % vectors;
    double cost =
        static_cast<double>(tiles) *
        (static_cast<double>(panels) * estimateStep(height, static_cast<double>(vectors)) +
         (rest > 0 ? estimateStep(height, static_cast<double>(rest)) : 0));
    // A panel is read once for each tile, so it should stay in the cache beside the next one.
    if (tiles > 1 && vectors * vectorPanelBytes > target.l2Bytes / 3)
      cost *= 1 + 0.03 * static_cast<double>(vectors);
    if (cost < bestCost)
      std::tie(best, bestCost) = std::pair(vectors, cost);
  }
  return best;
}

} // namespace headrace::cpu
