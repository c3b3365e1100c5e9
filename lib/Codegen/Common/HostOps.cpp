#include "Dependencies.h"
#include "HostFunction.h"
#include "PluginLaunch.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace headrace::codegen {

namespace {

/// The fields of a headrace_tensor, each of which takes a word at most.
enum TensorField : uint8_t { kElementType, kRank, kShape, kData, kTensorWords };

/// A result that has an operand's address needs no mapping, since ProgramParts knows of it.
class HostOpEmitter {
public:
  explicit HostOpEmitter(HostFunction &f)
      : f(f), ir(f.ir), loc(f.loc), pointer(f.pointer), globals(f.program.globals) {}

  LogicalResult emit(Operation *op) {
    auto yield = [&](Value value) { f.mapping.map(op->getResult(0), value); };
    if (auto launch = dyn_cast<host::LaunchOp>(op)) {
      launchKernel(launch);
    } else if (auto foreign = dyn_cast<plugin::LaunchOp>(op)) {
      launchPlugin(foreign);
    } else if (auto assertion = dyn_cast<cf::AssertOp>(op)) {
      f.leaveUnless(f.get(assertion.getArg()),
                    f.status(globals.getStatus(op->getLoc(), assertion.getMsg())));
    } else if (auto reserve = dyn_cast<host::ReserveOp>(op)) {
      if (!f.program.source.getOps<host::WorkspaceOp>().empty())
        f.workspace = obtain("headrace.reserve", f.program.slotCount - 1, reserve.getBytes());
      f.exportShared();
    } else if (auto place = dyn_cast<host::WorkspaceOp>(op)) {
      yield(LLVM::GEPOp::create(ir, loc, pointer, ir.getI8Type(), f.workspace,
                                ValueRange(f.get(place.getOffset()))));
    } else if (auto heap = dyn_cast<host::HeapOp>(op)) {
      yield(obtain("headrace.grow", heap.getSlot(), heap.getBytes()));
    } else if (auto output = dyn_cast<host::OutputOp>(op)) {
      yield(getResultBuffer(output.getPosition()));
    } else if (auto give = dyn_cast<host::GiveOp>(op)) {
      f.storeWords(give.getShape(), getResultBuffer(give.getPosition(), 1));
      f.call("headrace.give", Type(),
             {f.getSlot(give.getSlot()), getResultBuffer(give.getPosition())});
    } else if (auto copy = dyn_cast<host::CopyOp>(op)) {
      SmallVector<Value> ends = f.lookUp({copy.getDest(), copy.getSource()});
      LLVM::MemcpyOp::create(ir, loc, ends[0], ends[1], f.get(copy.getBytes()),
                             /*isVolatile=*/false);
    } else if (isa<host::VariableOp, host::AssignOp, host::IsInitializedOp>(op)) {
      useVariable(op);
    } else if (auto call = dyn_cast<host::CallOp>(op)) {
      callHost(call);
    } else if (isa<host::DrawOp>(op)) {
      yield(draw(op));
    } else if (auto swapOp = dyn_cast<host::SwapOp>(op)) {
      swap(swapOp);
    } else if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
      yield(read(extract));
    } else if (auto constant = dyn_cast<arith::ConstantOp>(op);
               constant && isa<TensorType>(constant.getType())) {
      yield(globals.getTensor(ir, loc, f.context, constant.getValue()));
    } else if (isa<arith::ArithDialect>(op->getDialect())) {
      Operation *copy = op->clone();
      copy->setOperands(f.lookUp(op->getOperands()));
      f.mapping.map(op->getResults(), ir.insert(copy)->getResults());
    } else if (!isa<host::ViewOp>(op)) {
      return op->emitOpError("has no place in a planned host program");
    }
    return success();
  }

private:
  /// An allocated result takes two entries of `buffers`.
  Value getResultBuffer(uint64_t position, int64_t entry = 0) {
    ArrayRef<uint64_t> given = f.program.givenResults;
    int64_t earlier = llvm::lower_bound(given, position) - given.begin();
    return loadPointer(ir, loc, f.buffers,
                       f.program.inputCount + static_cast<int64_t>(position) + earlier + entry);
  }

  Value obtain(StringRef function, uint64_t slot, Value bytes) {
    f.leaveUnlessOk(f.call(function, ir.getI32Type(), {f.context, f.getSlot(slot), f.get(bytes)}));
    return LLVM::LoadOp::create(ir, loc, pointer, f.getSlot(slot));
  }

  /// The name is what a timeline shows.
  void launch(func::FuncOp kernel, StringRef name, Location origin, ValueRange parameters) {
    constexpr size_t kMaxNames = 8;
    SmallVector<StringRef> nodes = dfg::getNodeNames(origin);
    std::string title = name.str() + ": " + llvm::join(ArrayRef(nodes).take_front(kMaxNames), ", ");
    if (nodes.size() > kMaxNames)
      title += ", ..., " + nodes.back().str();
    f.storeWords(parameters, f.scratch);
    f.call("headrace.launch", Type(),
           {f.context, getFunctionAddress(ir, loc, kernel), f.scratch,
            f.word(f.program.launchCount++), globals.getData(ir, loc, ir.getStringAttr(title))});
  }

  void launchKernel(host::LaunchOp op) {
    SmallVector<Value> parameters(op.getArguments());
    parameters.push_back(op.getDest());
    launch(globals.symbols.lookup<func::FuncOp>(op.getKernel()), op.getKernel(), op.getLoc(),
           parameters);
  }

