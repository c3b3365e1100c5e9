#include "HostProgram.h"

#include "Dependencies.h"
#include "Globals.h"
#include "PluginLaunch.h"
#include "TaskFrame.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

namespace headrace::codegen {

namespace {

class ProgramEmitter {
public:
  /// If `isInPieces`, the tasks are those of cutIntoPieces.
  ProgramEmitter(func::FuncOp source, Globals &globals, bool isInPieces = false)
      : source(source), globals(globals), isInPieces(isInPieces), tasks(source),
        taskFrame(source, tasks), ir(source), loc(source.getLoc()),
        pointer(ir.getType<LLVM::LLVMPointerType>()) {}

  LogicalResult emitMeasure() {
    func::FuncOp function = begin(".measure", {pointer, pointer});
    loadArguments(function.getArgument(0), Value());
    for (Operation &op : source.front()) {
      if (auto reserve = dyn_cast<host::ReserveOp>(op)) {
        storeWords(reserve->getOperands(), function.getArgument(1));
        end();
        return success();
      }
      if (!isa<arith::ArithDialect, cf::ControlFlowDialect>(op.getDialect()) || failed(emit(&op)))
        break;
    }
    return source.emitOpError("has no memory plan; run plan-memory first");
  }

  LogicalResult emitInvoke() {
    func::FuncOp function = begin(".invoke", {pointer, pointer, pointer});
    buffers = function.getArgument(2);
    context = call("headrace.context", pointer, function.getArgument(0));
    survey();
    allocateScratch();
    allocateSlots();
    checkContext();
    loadArguments(function.getArgument(1), buffers);
    if (!drawCounts.empty())
      randomRun = call("headrace.random_run", ir.getI64Type(), context);
    if (usesVariables) {
      variables = call("headrace.variables", pointer, context);
      leaveUnless(LLVM::ICmpOp::create(ir, loc, LLVM::ICmpPredicate::ne, variables,
                                       LLVM::ZeroOp::create(ir, loc, pointer)),
                  status(HEADRACE_NO_SESSION));
    }
    if (failed(tasks.getTasks().empty() ? emit(source.front()) : emitAroundTasks()))
      return failure();
    end();
    ir.setInsertionPointToStart(exit);
    call("headrace.release", Type(), {context, slots, word(slotCount)});
    return success();
  }

private:
  /// A slot holds a block's address and its capacity. The last slot is the workspace's.
  static constexpr int64_t kSlotWords = 2;
  /// The fields of a headrace_tensor, each of which takes a word at most.
  enum TensorField : uint8_t { kElementType, kRank, kShape, kData, kTensorWords };

  /// The frame starts with the flag that stops the tasks, and then has the values of getShared.
  static constexpr int64_t kFrameHeadWords = 7;

  std::array<Value *, kFrameHeadWords - 1> getShared() {
    return {&context, &buffers, &slots, &workspace, &variables, &randomRun};
  }

  Value call(StringRef name, Type result, ValueRange arguments) {
    return callExternal(ir, loc, globals.module, name, result, arguments);
  }
  Value word(int64_t value) { return arith::ConstantIntOp::create(ir, loc, value, 64); }
  Value status(int64_t value) { return arith::ConstantIntOp::create(ir, loc, value, 32); }
  Value get(Value original) { return toWord(ir, loc, mapping.lookup(original)); }
  Value isZero(Value value) {
    return arith::CmpIOp::create(ir, loc, arith::CmpIPredicate::eq, value, status(0));
  }
  Value getSlot(uint64_t slot) {
    return getWord(ir, loc, slots, static_cast<int64_t>(slot) * kSlotWords);
  }

  func::FuncOp begin(StringRef suffix, TypeRange parameters) {
    ir.setInsertionPoint(source);
    auto function = func::FuncOp::create(ir, loc, (source.getName() + suffix).str(),
                                         ir.getFunctionType(parameters, ir.getI32Type()));
    Block *entry = function.addEntryBlock();
    exit = ir.createBlock(&function.getBody(), {}, ir.getI32Type(), loc);
    exit->moveBefore(&function.getBody(), function.getBody().end());
    func::ReturnOp::create(ir, loc, exit->getArguments());
    ir.setInsertionPointToEnd(entry);
    return function;
  }

