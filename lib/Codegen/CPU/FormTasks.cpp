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
  /// The value of `amount` if each size that the block takes is the same. The plan itself must not
  /// assume so, since a difference of sizes would then be a constant zero.
  static std::optional<int64_t> assumeSizes(const IndexExpr &amount, Block &block) {
    constexpr int64_t kAssumedSize = 16;
    if (amount.isConstant() || amount.isUnknown())
      return amount.asConstant();
    auto ir = OpBuilder::atBlockEnd(&block);
    Value total = IndexBuilder(ir, ir.getUnknownLoc()).toValue(amount);
    DenseMap<Value, Attribute> known;
    for (Value size : block.getArguments())
      if (size.getType().isIndex())
        known[size] = ir.getIndexAttr(kAssumedSize);
    for (Operation &op : block) {
      auto operands =
          llvm::map_to_vector(op.getOperands(), [&](Value x) { return known.lookup(x); });
      SmallVector<OpFoldResult> folded;
      if (!isa<arith::ArithDialect>(op.getDialect()) || failed(op.fold(operands, folded)) ||
          folded.empty())
        continue;
      auto same = dyn_cast<Value>(folded.front());
      Attribute value = same ? known.lookup(same) : cast<Attribute>(folded.front());
      known[op.getResult(0)] = value;
    }
    auto result = dyn_cast_if_present<IntegerAttr>(known.lookup(total));
    return result ? std::optional(std::max<int64_t>(result.getInt(), 0)) : std::nullopt;
  }

  /// Plans the kernel in a scratch function, as cpu-emit-kernels will.
  static Cost estimate(func::FuncOp kernel, const Target &target, SymbolTable &symbols) {
    constexpr int64_t kAssumedThreads = 8, kLaunchCycles = 30;
    if (!kernel || kernel.isExternal())
      return {kLaunchCycles, kLaunchCycles};
    OpBuilder ir(kernel.getContext());
    Location loc = kernel.getLoc();
    OwningOpRef<func::FuncOp> scratch =
        func::FuncOp::create(loc, "scratch", ir.getFunctionType({}, {}));
    ir.setInsertionPointToEnd(scratch->addEntryBlock());
    auto parameters = llvm::map_to_vector(kernel.getArgumentTypes(), [&](Type type) -> Value {
      return scratch->front().addArgument(
          isa<TensorType>(type) ? ir.getType<LLVM::LLVMPointerType>() : type, loc);
    });
    DenseMap<Value, Value> addresses;
    SmallVector<Stage, 1> stages = instantiate(kernel, parameters, ir, symbols, addresses);
    SmallVector<Kernel, 0> kernels;
    Tasks work = planStages(stages, kernels, target, ir, addresses);

    int64_t cycles = assumeSizes(work.cycles, scratch->front()).value_or(kMinParallelCycles);
    int64_t count = assumeSizes(work.count, scratch->front()).value_or(kAssumedThreads);
    int64_t threads =
        std::max<int64_t>(1, std::min({cycles / kMinParallelCycles, count, kAssumedThreads}));
    double time = static_cast<double>(cycles) / static_cast<double>(threads) + kLaunchCycles;
    return {time, time * static_cast<double>(kAssumedThreads - threads) / (kAssumedThreads - 1)};
  }
};

} // namespace
} // namespace headrace
