// A chain's task takes a few rows through all the stages. The tensors between the stages exist only
// for those rows, on the stack, where they stay in the cache.
#include "Common/KernelBuilder.h"
#include "Schedule.h"
#include "Tasks.h"
#include "headrace/Dialect/Host/IR/Host.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

namespace headrace::cpu {

/// The sizes of the loops that count rows. For a stage with blocks, they count blocks.
static Shape getRowShape(const Kernel &stage) {
  Shape shape(ArrayRef(stage.loops).take_front(stage.rowLoops));
  for (auto [size, block] : llvm::zip(shape, stage.getBlock()))
    if (block > 1)
      size = llvm::divideCeilSigned(size.getConstantTerm(), block);
  return shape;
}

static std::optional<int64_t> getRowBytes(const Kernel &stage) {
  ArrayRef<IndexExpr> stored = ArrayRef(stage.loops).take_front(stage.parallelLoops);
  return (product(stored.drop_front(stage.rowLoops)) *
          llvm::divideCeil(getElementTypeOrSelf(stage.dest).getIntOrFloatBitWidth(), 8))
      .asConstant();
}

/// The part of each row loop that `count` consecutive rows cover, if they always form a box.
static std::optional<Shape> findBox(Shape shape, int64_t count) {
  for (IndexExpr &size : llvm::reverse(shape)) {
    if (size.isConstant() && count % size.getConstantTerm() == 0)
      count /= size.getConstantTerm();
    else if (size.divideExactly(count))
      size = std::exchange(count, 1);
    else
      return std::nullopt;
  }
  return count == 1 ? std::optional(shape) : std::nullopt;
}

/// The stage for `count` rows from row zero.
static Kernel restrict(Kernel stage, const IndexExpr &count) {
  Shape shape = getRowShape(stage);
  if (count.isConstant())
    shape = *findBox(shape, count.getConstantTerm());
  else
    shape[stage.getLoops(0, stage.rowLoops).back()] = count;
  for (auto [loop, size] : llvm::enumerate(shape))
    stage.loops[loop] = size * (stage.getBlock().empty() ? 1 : stage.getBlock()[loop]);
  return stage;
}

namespace {

class ChainPlan {
public:
  /// The stages come first to last.
  ChainPlan(ArrayRef<const Kernel *> stages, const Target &target)
      : stages(stages), target(target) {}

  bool chooseChunk() {
    for (const Kernel *stage : stages) {
      std::optional<int64_t> bytes = stage == stages.back() ? 0 : getRowBytes(*stage);
      if (!bytes || !measure(*stage))
        return false;
      rowBytes += *bytes;
    }
    IndexExpr rows = product(getRowShape(*stages.back()));
    rowCount = rows.asConstant().value_or(rows.getKnownDivisor() * kGuessedFactor);
    int64_t most = target.stackBytes / std::max<int64_t>(rowBytes, 1);
    // Products want tall tiles, and everything else wants the first-level cache.
    int64_t wanted = hasProduct
                         ? leastChunk * 4
                         : target.l1WayBytes * target.l1Ways / 2 / std::max<int64_t>(rowBytes, 1);
    if (isLarge())
      wanted = std::max(std::min(wanted, rowCount / kManyTasks), leastChunk);
    wanted = std::min({std::max<int64_t>(wanted, 1), most, rowCount});

    auto isBox = [&](int64_t count) {
      return llvm::all_of(stages, [&](const Kernel *stage) {
        return findBox(getRowShape(*stage), count).has_value();
      });
    };
    for (chunk = wanted; chunk > 0 && !isBox(chunk);)
      --chunk;
    for (int64_t more = wanted + 1; chunk < leastChunk && more <= std::min(2 * wanted, most);
         ++more)
      chunk = isBox(more) ? more : chunk;
    isRagged =
        2 * chunk <= wanted && llvm::all_of(stages, [](const Kernel *stage) {
          return stage->getBlock().empty() && stage->getLoops(0, stage->rowLoops).size() == 1;
        });
    chunk = isRagged ? wanted : chunk;
    // Somewhat short tiles cost less than a trip through memory, where the stack allows no more.
    int64_t enough = most < 4 * leastChunk ? llvm::divideCeilSigned(2 * leastChunk, 3) : leastChunk;
    return chunk >= std::min(enough, rowCount) && chunk > 0 &&
           weightBytes <= target.getResidentBytes() &&
           (!isLarge() || rowCount / chunk >= kFewTasks);
  }