  void end() { cf::BranchOp::create(ir, loc, exit, status(HEADRACE_OK)); }

  void leaveUnless(Value condition, Value code) {
    Block *next = addBlock();
    cf::CondBranchOp::create(ir, loc, condition, next, ValueRange(), exit, code);
    ir.setInsertionPointToEnd(next);
  }

  /// Also asks whether the run has been cancelled.
  void checkContext() {
    Value code = call("headrace.begin", ir.getI32Type(), context);
    leaveUnless(isZero(code), code);
    if (isInTask)
      leaveUnless(isZero(LLVM::LoadOp::create(ir, loc, ir.getI32Type(), frame, 4, true)),
                  status(HEADRACE_CANCELLED));
  }

  void survey() {
    source.walk([&](Operation *op) {
      if (isa<host::LaunchOp, plugin::LaunchOp>(op))
        argumentWords = std::max<int64_t>(argumentWords, op->getNumOperands());
      if (auto call = dyn_cast<host::CallOp>(op))
        argumentWords = std::max<int64_t>(argumentWords, kTensorWords * call.getTypes().size() +
                                                             op->getNumOperands());
      if (auto heap = dyn_cast<host::HeapOp>(op))
        slotCount = std::max(slotCount, static_cast<int64_t>(heap.getSlot()) + 2);
      if (auto give = dyn_cast<host::GiveOp>(op))
        givenResults.insert(give.getPosition());
      if (isa<host::DrawOp>(op))
        draws.push_back(op);
      usesVariables |= isa<host::VariableOp, host::AssignOp, host::IsInitializedOp>(op);
    });
  }

  /// What each function of the program needs for itself.
  void allocateScratch() {
    for (Operation *op : draws) {
      drawCounts[op] = LLVM::AllocaOp::create(ir, loc, pointer, ir.getI64Type(), word(1));
      LLVM::StoreOp::create(ir, loc, word(0), drawCounts[op]);
    }
    launchArguments =
        LLVM::AllocaOp::create(ir, loc, pointer, ir.getI64Type(), word(argumentWords));
  }

  void allocateSlots() {
    if (!tasks.getTasks().empty())
      frame = LLVM::AllocaOp::create(ir, loc, pointer, ir.getI64Type(),
                                     word(kFrameHeadWords + taskFrame.countWords()));
    slots = LLVM::AllocaOp::create(ir, loc, pointer, ir.getI64Type(), word(slotCount * kSlotWords));
    for (int64_t i = 0; i < slotCount * kSlotWords; ++i)
      LLVM::StoreOp::create(ir, loc, word(0), getWord(ir, loc, slots, i));
  }

  void loadArguments(Value symbols, Value tensors) {
    int64_t symbolCount = 0;
    for (BlockArgument argument : source.getArguments()) {
      if (argument.getType().isIndex())
        mapping.map(argument, loadWord(ir, loc, symbols, symbolCount++, argument.getType()));
      else if (tensors)
        mapping.map(argument, loadPointer(ir, loc, tensors, inputCount++));
    }
  }

  /// An allocated result takes two entries of `buffers`.
  Value getResultBuffer(uint64_t position, int64_t entry = 0) {
    int64_t earlier =
        llvm::count_if(givenResults, [&](uint64_t given) { return given < position; });
    return loadPointer(ir, loc, buffers,
                       inputCount + static_cast<int64_t>(position) + earlier + entry);
  }

  void storeWords(ValueRange originals, Value array) {
    for (auto [i, original] : llvm::enumerate(originals))
      LLVM::StoreOp::create(ir, loc, get(original),
                            getWord(ir, loc, array, static_cast<int64_t>(i)));
  }

  Value obtain(StringRef function, uint64_t slot, Value bytes) {
    Value code = call(function, ir.getI32Type(), {context, getSlot(slot), get(bytes)});
    leaveUnless(isZero(code), code);
    return LLVM::LoadOp::create(ir, loc, pointer, getSlot(slot));
  }

