#include "HostProgram.h"

#include "HostFunction.h"
#include "PluginLaunch.h"
#include "TaskOrder.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace headrace::codegen {

namespace {

/// Emits the control flow of one function: its branches, its loops and its calls of other parts.
class ProgramEmitter : HostFunction {
public:
  using HostFunction::HostFunction;

  LogicalResult emitMeasure(host::ReserveOp reserve) {
    allocateFrame();
    loadArguments(function.getArgument(0));
    if (failed(emitOps(&reserve->getBlock()->front(), reserve)))
      return failure();
    storeWords(reserve->getOperands(), function.getArgument(1));
    leave(status(HEADRACE_OK));
    return success();
  }

  LogicalResult emitInvoke() {
    buffers = function.getArgument(2);
    context = call("headrace.context", pointer, function.getArgument(0));
    scratch = allocate(program.scratchWords);
    allocateFrame();
    allocateSlots();
    checkContext();
    loadArguments(function.getArgument(1));
    if (!program.draws.empty())
      randomRun = call("headrace.random_run", ir.getI64Type(), context);
    if (program.usesVariables) {
      variables = call("headrace.variables", pointer, context);
      leaveUnless(LLVM::ICmpOp::create(ir, loc, LLVM::ICmpPredicate::ne, variables,
                                       LLVM::ZeroOp::create(ir, loc, pointer)),
                  status(HEADRACE_NO_SESSION));
    }
    if (failed(emitBlock(program.source.front())))
      return failure();
    leave(status(HEADRACE_OK));
    ir.setInsertionPointToStart(exit);
    call("headrace.release", Type(), {context, slots, word(program.slotCount)});
    return success();
  }

private:
  /// Also asks whether the run has been cancelled, or another task has failed.
  void checkContext() {
    leaveUnlessOk(call("headrace.begin", ir.getI32Type(), context));
    if (!isPart)
      return;
    Value flag = LLVM::LoadOp::create(ir, loc, ir.getI32Type(), frame, 4, /*isVolatile=*/true);
    leaveUnlessOk(flag, status(HEADRACE_CANCELLED));
  }

  void loadArguments(Value symbols) {
    int64_t symbolCount = 0, tensorCount = 0;
    for (BlockArgument argument : program.source.getArguments()) {
      if (argument.getType().isIndex())
        mapping.map(argument, loadWord(ir, loc, symbols, symbolCount++, argument.getType()));
      else if (buffers)
        mapping.map(argument, loadPointer(ir, loc, buffers, tensorCount++));
      else
        continue;
      exportValues(argument);
    }
  }

  LogicalResult emitBlock(Block &block) { return emitOps(&block.front(), block.getTerminator()); }

  LogicalResult emitOps(Operation *first, Operation *end) {
    for (Operation *op = first, *next = nullptr; op != end; op = next) {
      LogicalResult result = success();
      if (isa<host::TaskOp>(op)) {
        TaskOrder order(program.source);
        next = order.getEnd(order.getTasks().size() - 1)->getNextNode();
        result = runTasks(order);
      } else if (next = program.parts.findPieceEnd(op); next) {
        result = runPiece(op, next);
      } else {
        next = op->getNextNode();
        result = emit(op);
      }
      if (failed(result))
        return failure();
    }
    return success();
  }

  /// A function of the frame, whose body `emitBody` fills.
  FailureOr<func::FuncOp> emitPart(function_ref<LogicalResult(ProgramEmitter &)> emitBody) {
    ProgramEmitter part(program, ".part" + Twine(program.partCount++), pointer);
    part.isPart = true;
    part.scratch = part.allocate(program.scratchWords);
    part.importShared(*this);
    if (failed(emitBody(part)))
      return failure();
    part.leave(part.status(HEADRACE_OK));
    return part.function;
  }

  LogicalResult runPiece(Operation *first, Operation *end) {
    FailureOr<func::FuncOp> piece = emitPart([&](ProgramEmitter &part) {
      return success(llvm::all_of(llvm::make_range(first->getIterator(), end->getIterator()),
                                  [&](Operation &op) { return succeeded(part.emit(&op)); }));
    });
    if (succeeded(piece))
      leaveUnlessOk(func::CallOp::create(ir, loc, *piece, frame).getResult(0));
    return piece;
  }

  /// The scheduler is given one headrace_graph_task, which calls the part of each number.
  LogicalResult runTasks(const TaskOrder &order) {
    HostFunction choice(program, ".parts", {pointer, ir.getI64Type()});
    SmallVector<Block *> starts;
    SmallVector<APInt> numbers;
    for (auto [number, task] : llvm::enumerate(order.getTasks())) {
      FailureOr<func::FuncOp> body =
          emitPart([first = task->getNextNode(), end = order.getEnd(number)](ProgramEmitter &part) {
            return part.emitOps(first, end);
          });
      if (failed(body))
        return failure();
      numbers.emplace_back(64, number);
      choice.ir.setInsertionPointToEnd(starts.emplace_back(choice.addBlock()));
      func::ReturnOp::create(
          choice.ir, loc,
          func::CallOp::create(choice.ir, loc, *body, choice.function.getArgument(0)).getResults());
    }
    choice.ir.setInsertionPointToEnd(&choice.function.front());
    cf::SwitchOp::create(choice.ir, loc, choice.function.getArgument(1), choice.exit,
                         ValueRange(choice.status(HEADRACE_INVALID_ARGUMENT)), numbers, starts,
                         SmallVector<ValueRange>(starts.size()));

    Value table = program.globals.getData(ir, loc, ir.getI32TensorAttr(order.describeGraph()));
    leaveUnlessOk(call("headrace.run_graph", ir.getI32Type(),
                       {context, word(std::ssize(starts)), table,
                        getFunctionAddress(ir, loc, choice.function), frame}));
    return success();
  }

