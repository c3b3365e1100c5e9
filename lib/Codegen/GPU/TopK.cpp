#include "Emitters.h"
#include "mlir/IR/TypeUtilities.h"

namespace headrace::cuda {

namespace {

struct TopK {
  BlockBuilder &b;
  host::TopKOp op;
  IndexExpr rows = IndexExpr::parse(op.getRows()), length = IndexExpr::parse(op.getLength()),
            k = IndexExpr::parse(op.getK());
  IndexExpr row;

  Number loadKey(const IndexExpr &position) {
    return b.load(op.getKeys(), row * length + position);
  }
  Number get(const IndexExpr &slot) { return b.load(op.getDest(), row * k + slot); }
  void set(const IndexExpr &slot, Number position) {
    b.store(op.getDest(), row * k + slot, position);
  }
  Number count(Number condition) { return condition.to<arith::ExtUIOp>(b.ir.getI64Type()); }

  static Number precedes(Number key, Number position, Number otherKey, Number otherPosition) {
    Number isTie = equal(key, otherKey), isEarlier = position < otherPosition;
    return select(isTie, isEarlier, key > otherKey);
  }

  /// A thread for each key counts the keys that come before it.
  void emitRanks() {
    IndexExpr item = b.spreadTeams(rows * length, 1);
    b.when(b.guard(item, rows * length, b.threads), [&] {
      row = b.divide(item, length);
      Number key = loadKey(item - row * length), position = b.toNumber(item - row * length, 64);
      State rank{b.toNumber(0, 64).getValue()};
      b.forEach(0, length, rank, [&](const IndexExpr &other) {
        Number otherKey = loadKey(other);
        rank = {(b.wrap(rank[0]) + count(precedes(otherKey, b.toNumber(other, 64), key, position)))
                    .getValue()};
      });
      IndexExpr slot = b.toIndex(b.wrap(rank[0]));
      b.when(b.isWithin(slot, k), [&] { set(slot, position); });
    });
  }

  Number countKeys(function_ref<Number(Number)> holds) {
    State total{b.toNumber(0, 64).getValue()};
    b.forEach(b.thread, length, b.threads, total, [&](const IndexExpr &position) {
      total = {(b.wrap(total[0]) + count(holds(loadKey(position)))).getValue()};
    });
    return b.wrap(b.combineTeam(total[0], {b.threads}, std::plus<>()));
  }

  /// The k-th largest key, a bit at a time from the top. The sum wraps past the sign bit.
  Number findThreshold() {
    unsigned bits = getElementTypeOrSelf(op.getKeys()).getIntOrFloatBitWidth();
    Number one = b.toNumber(1, bits);
    State threshold{(one << (bits - 1)).getValue()};
    b.forEachRolled(0, bits, threshold, [&](const IndexExpr &step) {
      Number kept = b.wrap(threshold[0]),
             candidate = kept + (one << b.toNumber(IndexExpr(bits - 1) - step, bits));
      Number below = countKeys([&](Number key) { return key < candidate; });
      threshold = {select(below > b.toNumber(length - k, 64), kept, candidate).getValue()};
    });
    return b.wrap(threshold[0]);
  }

  /// Collects the positions of the keys above the threshold, and of the first ones that equal it.
  void collect(Number threshold) {
    Number above = countKeys([&](Number key) { return key > threshold; });
    State taken{b.toNumber(0, 64).getValue(), above.getValue()};
    b.forEach(0, b.indices.ceilDiv(length, b.threads), taken, [&](const IndexExpr &chunk) {
      IndexExpr position = chunk * b.threads + b.thread;
      Number key = loadKey(b.indices.min(position, length - 1)),
             exists = b.wrap(b.isWithin(position, length));
      Number isAbove = exists & (key > threshold), isTie = exists & equal(key, threshold);
      Number marks = count(isAbove);
      auto [seen, total] = b.scanBlock(marks | (count(isTie) << 32), std::plus<>());
      Number ifAbove = b.wrap(taken[0]) + (seen & UINT32_MAX),
             ifTie = b.wrap(taken[1]) + (seen >> 32);
      IndexExpr slot = b.toIndex(select(isAbove, ifAbove, ifTie)) - 1;
      Value isChosen = (isAbove | isTie).getValue();
      b.when(b.both(isChosen, b.isWithin(slot, k)), [&] { set(slot, b.toNumber(position, 64)); });
      taken = {(b.wrap(taken[0]) + (total & UINT32_MAX)).getValue(),
               (b.wrap(taken[1]) + (total >> 32)).getValue()};
    });
  }

  /// Orders each slot with the one whose number differs in the bits `mask`.
  void exchange(Number mask) {
    State nothing;
    b.barrier();
    b.forEach(b.thread, k, b.threads, nothing, [&](const IndexExpr &slot) {
      IndexExpr other =
          b.toIndex(mask.make<arith::XOrIOp>(b.toNumber(slot, 64).getValue(), mask.getValue()));
      Value isLower = b.indices.isLess(slot, other);
      b.when(b.both(isLower, b.isWithin(other, k)), [&] {
        Number first = get(slot), second = get(other), firstKey = loadKey(b.toIndex(first));
        b.when(precedes(loadKey(b.toIndex(second)), second, firstKey, first).getValue(), [&] {
          set(slot, second);
          set(other, first);
        });
      });
    });
  }

  /// A bitonic network whose comparisons all face one way, so the slots past `k` need not exist.
  void sort() {
    State half{b.toNumber(1, 64).getValue()};
    b.repeat(
        half, [&] { return b.wrap(half[0]) < b.toNumber(k, 64); },
        [&] {
          Number size = b.wrap(half[0]) * 2;
          exchange(size - 1);
          State stride{(size >> 2).getValue()};
          b.repeat(
              stride, [&] { return b.wrap(stride[0]) > 0; },
              [&] {
                exchange(b.wrap(stride[0]));
                stride = {(b.wrap(stride[0]) >> 1).getValue()};
              });
          half = {size.getValue()};
        });
  }

  /// A block for each row picks its `k` keys, and then sorts them.
  void emitSelection() {
    b.setGrid(guessSize(length) > 8192 ? 1024 : 256, rows * b.indices.min(k, 1));
    row = b.block;
    State nothing;
    if (k == length)
      b.forEach(b.thread, k, b.threads, nothing,
                [&](const IndexExpr &slot) { set(slot, b.toNumber(slot, 64)); });
    else
      collect(findThreshold());
    sort();
  }
};

} // namespace

void emitTopK(BlockBuilder &b, host::TopKOp op) {
  constexpr int64_t kMaxRanked = 1024;
  TopK topK{b, op};
  topK.length.asConstant().value_or(INT64_MAX) <= kMaxRanked ? topK.emitRanks()
                                                             : topK.emitSelection();
}

} // namespace headrace::cuda
