#include "Stages.h"

#include "headrace/Dialect/Host/IR/Host.h"
#include "mlir/IR/IRMapping.h"

namespace headrace::codegen {

Stage Stage::of(func::FuncOp kernel) {
  return {llvm::to_vector(llvm::make_pointer_range(kernel.front().without_terminator())),
          kernel.front().getTerminator()->getOperand(0)};
}

Operation *Stage::getRoutine() const {
  Operation *op = stored.getDefiningOp();
  return op && op->hasTrait<host::Routine>() ? op : nullptr;
}

static void copyStages(func::FuncOp kernel, ValueRange arguments, OpBuilder &ir,
                       SymbolTable &symbols, SmallVectorImpl<Stage> &stages) {
  IRMapping mapping;
  mapping.map(kernel.getArguments(), arguments);
  Stage own;
  bool isChain = false;
  for (Operation &op : kernel.front().without_terminator()) {
    auto launch = dyn_cast<host::LaunchOp>(op);
    if (!launch) {
      own.ops.push_back(ir.clone(op, mapping));
      continue;
    }
    isChain = true;
    auto passed =
        llvm::map_to_vector(launch.getArguments(), [&](Value x) { return mapping.lookup(x); });
    passed.push_back(mapping.lookup(launch.getDest()));
    copyStages(symbols.lookup<func::FuncOp>(launch.getKernel()), passed, ir, symbols, stages);
    stages.back().rowLoops = launch->getAttrOfType<IntegerAttr>(host::kRowLoopsAttr).getInt();
    mapping.map(launch.getResult(), passed.back());
  }
  if (isChain)
    return;
  own.stored = mapping.lookup(kernel.front().getTerminator()->getOperand(0));
  stages.push_back(std::move(own));
}

SmallVector<Stage, 1> instantiate(func::FuncOp kernel, ValueRange arguments, OpBuilder &ir,
                                  SymbolTable &symbols, DenseMap<Value, Value> &addresses) {
  SmallVector<Value> parameters(arguments);
  for (auto [value, type] : llvm::zip(parameters, kernel.getArgumentTypes())) {
    if (!isa<TensorType>(type))
      continue;
    Value tensor =
        UnrealizedConversionCastOp::create(ir, kernel.getLoc(), type, value).getResult(0);
    addresses[tensor] = std::exchange(value, tensor);
  }
  SmallVector<Stage, 1> stages;
  copyStages(kernel, parameters, ir, symbols, stages);
  return stages;
}

void eraseTensorOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (llvm::any_of(op.getResultTypes(), llvm::IsaPred<TensorType>))
      op.erase();
}

static bool isTensorKernel(func::FuncOp function) {
  return host::isKernel(function) && function.getNumResults() == 1;
}

SmallVector<func::FuncOp> findLaunchedKernels(ModuleOp module) {
  DenseSet<StringRef> launched, chained;
  module.walk([&](host::LaunchOp launch) {
    (launch->hasAttr(host::kRowLoopsAttr) ? chained : launched).insert(launch.getKernel());
  });
  return llvm::filter_to_vector(module.getOps<func::FuncOp>(), [&](func::FuncOp function) {
    return isTensorKernel(function) &&
           (launched.contains(function.getName()) || !chained.contains(function.getName()));
  });
}

void eraseTensorKernels(ModuleOp module) {
  for (auto function : llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (isTensorKernel(function))
      function.erase();
}

} // namespace headrace::codegen
