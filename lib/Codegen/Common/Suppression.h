#ifndef HEADRACE_LIB_CODEGEN_COMMON_SUPPRESSION_H
#define HEADRACE_LIB_CODEGEN_COMMON_SUPPRESSION_H

#include "Number.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

namespace headrace::codegen {

/// Whether a box comes after the best one in the order of non-max suppression.
inline Number ranksBelow(Number score, Number position, Number bestScore, Number bestPosition) {
  Number isTie = equal(score, bestScore), isLater = bestPosition < position;
  return select(isTie, isLater, score < bestScore);
}

/// The score of `box` once `chosen` has been chosen.
inline Number lowerScore(Number score, ArrayRef<Number> box, ArrayRef<Number> chosen,
                         Number threshold, std::optional<Number> decay) {
  Number shared = 1, area = 1, chosenArea = 1;
  for (int axis : {0, 1}) {
    Number low = chosen[axis], high = chosen[axis + 2];
    chosenArea = chosenArea * (high - low);
    area = area * (box[axis + 2] - box[axis]);
    low = select(low < box[axis], box[axis], low);
    high = select(box[axis + 2] < high, box[axis + 2], high);
    Number extent = high - low;
    shared = shared * select(extent > 0, extent, 0);
  }
  Number overlap = shared / (chosenArea + area - shared), lowered = score;
  overlap = select(shared > 0, overlap, 0);
  if (decay) {
    lowered = score * score.make<math::ExpOp>((*decay * overlap * overlap).getValue());
    lowered = select(lowered < score, lowered, score);
  }
  return select(overlap > threshold, -HUGE_VAL, lowered);
}

} // namespace headrace::codegen

#endif