  /// The bytes that stay out of memory, and something for each launch that is saved.
  int64_t getGain() const {
    constexpr int64_t kLaunchBytes = 1024;
    // Every thread reads all the weights, where alone it would read its share.
    return rowCount * rowBytes < 2 * weightBytes
               ? 0
               : rowCount * rowBytes + (std::ssize(stages) - 1) * kLaunchBytes;
  }

  int64_t chunk = 0;
  /// The last chunk may be shorter.
  bool isRagged = false;

private:
  static constexpr int64_t kGuessedFactor = 64, kManyTasks = 16, kFewTasks = 4;

  bool isLarge() const { return rowCycles * rowCount >= 4 * kMinParallelCycles; }

  bool measure(const Kernel &stage) {
    Kernel row = restrict(stage, 1);
    Schedule schedule(row, target), whole(stage, target);
    // Borders are found from a loop's own start, and rows must not split a vector's lanes apart.
    for (std::optional<unsigned> loop : {schedule.rowLoop, schedule.columnLoop, whole.rowLoop})
      if (loop && *loop < stage.rowLoops && stage.findPadding(*loop))
        return false;
    bool isPerRow = getRowBytes(stage).value_or(INT64_MAX) <= 8;
    if (whole.columnLoop && *whole.columnLoop < stage.rowLoops &&
        (stage.isContraction() || (stage.root ? !whole.reducesVectors : !isPerRow)))
      return false;
    rowCycles +=
        estimateWork(row, schedule).asConstant().value_or(kMinParallelCycles) / whole.lanes;
    if (!whole.isOuterProduct)
      return true;

    auto countOwn = [&](ArrayRef<unsigned> loops) { return row.countSteps(loops).asConstant(); };
    std::optional<int64_t> weights =
        (row.countSteps(whole.batchLoops) * row.countSteps(whole.reducedLoops) *
         row.loops[*whole.columnLoop])
            .asConstant();
    std::optional<int64_t> outer = countOwn(whole.outerLoops),
                           inner = whole.rowLoop ? countOwn(*whole.rowLoop) : 1;
    if (!weights || !outer || !inner || !whole.rowLoop)
      return false;
    constexpr int64_t kMinTileRows = 10;
    weightBytes += *weights * stage.widestType.getIntOrFloatBitWidth() / 8;
    leastChunk =
        std::max<int64_t>({leastChunk, llvm::divideCeilSigned(kMinTileRows, *outer * *inner), 1});
    hasProduct = true;
    return true;
  }

