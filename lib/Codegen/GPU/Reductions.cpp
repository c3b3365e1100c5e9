// Reductions, pools, and contractions too thin for tiles.
#include "Emitters.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

namespace headrace::cuda {

Value Reducer::getIdentity() const {
  auto fill = root.getOutputs().front().getDefiningOp<linalg::FillOp>();
  return b.elements.toVector(b.elements.apply(fill.value().getDefiningOp(), {}));
}

Number Reducer::operator()(Number lhs, Number rhs) const {
  Operation *combiner = root.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  return b.wrap(b.elements.apply(combiner, {lhs.getValue(), rhs.getValue()}));
}

Value Reducer::combineLanes(Value sum) const {
  auto vector = dyn_cast<VectorType>(sum.getType());
  if (!vector)
    return sum;
  auto lanes = llvm::map_to_vector(llvm::seq(vector.getNumElements()), [&](int64_t lane) {
    return b.wrap(vector::ExtractOp::create(b.ir, sum, lane));
  });
  for (size_t half = lanes.size() / 2; half > 0; half /= 2)
    for (size_t lane = 0; lane < half; ++lane)
      lanes[lane] = (*this)(lanes[lane], lanes[lane + half]);
  return lanes.front().getValue();
}

namespace {

/// A team of threads reduces each item, which is a vector of results or a single one. If that
/// leaves most of the GPU idle, several blocks share the team's work.
class ReductionEmitter {
public:
  ReductionEmitter(BlockBuilder &b, const Kernel &kernel)
      : b(b), kernel(kernel), reducer(b, kernel), kept(kernel.getLoops(0, kernel.parallelLoops)),
        reduced(kernel.getLoops(kernel.parallelLoops, kernel.loops.size())),
        at(kernel.loops.size()) {}

  void run() {
    chooseVectors();
    chooseGrid();
    int64_t teams = b.threads / team.size;
    IndexExpr member = team.size == 1 ? 0
                       : teams == 1   ? b.thread
                       : isAlongDepth ? b.remainder(b.thread, team.size)
                                      : b.divide(b.thread, teams);
    IndexExpr slot = teams == 1     ? 0
                     : isAlongDepth ? b.divide(b.thread, team.size)
                                    : b.remainder(b.thread, teams);
    IndexExpr item = b.block * teams + slot;
    Value exists = b.guard(item, items, teams);
    // A thread past the end repeats the last item, since it must take part in the barriers.
    b.locate(b.pin(exists ? b.indices.min(item, items - 1) : item) * resultLanes, kernel, kept, at,
             resultLanes);

    Value sum = accumulate(member);
    Value isLeader = team.size == 1 ? Value() : b.indices.isEqual(member, 0);
    State state{sum, arith::ConstantIntOp::create(b.ir, 1, 1)};
    if (b.splits != 1)
      b.when(b.indices.isLess(1, b.splits), state,
             [&] { state = joinSplits(sum, member, slot, isLeader); });
    b.when(b.both(b.both(exists, isLeader), b.splits == 1 ? Value() : state[1]), [&] {
      ArrayRef<Coordinate> stored = ArrayRef(at).take_front(kernel.parallelLoops);
      b.elements.remember(kernel.root->getResult(0), stored, state[0]);
      kernel.store(b.elements, stored);
    });
  }

private:
  /// Neighbouring threads must read neighbouring elements.
  void chooseVectors() {
    auto isContiguous = [&](ArrayRef<unsigned> loops) {
      return !loops.empty() && !kernel.findPadding(loops.back()) &&
             isDense(kernel.reducedAccesses, loops.back());
    };
    auto getLanes = [&](ArrayRef<unsigned> loops) {
      return std::gcd(getVectorWidth(kernel), kernel.loops[loops.back()].getKnownDivisor());
    };
    isAlongDepth = kept.empty() || (isContiguous(reduced) && !isContiguous(kept));
    if (isAlongDepth && isContiguous(reduced))
      depthLanes = getLanes(reduced);
    else if (isContiguous(kept))
      resultLanes = getLanes(kept);
    items = *kernel.countSteps(kept).divideExactly(resultLanes);
    steps = *kernel.countSteps(reduced).divideExactly(depthLanes);
  }

