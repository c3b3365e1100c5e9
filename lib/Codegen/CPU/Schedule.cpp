#include "Schedule.h"

#include "RegisterTile.h"
#include "Tasks.h"
#include "headrace/Dialect/Host/IR/Host.h"

namespace headrace::cpu {

/// A size that is not known is planned for as if it were fairly large.
static int64_t guess(const IndexExpr &size) {
  return std::max<int64_t>(size.asConstant().value_or(256), 1);
}

static int64_t guess(const Kernel &kernel, std::optional<unsigned> loop) {
  return loop ? guess(kernel.loops[*loop]) : 1;
}

static int64_t guessDepth(const Kernel &kernel) {
  return guess(product(ArrayRef(kernel.loops).drop_front(kernel.parallelLoops)));
}

static int64_t getPackedWidth(const Kernel &kernel) {
  auto width =
      kernel.root ? kernel.root->getAttrOfType<IntegerAttr>(host::kPanelWidthAttr) : nullptr;
  return width ? width.getInt() : 0;
}

static int64_t getElementBytes(const Kernel &kernel) {
  return llvm::divideCeil(kernel.widestType.getIntOrFloatBitWidth(), 8);
}

IndexExpr estimateWork(const Kernel &kernel, const Schedule &schedule) {
  ArrayRef<IndexExpr> loops = kernel.loops;
  int64_t traffic = schedule.block.empty() ? 2 * std::ssize(kernel.otherAccesses) : 12;
  return product(loops) * kernel.reducedCost +
         product(loops.take_front(kernel.parallelLoops)) * (kernel.otherCost + traffic);
}

Schedule::Schedule(const Kernel &kernel, const Target &target) {
  lanes = target.getLanes(kernel.widestType);
  block = llvm::to_vector(kernel.getBlock());
  if (!block.empty()) {
    columnLoop = kernel.parallelLoops - 1;
    outerLoops = llvm::to_vector(llvm::seq(*columnLoop));
    return;
  }
  chooseLoops(kernel);
  chooseVectors(kernel, target);
  chooseTile(kernel, target);
  chooseTasks(kernel, target);
}

void Schedule::chooseLoops(const Kernel &kernel) {
  outerLoops = kernel.getLoops(0, kernel.parallelLoops);
  reducedLoops = kernel.getLoops(kernel.parallelLoops, kernel.loops.size());
  if (outerLoops.empty())
    return;
  columnLoop =
      kernel.findPadding(outerLoops.back()) ? kernel.parallelLoops - 1 : outerLoops.pop_back_val();

  auto takeRows = [&](auto isSuitable) {
    auto found = llvm::find_if(llvm::reverse(outerLoops), isSuitable);
    if (!rowLoop && found != outerLoops.rend()) {
      rowLoop = *found;
      llvm::erase(outerLoops, *rowLoop);
    }
  };
  ArrayRef<Kernel::Access> operands = kernel.reducedAccesses;
  isOuterProduct = kernel.isContraction() && operands[0].strides[*columnLoop] == 0;
  if (isOuterProduct) {
    auto isShared = [&](unsigned loop) { return operands[1].strides[loop] == 0; };
    batchLoops = llvm::filter_to_vector(outerLoops, std::not_fn(isShared));
    llvm::erase_if(outerLoops, std::not_fn(isShared));
  }
  // A transpose works in squares, so that both its reads and its writes use whole cache lines.
  for (const Kernel::Access &access : kernel.otherAccesses)
    if (!kernel.root && !isDense(access, *columnLoop))
      takeRows([&](unsigned loop) { return access.strides[loop] == 1; });
  takeRows([](unsigned) { return true; });
}

void Schedule::chooseVectors(const Kernel &kernel, const Target &target) {
  int64_t columns = guess(kernel, columnLoop), packed = getPackedWidth(kernel);
  if (packed > 1) {
    lanes = std::min(lanes, packed);
    return;
  }
  if (!reducedLoops.empty() && !kernel.findPadding(reducedLoops.back()) &&
      isDense(kernel.reducedAccesses, reducedLoops.back())) {
    int64_t depth = guess(kernel, reducedLoops.back());
    reducesVectors = columns == 1 ||
                     (depth >= 8 && !isDense(kernel.reducedAccesses, *columnLoop)) ||
                     (columns <= lanes / 4 && depth >= lanes);
  }
  int64_t length = reducesVectors ? guess(kernel, reducedLoops.back()) : columns;
  lanes = std::min(lanes, static_cast<int64_t>(llvm::PowerOf2Ceil(length)));
}

void Schedule::chooseTile(const Kernel &kernel, const Target &target) {
  int64_t vectors = llvm::divideCeil(guess(kernel, columnLoop), getColumnLanes());
  IndexExpr rows = rowLoop ? kernel.loops[*rowLoop] : 1;
  bool isLight = kernel.reducedCost + kernel.otherCost <= 12;
  bool isWindow =
      kernel.root &&
      !linalg::GenericOp(kernel.root).getIndexingMapsArray().front().isProjectedPermutation();
  if (isOuterProduct) {
    IndexExpr rowBytes =
        rowLoop ? kernel.reducedAccesses[0].strides[*rowLoop] * getElementBytes(kernel) : 0;
    if (int64_t packed = getPackedWidth(kernel); packed > 1)
      tileColumns = packed / lanes;
    else if (reducesVectors)
      tileColumns = std::min<int64_t>(vectors, target.vectorRegisters / 8);
    else
      tileColumns = chooseTileVectors(target, rows, vectors, rowBytes, 0);
    tileRows = getMaxTileRows(target, std::min(tileColumns, vectors), rowBytes);
    if (reducesVectors)
      tileRows = std::min<int64_t>(tileRows, 4);
    // A few rows wait for a large matrix that is read in place, and memory serves long runs best.
    int64_t widest = std::min(vectors, target.vectorRegisters / 2 / guess(rows));
    if (getPackedWidth(kernel) == 0 && !reducesVectors && widest > tileColumns &&
        guessDepth(kernel) * guess(kernel, columnLoop) * getElementBytes(kernel) > target.l2Bytes)
      std::tie(tileRows, tileColumns) = std::pair(guess(rows), widest);
  } else if (isWindow && !reducesVectors) {
    // Neighbouring windows overlap, so a long row of them shares the most loads.
    tileRows = target.vectorRegisters / 4 + (target.vectorRegisters > 16 ? 0 : 2);
    tileColumns = std::min<int64_t>(vectors, target.vectorRegisters / 16);
  } else {
    bool isStrided = columnLoop && !isDense(kernel.otherAccesses, *columnLoop);
    int64_t wanted = kernel.root             ? (kernel.reducedCost <= 12 ? 4 : 2)
                     : isLight && !isStrided ? 4
                                             : 1;
    tileColumns = std::min(vectors, wanted);
    if (kernel.root)
      tileRows = wanted / tileColumns;
    auto isTransposed = [&](const Kernel::Access &access) {
      return access.strides[*rowLoop] == 1 && !isDense(access, *columnLoop);
    };
    transposesSquares = !kernel.root && kernel.isLinear && isLight && rowLoop && lanes >= 4 &&
                        lanes <= 16 && guess(rows) >= lanes / 4 &&
                        llvm::any_of(kernel.otherAccesses, isTransposed);
    if (transposesSquares)
      tileRows = lanes;
  }

  tileRows = std::min(tileRows, guess(rows));
  // A height that divides a symbolic size leaves no remainder to handle.
  if (int64_t divisor = rows.getKnownDivisor(); !rows.isConstant())
    for (int64_t height = tileRows; height * 2 >= tileRows && height > 1; --height)
      if (divisor % height == 0) {
        tileRows = height;
        break;
      }
  if (reducesVectors && kernel.reducedCost <= 12)
    ways = std::clamp<int64_t>(
        std::min(4 / (tileRows * tileColumns), guess(kernel, reducedLoops.back()) / (lanes * 2)), 1,
        4);
}

void Schedule::chooseTasks(const Kernel &kernel, const Target &target) {
  // A small kernel has small tasks, so that it can still feed many cores.
  constexpr int64_t kMinTaskCycles = 500, kMaxTaskCycles = 4000, kManyTasks = 32;
  int64_t taskCycles =
      estimateWork(kernel, *this).asConstant().value_or(INT64_MAX) / lanes / kManyTasks;
  taskCycles = taskCycles * kManyTasks < kMinParallelCycles
                   ? kMaxTaskCycles
                   : std::clamp(taskCycles, kMinTaskCycles, kMaxTaskCycles);
  int64_t depth = guessDepth(kernel), bytes = getElementBytes(kernel);
  int64_t columns = guess(kernel, columnLoop), rows = guess(kernel, rowLoop);
  int64_t panels = llvm::divideCeil(columns, getPanelWidth());
  int64_t steps = reducesVectors ? llvm::divideCeil(depth, lanes) : depth;
  int64_t tileCycles = tileRows * tileColumns * (steps * kernel.reducedCost + kernel.otherCost);
  int64_t tilesPerTask = std::max<int64_t>(taskCycles / tileCycles, 1);
  int64_t units = llvm::divideCeil(rows, tileRows);
  for (unsigned loop : outerLoops)
    units *= guess(kernel, loop);

  bool isTranspose = !kernel.root && columnLoop && !isDense(kernel.otherAccesses, *columnLoop);
  bool hasLargeWeights =
      isOuterProduct && depth * columns * bytes > target.l2Bytes / 4 && panels > 1;
  constexpr int64_t kFewUnits = 8;
  if (hasLargeWeights || isTranspose)
    panelsPerGroup = isTranspose ? 4 : std::max<int64_t>(tilesPerTask / units, 1);
  else if (panels > tilesPerTask && (!kernel.root || units < kFewUnits))
    panelsPerGroup = tilesPerTask;
  tilesPerChunk = std::max<int64_t>(tilesPerTask / (panelsPerGroup ? panelsPerGroup : panels), 1);
  if (isTranspose)
    tilesPerChunk = std::max<int64_t>(64 / tileRows, 1);
  else if (rowLoop && !kernel.loops[*rowLoop].isConstant())
    tilesPerChunk = std::max<int64_t>(tilesPerChunk, kernel.findPadding(*rowLoop) ? 64 : 2);

  // Large weights are read once for each block, whose rows stay in the cache meanwhile.
  if (!hasLargeWeights)
    return;
  int64_t chunkRows = std::min(rows, tilesPerChunk * tileRows);
  int64_t rowBytes = bytes * (rowLoop ? guess(kernel.reducedAccesses[0].strides[*rowLoop]) : 1);
  rowBytes =
      std::min(std::max(rowBytes, bytes * guess(kernel, reducedLoops.back())), depth * bytes);
  unitsPerBlock = std::max<int64_t>(target.l2Bytes / 2 / (chunkRows * rowBytes), 1);
  if (getPackedWidth(kernel) > 1 && units > 1 && panelsPerGroup == 1 &&
      product(ArrayRef(kernel.loops).drop_front(kernel.parallelLoops)).isConstant())
    prefetchedPanelBytes = depth * getPanelWidth() * bytes;
}

} // namespace headrace::cpu
