// Matrix products, convolutions and their gradients, all as one product of matrices. Its rows are
// the loops that only the left operand follows, its columns those of the right one, and its terms
// the reduced loops. No matrix is ever stored: each copy into shared memory works out its own
// address.
#include "Emitters.h"
#include "Fragments.h"
#include "headrace-c/device.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

namespace headrace::cuda {

namespace {

struct Operand {
  /// Without its padding.
  Value tensor;
  /// The rows or the columns.
  SmallVector<unsigned> loops;
  IndexExpr count;
  SharedTile tile;
  /// The elements that one copy moves.
  int64_t lanes = 1;
  /// Where this block's tile starts, and where it is kept.
  IndexExpr first;
  Value shared;
};

class TileEmitter {
public:
  TileEmitter(BlockBuilder &b, const Kernel &kernel, bool allowsTf32)
      : b(b), kernel(kernel), root(kernel.root),
        terms(kernel.getLoops(kernel.parallelLoops, kernel.loops.size())),
        depth(kernel.countSteps(terms)), sumType(getElementTypeOrSelf(root.getResult(0))),
        origin(kernel.loops.size()) {
    for (unsigned loop : kernel.getLoops(0, kernel.parallelLoops)) {
      auto follows = [&](int side) { return kernel.reducedAccesses[side].strides[loop] != 0; };
      (!follows(1) ? operands[0].loops : !follows(0) ? operands[1].loops : batches).push_back(loop);
    }
    for (auto [operand, access] : llvm::zip(operands, kernel.reducedAccesses)) {
      operand.tensor = access.tensor;
      operand.count = kernel.countSteps(operand.loops);
      operand.tile.element = getElementTypeOrSelf(access.tensor);
    }
    Type element = operands[0].tile.element;
    usesTensorCores = element != sumType || (allowsTf32 && element.isF32());
  }

  bool isWorthIt() const {
    constexpr int64_t kMinSide = 6;
    return getStoredBytes(sumType) >= 4 && guessSize(depth) >= kMinSide &&
           llvm::all_of(operands, [](const Operand &operand) {
             return guessSize(operand.count) >= kMinSide;
           });
  }

  void run() {
    chooseTile();
    for (unsigned side : {0, 1})
      chooseCopies(side);
    auto create = usesTensorCores ? Fragments::forTensorCores : Fragments::forScalars;
    fragments = create(b, operands[0].tile, operands[1].tile);
    placeBlock();
    finish(accumulate());
  }

private:
  static constexpr int64_t kStepBytes = 64, kMinSplitSteps = 4;
  /// Splitting stops at this many blocks, whose sums fit the scratch memory.
  static constexpr int64_t kBusyBlocks = 2 * kProcessors, kMaxTileBytes = 128 * 128 * 4;
  static_assert(HEADRACE_SCRATCH_COUNTER_BYTES + kBusyBlocks * kMaxTileBytes <=
                HEADRACE_SCRATCH_BYTES);

  /// A large tile reads less for each product, and a small one wastes less and reaches more
  /// multiprocessors.
  void chooseTile() {
    int64_t step = kStepBytes / getStoredBytes(operands[0].tile.element);
    int64_t steps = llvm::divideCeil(guessSize(depth), step),
            largest = getStoredBytes(sumType) > 4 ? 64 : 128;
    double best = HUGE_VAL, readCost = usesTensorCores ? 128 : 40;
    for (int64_t rows = 32; rows <= largest; rows *= 2) {
      for (int64_t columns = 32; columns <= largest; columns *= 2) {
        int64_t tiles = guessSize(kernel.countSteps(batches)) *
                        llvm::divideCeil(guessSize(operands[0].count), rows) *
                        llvm::divideCeil(guessSize(operands[1].count), columns);
        int64_t splits =
            std::max<int64_t>(std::min(kBusyBlocks / tiles, steps / kMinSplitSteps), 1);
        // The last split reads the sums of all.
        int64_t blockSteps = llvm::divideCeil(steps, splits) + 2 + (splits > 1 ? splits : 0);
        double cost =
            static_cast<double>(llvm::divideCeil(tiles * splits, kProcessors) * blockSteps) *
            (static_cast<double>(rows * columns) + readCost * static_cast<double>(rows + columns));
        if (cost < best)
          std::tie(best, operands[0].tile.extent, operands[1].tile.extent) =
              std::tuple(cost, rows, columns);
      }
    }
    operands[0].tile.depth = operands[1].tile.depth = step;
  }

