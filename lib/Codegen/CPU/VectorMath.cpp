#include "VectorMath.h"

#include "Common/SupportCalls.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace headrace::cpu {

Number callLibm(StringRef name, ArrayRef<Number> arguments) {
  Number first = arguments.front();
  ImplicitLocOpBuilder &ir = first.getBuilder();
  auto module = ir.getInsertionBlock()->getParent()->getParentOfType<ModuleOp>();
  auto vector = dyn_cast<VectorType>(first.getValue().getType());
  Value result = first.getValue();
  for (int64_t lane = 0; lane < (vector ? vector.getNumElements() : 1); ++lane) {
    auto scalars = llvm::map_to_vector(arguments, [&](const Number &x) -> Value {
      return vector ? vector::ExtractOp::create(ir, x.getValue(), lane) : x.getValue();
    });
    Value scalar = callExternal(ir, ir.getLoc(), module, name, first.getElementType(), scalars);
    result = vector ? vector::InsertOp::create(ir, scalar, result, lane) : scalar;
  }
  return {ir, result};
}

Number orLibm(Number usual, Number isRare, StringRef name, ArrayRef<Number> arguments) {
  ImplicitLocOpBuilder &ir = usual.getBuilder();
  Value any = isRare.getValue();
  if (isa<VectorType>(any.getType()))
    any = vector::ReductionOp::create(ir, vector::CombiningKind::OR, any);
  auto choice = scf::IfOp::create(ir, usual.getValue().getType(), any, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(ir);
  ir.setInsertionPointToStart(choice.thenBlock());
  scf::YieldOp::create(ir, select(isRare, callLibm(name, arguments), usual).getValue());
  ir.setInsertionPointToStart(choice.elseBlock());
  scf::YieldOp::create(ir, usual.getValue());
  return {ir, choice.getResult(0)};
}

} // namespace headrace::cpu