  void launchPlugin(plugin::LaunchOp op) {
    func::FuncOp launcher = emitPluginLauncher(
        op, {globals.symbols,
             [&](OpBuilder &inner, Attribute value) { return globals.getData(inner, loc, value); },
             [&](StringRef reason) { return globals.getStatus(op.getLoc(), reason); }});
    launch(launcher, op.getSymbol(), op.getLoc(), op.getOperands());
    f.leaveUnlessOk(loadWord(ir, loc, f.scratch, 0, ir.getI32Type()));
  }

  /// The scratch words hold a headrace_tensor for each input and output, and then the operands.
  void callHost(host::CallOp op) {
    Type record = LLVM::LLVMStructType::getLiteral(ir.getContext(),
                                                   {pointer, ir.getI64Type(), pointer, pointer});
    auto field = [&](int64_t tensor, int32_t number) -> Value {
      return LLVM::GEPOp::create(ir, loc, pointer, record, f.scratch,
                                 ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(tensor), number});
    };
    int64_t count = 0, total = std::ssize(op.getTypes());
    auto describe = [&](Value tensor) {
      LLVM::StoreOp::create(ir, loc, globals.getData(ir, loc, op.getTypes()[count]),
                            field(count, kElementType));
      LLVM::StoreOp::create(ir, loc, f.word(dfg::getTensorType(tensor).getRank()),
                            field(count, kRank));
      return count++;
    };
    Value operands = getWord(ir, loc, f.scratch, total * kTensorWords);
    f.storeWords(op.getArguments(), operands);
    for (auto [i, argument] : llvm::enumerate(op.getArguments())) {
      if (!isa<TensorType>(argument.getType()))
        continue;
      int64_t tensor = describe(argument);
      LLVM::StoreOp::create(ir, loc, getWord(ir, loc, operands, static_cast<int64_t>(i) + 1),
                            field(tensor, kShape));
      LLVM::StoreOp::create(ir, loc, f.get(argument), field(tensor, kData));
    }
    int64_t inputs = count;
    for (Value result : op.getResults())
      if (isa<TensorType>(result.getType()))
        describe(result);

    Value code = f.call("headrace.call_host", ir.getI32Type(),
                        {f.context, globals.getData(ir, loc, op.getTargetAttr()), f.word(inputs),
                         field(0, 0), f.word(total - inputs), field(inputs, 0)});
    StringRef reason = isExchange(op) ? StringRef(host::kExchangeFault)
                                      : "the context's call_host is missing or has failed";
    f.leaveUnlessOk(code, f.status(globals.getStatus(op.getLoc(), reason)));
    Value shape;
    for (int64_t tensor = inputs, axis = 0; Value result : op.getResults()) {
      if (result.getType().isIndex()) {
        f.mapping.map(result, loadWord(ir, loc, shape, axis++, result.getType()));
        continue;
      }
      shape = loadPointer(ir, loc, field(tensor, kShape), 0);
      f.mapping.map(result, loadPointer(ir, loc, field(tensor++, kData), 0));
      axis = 0;
    }
  }

  /// The host only reads flat tensors.
  Value read(tensor::ExtractOp op) {
    Type stored = op.getType().isInteger(1) ? ir.getI8Type() : op.getType();
    Value address = LLVM::GEPOp::create(ir, loc, pointer, stored, f.get(op.getTensor()),
                                        ValueRange(f.get(op.getIndices().front())));
    if (globals.isOnDevice()) {
      Value code =
          f.call("headrace.read_device", ir.getI32Type(),
                 {f.context, f.scratch, address, f.word(stored.getIntOrFloatBitWidth() / 8)});
      f.leaveUnlessOk(code);
      address = f.scratch;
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
    Value count = f.getDrawCount(op);
    Value offset = LLVM::LoadOp::create(ir, loc, ir.getI64Type(), count);
    LLVM::StoreOp::create(ir, loc, arith::AddIOp::create(ir, loc, offset, f.word(kStep)), count);
    return arith::AddIOp::create(ir, loc, f.randomRun, offset);
  }

  void swap(host::SwapOp op) {
    Value first = f.getSlot(op.getSourceSlot()), second = f.getSlot(op.getDestSlot());
    Type slot = LLVM::LLVMStructType::getLiteral(ir.getContext(), {pointer, ir.getI64Type()});
    Value kept = LLVM::LoadOp::create(ir, loc, slot, first);
    LLVM::StoreOp::create(ir, loc, LLVM::LoadOp::create(ir, loc, slot, second), first);
    LLVM::StoreOp::create(ir, loc, kept, second);
  }

  void useVariable(Operation *op) {
    int64_t number = globals.variables.at(op->getAttr("variable")).first;
    Value storage = loadPointer(ir, loc, f.variables, number);
    if (isa<host::VariableOp>(op)) {
      f.mapping.map(op->getResult(0), loadWord(ir, loc, storage, 0, pointer));
    } else if (isa<host::AssignOp>(op)) {
      LLVM::StoreOp::create(ir, loc, f.word(1), getWord(ir, loc, storage, 1));
    } else {
      Value flag = loadWord(ir, loc, storage, 1, ir.getI64Type());
      f.mapping.map(op->getResult(0),
                    arith::CmpIOp::create(ir, loc, arith::CmpIPredicate::ne, flag, f.word(0)));
    }
  }

  HostFunction &f;
  OpBuilder &ir;
  Location loc;
  Type pointer;
  Globals &globals;
};

} // namespace

int64_t countScratchWords(Operation *op) {
  if (auto call = dyn_cast<host::CallOp>(op))
    return kTensorWords * std::ssize(call.getTypes()) + op->getNumOperands();
  return isa<host::LaunchOp, plugin::LaunchOp>(op) ? op->getNumOperands() : 0;
}

LogicalResult emitHostOp(HostFunction &f, Operation *op) { return HostOpEmitter(f).emit(op); }

} // namespace headrace::codegen