  void launch(host::LaunchOp op) {
    SmallVector<Value> parameters(op.getArguments());
    parameters.push_back(op.getDest());
    storeWords(parameters, launchArguments);
    constexpr size_t kMaxNames = 8;
    SmallVector<StringRef> nodes = dfg::getNodeNames(op.getLoc());
    std::string name =
        op.getKernel().str() + ": " + llvm::join(ArrayRef(nodes).take_front(kMaxNames), ", ");
    if (nodes.size() > kMaxNames)
      name += ", ..., " + nodes.back().str();
    call("headrace.launch", Type(),
         {context,
          getFunctionAddress(ir, loc, globals.symbols.lookup<func::FuncOp>(op.getKernel())),
          launchArguments, word(launchCount++), globals.getData(ir, loc, ir.getStringAttr(name))});
    mapping.map(op.getResult(), get(op.getDest()));
  }

  void launchPlugin(plugin::LaunchOp op) {
    func::FuncOp launcher = emitPluginLauncher(
        op, {globals.symbols,
             [&](OpBuilder &inner, Attribute value) { return globals.getData(inner, loc, value); },
             [&](StringRef reason) { return globals.getStatus(op.getLoc(), reason); }});
    std::string name =
        op.getSymbol().str() + ": " + llvm::join(dfg::getNodeNames(op.getLoc()), ", ");
    storeWords(op.getOperands(), launchArguments);
    call("headrace.launch", Type(),
         {context, getFunctionAddress(ir, loc, launcher), launchArguments, word(launchCount++),
          globals.getData(ir, loc, ir.getStringAttr(name))});
    Value code = loadWord(ir, loc, launchArguments, 0, ir.getI32Type());
    leaveUnless(isZero(code), code);
    mapping.map(op.getResults(), lookUp(op.getDests()));
  }

  /// The scratch words hold a headrace_tensor for each input and output, and then the operands.
  void callHost(host::CallOp op) {
    Type record = LLVM::LLVMStructType::getLiteral(ir.getContext(),
                                                   {pointer, ir.getI64Type(), pointer, pointer});
    auto field = [&](int64_t tensor, int32_t number) -> Value {
      return LLVM::GEPOp::create(ir, loc, pointer, record, launchArguments,
                                 ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(tensor), number});
    };
    int64_t count = 0, total = std::ssize(op.getTypes());
    auto describe = [&](Value tensor) {
      LLVM::StoreOp::create(ir, loc, globals.getData(ir, loc, op.getTypes()[count]),
                            field(count, kElementType));
      LLVM::StoreOp::create(ir, loc, word(dfg::getTensorType(tensor).getRank()),
                            field(count, kRank));
      return count++;
    };
    Value operands = getWord(ir, loc, launchArguments, total * kTensorWords);
    storeWords(op.getArguments(), operands);
    for (auto [i, argument] : llvm::enumerate(op.getArguments())) {
      if (!isa<TensorType>(argument.getType()))
        continue;
      int64_t tensor = describe(argument);
      LLVM::StoreOp::create(ir, loc, getWord(ir, loc, operands, static_cast<int64_t>(i) + 1),
                            field(tensor, kShape));
      LLVM::StoreOp::create(ir, loc, get(argument), field(tensor, kData));
    }
    int64_t inputs = count;
    for (Value result : op.getResults())
      if (isa<TensorType>(result.getType()))
        describe(result);

    Value code = call("headrace.call_host", ir.getI32Type(),
                      {context, globals.getData(ir, loc, op.getTargetAttr()), word(inputs),
                       field(0, 0), word(total - inputs), field(inputs, 0)});
    StringRef reason = isExchange(op) ? StringRef(host::kExchangeFault)
                                      : "the context's call_host is missing or has failed";
    leaveUnless(isZero(code), status(globals.getStatus(op.getLoc(), reason)));
    Value shape;
    for (int64_t tensor = inputs, axis = 0; Value result : op.getResults()) {
      if (result.getType().isIndex()) {
        mapping.map(result, loadWord(ir, loc, shape, axis++, result.getType()));
        continue;
      }
      shape = loadPointer(ir, loc, field(tensor, kShape), 0);
      mapping.map(result, loadPointer(ir, loc, field(tensor++, kData), 0));
      axis = 0;
    }
  }

