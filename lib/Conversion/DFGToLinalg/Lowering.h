#ifndef HEADRACE_LIB_CONVERSION_DFGTOLINALG_LOWERING_H
#define HEADRACE_LIB_CONVERSION_DFGTOLINALG_LOWERING_H

#include "headrace/Dialect/DFG/IR/DFG.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/IR/IRMapping.h"

namespace headrace::to_linalg {

/// Signless, as `arith` needs it.
Type lowerElementType(Type type);
TypedAttr lowerElement(TypedAttr element);

/// The state of one function's lowering, and the ways to build linalg ops that the families share.
struct Lowering {
  using Body = function_ref<Value(ValueRange elements)>;

  explicit Lowering(Operation *anchor)
      : ir(anchor->getContext()), loc(anchor->getLoc()), indices(ir, loc), shapes(indices) {}

  Value get(Value original) const { return lowered.lookup(original); }

  Value empty(Type element, ArrayRef<IndexExpr> shape);
  Value view(Value tensor, ArrayRef<IndexExpr> shape);
  Value splat(TypedAttr element, ArrayRef<IndexExpr> shape);
  /// A parallel generic. No `maps` means that every input is read at the result's index.
  Value map(Type element, ArrayRef<IndexExpr> shape, ValueRange inputs, ArrayRef<AffineMap> maps,
            Body body);
  /// A generic whose loops are the result's dimensions and then the reduced ones. The body's last
  /// argument is the accumulator.
  Value reduce(TypedAttr identity, ArrayRef<IndexExpr> shape, ValueRange inputs,
               ArrayRef<AffineMap> maps, Body body);
  Value insert(Value piece, Value dest, ArrayRef<IndexExpr> offsets,
               ArrayRef<int64_t> strides = {});
  /// Inside a body: the index along `axis`.
  Value index(int64_t axis);
  Value constant(TypedAttr element);

  OpBuilder ir;
  Location loc;
  IndexBuilder indices;
  dfg::SymbolicShapes shapes;
  IRMapping lowered;
};

/// `type` is the operands' type in the `dfg` dialect, which tells their signedness.
Value emitBinary(Lowering &lowering, dfg::BinaryKind kind, Type type, Value lhs, Value rhs);
Value emitCast(Lowering &lowering, Value element, Type from, Type to);
/// Pads `input` to `shape` with the tensor `scalar`, in memory.
Value emitPad(Lowering &lowering, Value input, Value scalar, ArrayRef<IndexExpr> low,
              ArrayRef<IndexExpr> shape);

// Each gives the lowered result, of shape `shape`, or null if `op` is not of its family.
Value lowerSource(Lowering &lowering, Operation *op, ArrayRef<IndexExpr> shape);
Value lowerElementwise(Lowering &lowering, Operation *op, ArrayRef<IndexExpr> shape);
Value lowerMovement(Lowering &lowering, Operation *op, ArrayRef<IndexExpr> shape);
Value lowerReduction(Lowering &lowering, Operation *op, ArrayRef<IndexExpr> shape);
Value lowerSequential(Lowering &lowering, Operation *op, ArrayRef<IndexExpr> shape);

LogicalResult lowerPluginCall(Lowering &lowering, Operation *call);

} // namespace headrace::to_linalg

#endif
