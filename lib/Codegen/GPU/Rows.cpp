// Chains, such as a softmax or a layer norm. A team of threads holds a row in its registers from
// the first stage to the last, so memory is read once and written once.
#include "Emitters.h"

#include <numeric>

namespace headrace::cuda {

namespace {

struct RowPlan {
  int64_t length = 1, lanes = 1;
};

} // namespace

static constexpr int64_t kMaxRowTeam = 512, kMaxRowSteps = 8;

static SmallVector<unsigned> getColumnLoops(const Kernel &stage) {
  return stage.getLoops(stage.rowLoops, stage.loops.size());
}

/// Each stage must give one element for a row, or cover all its elements, of which all rows have
/// the same known number.
template <typename Stages>
static std::optional<RowPlan> planRows(const Stages &stages) {
  RowPlan plan{1, kVectorBytes};
  for (const Kernel &stage : stages) {
    SmallVector<unsigned> columns = getColumnLoops(stage);
    std::optional<int64_t> length = stage.countSteps(columns).asConstant();
    if (!length || (*length > 1 && plan.length > 1 && *length != plan.length))
      return std::nullopt;
    if (stage.root && (linalg::GenericOp(stage.root).getInputs().size() > 1 || *length == 1 ||
                       !stage.isReduced(columns.front())))
      return std::nullopt;
    if (*length == 1)
      continue;
    // Threads that read down a column would each fetch a sector for one element.
    if (!isDense(stage.reducedAccesses, columns.back()) ||
        !isDense(stage.otherAccesses, columns.back()))
      return std::nullopt;
    plan = {*length, std::gcd(std::min(plan.lanes, getVectorWidth(stage)),
                              stage.loops[columns.back()].getConstantTerm())};
  }
  if (plan.length > plan.lanes * kMaxRowTeam * kMaxRowSteps)
    return std::nullopt;
  return plan;
}

std::optional<int64_t> judgeRows(ArrayRef<ChainStage> stages) {
  auto kernels = llvm::map_range(stages, std::mem_fn(&ChainStage::kernel));
  if (!llvm::all_of(stages, std::mem_fn(&ChainStage::readsInStep)) || !planRows(kernels))
    return std::nullopt;
  bool reduces = llvm::any_of(kernels, [](const Kernel &kernel) { return kernel.root != nullptr; });
  return reduces ? std::ssize(stages) - 1 : 0;
}

void emitRows(BlockBuilder &b, ArrayRef<Kernel> stages) {
  auto [length, lanes] = *planRows(stages);
  IndexExpr rows = stages.front().countSteps(stages.front().getLoops(0, stages.front().rowLoops));
  // A warp needs no barrier, but a few rows need more threads than that to fill the GPU.
  int64_t vectors = length / lanes, wantedSteps = guessSize(rows) < kProcessors * 4 ? 1 : 4;
  auto roundUp = [](int64_t count) { return static_cast<int64_t>(llvm::PowerOf2Ceil(count)); };
  Team team{
      std::clamp(roundUp(vectors) / wantedSteps, std::min(roundUp(vectors), kWarp), kMaxRowTeam)};
  IndexExpr row = b.spreadTeams(rows, team.size);
  IndexExpr member = team.size == b.threads ? b.thread : b.remainder(b.thread, team.size);
  Value exists = b.guard(row, rows, b.threads / team.size);
  // A thread past an end repeats the last place, since it must take part in the shuffles.
  if (exists)
    row = b.indices.min(row, rows - 1);
  SmallVector<std::pair<IndexExpr, Value>, 0> columns;
  for (int64_t first = 0; first < vectors; first += team.size) {
    IndexExpr vector = b.pin(member) + first;
    bool isWhole = first + team.size <= vectors;
    columns.emplace_back((isWhole ? vector : b.indices.min(vector, vectors - 1)) * lanes,
                         isWhole ? Value() : b.isWithin(vector, vectors));
  }

  for (const Kernel &stage : stages) {
    Coordinates at(stage.loops.size());
    b.locate(row, stage, stage.getLoops(0, stage.rowLoops), at);
    SmallVector<unsigned> loops = getColumnLoops(stage);
    auto forEachVector = [&](function_ref<void(Value isInside)> body) {
      b.useLanes(lanes);
      for (const auto &[column, isInside] : columns) {
        b.locate(column, stage, loops, at, lanes);
        body(isInside);
      }
    };
    ArrayRef<Coordinate> stored = ArrayRef(at).take_front(stage.parallelLoops);
    auto store = [&](Value condition) {
      b.when(&stage == &stages.back() ? b.both(exists, condition) : Value(),
             [&] { stage.store(b.elements, stored); });
    };
    if (!stage.root && !loops.empty()) {
      // All the loads go out before the first store, which they might otherwise have to wait for.
      forEachVector([&](Value) { b.elements.evaluate(stage.result, at); });
      forEachVector(store);
      continue;
    }
    if (stage.root) {
      Reducer reducer(b, stage);
      b.useLanes(lanes);
      Value sum = reducer.getIdentity();
      forEachVector([&](Value isInside) {
        Value next = b.elements.evaluateBody(stage.root, at, sum);
        sum = isInside ? arith::SelectOp::create(b.ir, isInside, next, sum) : next;
      });
      b.elements.remember(stage.root->getResult(0), stored,
                          b.combineTeam(reducer.combineLanes(sum), team, reducer));
    }
    b.useLanes(1);
    store(b.indices.isEqual(member, 0));
  }
}

} // namespace headrace::cuda