  /// The host only reads flat tensors.
  Value read(tensor::ExtractOp op) {
    Type stored = op.getType().isInteger(1) ? ir.getI8Type() : op.getType();
    Value address = LLVM::GEPOp::create(ir, loc, pointer, stored, get(op.getTensor()),
                                        ValueRange(get(op.getIndices().front())));
    if (globals.isOnDevice()) {
      Value code =
          call("headrace.read_device", ir.getI32Type(),
               {context, launchArguments, address, word(stored.getIntOrFloatBitWidth() / 8)});
      leaveUnless(isZero(code), code);
      address = launchArguments;
    }
    Value element = LLVM::LoadOp::create(ir, loc, stored, address);
    if (stored == op.getType())
      return element;
    return arith::CmpIOp::create(ir, loc, arith::CmpIPredicate::ne, element,
                                 arith::ConstantIntOp::create(ir, loc, 0, 8));
  }

  /// A draw inside a loop moves on at each iteration, by a step that no count of runs reaches.
  Value draw(Operation *op) {
    constexpr int64_t kStep = 0x2545F4914F6CDD1D;
    Value offset = LLVM::LoadOp::create(ir, loc, ir.getI64Type(), drawCounts.at(op));
    LLVM::StoreOp::create(ir, loc, arith::AddIOp::create(ir, loc, offset, word(kStep)),
                          drawCounts.at(op));
    return arith::AddIOp::create(ir, loc, randomRun, offset);
  }

  void swap(host::SwapOp op) {
    Value first = getSlot(op.getSourceSlot()), second = getSlot(op.getDestSlot());
    Type slot = LLVM::LLVMStructType::getLiteral(ir.getContext(), {pointer, ir.getI64Type()});
    Value kept = LLVM::LoadOp::create(ir, loc, slot, first);
    LLVM::StoreOp::create(ir, loc, LLVM::LoadOp::create(ir, loc, slot, second), first);
    LLVM::StoreOp::create(ir, loc, kept, second);
    mapping.map(op.getResult(), get(op.getSource()));
  }

  LogicalResult useVariable(Operation *op) {
    auto found = globals.variables.find(op->getAttr("variable"));
    if (found == globals.variables.end())
      return op->emitOpError("names no entry of the module's '") << dfg::kVariablesAttr << "'";
    auto [number, declared] = found->second;
    Value storage = loadPointer(ir, loc, variables, number);
    if (auto read = dyn_cast<host::VariableOp>(op)) {
      auto type =
          cast<ShapedType>(isa<TypeAttr>(declared) ? cast<TypeAttr>(declared).getValue()
                                                   : cast<ElementsAttr>(declared).getType());
      if (type.getShape() != read.getType().getShape() ||
          type.getElementTypeBitWidth() != read.getType().getElementTypeBitWidth())
        return op->emitOpError("expected the variable's type, ") << type;
      mapping.map(read.getResult(), loadWord(ir, loc, storage, 0, pointer));
    } else if (isa<host::AssignOp>(op)) {
      LLVM::StoreOp::create(ir, loc, word(1), getWord(ir, loc, storage, 1));
    } else {
      Value flag = loadWord(ir, loc, storage, 1, ir.getI64Type());
      mapping.map(op->getResult(0),
                  arith::CmpIOp::create(ir, loc, arith::CmpIPredicate::ne, flag, word(0)));
    }
    return success();
  }

  /// A block whose arguments stand for `originals`.
  Block *addBlock(ValueRange originals = {}) {
    OpBuilder::InsertionGuard guard(ir);
    Block *block = ir.createBlock(exit);
    for (Value original : originals)
      mapping.map(original,
                  block->addArgument(
                      isa<TensorType>(original.getType()) ? pointer : original.getType(), loc));
    return block;
  }

  SmallVector<Value> lookUp(ValueRange originals) {
    return llvm::map_to_vector(originals, [&](Value original) { return mapping.lookup(original); });
  }

  LogicalResult emit(Block &block) {
    return success(llvm::all_of(block.without_terminator(),
                                [&](Operation &op) { return succeeded(emit(&op)); }));
  }

  void exportValues(ValueRange originals) {
    for (Value original : originals)
      if (std::optional<int64_t> position = taskFrame.findWord(original))
        LLVM::StoreOp::create(ir, loc, get(original),
                              getWord(ir, loc, frame, kFrameHeadWords + *position));
  }