  ArrayRef<const Kernel *> stages;
  const Target &target;
  int64_t rowCount = 0, rowBytes = 0, rowCycles = 0, weightBytes = 0, leastChunk = 1;
  bool hasProduct = false;
};

} // namespace

std::optional<int64_t> judgeChain(ArrayRef<ChainStage> stages, const Target &target) {
  auto kernels = llvm::map_to_vector(llvm::reverse(stages),
                                     [](const ChainStage &stage) { return &stage.kernel; });
  ChainPlan plan(kernels, target);
  return plan.chooseChunk() ? std::optional(plan.getGain()) : std::nullopt;
}

/// The stage with the most arithmetic for each element of a row, behind which memory can work.
static const Kernel *findLongestMap(ArrayRef<Kernel> stages) {
  constexpr int64_t kLong = 12;
  const Kernel *longest = llvm::max_element(stages, [](const Kernel &a, const Kernel &b) {
    auto getCost = [](const Kernel &stage) {
      return stage.root || getRowBytes(stage) <= 8 ? 0 : stage.otherCost;
    };
    return getCost(a) < getCost(b);
  });
  return !longest->root && longest->otherCost >= kLong ? longest : nullptr;
}

/// The tensors in memory that are too large for the cache, and have the size of `like`'s result.
static SmallVector<Value> findStreams(ArrayRef<Kernel> stages, const Kernel &like,
                                      const DenseMap<Value, Value> &external) {
  constexpr int64_t kLarge = 1 << 18;
  llvm::MapVector<Value, Value> streams;
  IndexExpr size = product(like.loops);
  for (const Kernel &stage : stages)
    for (const auto &access :
         llvm::concat<const Kernel::Access>(stage.reducedAccesses, stage.otherAccesses))
      if (external.contains(host::skipViews(access.tensor)) &&
          product(host::getShape(access.tensor)) == size &&
          size.asConstant().value_or(kLarge) >= kLarge)
        streams.try_emplace(host::skipViews(access.tensor), access.tensor);
  return llvm::to_vector(streams.values());
}

static void emitChunk(KernelBuilder &b, ArrayRef<Kernel> stages, const Target &target,
                      const DenseMap<Value, Value> &external, ArrayRef<Value> buffers,
                      const IndexExpr &first, const IndexExpr &count) {
  DenseMap<Value, Value> addresses = external;
  // Each buffer is addressed as if it were the whole tensor.
  for (auto [stage, buffer] : llvm::zip(stages, buffers))
    addresses[host::skipViews(stage.dest)] =
        LLVM::GEPOp::create(b.ir, buffer.getType(), b.ir.getI8Type(), buffer,
                            ValueRange(b.toNumber(-first * *getRowBytes(stage), 64).getValue()));
  for (const Kernel &stage : stages) {
    Kernel part = restrict(stage, count);
    IndexExpr number = first;
    Shape shape = getRowShape(stage);
    SmallVector<unsigned> loops = stage.getLoops(0, stage.rowLoops);
    for (unsigned loop : llvm::reverse(loops)) {
      IndexExpr rest = loop == loops.front() ? 0 : b.indices.floorDiv(number, shape[loop]);
      part.origin[loop] =
          (number - rest * shape[loop]) * (stage.getBlock().empty() ? 1 : stage.getBlock()[loop]);
      number = rest;
    }
    if (&stage == findLongestMap(stages) && count.isConstant())
      part.upcoming = {findStreams(stages, stage, external),
                       count * product(ArrayRef(stage.loops).drop_front(stage.rowLoops))};
    part.rowLoops = 0;
    part.mergeLoops();
    Tasks work = planKernel(part, target, b.ir, addresses);
    work.emit(0, work.count);
  }
}

Tasks planChain(ArrayRef<Kernel> stages, const Target &target, OpBuilder &ir,
                const DenseMap<Value, Value> &addresses) {
  auto kernels = llvm::to_vector(llvm::make_pointer_range(stages));
  ChainPlan plan(kernels, target);
  plan.chooseChunk();
  IndexBuilder indices(ir, ir.getUnknownLoc());
  IndexExpr rows = product(getRowShape(stages.back())), cycles;
  for (const Kernel &stage : stages) {
    Schedule schedule(stage, target);
    cycles = cycles + indices.floorDiv(estimateWork(stage, schedule), schedule.lanes);
  }
  auto emit = [=, &target, &ir, &addresses, chunk = plan.chunk,
               isRagged = plan.isRagged](const IndexExpr &begin, const IndexExpr &end) {
    KernelBuilder b(ir, ir.getUnknownLoc(), addresses);
    auto buffers = llvm::map_to_vector(stages.drop_back(), [&](const Kernel &stage) -> Value {
      return LLVM::AllocaOp::create(b.ir, b.ir.getType<LLVM::LLVMPointerType>(), b.ir.getI8Type(),
                                    b.toNumber(chunk * *getRowBytes(stage), 64).getValue(),
                                    target.cacheLineBytes);
    });
    b.forEach(begin, end, [&](const IndexExpr &task) {
      IndexExpr count = isRagged ? b.indices.min(rows - task * chunk, chunk) : chunk;
      emitChunk(b, stages, target, addresses, buffers, task * chunk, count);
    });
  };
  return {indices.ceilDiv(rows, plan.chunk), cycles, emit};
}

} // namespace headrace::cpu
