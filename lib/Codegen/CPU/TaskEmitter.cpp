#include "TaskEmitter.h"

#include "Tasks.h"
#include "llvm/ADT/SetVector.h"

#include <numeric>

namespace headrace::cpu {

TaskEmitter::TaskEmitter(const Kernel &kernel, const Schedule &schedule, TileEmitter &tiles,
                         OpBuilder &ir, IndexBuilder &indices, Location loc)
    : kernel(kernel), schedule(schedule), tiles(tiles), ir(ir), indices(indices), loc(loc) {
  if (schedule.rowLoop) {
    rows = kernel.loops[*schedule.rowLoop];
    rowPadding = kernel.findPadding(*schedule.rowLoop);
  }
  if (schedule.columnLoop)
    columns = kernel.loops[*schedule.columnLoop];
  planRuns();

  units = chunks = indices.ceilDiv(rows, schedule.tileRows * schedule.tilesPerChunk);
  for (unsigned loop : schedule.outerLoops)
    units = units * getExtent(loop);
  blocks = indices.ceilDiv(units, schedule.unitsPerBlock);
  // Blocks of about one size keep the threads' shares even.
  blockUnits = schedule.unitsPerBlock == 1 ? 1 : indices.ceilDiv(units, indices.max(blocks, 1));
  groups = schedule.panelsPerGroup == 0
               ? 1
               : indices.ceilDiv(columns, schedule.panelsPerGroup * schedule.getPanelWidth());
  taskCount = blocks * groups * blockUnits;
  for (unsigned loop : schedule.batchLoops)
    taskCount = taskCount * getExtent(loop);
}

IndexExpr TaskEmitter::getExtent(unsigned loop) {
  return indices.ceilDiv(kernel.loops[loop], schedule.block.empty() ? 1 : schedule.block[loop]);
}

/// Divides known rows into tiles whose heights differ by at most one.
void TaskEmitter::planRuns() {
  if (!rows.isConstant() ||
      (rowPadding && !(rowPadding->low.isConstant() && rowPadding->size.isConstant() &&
                       kernel.loops[rowPadding->tapLoop].isConstant())))
    return;
  int64_t total = rows.getConstantTerm(), count = llvm::divideCeil(total, schedule.tileRows);
  int64_t height = total / count, taller = total % count;
  if (!rowPadding) {
    if (taller > 0)
      runs.push_back({0, taller, 0, height + 1, true});
    runs.push_back({taller, count - taller, taller * (height + 1), height, true});
    return;
  }

  int64_t low = rowPadding->low.getConstantTerm();
  int64_t reach = (kernel.loops[rowPadding->tapLoop].getConstantTerm() - 1) * rowPadding->dilation;
  constexpr size_t kMaxRuns = 6;
  for (int64_t number = 0, first = 0; number < count; ++number) {
    int64_t size = height + (number < taller ? 1 : 0);
    bool isInterior =
        first * rowPadding->stride >= low &&
        (first + size - 1) * rowPadding->stride + reach - low < rowPadding->size.getConstantTerm();
    if (isInterior && !runs.empty() && runs.back().isInterior && runs.back().rows == size)
      ++runs.back().count;
    else
      runs.push_back({number, 1, first, size, isInterior});
    first += size;
    if (runs.size() > kMaxRuns)
      return runs.clear();
  }
}

IndexExpr TaskEmitter::takeDigit(IndexExpr &number, const IndexExpr &size, bool isLast) {
  if (size == 1)
    return 0;
  if (isLast)
    return std::exchange(number, 0);
  Value whole = indices.toValue(number), base = indices.toValue(size);
  number = IndexExpr::variable(arith::DivUIOp::create(ir, loc, whole, base));
  return IndexExpr::variable(arith::RemUIOp::create(ir, loc, whole, base));
}

void TaskEmitter::forEach(const IndexExpr &begin, const IndexExpr &end,
                          function_ref<void(const IndexExpr &)> body) {
  TileEmitter::Values nothing;
  tiles.emitLoop(begin, end, nothing, body);
}

void TaskEmitter::emit(const IndexExpr &begin, const IndexExpr &end) {
  forEach(begin, end, [&](const IndexExpr &task) { emitTask(task); });
}

void TaskEmitter::emitTask(IndexExpr task) {
  tile.origin.assign(kernel.parallelLoops, 0);
  IndexExpr turn = takeDigit(task, blockUnits);
  group = takeDigit(task, groups);
  IndexExpr unit = takeDigit(task, blocks, schedule.batchLoops.empty()) * blockUnits + turn;
  for (unsigned loop : llvm::reverse(schedule.batchLoops))
    tile.origin[loop] = takeDigit(task, getExtent(loop), loop == schedule.batchLoops.front());

  auto emitUnit = [&] {
    IndexExpr chunk = takeDigit(unit, chunks, schedule.outerLoops.empty());
    for (unsigned loop : llvm::reverse(schedule.outerLoops))
      tile.origin[loop] = takeDigit(unit, getExtent(loop), loop == schedule.outerLoops.front()) *
                          (schedule.block.empty() ? 1 : schedule.block[loop]);
    runs.empty() ? emitDynamicRows(chunk, turn) : emitStaticRows(chunk, turn);
  };
  if (blocks * blockUnits == units)
    return emitUnit();
  tiles.emitIf(indices.isLess(unit, units), emitUnit);
}

void TaskEmitter::emitStaticRows(const IndexExpr &chunk, const IndexExpr &turn) {
  int64_t tileCount = runs.back().firstTile + runs.back().count;
  int64_t perChunk = std::min(schedule.tilesPerChunk, tileCount);
  IndexExpr first = chunk * perChunk;
  tile.turns = blockUnits.asConstant().value_or(schedule.unitsPerBlock) * tileCount /
               chunks.getConstantTerm();
  for (const Run &run : runs) {
    IndexExpr begin = indices.max(first, run.firstTile);
    IndexExpr end = indices.min(first + perChunk, run.firstTile + run.count);
    forEach(begin, end, [&](const IndexExpr &number) {
      tile.turn = turn * perChunk + number - first;
      IndexExpr offset = run.count == 1 ? 0 : (number - run.firstTile) * run.rows;
      emitRows(offset + run.firstRow, run.rows, run.isInterior);
    });
  }
}

/// Whole tiles cover the interior, and the last one overlaps its neighbour instead of being short.
/// The borders, and an interior too small for a tile, go a row at a time.
void TaskEmitter::emitDynamicRows(const IndexExpr &chunk, const IndexExpr &turn) {
  int64_t height = schedule.tileRows, span = height * schedule.tilesPerChunk;
  IndexExpr begin = chunk * span, end = indices.min(begin + span, rows), low = begin, high = end;
  if (rowPadding) {
    IndexExpr reach = (kernel.loops[rowPadding->tapLoop] - 1) * rowPadding->dilation;
    IndexExpr limit = rowPadding->size + rowPadding->low - reach;
    low = indices.clamp(indices.ceilDiv(rowPadding->low, rowPadding->stride), begin, end);
    high = indices.clamp(indices.ceilDiv(limit, rowPadding->stride), low, end);
  }
  if (!rowPadding && schedule.isOuterProduct)
    return emitProductRows(begin, end, turn);
  bool isExact = !rowPadding && rows.divideExactly(height);
  if (!isExact)
    high = indices.ifLess(high - low, height, low, high);

  tile.turns = schedule.unitsPerBlock * schedule.tilesPerChunk;
  forEach(0, indices.ceilDiv(high - low, height), [&](const IndexExpr &number) {
    tile.turn = turn * schedule.tilesPerChunk + number;
    emitRows(indices.min(low + number * height, high - height), height, true);
  });
  if (isExact)
    return;
  tile.turns = 1;
  forEach(begin, end - (high - low), [&](const IndexExpr &row) {
    emitRows(indices.ifLess(row, low, row, row + high - low), 1, false);
  });
}

/// What whole tiles leave goes to shorter ones, since a product's single row waits on each sum.
void TaskEmitter::emitProductRows(IndexExpr begin, const IndexExpr &end, const IndexExpr &turn) {
  auto shorter = static_cast<int64_t>(llvm::bit_floor<uint64_t>(schedule.tileRows - 1));
  llvm::SmallSetVector<int64_t, 4> heights;
  heights.insert_range(std::array<int64_t, 4>{schedule.tileRows, std::max<int64_t>(shorter, 1),
                                              std::max<int64_t>(shorter / 2, 1), 1});
  tile.turns = indices.floorDiv(blockUnits * indices.floorDiv(rows, schedule.tileRows), chunks);
  // The number of rows that are left is a multiple of this.
  int64_t divisor = std::gcd(rows.getKnownDivisor(), schedule.tileRows);
  for (int64_t height : heights) {
    IndexExpr count = indices.floorDiv(end - begin, height);
    forEach(0, count, [&](const IndexExpr &number) {
      tile.turn = turn * schedule.tilesPerChunk + number;
      emitRows(begin + number * height, height, true);
    });
    if (divisor % height == 0)
      return;
    divisor = std::gcd(divisor, height);
    begin = begin + count * height;
    tile.turns = 1;
  }
}

void TaskEmitter::emitRows(const IndexExpr &first, int64_t count, bool isInterior) {
  if (schedule.rowLoop)
    tile.origin[*schedule.rowLoop] = first;
  tile.rows = count;
  tile.isInterior = isInterior;
  int64_t lanes = schedule.getColumnLanes(), width = schedule.getPanelWidth();
  auto emitAt = [&](const IndexExpr &column, Shape actives) {
    if (schedule.columnLoop)
      tile.origin[*schedule.columnLoop] = column;
    tile.columns = std::move(actives);
    tiles.emit(tile);
  };

  IndexExpr panels = indices.floorDiv(columns, width), rest = columns - panels * width;
  IndexExpr begin = group * schedule.panelsPerGroup;
  IndexExpr end = groups == 1 ? panels : begin + schedule.panelsPerGroup;
  if (groups * schedule.panelsPerGroup != panels)
    end = indices.min(end, panels);
  if (panels != 0)
    forEach(begin, end, [&](const IndexExpr &panel) {
      emitAt(panel * width, Shape(schedule.tileColumns, lanes));
    });
  if (rest == 0)
    return;

  auto emitRest = [&] {
    if (!rest.isConstant())
      return forEach(0, indices.ceilDiv(rest, lanes), [&](const IndexExpr &i) {
        bool isWhole = rest.divideExactly(lanes).has_value();
        emitAt(panels * width + i * lanes,
               {isWhole ? lanes : indices.min(rest - i * lanes, lanes)});
      });
    Shape actives;
    for (int64_t left = rest.getConstantTerm(); left > 0; left -= lanes)
      actives.push_back(std::min(left, lanes));
    emitAt(panels * width, actives);
  };
  if (groups == 1)
    return emitRest();
  tiles.emitIf(indices.isEqual(group, groups - 1), emitRest);
}

Tasks planKernel(const Kernel &kernel, const Target &target, OpBuilder &ir,
                 const DenseMap<Value, Value> &addresses) {
  struct Emitters {
    Emitters(const Kernel &kernel, const Target &target, OpBuilder &ir,
             const DenseMap<Value, Value> &addresses)
        : indices(ir, ir.getUnknownLoc()), schedule(kernel, target),
          tiles(kernel, schedule, target, ir, indices, ir.getUnknownLoc(), addresses),
          tasks(kernel, schedule, tiles, ir, indices, ir.getUnknownLoc()) {}
    IndexBuilder indices;
    Schedule schedule;
    TileEmitter tiles;
    TaskEmitter tasks;
  };
  auto all = std::make_shared<Emitters>(kernel, target, ir, addresses);
  return {all->tasks.getTaskCount(),
          all->indices.floorDiv(estimateWork(kernel, all->schedule), all->schedule.lanes),
          [all](const IndexExpr &begin, const IndexExpr &end) { all->tasks.emit(begin, end); }};
}

} // namespace headrace::cpu