  IndexExpr getOffset(unsigned side, ArrayRef<Coordinate> at) {
    Coordinates where = b.elements.mapToOperand(root, side, at);
    if (auto pad = root.getInputs()[side].getDefiningOp<tensor::PadOp>())
      for (auto [coordinate, low] : llvm::zip(where, pad.getMixedLowPad()))
        coordinate.base = coordinate.base - IndexExpr::parse(low);
    return b.elements.linearize(operands[side].tensor, where).base;
  }

  void chooseCopies(unsigned side) {
    Operand &operand = operands[side];
    const Shape &strides = kernel.reducedAccesses[side].strides;
    auto getLanes = [&](unsigned along) -> int64_t {
      if (strides[along] != 1)
        return 0;
      int64_t lanes = kernel.findPadding(along) ? 1
                                                : std::gcd(operand.tile.getLanes(),
                                                           kernel.loops[along].getKnownDivisor());
      for (unsigned loop : kernel.getLoops(0, kernel.loops.size()))
        lanes = loop == along ? lanes : std::gcd(lanes, strides[loop].getKnownDivisor());
      return std::gcd(lanes, getOffset(side, Coordinates(origin.size())).getKnownDivisor());
    };
    int64_t alongDepth = getLanes(terms.back()), across = getLanes(operand.loops.back());
    operand.tile.isAlongDepth = alongDepth >= across;
    operand.lanes = std::max<int64_t>({alongDepth, across, 1});
  }

  void placeBlock() {
    auto &[lhs, rhs] = operands;
    IndexExpr down = b.indices.ceilDiv(lhs.count, lhs.tile.extent),
              across = b.indices.ceilDiv(rhs.count, rhs.tile.extent);
    IndexExpr tiles = kernel.countSteps(batches) * down * across,
              allSteps = b.indices.ceilDiv(depth, lhs.tile.depth);
    IndexExpr splits = b.indices.max(
        b.indices.min(b.divide(kBusyBlocks, tiles), b.divide(allSteps, kMinSplitSteps)), 1);
    IndexExpr share = b.indices.ceilDiv(allSteps, splits);
    b.setGrid(fragments->getThreads(), tiles,
              splits == 1 ? 1 : b.indices.max(b.indices.ceilDiv(allSteps, share), 1));
    IndexExpr band = b.divide(b.block, across);
    b.locate(b.divide(band, down), kernel, batches, origin);
    lhs.first = b.pin(batches.empty() ? band : b.remainder(band, down)) * lhs.tile.extent;
    rhs.first = b.pin(b.remainder(b.block, across)) * rhs.tile.extent;
    firstTerm = b.split * share * lhs.tile.depth;
    steps = b.splits == 1 ? allSteps : b.indices.min(share, allSteps - b.split * share);
  }

