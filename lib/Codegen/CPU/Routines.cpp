#include "Tasks.h"

#include "Common/KernelBuilder.h"
#include "Common/Suppression.h"
#include "VectorMath.h"
#include "headrace/Dialect/Host/IR/Host.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

namespace headrace::cpu {

/// Wider rows are cut into strips of this many elements, each of which is a task.
static constexpr int64_t kStripWidth = 2048;

static IndexExpr sizeOf(Value size) { return IndexExpr::parse(size); }

namespace {

struct RoutineBuilder : KernelBuilder {
  RoutineBuilder(OpBuilder &outer, Location loc, const Target &target,
                 const DenseMap<Value, Value> &addresses)
      : KernelBuilder(outer, loc, addresses), target(target) {}

  /// Covers `count` elements with vectors, which `load` and `store` then move.
  void forEachVector(const IndexExpr &count, int64_t lanes, State &state,
                     function_ref<void(const IndexExpr &)> body) {
    IndexExpr whole = indices.floorDiv(count, lanes), rest = count - whole * lanes;
    elements.width = lanes;
    elements.active = lanes;
    forEach(0, whole, state, [&](const IndexExpr &i) { body(i * lanes); });
    elements.active = rest;
    forEach(0, indices.min(rest, 1), state, [&](const IndexExpr &) { body(whole * lanes); });
    elements.width = 1;
    elements.active = 1;
  }

  /// Covers one strip of a row of `tensor`.
  void forEachInStrip(Value tensor, const IndexExpr &width, const IndexExpr &strip,
                      function_ref<void(const IndexExpr &)> body) {
    IndexExpr first = strip * kStripWidth, count = indices.min(width - first, kStripWidth);
    int64_t lanes = target.getLanes(getElementTypeOrSelf(tensor));
    if (count.isConstant())
      lanes = std::min<int64_t>(lanes, llvm::bit_floor<uint64_t>(count.getConstantTerm()));
    State nothing;
    forEachVector(count, lanes, nothing, [&](const IndexExpr &column) { body(first + column); });
  }

  /// Splits a task's number into a strip and the rest.
  std::pair<IndexExpr, IndexExpr> takeStrip(const IndexExpr &task, const IndexExpr &width) {
    IndexExpr strips = indices.ceilDiv(width, kStripWidth), rest = indices.floorDiv(task, strips);
    return {task - rest * strips, rest};
  }

  const Target &target;
};

/// One row's best entries so far, with the worst of them at the root. It lives in the row's part of
/// the result. A 32-bit key shares a word with its position, so that comparing reads nothing else.
struct Heap {
  RoutineBuilder &b;
  Value keys, entries;
  IndexExpr firstKey, firstEntry;

  bool isPacked() const { return getElementTypeOrSelf(keys).isInteger(32); }
  Number get(const IndexExpr &slot) const { return b.load(entries, firstEntry + slot); }
  void set(const IndexExpr &slot, Number entry) const {
    b.store(entries, firstEntry + slot, entry);
  }

  Number makeEntry(const IndexExpr &position) const {
    Number number = b.toNumber(position, 64);
    if (!isPacked())
      return number;
    Number key = b.load(keys, firstKey + position).to<arith::ExtSIOp>(b.ir.getI64Type());
    Number high = key << 32;
    return high | (INT32_MAX - number);
  }

  Number getPosition(Number entry) const {
    return isPacked() ? INT32_MAX - (entry & INT32_MAX) : entry;
  }

  Number isWorse(Number x, Number y) const {
    if (isPacked())
      return x < y;
    Number left = b.load(keys, firstKey + b.toIndex(x));
    Number right = b.load(keys, firstKey + b.toIndex(y));
    Number isTie = equal(left, right), isLater = y < x;
    return select(isTie, isLater, left < right);
  }

