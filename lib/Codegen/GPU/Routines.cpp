// Scatters, scans and non-max suppression.
#include "Common/Suppression.h"
#include "Emitters.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

namespace headrace::cuda {

static IndexExpr parseSize(Value size) { return IndexExpr::parse(size); }

static std::optional<LLVM::AtomicBinOp> findAtomic(arith::AtomicRMWKind kind, Type type) {
  using enum arith::AtomicRMWKind;
  using LLVM::AtomicBinOp;
  if (type.getIntOrFloatBitWidth() >= 32)
    for (auto [known, atomic] : {std::pair(addf, AtomicBinOp::fadd),
                                 {addi, AtomicBinOp::add},
                                 {mins, AtomicBinOp::min},
                                 {maxs, AtomicBinOp::max},
                                 {minu, AtomicBinOp::umin},
                                 {maxu, AtomicBinOp::umax}})
      if (kind == known)
        return atomic;
  return std::nullopt;
}

namespace {

struct Scatter {
  BlockBuilder &b;
  host::ScatterOp op;
  IndexExpr planes = parseSize(op.getBatches()) * parseSize(op.getPlanes());
  IndexExpr rows = parseSize(op.getRows()), picks = parseSize(op.getPicks()),
            width = parseSize(op.getWidth());

  IndexExpr loadRow(const IndexExpr &plane, const IndexExpr &pick) {
    IndexExpr batch =
        parseSize(op.getBatches()) == 1 ? 0 : b.divide(plane, parseSize(op.getPlanes()));
    return b.toIndex(b.load(op.getIndices(), batch * picks + pick));
  }

  /// A thread for each element of the updates.
  void emitAtomic(LLVM::AtomicBinOp atomic) {
    IndexExpr count = planes * picks * width, item = b.spreadTeams(count, 1);
    b.when(b.guard(item, count, b.threads), [&] {
      IndexExpr slice = b.divide(item, width), plane = planes == 1 ? 0 : b.divide(slice, picks);
      IndexExpr row = loadRow(plane, slice - plane * picks);
      b.when(b.isWithin(row, rows), [&] {
        Value address =
            b.elements.getAddress(op.getDest(), (plane * rows + row - slice) * width + item);
        LLVM::AtomicRMWOp::create(b.ir, atomic, address, b.load(op.getUpdates(), item).getValue(),
                                  LLVM::AtomicOrdering::monotonic, "device");
      });
    });
  }

