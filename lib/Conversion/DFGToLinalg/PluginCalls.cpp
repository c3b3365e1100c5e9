#include "Lowering.h"
#include "headrace/Dialect/Plugin/IR/Plugin.h"

namespace headrace::to_linalg {

LogicalResult lowerPluginCall(Lowering &l, Operation *op) {
  auto call = cast<plugin::CallOp>(op);
  if (!call.getSymbol() || !call.getErrors())
    return call.emitOpError("has no kernel; run plugin-select-kernels first");
  SmallVector<Value> dests, sizes;
  for (ValueRange rest = call.getSizes(); Value result : call.getResults()) {
    RankedTensorType type = dfg::getTensorType(result);
    Shape shape = l.shapes.getSizes(type.getShape(), rest);
    rest = rest.drop_front(type.getNumDynamicDims());
    l.shapes.setShape(result, shape);
    dests.push_back(l.empty(type.getElementType(), shape));
  }
  SmallVector<Attribute> types;
  for (Value tensor : llvm::concat<Value>(call.getInputs(), call.getResults())) {
    for (const IndexExpr &size : l.shapes.getShape(tensor))
      sizes.push_back(l.indices.toValue(size));
    types.push_back(
        l.ir.getStringAttr(dfg::getTypeName(dfg::getTensorType(tensor).getElementType())));
  }
  auto launch = plugin::LaunchOp::create(
      l.ir, l.loc, ValueRange(dests).getTypes(), call.getSymbolAttr(),
      llvm::map_to_vector(call.getInputs(), [&](Value input) { return l.get(input); }), dests,
      sizes, l.ir.getArrayAttr(types), call.getOpAttrs(), call.getErrorsAttr());
  l.lowered.map(call.getResults(), launch.getResults());
  return success();
}

} // namespace headrace::to_linalg
