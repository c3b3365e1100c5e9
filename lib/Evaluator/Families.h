#ifndef HEADRACE_LIB_EVALUATOR_FAMILIES_H
#define HEADRACE_LIB_EVALUATOR_FAMILIES_H

#include "headrace/Dialect/DFG/IR/DFG.h"
#include "headrace/Evaluator/Array.h"

namespace headrace::evaluator {

// Each fills `result` and returns true if `op` is of its family.
bool evaluateElementwise(Operation *op, ArrayRef<Array> operands, Array &result);
bool evaluateMovement(Operation *op, ArrayRef<Array> operands, Array &result);
bool evaluateRandom(Operation *op, ArrayRef<Array> operands, Array &result);
bool evaluateReduction(Operation *op, ArrayRef<Array> operands, Array &result);
bool evaluateSequential(Operation *op, ArrayRef<Array> operands, Array &result);

double applyBinary(dfg::BinaryKind kind, double lhs, double rhs);
/// The integers are elements of `like`.
int64_t applyBinary(dfg::BinaryKind kind, int64_t lhs, int64_t rhs, const Array &like);

/// Calls `visit(index, position)` for each index of `shape` in row-major order.
template <typename Visitor>
void forEachIndex(ArrayRef<int64_t> shape, Visitor visit) {
  SmallVector<int64_t> index(shape.size());
  for (int64_t position = 0, count = ShapedType::getNumElements(shape); position < count;
       ++position) {
    visit(ArrayRef(index), position);
    for (size_t axis : llvm::reverse(llvm::seq(shape.size()))) {
      if (++index[axis] < shape[axis])
        break;
      index[axis] = 0;
    }
  }
}

inline SmallVector<int64_t> getStrides(ArrayRef<int64_t> shape) {
  SmallVector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

inline int64_t getOffset(ArrayRef<int64_t> index, ArrayRef<int64_t> strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis)
    offset += index[axis] * strides[axis];
  return offset;
}

} // namespace headrace::evaluator

#endif