  /// Copies vector `number` of a step's tile. What is padding, or past an end, becomes zero.
  void copyVector(unsigned side, const IndexExpr &number, const IndexExpr &step, Value shared) {
    const Operand &operand = operands[side];
    const SharedTile &tile = operand.tile;
    // The threads cover whole lines, so each keeps its place in the line from one copy to the next.
    int64_t perLine = (tile.isAlongDepth ? tile.depth : tile.extent) / operand.lanes;
    IndexExpr flat = number * b.threads + b.thread, line = b.divide(flat, perLine),
              place = flat - line * perLine;
    if (b.threads % perLine == 0) {
      line = b.divide(b.thread, perLine) + number * (b.threads / perLine);
      place = b.remainder(b.thread, perLine);
    }
    place = b.pin(place) * operand.lanes;
    auto [position, term] = tile.isAlongDepth ? std::pair(line, place) : std::pair(place, line);
    IndexExpr outer = operand.first + position, inner = firstTerm + step * tile.depth + term;

    // The part of the address that no step changes is computed by itself, and so leaves the loop.
    Coordinates at = origin;
    b.locate(outer, kernel, operand.loops, at);
    IndexExpr fixed = getOffset(side, at);
    Value source = b.elements.getAddress(operand.tensor, b.pin(fixed));
    b.locate(inner, kernel, terms, at);
    source = b.offset(source, tile.element, b.pin(getOffset(side, at) - fixed));
    Value exists = b.guard(outer, operand.count, tile.extent);
    exists = b.both(exists, b.guard(inner, depth, tile.depth));
    exists = b.both(exists, side == 0 ? b.isInsidePadding(kernel, at) : Value());

    Value dest = b.offset(shared, tile.element, tile.getOffset(position, term));
    int64_t bytes = operand.lanes * getStoredBytes(tile.element);
    if (bytes < 4) {
      State value{arith::ConstantIntOp::create(b.ir, 0, 16)};
      b.when(exists, value, [&] { value = {b.read(b.ir.getI16Type(), source)}; });
      return b.write(value[0], dest);
    }
    Value size;
    if (exists) {
      size = select(b.wrap(exists), b.toNumber(bytes, 32), 0).getValue();
      source =
          arith::SelectOp::create(b.ir, exists, source, b.elements.getAddress(operand.tensor, 0));
    }
    using NVVM::LoadCacheModifierKind;
    NVVM::CpAsyncOp::create(
        b.ir, dest, source, bytes,
        bytes == kVectorBytes ? LoadCacheModifierKind::CG : LoadCacheModifierKind::CA, size);
  }

  Value getBuffer(const Operand &operand, const IndexExpr &buffer) {
    return b.offset(operand.shared, operand.tile.element, buffer * operand.tile.getSize());
  }

  void copyStep(const IndexExpr &step, const IndexExpr &buffer) {
    // More copies than this would each keep an address in registers.
    constexpr int64_t kMaxUnrolled = 4;
    b.when(b.indices.isLess(step, steps), [&] {
      for (auto [side, operand] : llvm::enumerate(operands)) {
        Value shared = getBuffer(operand, buffer);
        int64_t copies = operand.tile.extent * operand.tile.depth / operand.lanes / b.threads;
        if (copies > kMaxUnrolled)
          b.forEachRolled(0, copies,
                          [&](const IndexExpr &number) { copyVector(side, number, step, shared); });
        for (int64_t number = 0; copies <= kMaxUnrolled && number < copies; ++number)
          copyVector(side, number, step, shared);
      }
    });
    NVVM::CpAsyncCommitGroupOp::create(b.ir);
  }

  /// The copies run ahead of the arithmetic by all the buffers but one.
  State accumulate() {
    auto &[lhs, rhs] = operands;
    int64_t buffers = usesTensorCores ? 4 : 3, bytes = getStoredBytes(lhs.tile.element);
    int64_t operandBytes = buffers * (lhs.tile.getSize() + rhs.tile.getSize()) * bytes;
    lhs.shared = b.allocateShared(
        std::max(operandBytes, lhs.tile.extent * getSumPitch() * getStoredBytes(sumType)));
    rhs.shared = getBuffer(lhs, buffers);
    b.forEachRolled(0, buffers - 1, [&](const IndexExpr &step) { copyStep(step, step); });

    State sums(lhs.tile.extent * rhs.tile.extent / b.threads,
               arith::ConstantOp::create(b.ir, b.ir.getZeroAttr(sumType)));
    b.forEachRolled(0, steps, sums, [&](const IndexExpr &step) {
      NVVM::CpAsyncWaitGroupOp::create(b.ir, buffers - 2);
      b.barrier();
      IndexExpr ahead = step + buffers - 1;
      copyStep(ahead, b.pin(b.remainder(ahead, buffers)));
      IndexExpr buffer = b.pin(b.remainder(step, buffers));
      Value left = getBuffer(lhs, buffer);
      fragments->multiply(left, getBuffer(rhs, buffer), sums);
    });
    return sums;
  }

