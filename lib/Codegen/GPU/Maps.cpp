// Kernels with no reduction.
#include "Emitters.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

namespace headrace::cuda {

/// A loop along which some tensor is read contiguously, while the stores run along the last one.
static std::optional<unsigned> findTransposedLoop(const Kernel &kernel, ArrayRef<unsigned> loops) {
  constexpr int64_t kMinSide = 12;
  if (!kernel.isLinear || loops.size() < 2 || guessSize(kernel.loops[loops.back()]) < kMinSide)
    return std::nullopt;
  for (const Kernel::Access &access : ArrayRef(kernel.otherAccesses).drop_back())
    for (unsigned loop : loops.drop_back())
      if (!isDense(access, loops.back()) && access.strides[loop] == 1 &&
          guessSize(kernel.loops[loop]) >= kMinSide)
        return loop;
  return std::nullopt;
}

/// A block covers a square. It reads the transposed tensors along their rows into shared memory,
/// and then computes along the result's.
static void emitTranspose(BlockBuilder &b, const Kernel &kernel, SmallVector<unsigned> loops,
                          unsigned rowLoop) {
  // With one more word in each row, a column touches every bank once.
  constexpr int64_t kSide = kWarp, kPitch = kSide + 1, kWarps = 4, kMaxSquares = 4;
  unsigned columnLoop = loops.pop_back_val();
  llvm::erase(loops, rowLoop);
  const IndexExpr &rows = kernel.loops[rowLoop], &columns = kernel.loops[columnLoop];
  IndexExpr down = b.indices.ceilDiv(rows, kSide), across = b.indices.ceilDiv(columns, kSide);
  b.setGrid(kWarps * kWarp, kernel.countSteps(loops) * down * across);
  Coordinates at(kernel.loops.size());
  IndexExpr band = b.divide(b.block, across);
  b.locate(b.divide(band, down), kernel, loops, at);
  IndexExpr top = b.remainder(band, down) * kSide, left = b.remainder(b.block, across) * kSide;
  IndexExpr warp = b.divide(b.thread, kWarp), lane = b.pin(b.remainder(b.thread, kWarp));

  using Loads = SmallVector<std::pair<Value, IndexExpr>>;
  // Moves `at` to a place in the square, and calls `body` with the transposed loads, if it is
  // inside.
  auto visit = [&](const IndexExpr &row, const IndexExpr &column,
                   function_ref<void(const Loads &)> body) {
    Value y = b.indices.toValue(top + row), x = b.indices.toValue(left + column);
    at[rowLoop] = IndexExpr::variable(y);
    at[columnLoop] = IndexExpr::variable(x);
    Loads loads;
    {
      ElementEmitter::Scope scope(b.elements);
      b.elements.probe = &loads;
      b.elements.evaluate(kernel.result, at);
      b.elements.probe = nullptr;
    }
    llvm::erase_if(loads, [&](const auto &load) {
      IndexExpr stride = load.second.getCoefficientOf(x);
      return load.second.getCoefficientOf(y) != 1 || stride == 0 || stride == 1;
    });
    loads.truncate(std::min<size_t>(loads.size(), kMaxSquares));
    Value isInside = b.guard(top + row, rows, kSide);
    b.when(b.both(isInside, b.guard(left + column, columns, kSide)), [&] { body(loads); });
  };
  SmallVector<Value> squares;
  auto getSlot = [&](size_t square, Value tensor, const IndexExpr &row, const IndexExpr &column) {
    int64_t bytes = std::max<int64_t>(getStoredBytes(getElementTypeOrSelf(tensor)), 4);
    return b.offset(squares[square], b.ir.getI8Type(), (row * kPitch + column) * bytes);
  };
  for (int64_t square = 0; square < kMaxSquares && square + 1 < std::ssize(kernel.otherAccesses);
       ++square)
    squares.push_back(b.allocateShared(
        kSide * kPitch * std::max<int64_t>(kVectorBytes / getVectorWidth(kernel), 4)));

  for (int64_t step = 0; step < kSide; step += kWarps)
    visit(lane, warp + step, [&](const Loads &loads) {
      for (auto [i, load] : llvm::enumerate(loads))
        b.write(b.elements.load(load.first, load.second),
                getSlot(i, load.first, lane, warp + step));
    });
  b.barrier();
  for (int64_t step = 0; step < kSide; step += kWarps)
    visit(warp + step, lane, [&](const Loads &loads) {
      for (auto [i, load] : llvm::enumerate(loads))
        b.elements.supply(
            load.first, load.second,
            b.read(getElementTypeOrSelf(load.first), getSlot(i, load.first, warp + step, lane)));
      kernel.store(b.elements, at);
    });
}

/// A thread for each vector of `count` elements, and then one for each element that is left.
static void coverWithVectors(BlockBuilder &b, const IndexExpr &count, int64_t width,
                             function_ref<void(const IndexExpr &first, int64_t lanes)> body) {
  IndexExpr vectors = b.divide(count, width), rest = count - vectors * width;
  IndexExpr item = b.spreadTeams(vectors + rest, 1);
  if (vectors != 0)
    b.when(rest == 0 ? b.guard(item, vectors, b.threads) : b.isWithin(item, vectors),
           [&] { body(item * width, width); });
  if (rest != 0)
    b.when(b.isWithin(item - vectors, rest), [&] { body(b.pin(item + vectors * (width - 1)), 1); });
}

void emitMap(BlockBuilder &b, const Kernel &kernel) {
  SmallVector<unsigned> loops = kernel.getLoops(0, kernel.loops.size());
  if (std::optional<unsigned> rowLoop = findTransposedLoop(kernel, loops))
    return emitTranspose(b, kernel, loops, *rowLoop);
  int64_t width = getVectorWidth(kernel);
  if (loops.size() > 1)
    width = std::gcd(width, kernel.loops[loops.back()].getKnownDivisor());
  coverWithVectors(b, kernel.countSteps(loops), width, [&](const IndexExpr &first, int64_t lanes) {
    Coordinates at(kernel.loops.size());
    b.locate(first, kernel, loops, at, lanes);
    b.useLanes(lanes);
    kernel.store(b.elements, at);
  });
}

void emitCopy(BlockBuilder &b, Value source, const IndexExpr &bytes, Value dest) {
  coverWithVectors(b, bytes, kVectorBytes, [&](const IndexExpr &first, int64_t lanes) {
    Type byte = b.ir.getI8Type(),
         type = lanes == 1 ? byte : VectorType::get(lanes / 4, b.ir.getI32Type());
    Value value = b.read(type, b.offset(source, byte, first));
    b.write(value, b.offset(dest, byte, first));
  });
}

} // namespace headrace::cuda
