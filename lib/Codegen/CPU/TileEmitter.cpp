#include "TileEmitter.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace headrace::cpu {

void TileEmitter::emitLoop(const IndexExpr &begin, const IndexExpr &end, Values &values,
                           function_ref<void(const IndexExpr &)> body) {
  if (std::optional<int64_t> count = (end - begin).asConstant(); count && *count <= 1) {
    if (*count == 1)
      body(begin);
    return;
  }
  Value lower = indices.toValue(begin), upper = indices.toValue(end), step = indices.toValue(1);
  ElementEmitter::Scope scope(elements);
  auto loop = scf::ForOp::create(ir, loc, lower, upper, step, values,
                                 [&](OpBuilder &, Location, Value index, ValueRange carried) {
                                   values.assign(carried.begin(), carried.end());
                                   body(IndexExpr::variable(index));
                                   scf::YieldOp::create(ir, loc, values);
                                 });
  values.assign(loop.result_begin(), loop.result_end());
}

void TileEmitter::emitIf(Value condition, function_ref<void()> body) {
  ElementEmitter::Scope scope(elements);
  scf::IfOp::create(ir, loc, condition, [&](OpBuilder &, Location) {
    body();
    scf::YieldOp::create(ir, loc);
  });
}

Coordinates TileEmitter::locate(int64_t row, int64_t column) {
  Coordinates at(position.begin(), position.end());
  if (schedule.rowLoop)
    at[*schedule.rowLoop].base = position[*schedule.rowLoop] + row;
  if (schedule.columnLoop)
    at[*schedule.columnLoop] = {position[*schedule.columnLoop] + column * schedule.getColumnLanes(),
                                schedule.getColumnLanes() > 1 ? 1 : 0};
  return at;
}

void TileEmitter::useColumn(int64_t column) {
  elements.width = schedule.getColumnLanes();
  elements.active = tile.columns[column];
}

Value &TileEmitter::getSum(int64_t row, int64_t column, int64_t way) {
  return sums[(row * std::ssize(tile.columns) + column) * schedule.ways + way];
}

void TileEmitter::emit(const Tile &newTile) {
  tile = newTile;
  position = tile.origin;
  for (auto [index, start] : llvm::zip(position, kernel.origin))
    index = index + start;
  position.resize(kernel.loops.size(), 0);
  ElementEmitter::Scope scope(elements);
  if (!schedule.block.empty())
    return emitBlock();

  if (root) {
    elements.width = schedule.lanes;
    auto fill = root.getOutputs().front().getDefiningOp<linalg::FillOp>();
    Value identity = elements.toVector(elements.apply(fill.value().getDefiningOp(), {}));
    sums.assign(tile.rows * tile.columns.size() * schedule.ways, identity);
    ElementEmitter::Scope reduction(elements);
    reduce(0, 0, tile.rows);
  }
  for (int64_t row = 0; row < tile.rows; ++row) {
    if (schedule.transposesSquares)
      elements.countNeighbours = [this, row](Value tensor, const IndexExpr &step) {
        bool followsRows = llvm::all_of(kernel.otherAccesses, [&](const Kernel::Access &access) {
          return access.tensor != tensor || access.strides[*schedule.columnLoop] != step ||
                 access.strides[*schedule.rowLoop] == 1;
        });
        return followsRows ? tile.rows - row : 1;
      };
    for (int64_t column = 0; column < std::ssize(tile.columns); ++column) {
      Coordinates at = locate(row, column);
      at.resize(kernel.parallelLoops);
      if (root)
        elements.remember(root.getResult(0), at, combineLanes(row, column));
      useColumn(column);
      kernel.store(elements, at);
      for (const auto &[tensors, distance] = kernel.upcoming; Value tensor : tensors)
        LLVM::Prefetch::create(
            ir, loc,
            elements.getAddress(tensor, elements.linearize(kernel.dest, at).base + distance),
            /*rw=*/0, /*hint=*/2, /*cache=*/1);
    }
  }
}

bool TileEmitter::shouldUnroll(size_t level, const IndexExpr &count) const {
  return level + 1 == schedule.reducedLoops.size() &&
         count.asConstant().value_or(INT64_MAX) <= (schedule.isOuterProduct ? 4 : 7) &&
         kernel.reducedCost <= 4;
}