  LogicalResult importValues(size_t part) {
    for (Value original : taskFrame.getImports(part)) {
      if (std::optional<int64_t> position = taskFrame.findWord(original))
        mapping.map(original,
                    loadWord(ir, loc, frame, kFrameHeadWords + *position, original.getType()));
      else if (Value source = TaskFrame::getAddressSource(original); source != original)
        mapping.map(original, mapping.lookup(source));
      else if (failed(emit(original.getDefiningOp())))
        return failure();
    }
    return success();
  }

  /// Emits the ops from `first` up to the next task, the join or the end.
  LogicalResult emitPart(Operation *first) {
    for (Operation *op = first; !isa<host::TaskOp, host::JoinOp, func::ReturnOp>(op);
         op = op->getNextNode()) {
      if (failed(emit(op)))
        return failure();
      exportValues(op->getResults());
    }
    return success();
  }

  Value runGraph(func::FuncOp body) {
    Value table = globals.getData(ir, loc, ir.getI32TensorAttr(taskFrame.describeGraph()));
    return call("headrace.run_graph", ir.getI32Type(),
                {context, word(std::ssize(tasks.getTasks())), table,
                 getFunctionAddress(ir, loc, body), frame});
  }

  LogicalResult emitAroundTasks() {
    size_t count = tasks.getTasks().size();
    exportValues(source.getArguments());
    if (failed(emitPart(&source.front().front())))
      return failure();
    LLVM::StoreOp::create(ir, loc, word(0), frame);
    for (auto [position, shared] : llvm::enumerate(getShared()))
      if (*shared)
        LLVM::StoreOp::create(ir, loc, *shared,
                              getWord(ir, loc, frame, static_cast<int64_t>(position) + 1));
    ProgramEmitter inner(source, globals);
    inner.survey();
    for (size_t first = 0, step = isInPieces ? 1 : count; first < count; first += step) {
      FailureOr<func::FuncOp> body = inner.emitTasks(*this, first, first + step);
      if (failed(body))
        return failure();
      Value code = isInPieces ? func::CallOp::create(ir, loc, *body,
                                                     {frame, word(static_cast<int64_t>(first))})
                                    .getResult(0)
                              : runGraph(*body);
      leaveUnless(isZero(code), code);
    }
    launchCount += inner.launchCount;
    return failure(failed(importValues(count)) ||
                   failed(emitPart(tasks.getEnd(count - 1)->getNextNode())));
  }

  /// A headrace_graph_task for the tasks from `first` up to `limit`, and the frame that `caller`
  /// fills.
  FailureOr<func::FuncOp> emitTasks(ProgramEmitter &caller, size_t first, size_t limit) {
    func::FuncOp function = begin(".task" + std::to_string(first), {pointer, ir.getI64Type()});
    std::tie(frame, isInTask, inputCount) =
        std::tuple(function.getArgument(0), true, caller.inputCount);
    allocateScratch();
    for (auto [position, own, given] : llvm::enumerate(getShared(), caller.getShared()))
      if (*given)
        *own = loadWord(ir, loc, frame, static_cast<int64_t>(position) + 1, given->getType());
    SmallVector<Block *> starts;
    SmallVector<APInt> numbers;
    for (size_t number : llvm::seq(first, limit)) {
      numbers.emplace_back(64, number);
      starts.push_back(addBlock());
    }
    cf::SwitchOp::create(ir, loc, function.getArgument(1), exit,
                         ValueRange(status(HEADRACE_INVALID_ARGUMENT)), numbers, starts,
                         SmallVector<ValueRange>(starts.size()));
    for (size_t number : llvm::seq(first, limit)) {
      ir.setInsertionPointToEnd(starts[number - first]);
      if (failed(importValues(number)) || failed(emitPart(tasks.getTasks()[number]->getNextNode())))
        return failure();
      end();
    }
    return function;
  }