  LogicalResult emitRegion(Region &region, Block *start, Block *next) {
    ir.setInsertionPointToEnd(start);
    ValueRange yielded;
    if (!region.empty()) {
      exportValues(region.getArguments());
      if (failed(emitBlock(region.front())))
        return failure();
      yielded = region.front().getTerminator()->getOperands();
    }
    cf::BranchOp::create(ir, loc, next, lookUp(yielded));
    return success();
  }

  LogicalResult emitBranch(scf::IfOp op) {
    Block *onTrue = addBlock(), *onFalse = addBlock(), *done = addBlock(op.getResults());
    cf::CondBranchOp::create(ir, loc, get(op.getCondition()), onTrue, onFalse);
    if (failed(emitRegion(op.getThenRegion(), onTrue, done)) ||
        failed(emitRegion(op.getElseRegion(), onFalse, done)))
      return failure();
    ir.setInsertionPointToEnd(done);
    return success();
  }

  LogicalResult emitLoop(scf::WhileOp op) {
    Block *test = addBlock(op.getBeforeArguments()), *body = addBlock(op.getAfterArguments());
    Block *done = addBlock(op.getResults());
    cf::BranchOp::create(ir, loc, test, lookUp(op.getInits()));
    ir.setInsertionPointToEnd(test);
    exportValues(op.getBeforeArguments());
    checkContext();
    if (failed(emitBlock(*op.getBeforeBody())))
      return failure();
    SmallVector<Value> carried = lookUp(op.getConditionOp().getArgs());
    cf::CondBranchOp::create(ir, loc, get(op.getConditionOp().getCondition()), body, carried, done,
                             carried);
    if (failed(emitRegion(op.getAfter(), body, test)))
      return failure();
    ir.setInsertionPointToEnd(done);
    return success();
  }

  LogicalResult emit(Operation *op) {
    if (program.parts.isRepeated(op))
      return success();
    LogicalResult result = llvm::TypeSwitch<Operation *, LogicalResult>(op)
                               .Case([&](scf::IfOp branch) { return emitBranch(branch); })
                               .Case([&](scf::WhileOp loop) { return emitLoop(loop); })
                               .Default([&](Operation *other) { return emitHostOp(*this, other); });
    if (succeeded(result))
      exportValues(op->getResults());
    return result;
  }

  bool isPart = false;
};

} // namespace

static LogicalResult verifyUseOfVariable(Operation *op, const Globals &globals) {
  if (!isa<host::VariableOp, host::AssignOp, host::IsInitializedOp>(op))
    return success();
  auto found = globals.variables.find(op->getAttr("variable"));
  if (found == globals.variables.end())
    return op->emitOpError("names no entry of the module's '") << dfg::kVariablesAttr << "'";
  Attribute declared = found->second.second;
  auto type = cast<ShapedType>(isa<TypeAttr>(declared) ? cast<TypeAttr>(declared).getValue()
                                                       : cast<ElementsAttr>(declared).getType());
  auto read = dyn_cast<host::VariableOp>(op);
  if (read && (type.getShape() != read.getType().getShape() ||
               type.getElementTypeBitWidth() != read.getType().getElementTypeBitWidth()))
    return op->emitOpError("expected the variable's type, ") << type;
  return success();
}

static LogicalResult lowerHostProgram(func::FuncOp source, Globals &globals) {
  // Only scalars come before the plan.
  auto reserve = dyn_cast<host::ReserveOp>(*llvm::find_if(source.front(), [](Operation &op) {
    return !isa<arith::ArithDialect, cf::ControlFlowDialect>(op.getDialect());
  }));
  if (!reserve)
    return source.emitOpError("has no memory plan; run plan-memory first");
  auto verify = [&](Operation *op) { return WalkResult(verifyUseOfVariable(op, globals)); };
  if (failed(verifyTasks(source)) || source.walk(verify).wasInterrupted())
    return failure();

  PlannedProgram program(source, globals);
  Type pointer = LLVM::LLVMPointerType::get(source.getContext());
  return failure(
      failed(ProgramEmitter(program, ".measure", {pointer, pointer}).emitMeasure(reserve)) ||
      failed(ProgramEmitter(program, ".invoke", {pointer, pointer, pointer}).emitInvoke()));
}

LogicalResult lowerHostPrograms(ModuleOp module) {
  Globals globals(module);
  if (failed(freePluginSymbols(module, globals.symbols)))
    return failure();
  for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>())) {
    if (function.isExternal() || host::isKernel(function))
      continue;
    if (failed(lowerHostProgram(function, globals)))
      return failure();
    function.erase();
  }
  module->setAttr(host::kFaultsAttr, globals.getFaults());
  return success();
}

} // namespace headrace::codegen