  /// Each warp owns some of the rows. It looks through all the indices, 32 at a time, and applies
  /// those of its own rows in their order.
  void emitOrdered() {
    constexpr int64_t kStrip = 8 * kWarp, kBusyWarps = kProcessors * 16;
    IndexExpr strips = b.indices.ceilDiv(width, kStrip);
    IndexExpr owners = b.indices.max(
        b.indices.min(b.indices.min(rows, picks), b.divide(kBusyWarps, planes * strips)), 1);
    IndexExpr count = planes * strips * owners, warp = b.spreadTeams(count, kWarp),
              lane = b.remainder(b.thread, kWarp);
    IndexExpr area = b.divide(warp, owners), plane = b.divide(area, strips),
              left = (area - plane * strips) * kStrip;
    Number owner = b.toNumber(warp - area * owners, 32), ownerCount = b.toNumber(owners, 32);
    auto applyPick = [&](const IndexExpr &pick, const IndexExpr &row) {
      State nothing;
      b.forEach(left + lane, b.indices.min(left + kStrip, width), kWarp, nothing,
                [&](const IndexExpr &column) {
                  IndexExpr at = (plane * rows + row) * width + column;
                  Number update = b.load(op.getUpdates(), (plane * picks + pick) * width + column);
                  if (op.getCombiner() != arith::AtomicRMWKind::assign)
                    update = b.combine(op.getCombiner(), b.load(op.getDest(), at), update);
                  b.store(op.getDest(), at, update);
                });
    };
    b.when(b.guard(warp, count, b.threads / kWarp), [&] {
      b.forEach(0, b.indices.ceilDiv(picks, kWarp), [&](const IndexExpr &round) {
        IndexExpr pick = round * kWarp + lane, row = loadRow(plane, b.indices.min(pick, picks - 1));
        Number rowOwner =
            owner.make<arith::RemUIOp>(b.toNumber(row, 32).getValue(), ownerCount.getValue());
        Value isValid = b.isWithin(row, rows);
        isValid = b.both(isValid, b.guard(pick, picks, kWarp));
        Value isOwn = b.both(isValid, equal(rowOwner, owner).getValue());
        State pending{NVVM::VoteSyncOp::create(b.ir, b.ir.getI32Type(),
                                               b.toNumber(-1, 32).getValue(), isOwn,
                                               NVVM::VoteSyncKind::ballot)};
        auto hasMore = [&] {
          return owner.make<arith::CmpIOp>(arith::CmpIPredicate::ne, pending[0],
                                           b.toNumber(0, 32).getValue());
        };
        b.repeat(pending, hasMore, [&] {
          Number bits = b.wrap(pending[0]);
          IndexExpr source = b.toIndex(bits.make<math::CountTrailingZerosOp>(pending[0]));
          applyPick(round * kWarp + source,
                    b.toIndex(b.wrap(b.readLane(b.toNumber(row, 64).getValue(), source))));
          pending = {(bits & (bits - 1)).getValue()};
        });
      });
    });
  }
};

} // namespace

static void emitScan(BlockBuilder &b, host::ScanOp op) {
  IndexExpr length = parseSize(op.getLength()), width = parseSize(op.getWidth());
  IndexExpr lines = parseSize(op.getPlanes()) * width;
  // Many lines, or short ones, get a thread each. Otherwise a block scans each line, a chunk at a
  // time.
  constexpr int64_t kShort = 64, kManyLines = 2048;
  int64_t team = guessSize(length) <= kShort || guessSize(lines) >= kManyLines ? 1 : 256;
  IndexExpr line = b.spreadTeams(lines, team), plane = b.divide(line, width);
  IndexExpr start = (plane * length + (op.getReverse() ? length - 1 : 0) - plane) * width + line;
  IndexExpr step = op.getReverse() ? -width : width;
  auto combine = [&](Number x, Number y) { return b.combine(op.getCombiner(), x, y); };
  auto loadTerm = [&](const IndexExpr &row) {
    if (!op.getFirst())
      return b.load(op.getInput(), start + row * step);
    Number before = b.load(op.getInput(), start + b.indices.max(row - 1, 0) * step);
    Number first = b.wrap(arith::ConstantOp::create(b.ir, *op.getFirst()));
    return select(b.wrap(b.indices.isEqual(row, 0)), first, before);
  };

  b.when(b.guard(line, lines, b.threads / team), [&] {
    State total{
        arith::ConstantOp::create(b.ir, b.ir.getZeroAttr(getElementTypeOrSelf(op.getDest())))};
    b.forEach(0, b.indices.ceilDiv(length, team), total, [&](const IndexExpr &chunk) {
      IndexExpr row = team == 1 ? chunk : chunk * team + b.thread;
      Number own = loadTerm(team == 1 ? row : b.indices.min(row, length - 1)), whole = own;
      if (team > 1)
        std::tie(own, whole) = b.scanBlock(own, combine);
      Number isFirst = b.wrap(b.indices.isEqual(chunk, 0)), before = b.wrap(total[0]);
      own = select(isFirst, own, combine(before, own));
      b.when(b.guard(row, length, team), [&] { b.store(op.getDest(), start + row * step, own); });
      total = {select(isFirst, whole, combine(before, whole)).getValue()};
    });
  });
}

/// A thread only ever touches the scores of its own boxes.
static void emitSuppression(BlockBuilder &b, host::SuppressOp op) {
  IndexExpr length = parseSize(op.getLength());
  Team team{guessSize(length) > 4 * kWarp ? 256 : kWarp};
  b.setGrid(team.size, parseSize(op.getBatches()));
  auto findBest = [&](Rescorer rescore) -> State {
    State best{arith::ConstantOp::create(b.ir, b.ir.getF32FloatAttr(-HUGE_VALF)),
               b.toNumber(0, 32).getValue()};
    b.forEach(b.thread, length, team.size, best, [&](const IndexExpr &box) {
      Number position = b.toNumber(box, 32), score = rescore(box, position),
             isBetter = b.wrap(best[0]) < score;
      best = {select(isBetter, score, b.wrap(best[0])).getValue(),
              select(isBetter, position, b.wrap(best[1])).getValue()};
    });
    Value score =
        b.combineTeam(best[0], team, [](Number x, Number y) { return select(x < y, y, x); });
    Number tie = select(equal(b.wrap(best[0]), b.wrap(score)), b.wrap(best[1]), INT32_MAX);
    return {score, b.combineTeam(tie.getValue(), team,
                                 [](Number x, Number y) { return select(x < y, x, y); })};
  };
  auto forEachBox = [&](BoxVisitor visit) {
    State nothing;
    b.forEach(b.thread, length, team.size, nothing,
              [&](const IndexExpr &box) { visit(box, b.toNumber(box, 32)); });
  };
  suppressBoxes(b, op, b.block, forEachBox, findBest);
}

void emitRoutine(BlockBuilder &b, Operation *routine) {
  if (auto op = dyn_cast<host::ScanOp>(routine))
    return emitScan(b, op);
  if (auto op = dyn_cast<host::TopKOp>(routine))
    return emitTopK(b, op);
  if (auto op = dyn_cast<host::SuppressOp>(routine))
    return emitSuppression(b, op);
  Scatter scatter{b, cast<host::ScatterOp>(routine)};
  std::optional<LLVM::AtomicBinOp> atomic =
      findAtomic(scatter.op.getCombiner(), getElementTypeOrSelf(scatter.op.getDest()));
  atomic ? scatter.emitAtomic(*atomic) : scatter.emitOrdered();
}

} // namespace headrace::cuda
