#include "Fragments.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace headrace::cuda {

static Value packLanes(BlockBuilder &b, ArrayRef<Value> lanes) {
  if (lanes.size() == 1)
    return lanes.front();
  Value packed =
      LLVM::PoisonOp::create(b.ir, VectorType::get(std::ssize(lanes), lanes.front().getType()));
  for (auto [i, lane] : llvm::enumerate(lanes))
    packed = vector::InsertOp::create(b.ir, lane, packed, i);
  return packed;
}

namespace {

/// Each thread has 4 or 8 rows by 4 or 8 columns, and reads its operands 16 bytes at a time.
class ScalarFragments final : public Fragments {
public:
  ScalarFragments(BlockBuilder &b, const SharedTile &lhs, const SharedTile &rhs)
      : b(b), rows{lhs}, columns{rhs} {}

  int64_t getThreads() const override { return rows.getThreads() * columns.getThreads(); }

  void multiply(Value lhs, Value rhs, State &sums) override {
    auto [down, across] = locateThread();
    int64_t lanes = rows.tile.getLanes();
    for (int64_t first = 0; first < rows.tile.depth; first += lanes) {
      SmallVector<Value> left = load(rows, lhs, down, first),
                         right = load(columns, rhs, across, first);
      for (int64_t term = 0; term < lanes; ++term) {
        for (auto [i, sum] : llvm::enumerate(sums)) {
          Number x = b.wrap(left[i / columns.getShare() * lanes + term]);
          Number y = b.wrap(right[i % columns.getShare() * lanes + term]);
          sum =
              (x.getElementType().isFloat() ? multiplyAdd(x, y, b.wrap(sum)) : x * y + b.wrap(sum))
                  .getValue();
        }
      }
    }
  }

  void spill(ArrayRef<Value> sums, Value tile, int64_t pitch) override {
    auto [down, across] = locateThread();
    int64_t share = columns.getShare(),
            run = columns.tile.isAlongDepth ? 1 : columns.tile.getLanes();
    for (int64_t i = 0; i < std::ssize(sums); i += run)
      b.write(packLanes(b, sums.slice(i, run)),
              b.offset(tile, rows.tile.element,
                       rows.getPosition(down, i / share) * pitch +
                           columns.getPosition(across, i % share)));
  }

private:
  struct Side {
    SharedTile tile;

    int64_t getShare() const { return tile.extent >= 128 ? 8 : 4; }
    int64_t getThreads() const { return tile.extent / getShare(); }
    /// Neighbouring threads read neighbouring vectors, which avoids bank conflicts.
    IndexExpr getPosition(const IndexExpr &thread, int64_t i) const {
      int64_t run = tile.isAlongDepth ? 1 : tile.getLanes();
      return (thread + i / run * getThreads()) * run + i % run;
    }
  };

  std::pair<IndexExpr, IndexExpr> locateThread() {
    return {b.divide(b.thread, columns.getThreads()),
            b.pin(b.remainder(b.thread, columns.getThreads()))};
  }

  /// For each of the thread's positions, a vector's worth of terms from `first` on.
  SmallVector<Value> load(const Side &side, Value address, const IndexExpr &thread, int64_t first) {
    const SharedTile &tile = side.tile;
    int64_t lanes = tile.getLanes();
    SmallVector<Value> values(side.getShare() * lanes);
    for (int64_t i = 0; i < side.getShare(); ++i) {
      int64_t position = tile.isAlongDepth ? i : i / lanes * lanes,
              term = tile.isAlongDepth ? 0 : i % lanes;
      Value vector =
          b.read(VectorType::get(lanes, tile.element),
                 b.offset(address, tile.element,
                          tile.getOffset(side.getPosition(thread, position), first + term)));
      for (int64_t lane = 0; lane < lanes; ++lane)
        values[position * lanes + term + lane * (tile.isAlongDepth ? 1 : lanes)] =
            vector::ExtractOp::create(b.ir, vector, lane);
    }
    return values;
  }

  BlockBuilder &b;
  Side rows, columns;
};

/// Four warps each have a quarter of the tile, in the instruction's pieces of 16 rows by 8 columns.
/// In every piece, a lane's group of four gives its row or column, and its place in the group its
/// terms.
class TensorFragments final : public Fragments {
public:
  TensorFragments(BlockBuilder &b, const SharedTile &lhs, const SharedTile &rhs)
      : b(b), rows(lhs), columns(rhs) {}

  int64_t getThreads() const override { return 4 * kWarp; }

  void multiply(Value lhs, Value rhs, State &sums) override {
    auto [top, left] = locateWarp();
    for (int64_t first = 0; first < rows.depth; first += 2 * rows.getLanes()) {
      SmallVector<Square> down = load(rows, lhs, top, first),
                          across = load(columns, rhs, left, first);
      MutableArrayRef<Value> rest = sums;
      for (const Square &a : down)
        for (const Square &pair : across)
          for (int half : {0, 1})
            multiplyPiece(a, ArrayRef(pair).slice(half * 2, 2),
                          std::exchange(rest, rest.drop_front(4)).take_front(4));
    }
  }

