#include "Common/SupportCalls.h"
#include "Tasks.h"
#include "headrace/Codegen/Passes.h"
#include "headrace/Dialect/Host/IR/Host.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace headrace {

#define GEN_PASS_DEF_CHAINKERNELS
#define GEN_PASS_DEF_EMITKERNELS
#include "headrace/Codegen/Passes.h.inc"

using namespace codegen;
using namespace cpu;

Tasks cpu::planStages(ArrayRef<Stage> stages, SmallVectorImpl<Kernel> &kernels,
                      const Target &target, OpBuilder &ir,
                      const DenseMap<Value, Value> &addresses) {
  if (Operation *routine = stages.front().getRoutine())
    return planRoutine(routine, target, ir, addresses);
  for (const Stage &stage : stages)
    kernels.emplace_back(stage).mergeLoops();
  return kernels.size() > 1 ? planChain(kernels, target, ir, addresses)
                            : planKernel(kernels.front(), target, ir, addresses);
}

namespace {

/// Replaces a kernel `@k` on tensors by `@k(context, arguments)`, where `arguments` has a word for
/// each parameter. If the kernel is worth threads, that calls `@k.tasks(arguments, begin, end)`.
class KernelRewriter {
public:
  KernelRewriter(func::FuncOp source, const Target &target, SymbolTable &symbols)
      : source(source), target(target), symbols(symbols), ir(source), loc(source.getLoc()),
        indices(ir, loc) {}

  void run() {
    Type pointer = ir.getType<LLVM::LLVMPointerType>(), word = ir.getI64Type();
    func::FuncOp launcher = createFunction(source.getName(), {pointer, pointer});
    func::FuncOp tasks = createFunction((source.getName() + ".tasks").str(), {pointer, word, word});

    bool isThreaded = false;
    emitInto(launcher, launcher.getArgument(1), [&](const Tasks &work) {
      const IndexExpr &count = work.count, &cycles = work.cycles;
      isThreaded = count != 1 && cycles.asConstant().value_or(INT64_MAX) >= kMinParallelCycles;
      if (!isThreaded)
        return work.emit(0, count);
      Value isWorthIt = indices.isLess(kMinParallelCycles - 1, cycles);
      callExternal(ir, loc, source->getParentOfType<ModuleOp>(), "headrace.run_tasks", Type(),
                   {launcher.getArgument(0), getFunctionAddress(ir, loc, tasks),
                    launcher.getArgument(1), toWord(ir, loc, indices.toValue(count)), isWorthIt});
    });
    if (isThreaded) {
      emitInto(tasks, tasks.getArgument(0), [&](const Tasks &work) {
        auto getBound = [&](unsigned position) {
          return IndexExpr::variable(
              arith::IndexCastOp::create(ir, loc, ir.getIndexType(), tasks.getArgument(position)));
        };
        IndexExpr begin = getBound(1);
        work.emit(begin, getBound(2));
      });
    } else {
      tasks.erase();
    }
  }

private:
  func::FuncOp createFunction(StringRef name, TypeRange parameters) {
    auto function = func::FuncOp::create(ir, loc, name, ir.getFunctionType(parameters, {}));
    function.setPrivate();
    function->setAttr(host::kKernelAttr, ir.getUnitAttr());
    function.addEntryBlock();
    return function;
  }

  /// The kernel's ops are copied in to be read, and only their scalars stay.
  void emitInto(func::FuncOp function, Value arguments, function_ref<void(const Tasks &)> emit) {
    ir.setInsertionPointToEnd(&function.front());
    DenseMap<Value, Value> addresses;
    auto parameters = llvm::map_to_vector(source.getArguments(), [&](BlockArgument parameter) {
      return loadWord(ir, loc, arguments, parameter.getArgNumber(), parameter.getType());
    });
    SmallVector<Stage, 1> stages = instantiate(source, parameters, ir, symbols, addresses);
    ir.setInsertionPoint(func::ReturnOp::create(ir, loc));
    SmallVector<Kernel, 0> kernels;
    emit(planStages(stages, kernels, target, ir, addresses));
    eraseTensorOps(function.front());
  }

  func::FuncOp source;
  const Target &target;
  SymbolTable &symbols;
  OpBuilder ir;
  Location loc;
  IndexBuilder indices;
};

struct ChainKernels : impl::ChainKernelsBase<ChainKernels> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Target> target = Target::createFor(getOperation(), triple, cpu);
    if (failed(target))
      return signalPassFailure();
    formChains(getOperation(),
               [&](ArrayRef<ChainStage> stages) { return judgeChain(stages, *target); });
  }
};

struct EmitKernels : impl::EmitKernelsBase<EmitKernels> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Target> target = Target::createFor(getOperation(), triple, cpu);
    if (failed(target))
      return signalPassFailure();
    SymbolTable symbols(getOperation());
    for (func::FuncOp function : findLaunchedKernels(getOperation()))
      KernelRewriter(function, *target, symbols).run();
    eraseTensorKernels(getOperation());
  }
};

} // namespace
} // namespace headrace
