#include "Common/TaskSplit.h"
#include "Tasks.h"
#include "headrace/Codegen/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace headrace {

#define GEN_PASS_DEF_FORMTASKS
#include "headrace/Codegen/Passes.h.inc"

using namespace codegen;
using namespace cpu;

namespace {

struct FormTasks : impl::FormTasksBase<FormTasks> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Target> target = Target::createFor(getOperation(), triple, cpu);
    if (failed(target))
      return signalPassFailure();
    SymbolTable symbols(getOperation());
    DenseMap<Attribute, Cost> costs;
    auto getCost = [&](host::LaunchOp launch) {
      auto [known, isNew] = costs.try_emplace(launch.getKernelAttr());
      if (isNew)
        known->second =
            estimate(symbols.lookup<func::FuncOp>(launch.getKernel()), *target, symbols);
      return known->second;
    };
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (!function.isExternal() && !host::isKernel(function) &&
          function.getOps<host::TaskOp>().empty())
        splitIntoTasks(function, getCost);
  }

private:
  /// Plans the kernel in a scratch function, as cpu-emit-kernels will.
  static Cost estimate(func::FuncOp kernel, const Target &target, SymbolTable &symbols) {
    constexpr int64_t kAssumedSize = 16, kAssumedThreads = 8, kLaunchCycles = 30;
    if (!kernel || kernel.isExternal())
      return {kLaunchCycles, kLaunchCycles};
    OpBuilder ir(kernel.getContext());
    Location loc = kernel.getLoc();
    OwningOpRef<func::FuncOp> scratch =
        func::FuncOp::create(loc, "scratch", ir.getFunctionType({}, {}));
    ir.setInsertionPointToEnd(scratch->addEntryBlock());
    auto parameters = llvm::map_to_vector(kernel.getArgumentTypes(), [&](Type type) -> Value {
      if (type.isIndex())
        return arith::ConstantIndexOp::create(ir, loc, kAssumedSize);
      return scratch->front().addArgument(
          isa<TensorType>(type) ? ir.getType<LLVM::LLVMPointerType>() : type, loc);
    });
    DenseMap<Value, Value> addresses;
    SmallVector<Stage, 1> stages = instantiate(kernel, parameters, ir, symbols, addresses);
    SmallVector<Kernel, 0> kernels;
    Tasks work = planStages(stages, kernels, target, ir, addresses);

    int64_t cycles = work.cycles.asConstant().value_or(kMinParallelCycles);
    int64_t threads = std::max<int64_t>(
        1, std::min({cycles / kMinParallelCycles, work.count.asConstant().value_or(kAssumedThreads),
                     kAssumedThreads}));
    double time = static_cast<double>(cycles) / static_cast<double>(threads) + kLaunchCycles;
    return {time, time * static_cast<double>(kAssumedThreads - threads) / (kAssumedThreads - 1)};
  }
};

} // namespace
} // namespace headrace
