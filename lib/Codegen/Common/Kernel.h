#ifndef HEADRACE_LIB_CODEGEN_COMMON_KERNEL_H
#define HEADRACE_LIB_CODEGEN_COMMON_KERNEL_H

#include "ElementEmitter.h"
#include "Stages.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace headrace::codegen {

/// A padded dimension of a window, which reads `position * stride + tap * dilation - low`.
struct PaddedAxis {
  unsigned positionLoop, tapLoop;
  int64_t stride, dilation;
  IndexExpr low, size;
};

/// A kernel as a nest of loops: those over the stored elements, then those of the reduction.
struct Kernel {
  explicit Kernel(const Stage &stage);

  /// Loops that every access walks contiguously are merged into the inner one, which leaves the
  /// outer with a size of one. Those that count a chain's rows merge only with each other.
  void mergeLoops();

  /// Stores the element of `result` at `at`.
  void store(ElementEmitter &emitter, ArrayRef<Coordinate> at) const;
  const PaddedAxis *findPadding(unsigned loop) const;
  bool isReduced(unsigned loop) const { return loop >= parallelLoops; }
  /// Whether the root sums the products of two operands.
  bool isContraction() const;
  /// The sizes of the root's host::kBlockAttr, if it has one.
  ArrayRef<int64_t> getBlock() const;
  /// The loops from `begin` up to `end` that take more than one step, or meet padding.
  SmallVector<unsigned> getLoops(unsigned begin, unsigned end) const;
  IndexExpr countSteps(ArrayRef<unsigned> chosen) const;

  /// How far an access moves, in elements, when each loop steps by one.
  struct Access {
    Value tensor;
    Shape strides;
  };

  Value result, dest;
  tensor::InsertSliceOp insertion;
  /// The reduction, or the op that is computed in blocks; null if there is neither.
  linalg::GenericOp root;
  Shape loops;
  /// In a chain, a stage covers a part of its result: each parallel loop starts at `origin`, and
  /// the whole would end at `limits`.
  Shape origin, limits;
  /// Tensors whose elements this far after each stored one are to be fetched for a later stage.
  std::pair<SmallVector<Value>, IndexExpr> upcoming;
  unsigned parallelLoops = 0, rowLoops = 0;
  SmallVector<PaddedAxis, 0> paddings;
  /// Those inside the reduction, in operand order, and those outside.
  SmallVector<Access, 0> reducedAccesses, otherAccesses;
  /// For each loop, whether its index is used for more than addressing.
  SmallVector<bool> isFixed;
  /// Every address is linear in the loop indices, so the strides tell all.
  bool isLinear = false;
  /// The element type that limits the lanes of a vector.
  Type widestType;
  /// Rough cycles for a vector, inside and outside the reduction.
  int64_t reducedCost = 0, otherCost = 1;

private:
  void findPaddings();
  void measure(const Stage &stage);
  void probe();
};

/// Whether each access moves by at most one element when `loop` steps.
bool isDense(ArrayRef<Kernel::Access> accesses, unsigned loop);

} // namespace headrace::codegen

#endif
