#include "headrace/Codegen/Passes.h"
#include "headrace/Dialect/Host/IR/Host.h"

namespace headrace {

#define GEN_PASS_DEF_OUTLINEROUTINES
#include "headrace/Codegen/Passes.h.inc"

static void outlineRoutine(Operation *routine, const Twine &name, SymbolTable &symbols) {
  OpBuilder ir(routine->getContext());
  Location loc = ir.getUnknownLoc();
  auto kernel = func::FuncOp::create(loc, name.str(), ir.getFunctionType({}, {}));
  kernel.setPrivate();
  kernel->setAttr(host::kKernelAttr, ir.getUnitAttr());
  symbols.insert(kernel);
  Block *body = kernel.addEntryBlock();
  ir.setInsertionPointToEnd(body);

  Value dest = routine->getOperand(0);
  SmallVector<Value> arguments, operands;
  for (Value operand : routine->getOperands().drop_front()) {
    if (auto size = operand.getDefiningOp<arith::ConstantIndexOp>()) {
      operands.push_back(ir.clone(*size)->getResult(0));
    } else {
      arguments.push_back(operand);
      operands.push_back(body->addArgument(operand.getType(), loc));
    }
  }
  operands.insert(operands.begin(), body->addArgument(dest.getType(), loc));
  Operation *copy = ir.clone(*routine);
  copy->setOperands(operands);
  func::ReturnOp::create(ir, loc, copy->getResults());
  kernel.setType(ir.getFunctionType(body->getArgumentTypes(), dest.getType()));

  ir.setInsertionPoint(routine);
  routine->replaceAllUsesWith(
      host::LaunchOp::create(ir, routine->getLoc(), kernel.getName(), dest, arguments));
  routine->erase();
}

namespace {

struct OutlineRoutines : impl::OutlineRoutinesBase<OutlineRoutines> {
  void runOnOperation() override {
    SmallVector<Operation *> routines;
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (!host::isKernel(function))
        function.walk([&](Operation *op) {
          if (op->hasTrait<host::Routine>())
            routines.push_back(op);
        });
    SymbolTable symbols(getOperation());
    for (auto [number, routine] : llvm::enumerate(routines))
      outlineRoutine(routine, routine->getName().stripDialect() + "_" + Twine(number), symbols);
  }
};

} // namespace
} // namespace headrace
