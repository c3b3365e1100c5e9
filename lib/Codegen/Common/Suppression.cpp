#include "Suppression.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

namespace headrace::codegen {

/// Whether a box comes after the best one in the order of non-max suppression.
static Number ranksBelow(Number score, Number position, Number bestScore, Number bestPosition) {
  Number isTie = equal(score, bestScore), isLater = bestPosition < position;
  return select(isTie, isLater, score < bestScore);
}

/// The score of `box` once `chosen` has been chosen.
static Number lowerScore(Number score, ArrayRef<Number> box, ArrayRef<Number> chosen,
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

/// Scores only fall, so the boxes that are left are those that rank below the last one chosen, and
/// the scores are the only state. One pass over them applies a choice and finds the next.
void suppressBoxes(KernelBuilder &b, host::SuppressOp op, const IndexExpr &batch,
                   function_ref<void(BoxVisitor)> forEachBox,
                   function_ref<State(Rescorer)> findBest) {
  IndexExpr length = IndexExpr::parse(op.getLength()), first = batch * length;
  Value scores = op.getDest();
  Number limit = b.load(op.getLimit(), 0), threshold = b.load(op.getThreshold(), 0);
  Number decay = op.getDecay() ? b.load(op.getDecay(), 0) : 0;
  auto loadBox = [&](const IndexExpr &box) {
    return llvm::map_to_vector(llvm::seq(4), [&](int side) {
      return b.load(op.getBoxes(), first * 4 + length * side + box);
    });
  };
  auto isLeft = [&](Number score, Number positions, ValueRange chosen) {
    return ranksBelow(score, positions, b.spread(b.wrap(chosen[0])), b.spread(b.wrap(chosen[1])));
  };

  // The next box's score and position, and the number chosen before it.
  State state = findBest([&](const IndexExpr &box, Number) { return b.load(scores, first + box); });
  state.push_back(Number(0).like(limit).getValue());
  auto hasNext = [&] {
    Number hasRoom = b.wrap(state[2]) < limit;
    return hasRoom & (b.wrap(state[0]) > -HUGE_VAL);
  };
  b.repeat(state, hasNext, [&] {
    SmallVector<Number> chosen = loadBox(b.toIndex(b.wrap(state[1])));
    State next = findBest([&](const IndexExpr &box, Number positions) {
      auto spread = [&](Number scalar) { return b.spread(scalar); };
      Number score = b.load(scores, first + box);
      Number lowered =
          lowerScore(score, loadBox(box), llvm::map_to_vector(chosen, spread), spread(threshold),
                     op.getDecay() ? std::optional(spread(decay)) : std::nullopt);
      Number competes = isLeft(score, positions, state);
      b.store(scores, first + box, select(competes, lowered, score));
      return select(competes, lowered, -HUGE_VAL);
    });
    state = {next[0], next[1], (b.wrap(state[2]) + 1).getValue()};
  });

  // The next box, and those that rank below it, were not chosen.
  State unchosen{state[0], (b.wrap(state[1]) - 1).getValue()};
  forEachBox([&](const IndexExpr &box, Number positions) {
    Number score = b.load(scores, first + box);
    Number isDropped = isLeft(score, positions, unchosen);
    b.store(scores, first + box, select(isDropped | isNan(score), -HUGE_VAL, score));
  });
}

} // namespace headrace::codegen
