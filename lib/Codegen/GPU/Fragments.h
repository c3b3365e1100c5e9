#ifndef HEADRACE_LIB_CODEGEN_GPU_FRAGMENTS_H
#define HEADRACE_LIB_CODEGEN_GPU_FRAGMENTS_H

#include "BlockBuilder.h"

#include <memory>

namespace headrace::cuda {

/// One operand's part of a step of a contraction, in shared memory: `extent` rows or columns of the
/// result, by `depth` terms.
struct SharedTile {
  Type element;
  int64_t extent = 0, depth = 0;
  /// The terms of one row or column are adjacent. The layout follows the tensor's own, so that
  /// copies need not transpose.
  bool isAlongDepth = true;

  /// The elements in 16 bytes.
  int64_t getLanes() const { return kVectorBytes / getStoredBytes(element); }
  /// Padded so that the lines which a warp reads together start in different banks.
  int64_t getPitch() const { return isAlongDepth ? depth + getLanes() : extent + 8; }
  int64_t getSize() const { return getPitch() * (isAlongDepth ? extent : depth); }
  IndexExpr getOffset(const IndexExpr &position, const IndexExpr &term) const {
    return isAlongDepth ? position * getPitch() + term : term * getPitch() + position;
  }
};

/// How the threads of a block share the sums of a tile of the result, and add to them.
class Fragments {
public:
  /// Plain multiply-adds, on 32-bit and 64-bit numbers.
  static std::unique_ptr<Fragments> forScalars(BlockBuilder &b, const SharedTile &lhs,
                                               const SharedTile &rhs);
  /// `mma.sync`, on 16-bit floats, or on float32 rounded to TF32. The sums are float32.
  static std::unique_ptr<Fragments> forTensorCores(BlockBuilder &b, const SharedTile &lhs,
                                                   const SharedTile &rhs);
  virtual ~Fragments() = default;

  virtual int64_t getThreads() const = 0;
  /// Adds the product of the tiles at these addresses to this thread's share of the sums.
  virtual void multiply(Value lhs, Value rhs, State &sums) = 0;
  /// Writes the sums to a row-major tile in shared memory.
  virtual void spill(ArrayRef<Value> sums, Value tile, int64_t pitch) = 0;
};

} // namespace headrace::cuda

#endif
