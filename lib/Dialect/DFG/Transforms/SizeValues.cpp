#include "SizeValues.h"

namespace headrace::dfg {

FailureOr<SizeValues> computeSizeValues(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });
  auto ir = OpBuilder::atBlockBegin(&function.front());
  IndexBuilder indices(ir, function.getLoc());
  indices.hoistOutOfRegions();
  SymbolicShapes shapes(indices);
  for (BlockArgument argument : function.getArguments()) {
    Shape shape = toShape(getTensorType(argument).getShape());
    for (auto [axis, size] : llvm::enumerate(shape))
      if (!size.isConstant())
        size = IndexExpr::variable(DimOp::create(ir, argument.getLoc(), argument, axis));
    shapes.setShape(argument, shape);
  }

  SizeValues sizes;
  for (Operation *op : ops) {
    ir.setInsertionPoint(op);
    if (auto dim = dyn_cast<DimOp>(op)) {
      dim.replaceAllUsesWith(indices.toValue(shapes.getShape(dim.getInput())[dim.getAxis()]));
      dim.erase();
    } else if (auto core = dyn_cast<CoreOp>(op)) {
      Value result = op->getResult(0);
      if (getTensorType(result).hasStaticShape())
        continue;
      Shape shape;
      if (failed(core.inferShape(shapes, shape)))
        return op->emitOpError(shapes.getFailure());
      for (auto [size, stated] : llvm::zip(shape, getTensorType(result).getShape())) {
        if (ShapedType::isStatic(stated))
          size = stated;
        else
          sizes[result].push_back(indices.toValue(size));
      }
      shapes.setShape(result, shape);
    }
  }
  return sizes;
}

} // namespace headrace::dfg