void TileEmitter::reduce(size_t level, int64_t firstRow, int64_t endRow) {
  if (level == schedule.reducedLoops.size())
    return accumulate(Step{level ? position[schedule.reducedLoops.back()] : 0, firstRow, endRow});
  if (level + 1 == schedule.reducedLoops.size() && schedule.reducesVectors)
    return reduceVectors(firstRow, endRow);

  unsigned loop = schedule.reducedLoops[level];
  const IndexExpr &taps = kernel.loops[loop];
  const PaddedAxis *axis = kernel.findPadding(loop);
  bool isAlongRows = axis && axis->positionLoop == schedule.rowLoop;
  if (!axis || (isAlongRows && tile.isInterior))
    return reduceRange(level, 0, taps, firstRow, endRow);
  if (isAlongRows && tile.rows > 1)
    return reduceBorder(level, *axis);

  IndexExpr start = position[axis->positionLoop] * axis->stride - axis->low;
  IndexExpr begin = indices.max(indices.ceilDiv(-start, axis->dilation), 0);
  reduceRange(level, begin, indices.min(indices.ceilDiv(axis->size - start, axis->dilation), taps),
              firstRow, endRow);
}

void TileEmitter::reduceRange(size_t level, const IndexExpr &begin, const IndexExpr &end,
                              int64_t firstRow, int64_t endRow) {
  if (shouldUnroll(level, end - begin)) {
    SmallVector<Step, 0> steps;
    for (int64_t i = 0; i < (end - begin).getConstantTerm(); ++i)
      steps.push_back({begin + i, firstRow, endRow});
    return accumulate(steps);
  }
  emitLoop(begin, end, sums, [&](const IndexExpr &index) {
    position[schedule.reducedLoops[level]] = index;
    reduce(level + 1, firstRow, endRow);
  });
}

/// At a border that is known at compile time, each tap simply leaves out the rows it would pad.
void TileEmitter::reduceBorder(size_t level, const PaddedAxis &axis) {
  int64_t taps = kernel.loops[axis.tapLoop].getConstantTerm();
  int64_t start = (position[axis.positionLoop] * axis.stride - axis.low).getConstantTerm();
  SmallVector<Step, 0> steps;
  for (int64_t tap = 0; tap < taps; ++tap) {
    auto firstRowAt = [&](int64_t index) {
      return std::clamp<int64_t>(
          llvm::divideCeilSigned(index - start - tap * axis.dilation, axis.stride), 0, tile.rows);
    };
    steps.push_back({tap, firstRowAt(0), firstRowAt(axis.size.getConstantTerm())});
  }
  if (shouldUnroll(level, taps))
    return accumulate(steps);
  for (int64_t begin = 0, end = 0; begin < taps; begin = end) {
    const Step &first = steps[begin];
    while (end < taps && steps[end].firstRow == first.firstRow && steps[end].endRow == first.endRow)
      ++end;
    if (first.firstRow < first.endRow)
      reduceRange(level, begin, end, first.firstRow, first.endRow);
  }
}

void TileEmitter::reduceVectors(int64_t firstRow, int64_t endRow) {
  const IndexExpr &length = kernel.loops[schedule.reducedLoops.back()];
  int64_t lanes = schedule.lanes, stride = lanes * schedule.ways;
  IndexExpr rounds = indices.floorDiv(length, stride);
  emitLoop(0, rounds, sums, [&](const IndexExpr &round) {
    SmallVector<Step, 0> steps;
    for (int64_t way = 0; way < schedule.ways; ++way)
      steps.push_back({round * stride + way * lanes, firstRow, endRow, lanes, way});
    accumulate(steps);
  });
  IndexExpr rest = length - rounds * stride;
  emitLoop(0, indices.ceilDiv(rest, lanes), sums, [&](const IndexExpr &i) {
    IndexExpr active = rest.divideExactly(lanes) ? lanes : indices.min(rest - i * lanes, lanes);
    accumulate(Step{rounds * stride + i * lanes, firstRow, endRow, active});
  });
}