  void spill(ArrayRef<Value> sums, Value tile, int64_t pitch) override {
    auto [top, left] = locateWarp();
    auto [group, place] = locateLane(4);
    for (int64_t row = 0; row < rows.extent / 2; row += 16)
      for (int64_t column = 0; column < columns.extent / 2; column += 8)
        for (int64_t half : {0, 8})
          b.write(packLanes(b, std::exchange(sums, sums.drop_front(2)).take_front(2)),
                  b.offset(tile, b.ir.getF32Type(),
                           (top + row + half + group) * pitch + left + column + place * 2));
  }

private:
  /// Sixteen positions by 32 bytes of terms, in quarters. Those that one instruction takes are
  /// adjacent, as its registers must be: the rows' halves alternate, and the columns' follow in
  /// turn.
  using Square = std::array<Value, 4>;

  std::pair<IndexExpr, IndexExpr> locateWarp() {
    IndexExpr warp = b.divide(b.thread, kWarp);
    return {b.divide(warp, 2) * (rows.extent / 2),
            b.pin(b.remainder(warp, 2)) * (columns.extent / 2)};
  }

  std::pair<IndexExpr, IndexExpr> locateLane(int64_t groupSize) {
    IndexExpr lane = b.pin(b.remainder(b.thread, kWarp));
    return {b.divide(lane, groupSize), b.pin(b.remainder(lane, groupSize))};
  }

  Square loadSquare(const SharedTile &tile, Value address, const IndexExpr &position,
                    int64_t term) {
    Square square;
    Type word = b.ir.getI32Type();
    auto locateQuarter = [&](const IndexExpr &quarter, const IndexExpr &down,
                             const IndexExpr &along) {
      IndexExpr half = b.pin(b.remainder(quarter, 2)), part = b.divide(quarter, 2);
      if (&tile == &columns)
        std::swap(half, part);
      return tile.getOffset(position + half * 8 + down, part * tile.getLanes() + term + along);
    };
    // `ldmatrix` transposes only 16-bit elements.
    if (tile.element.isF32() && !tile.isAlongDepth) {
      auto [group, place] = locateLane(4);
      for (int64_t i = 0; i < 4; ++i)
        square[i] = b.read(word, b.offset(address, word, locateQuarter(i, group, place)));
      return square;
    }
    // Eight lanes give the addresses of the lines of each quarter.
    auto [quarter, line] = locateLane(8);
    IndexExpr offset = locateQuarter(quarter, 0, 0) + line * tile.getPitch();
    Value loaded = NVVM::LdMatrixOp::create(
        b.ir, LLVM::LLVMStructType::getLiteral(b.ir.getContext(), SmallVector<Type>(4, word)),
        b.offset(address, tile.element, offset), 4,
        tile.isAlongDepth ? NVVM::MMALayout::row : NVVM::MMALayout::col,
        b.ir.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8), NVVM::LdStMatrixEltType::B16);
    for (int64_t i = 0; i < 4; ++i)
      square[i] = LLVM::ExtractValueOp::create(b.ir, loaded, i);
    return square;
  }

  SmallVector<Square> load(const SharedTile &tile, Value address, const IndexExpr &first,
                           int64_t term) {
    SmallVector<Square> squares;
    for (int64_t position = 0; position < tile.extent / 2; position += 16) {
      for (Value &word : squares.emplace_back(loadSquare(tile, address, first + position, term))) {
        if (tile.element.isF16())
          word = LLVM::BitcastOp::create(b.ir, VectorType::get(2, tile.element), word);
        // The instruction would drop the extra bits, which biases every sum.
        else if (tile.element.isF32())
          word = NVVM::ConvertFloatToTF32Op::create(
              b.ir, word.getType(), LLVM::BitcastOp::create(b.ir, tile.element, word),
              NVVM::FPRoundingMode::RNA);
      }
    }
    return squares;
  }

  void multiplyPiece(ArrayRef<Value> lhs, ArrayRef<Value> rhs, MutableArrayRef<Value> sums) {
    using NVVM::MMATypes;
    MMATypes type = rows.element.isF16()    ? MMATypes::f16
                    : rows.element.isBF16() ? MMATypes::bf16
                                            : MMATypes::tf32;
    Value result = NVVM::MmaOp::create(
        b.ir,
        LLVM::LLVMStructType::getLiteral(b.ir.getContext(),
                                         SmallVector<Type>(4, b.ir.getF32Type())),
        lhs, rhs, ArrayRef<Value>(sums), {16, 8, 2 * rows.getLanes()}, std::nullopt, std::nullopt,
        std::array{type, type}, std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
    for (auto [i, sum] : llvm::enumerate(sums))
      sum = LLVM::ExtractValueOp::create(b.ir, result, static_cast<int64_t>(i));
  }

  BlockBuilder &b;
  SharedTile rows, columns;
};

} // namespace

std::unique_ptr<Fragments> Fragments::forScalars(BlockBuilder &b, const SharedTile &lhs,
                                                 const SharedTile &rhs) {
  return std::make_unique<ScalarFragments>(b, lhs, rhs);
}

std::unique_ptr<Fragments> Fragments::forTensorCores(BlockBuilder &b, const SharedTile &lhs,
                                                     const SharedTile &rhs) {
  return std::make_unique<TensorFragments>(b, lhs, rhs);
}

} // namespace headrace::cuda
