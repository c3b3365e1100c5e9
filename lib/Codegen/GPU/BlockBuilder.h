#ifndef HEADRACE_LIB_CODEGEN_GPU_BLOCKBUILDER_H
#define HEADRACE_LIB_CODEGEN_GPU_BLOCKBUILDER_H

#include "Common/Kernel.h"
#include "Common/KernelBuilder.h"

namespace headrace::cuda {

using namespace codegen;

inline constexpr int64_t kWarp = 32;
/// The widest load or store of a thread, and so the alignment of every tensor.
inline constexpr int64_t kVectorBytes = 16;
/// Work is divided for this many multiprocessors, which is about what a large GPU has.
inline constexpr int64_t kProcessors = 132;
inline constexpr unsigned kGlobalSpace = 1, kSharedSpace = 3;

/// On a `gpu.func`: how many bits its index arithmetic needs.
inline constexpr StringLiteral kIndexBitsAttr = "host.index_bits";
/// The symbol of the block's shared memory.
inline constexpr StringLiteral kSharedMemory = "shared";

int64_t getStoredBytes(Type element);
/// A size that is not known is planned for as if it were fairly large.
int64_t guessSize(const IndexExpr &size);
/// The elements in a vector of the widest tensor that `kernel` reads or writes.
int64_t getVectorWidth(const Kernel &kernel);

/// Threads of a block that work on one value: `size` of them, whose numbers are `stride` apart.
/// Both are powers of two.
struct Team {
  int64_t size = 1, stride = 1;
};

/// Emits the code of one thread, and what it does together with the others of its block.
class BlockBuilder : public KernelBuilder {
public:
  using Combiner = function_ref<Number(Number, Number)>;

  /// `scratch` is the device's scratch memory.
  BlockBuilder(OpBuilder &outer, Location loc, const DenseMap<Value, Value> &addresses,
               Value scratch);

  /// Fixes the launch: `splitCount` blocks share the work of each of `blockCount`. Both must depend
  /// on the kernel's parameters alone. Call it before emitting any loop or branch.
  void setGrid(int64_t threadCount, const IndexExpr &blockCount, const IndexExpr &splitCount = 1);
  /// Launches a team of adjacent threads for each of `count` items. Returns this thread's item,
  /// which may be past the end.
  IndexExpr spreadTeams(const IndexExpr &count, int64_t teamSize);

  // For numbers that are not negative.
  IndexExpr divide(const IndexExpr &number, const IndexExpr &divisor);
  IndexExpr remainder(const IndexExpr &number, const IndexExpr &divisor);
  /// Sets the coordinates of `loops` to the digits of `number`. Lanes follow the last loop.
  void locate(IndexExpr number, const Kernel &kernel, ArrayRef<unsigned> loops, Coordinates &at,
              int64_t lanes = 1);
  /// Makes `index` one variable, so that it is computed here and by itself.
  IndexExpr pin(const IndexExpr &index);
  /// Whether `index` is from zero up to `size`.
  Value isWithin(const IndexExpr &index, const IndexExpr &size);
  /// A null condition holds.
  Value both(Value lhs, Value rhs);
  /// Null if `count` is a multiple of `step`, so that no index in its last step is past the end.
  Value guard(const IndexExpr &index, const IndexExpr &count, const IndexExpr &step);
  /// Whether the root's window, at the loop indices `at`, is outside the padding. Null if always.
  Value isInsidePadding(const Kernel &kernel, ArrayRef<Coordinate> at);
  void useLanes(int64_t lanes) { elements.active = elements.width = lanes; }

  /// A loop that LLVM must not unroll.
  void forEachRolled(const IndexExpr &begin, const IndexExpr &end, State &state, LoopBody body);
  void forEachRolled(const IndexExpr &begin, const IndexExpr &end, LoopBody body);

  Value allocateShared(int64_t bytes);
  Value offset(Value address, Type element, const IndexExpr &count);
  /// The address must be aligned to the whole type.
  Value read(Type type, Value address, bool isVolatile = false);
  void write(Value value, Value address);

  void barrier();
  /// The value of the lane whose number differs in the bits `mask`.
  Value exchange(Value value, int64_t mask);
  Value readLane(Value value, const IndexExpr &lane);
  /// Gives every member the combination of the team's values. The whole block must take part.
  Value combineTeam(Value value, Team team, Combiner combiner);
  /// Combines each thread's value with those of the threads before it. Also gives the block's
  /// total.
  std::pair<Number, Number> scanBlock(Number value, Combiner combiner);

  /// Where split `number` of this block leaves its `bytes` of partial results.
  Value getPartials(const IndexExpr &number, int64_t bytes);
  /// Call it when the block has written its partial results. It holds in the last of the splits to
  /// get here, which can then read them all, with volatile loads.
  Value isLastSplit();

  IndexExpr thread, block, split;
  IndexExpr blocks, splits = 1;
  int64_t threads = 0, sharedBytes = 0;

private:
  Value shuffle(Value value, function_ref<Value(Value)> shuffleWord);

  Value scratch;
  DenseMap<std::pair<Value, Value>, Value> quotients;
};

} // namespace headrace::cuda

#endif