void TileEmitter::accumulate(ArrayRef<Step> steps) {
  auto add = [&](const Step &step, int64_t row, int64_t column) {
    if (row < step.firstRow || row >= step.endRow)
      return;
    Coordinates at = locate(row, column);
    if (!schedule.reducedLoops.empty())
      at[schedule.reducedLoops.back()] = {step.index,
                                          schedule.reducesVectors && schedule.lanes > 1 ? 1 : 0};
    elements.width = schedule.lanes;
    elements.active = schedule.reducesVectors ? step.active : tile.columns[column];
    Value &sum = getSum(row, column, step.way);
    Value next = elements.evaluateBody(root, at, sum);
    bool hasIdleLanes = schedule.reducesVectors && step.active != schedule.lanes;
    sum = hasIdleLanes ? arith::SelectOp::create(ir, loc, elements.getMask(), next, sum) : next;
  };

  // Either order keeps the fewest loaded values alive: a row of weights, or a sliding window.
  auto rows = llvm::seq(tile.rows), columns = llvm::seq(std::ssize(tile.columns));
  if (schedule.isOuterProduct) {
    for (const Step &step : steps) {
      if (schedule.prefetchedPanelBytes > 0 && tile.turns.asConstant().value_or(2) > 1) {
        position[schedule.reducedLoops.back()] = step.index;
        prefetch();
      }
      for (int64_t row : rows)
        for (int64_t column : columns)
          add(step, row, column);
    }
    return;
  }
  for (int64_t column : columns)
    for (int64_t row : rows)
      for (const Step &step : steps)
        add(step, row, column);
}

/// The tiles that share a panel each fetch a part of the next one, a little at every step, so that
/// weights arrive from memory behind the arithmetic.
void TileEmitter::prefetch() {
  Value weights = root.getInputs()[1];
  int64_t bytes = kernel.widestType.getIntOrFloatBitWidth() / 8;
  int64_t panel = schedule.prefetchedPanelBytes / bytes, width = schedule.getPanelWidth();
  // An unknown number of turns gets one fetch for each step.
  int64_t lineElements = target.cacheLineBytes / bytes;
  IndexExpr share = indices.ceilDiv(width, indices.max(tile.turns, 1));
  share = share.isConstant() ? share : indices.min(share, lineElements);

  Coordinates at = locate(0, 0);
  IndexExpr step = 0;
  for (unsigned loop = kernel.parallelLoops; loop < at.size(); ++loop)
    step = step * kernel.loops[loop] + std::exchange(at[loop], {}).base;
  auto findPanelEnd = [&] {
    return elements.linearize(weights, elements.mapToOperand(root, 1, at)).base + panel;
  };
  IndexExpr part = share * (panel / width);
  IndexExpr start = findPanelEnd() + tile.turn * part;
  // Fetching from beyond the weights may walk the page tables at each step, for nothing.
  at[*schedule.columnLoop].base =
      (indices.ceilDiv(kernel.loops[*schedule.columnLoop], width) - 1) * width;
  IndexExpr offset = indices.min(start, findPanelEnd() - part) + step * share;
  for (int64_t line = 0; line < share.asConstant().value_or(1); line += lineElements)
    LLVM::Prefetch::create(ir, loc, elements.getAddress(weights, offset + line), /*rw=*/0,
                           /*hint=*/2, /*cache=*/1);
}

Value TileEmitter::combineLanes(int64_t row, int64_t column) {
  Value sum = getSum(row, column, 0);
  if (!schedule.reducesVectors)
    return sum;
  Operation *combiner = root.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  for (int64_t way = 1; way < schedule.ways; ++way)
    sum = elements.apply(combiner, {sum, getSum(row, column, way)});
  for (int64_t half = schedule.lanes / 2; half > 0; half /= 2) {
    auto take = [&](int64_t first) -> Value {
      if (half == 1)
        return vector::ExtractOp::create(ir, loc, sum, first);
      return vector::ShuffleOp::create(ir, loc, sum, sum,
                                       llvm::to_vector(llvm::seq(first, first + half)));
    };
    sum = elements.apply(combiner, {take(0), take(half)});
  }
  return sum;
}

/// The whole block is computed before anything is stored, so that its elements share their loads.
void TileEmitter::emitBlock() {
  useColumn(0);
  SmallVector<Coordinates, 0> members;
  SmallVector<int64_t> strides = computeStrides(schedule.block);
  for (int64_t i = 0; i < computeProduct(schedule.block); ++i) {
    Coordinates &at = members.emplace_back(locate(0, 0));
    for (auto [coordinate, offset] : llvm::zip(at, delinearize(i, strides)))
      coordinate.base = coordinate.base + offset;
    elements.evaluate(root.getResult(0), at);
  }
  for (const Coordinates &at : members) {
    Value isInside;
    for (auto [coordinate, first, size, extent] :
         llvm::zip(at, position, kernel.limits, schedule.block)) {
      if (coordinate.base == first || size.divideExactly(extent))
        continue;
      Value fits = indices.isLess(coordinate.base, size);
      isInside = isInside ? arith::AndIOp::create(ir, loc, isInside, fits) : fits;
    }
    if (isInside)
      emitIf(isInside, [&] { kernel.store(elements, at); });
    else
      kernel.store(elements, at);
  }
}

} // namespace headrace::cpu