  int64_t getSumPitch() const { return operands[1].tile.extent + 8; }

  /// The sums pass through shared memory, so that what follows them is emitted once, in a loop
  /// whose loads and stores are wide and coalesced.
  void finish(const State &sums) {
    auto &[lhs, rhs] = operands;
    b.barrier();
    fragments->spill(sums, lhs.shared, getSumPitch());
    b.barrier();

    int64_t sumBytes = getStoredBytes(sumType),
            lanes =
                std::gcd(kVectorBytes / std::max(getStoredBytes(getElementTypeOrSelf(kernel.dest)),
                                                 getStoredBytes(lhs.tile.element)),
                         kernel.loops[rhs.loops.back()].getKnownDivisor());
    Type type = lanes == 1 ? sumType : VectorType::get(lanes, sumType);
    int64_t width = rhs.tile.extent, size = lhs.tile.extent * width;
    auto forEachVector =
        [&](function_ref<void(const IndexExpr &row, const IndexExpr &column, Value own)> body) {
          b.forEach(0, size / lanes / b.threads, [&](const IndexExpr &number) {
            IndexExpr flat = b.pin(number * b.threads + b.thread) * lanes,
                      row = b.divide(flat, width), column = flat - row * width;
            Value exists = b.guard(lhs.first + row, lhs.count, lhs.tile.extent);
            b.when(b.both(exists, b.guard(rhs.first + column, rhs.count, width)), [&] {
              body(row, column, b.offset(lhs.shared, sumType, row * getSumPitch() + column));
            });
          });
        };

    State isLast{arith::ConstantIntOp::create(b.ir, 1, 1)};
    if (b.splits != 1) {
      auto getPartial = [&](const IndexExpr &split, const IndexExpr &row, const IndexExpr &column) {
        return b.offset(b.getPartials(split, size * sumBytes), sumType, row * width + column);
      };
      b.when(b.indices.isLess(1, b.splits), isLast, [&] {
        forEachVector([&](const IndexExpr &row, const IndexExpr &column, Value own) {
          b.write(b.read(type, own), getPartial(b.split, row, column));
        });
        isLast = {b.isLastSplit()};
        b.when(isLast[0], [&] {
          forEachVector([&](const IndexExpr &row, const IndexExpr &column, Value own) {
            State total{arith::ConstantOp::create(b.ir, b.ir.getZeroAttr(type))};
            b.forEach(0, b.splits, total, [&](const IndexExpr &split) {
              Value part = b.read(type, getPartial(split, row, column), /*isVolatile=*/true);
              total = {(b.wrap(total[0]) + b.wrap(part)).getValue()};
            });
            b.write(total[0], own);
          });
        });
      });
    }
    b.when(b.splits == 1 ? Value() : isLast[0], [&] {
      forEachVector([&](const IndexExpr &row, const IndexExpr &column, Value own) {
        Coordinates at(ArrayRef(origin).take_front(kernel.parallelLoops));
        b.locate(lhs.first + row, kernel, lhs.loops, at);
        b.locate(rhs.first + column, kernel, rhs.loops, at, lanes);
        b.useLanes(lanes);
        b.elements.remember(root.getResult(0), at, b.read(type, own));
        kernel.store(b.elements, at);
      });
    });
  }

  BlockBuilder &b;
  const Kernel &kernel;
  linalg::GenericOp root;
  SmallVector<unsigned> batches, terms;
  IndexExpr depth;
  Type sumType;
  std::array<Operand, 2> operands;
  bool usesTensorCores = false;
  std::unique_ptr<Fragments> fragments;
  /// The block's indices of the batch loops.
  Coordinates origin;
  IndexExpr firstTerm, steps;
};

} // namespace

bool tryToEmitTiles(BlockBuilder &b, const Kernel &kernel, bool allowsTf32) {
  if (!kernel.isContraction())
    return false;
  TileEmitter emitter(b, kernel, allowsTf32);
  if (!emitter.isWorthIt())
    return false;
  emitter.run();
  return true;
}

} // namespace headrace::cuda