  LogicalResult emitRegion(Region &region, Block *start, Block *next) {
    ir.setInsertionPointToEnd(start);
    if (!region.empty() && failed(emit(region.front())))
      return failure();
    cf::BranchOp::create(
        ir, loc, next,
        lookUp(region.empty() ? ValueRange() : region.front().getTerminator()->getOperands()));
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
    checkContext();
    if (failed(emit(*op.getBeforeBody())))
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
    if (auto branch = dyn_cast<scf::IfOp>(op))
      return emitBranch(branch);
    if (auto loop = dyn_cast<scf::WhileOp>(op))
      return emitLoop(loop);
    if (isa<host::VariableOp, host::AssignOp, host::IsInitializedOp>(op))
      return useVariable(op);
    auto yield = [&](Value value) { mapping.map(op->getResult(0), value); };
    if (auto launchOp = dyn_cast<host::LaunchOp>(op)) {
      launch(launchOp);
    } else if (auto foreign = dyn_cast<plugin::LaunchOp>(op)) {
      launchPlugin(foreign);
    } else if (auto assertion = dyn_cast<cf::AssertOp>(op)) {
      leaveUnless(get(assertion.getArg()),
                  status(globals.getStatus(op->getLoc(), assertion.getMsg())));
    } else if (auto reserve = dyn_cast<host::ReserveOp>(op)) {
      if (!source.getOps<host::WorkspaceOp>().empty())
        workspace = obtain("headrace.reserve", slotCount - 1, reserve.getBytes());
    } else if (auto place = dyn_cast<host::WorkspaceOp>(op)) {
      yield(LLVM::GEPOp::create(ir, loc, pointer, ir.getI8Type(), workspace,
                                ValueRange(get(place.getOffset()))));
    } else if (auto heap = dyn_cast<host::HeapOp>(op)) {
      yield(obtain("headrace.grow", heap.getSlot(), heap.getBytes()));
    } else if (auto output = dyn_cast<host::OutputOp>(op)) {
      yield(getResultBuffer(output.getPosition()));
    } else if (auto give = dyn_cast<host::GiveOp>(op)) {
      storeWords(give.getShape(), getResultBuffer(give.getPosition(), 1));
      call("headrace.give", Type(), {getSlot(give.getSlot()), getResultBuffer(give.getPosition())});
    } else if (auto copy = dyn_cast<host::CopyOp>(op)) {
      LLVM::MemcpyOp::create(ir, loc, get(copy.getDest()), get(copy.getSource()),
                             get(copy.getBytes()), /*isVolatile=*/false);
      yield(get(copy.getDest()));
    } else if (auto view = dyn_cast<host::ViewOp>(op)) {
      yield(get(view.getSource()));
    } else if (auto callOp = dyn_cast<host::CallOp>(op)) {
      callHost(callOp);
    } else if (isa<host::DrawOp>(op)) {
      yield(draw(op));
    } else if (auto swapOp = dyn_cast<host::SwapOp>(op)) {
      swap(swapOp);
    } else if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
      yield(read(extract));
    } else if (auto constant = dyn_cast<arith::ConstantOp>(op);
               constant && isa<TensorType>(constant.getType())) {
      yield(globals.getTensor(ir, loc, context, constant.getValue()));
    } else if (isa<arith::ArithDialect>(op->getDialect())) {
      ir.clone(*op, mapping);
    } else {
      return op->emitOpError("has no place in a planned host program");
    }
    return success();
  }

  func::FuncOp source;
  Globals &globals;
  bool isInPieces;
  TaskOrder tasks;
  TaskFrame taskFrame;
  OpBuilder ir;
  Location loc;
  Type pointer;
  IRMapping mapping;
  Block *exit = nullptr;
  Value context, buffers, slots, launchArguments, workspace, randomRun, variables, frame;
  SmallVector<Operation *> draws;
  DenseMap<Operation *, Value> drawCounts;
  bool usesVariables = false, isInTask = false;
  int64_t argumentWords = 1, slotCount = 1, inputCount = 0, launchCount = 0;
  DenseSet<uint64_t> givenResults;
};

} // namespace

LogicalResult lowerHostPrograms(ModuleOp module) {
  Globals globals(module);
  if (failed(freePluginSymbols(module, globals.symbols)))
    return failure();
  for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>())) {
    if (function.isExternal() || host::isKernel(function))
      continue;
    if (failed(verifyTasks(function)) || failed(ProgramEmitter(function, globals).emitMeasure()) ||
        failed(ProgramEmitter(function, globals, cutIntoPieces(function)).emitInvoke()))
      return failure();
    function.erase();
  }
  module->setAttr(host::kFaultsAttr, globals.getFaults());
  return success();
}

} // namespace headrace::codegen