  /// Puts `entry` at `slot` or below it, in a heap of `size` entries.
  void sink(const IndexExpr &slot, Number entry, const IndexExpr &size) const {
    // The hole, its worse child, and that child's entry.
    State state{b.toNumber(slot, 64).getValue(), entry.getValue(), entry.getValue()};
    auto hasWorseChild = [&] {
      IndexExpr child = b.toIndex(b.wrap(state[0])) * 2 + 1;
      IndexExpr left = b.indices.min(child, size - 1), right = b.indices.min(child + 1, size - 1);
      Number first = get(left), second = get(right), takesRight = isWorse(second, first);
      Number worse = select(takesRight, second, first), leftSlot = b.toNumber(left, 64);
      state[1] = select(takesRight, b.toNumber(right, 64), leftSlot).getValue();
      state[2] = worse.getValue();
      Number exists = b.wrap(b.indices.isLess(child, size));
      return exists & isWorse(worse, entry);
    };
    b.repeat(state, hasWorseChild, [&] {
      set(b.toIndex(b.wrap(state[0])), b.wrap(state[2]));
      state[0] = state[1];
    });
    set(b.toIndex(b.wrap(state[0])), entry);
  }
};

} // namespace

static void emitScatter(RoutineBuilder &b, host::ScatterOp op, const IndexExpr &task) {
  IndexExpr rows = sizeOf(op.getRows()), picks = sizeOf(op.getPicks());
  IndexExpr width = sizeOf(op.getWidth()), strip, plane;
  std::tie(strip, plane) = b.takeStrip(task, width);
  IndexExpr batch =
      sizeOf(op.getBatches()) == 1 ? 0 : b.indices.floorDiv(plane, sizeOf(op.getPlanes()));
  b.forEach(0, picks, [&](const IndexExpr &pick) {
    IndexExpr row = b.toIndex(b.load(op.getIndices(), batch * picks + pick));
    Value limit = b.indices.toValue(rows);
    b.when(arith::CmpIOp::create(b.ir, arith::CmpIPredicate::ult, b.indices.toValue(row), limit),
           [&] {
             b.forEachInStrip(op.getDest(), width, strip, [&](const IndexExpr &column) {
               IndexExpr at = (plane * rows + row) * width + column;
               Number update = b.load(op.getUpdates(), (plane * picks + pick) * width + column);
               if (op.getCombiner() != arith::AtomicRMWKind::assign)
                 update = b.combine(op.getCombiner(), b.load(op.getDest(), at), update);
               b.store(op.getDest(), at, update);
             });
           });
  });
}

static void emitScan(RoutineBuilder &b, host::ScanOp op, const IndexExpr &task) {
  IndexExpr length = sizeOf(op.getLength()), width = sizeOf(op.getWidth()), strip, plane;
  std::tie(strip, plane) = b.takeStrip(task, width);
  IndexExpr start = (plane * length + (op.getReverse() ? length - 1 : 0)) * width;
  IndexExpr step = op.getReverse() ? -width : width, lag = op.getFirst() ? step : 0;

  // Single elements keep their running total in a register, and rows read it back.
  State total;
  b.forEachInStrip(op.getDest(), width, strip, [&](const IndexExpr &column) {
    Number first = op.getFirst() ? b.spread(b.wrap(arith::ConstantOp::create(b.ir, *op.getFirst())))
                                 : b.load(op.getInput(), start + column);
    b.store(op.getDest(), start + column, first);
    if (width == 1)
      total = {first.getValue()};
  });
  b.forEach(1, length, total, [&](const IndexExpr &row) {
    b.forEachInStrip(op.getDest(), width, strip, [&](const IndexExpr &column) {
      IndexExpr at = start + row * step + column;
      Number before = width == 1 ? b.wrap(total[0]) : b.load(op.getDest(), at - step);
      Number next = b.combine(op.getCombiner(), before, b.load(op.getInput(), at - lag));
      b.store(op.getDest(), at, next);
      if (width == 1)
        total = {next.getValue()};
    });
  });
}

/// Takes O(length log k) steps, and most elements only one comparison if `k` is small.
static void emitTopK(RoutineBuilder &b, host::TopKOp op, const IndexExpr &row) {
  IndexExpr length = sizeOf(op.getLength()), k = sizeOf(op.getK());
  Heap heap{b, op.getKeys(), op.getDest(), row * length, row * k};
  b.forEach(0, k, [&](const IndexExpr &i) { heap.set(i, heap.makeEntry(i)); });
  IndexExpr parents = b.indices.floorDiv(k, 2);
  b.forEach(0, parents,
            [&](const IndexExpr &i) { heap.sink(parents - 1 - i, heap.get(parents - 1 - i), k); });
  b.forEach(k, length, [&](const IndexExpr &i) {
    Number entry = heap.makeEntry(i);
    b.when(heap.isWorse(heap.get(0), entry).getValue(), [&] { heap.sink(0, entry, k); });
  });
  b.forEach(1, k, [&](const IndexExpr &i) {
    Number last = heap.get(k - i);
    heap.set(k - i, heap.get(0));
    heap.sink(0, last, k - i);
  });
  if (heap.isPacked())
    b.forEach(0, k, [&](const IndexExpr &i) { heap.set(i, heap.getPosition(heap.get(i))); });
}

static void emitSuppress(RoutineBuilder &b, host::SuppressOp op, const IndexExpr &batch) {
  IndexExpr length = sizeOf(op.getLength());
  // What follows needs vectors, which LLVM splits for a processor that has none.
  int64_t lanes = std::max<int64_t>(b.target.getLanes(b.ir.getF32Type()), 2);
  auto getPositions = [&](const IndexExpr &box) {
    auto steps = llvm::to_vector(llvm::seq(static_cast<int32_t>(lanes)));
    Number base = b.spread(b.toNumber(box, 32));
    return base + b.wrap(arith::ConstantOp::create(b.ir, b.ir.getI32VectorAttr(steps)));
  };
  auto findBest = [&](Rescorer rescore) -> State {
    auto splat = [&](TypedAttr element) -> Value {
      auto type = VectorType::get(lanes, element.getType());
      return arith::ConstantOp::create(b.ir, DenseElementsAttr::get(type, Attribute(element)));
    };
    State best{splat(b.ir.getF32FloatAttr(-HUGE_VALF)), splat(b.ir.getI32IntegerAttr(0))};
    b.forEachVector(length, lanes, best, [&](const IndexExpr &box) {
      Number positions = getPositions(box), score = rescore(box, positions);
      Number isBetter = b.wrap(best[0]) < score;
      isBetter = isBetter & (positions < b.spread(b.toNumber(length, 32)));
      best = {select(isBetter, score, b.wrap(best[0])).getValue(),
              select(isBetter, positions, b.wrap(best[1])).getValue()};
    });
    Value score = vector::ReductionOp::create(b.ir, vector::CombiningKind::MAXNUMF, best[0]);
    Number everywhere = b.wrap(vector::BroadcastOp::create(b.ir, best[0].getType(), score));
    Number ties = select(equal(b.wrap(best[0]), everywhere), b.wrap(best[1]), INT32_MAX);
    return {score,
            vector::ReductionOp::create(b.ir, vector::CombiningKind::MINSI, ties.getValue())};
  };
  auto forEachBox = [&](BoxVisitor visit) {
    State nothing;
    b.forEachVector(length, lanes, nothing,
                    [&](const IndexExpr &box) { visit(box, getPositions(box)); });
  };
  suppressBoxes(b, op, batch, forEachBox, findBest);
}

Tasks planRoutine(Operation *routine, const Target &target, OpBuilder &ir,
                  const DenseMap<Value, Value> &addresses) {
  IndexBuilder indices(ir, routine->getLoc());
  // Each routine's task needs at least one element along the dimension `needed`.
  auto plan = [&](auto op, auto emitTask, const IndexExpr &count, const IndexExpr &needed,
                  const IndexExpr &taskCycles) -> Tasks {
    return {count * indices.min(needed, 1), count * taskCycles,
            [op, emitTask, &ir, &target, &addresses](const IndexExpr &begin, const IndexExpr &end) {
              RoutineBuilder builder(ir, op->getLoc(), target, addresses);
              builder.forEach(begin, end,
                              [&](const IndexExpr &task) { emitTask(builder, op, task); });
            }};
  };
  auto planStrips = [&](auto op, auto emitTask, const IndexExpr &planes, const IndexExpr &rows) {
    IndexExpr width = sizeOf(op.getWidth()), strips = indices.ceilDiv(width, kStripWidth);
    IndexExpr vectors = indices.ceilDiv(indices.min(width, kStripWidth),
                                        target.getLanes(getElementTypeOrSelf(op.getDest())));
    return plan(op, emitTask, planes * strips, rows, rows * vectors * 4);
  };
  if (auto op = dyn_cast<host::ScatterOp>(routine))
    return planStrips(op, emitScatter, sizeOf(op.getBatches()) * sizeOf(op.getPlanes()),
                      sizeOf(op.getPicks()));
  if (auto op = dyn_cast<host::ScanOp>(routine))
    return planStrips(op, emitScan, sizeOf(op.getPlanes()), sizeOf(op.getLength()));
  if (auto op = dyn_cast<host::TopKOp>(routine))
    return plan(op, emitTopK, sizeOf(op.getRows()), sizeOf(op.getK()),
                sizeOf(op.getLength()) * 2 + sizeOf(op.getK()) * 200);
  auto op = cast<host::SuppressOp>(routine);
  return plan(op, emitSuppress, sizeOf(op.getBatches()), sizeOf(op.getLength()),
              sizeOf(op.getLength()) * 50);
}

} // namespace headrace::cpu