  void chooseGrid() {
    constexpr int64_t kThreads = 256, kBusyThreads = kProcessors * 1024, kMinSteps = 4,
                      kMinSplitSteps = 8, kSector = 8;
    int64_t itemCount = guessSize(items), stepCount = guessSize(steps);
    int64_t wanted = std::min(kBusyThreads / itemCount, stepCount / kMinSteps), most = kThreads;
    if (isAlongDepth)
      wanted = std::max(wanted, std::min(stepCount, kWarp));
    else
      most /= std::min<int64_t>(llvm::PowerOf2Ceil(itemCount), kSector);
    team.size = llvm::bit_floor<uint64_t>(std::clamp<int64_t>(wanted, 1, most));
    int64_t threads =
        std::clamp<int64_t>(llvm::PowerOf2Ceil(itemCount * team.size), kWarp, kThreads);
    team.stride = isAlongDepth ? 1 : threads / team.size;

    IndexExpr blocks = b.indices.ceilDiv(items, threads / team.size), splits = 1;
    if (team.size == most || !steps.isConstant())
      splits = b.indices.max(b.indices.min(b.divide(kBusyThreads / kThreads, blocks),
                                           b.divide(steps, team.size * kMinSplitSteps)),
                             1);
    b.setGrid(threads, blocks, splits);
  }

  Value accumulate(const IndexExpr &member) {
    b.useLanes(resultLanes * depthLanes);
    State sum{reducer.getIdentity()};
    b.forEach(b.pin(b.split * team.size + member), steps, b.splits * team.size, sum,
              [&](const IndexExpr &step) {
                b.locate(step * depthLanes, kernel, reduced, at, depthLanes);
                b.when(b.isInsidePadding(kernel, at), sum,
                       [&] { sum = {b.elements.evaluateBody(kernel.root, at, sum[0])}; });
              });
    b.useLanes(resultLanes);
    return b.combineTeam(isAlongDepth ? reducer.combineLanes(sum[0]) : sum[0], team, reducer);
  }

  /// Gives the total, and whether this block is the one that has it.
  State joinSplits(Value sum, const IndexExpr &member, const IndexExpr &slot, Value isLeader) {
    int64_t bytes = getStoredBytes(getElementTypeOrSelf(sum)) * resultLanes;
    auto getPartial = [&](const IndexExpr &split) {
      return b.offset(b.getPartials(split, b.threads / team.size * bytes), b.ir.getI8Type(),
                      slot * bytes);
    };
    b.when(isLeader, [&] { b.write(sum, getPartial(b.split)); });
    Value isLast = b.isLastSplit();
    State total{reducer.getIdentity()};
    b.when(isLast, total, [&] {
      b.forEach(member, b.splits, team.size, total, [&](const IndexExpr &split) {
        Value part = b.read(sum.getType(), getPartial(split), /*isVolatile=*/true);
        total = {reducer(b.wrap(total[0]), b.wrap(part)).getValue()};
      });
      total = {b.combineTeam(total[0], team, reducer)};
    });
    return {total[0], isLast};
  }

  BlockBuilder &b;
  const Kernel &kernel;
  Reducer reducer;
  SmallVector<unsigned> kept, reduced;
  Coordinates at;
  bool isAlongDepth = false;
  int64_t resultLanes = 1, depthLanes = 1;
  IndexExpr items, steps;
  Team team;
};

} // namespace

void emitReduction(BlockBuilder &b, const Kernel &kernel) { ReductionEmitter(b, kernel).run(); }

} // namespace headrace::cuda
