// Builds the structs of headrace-c/plugin.h on the stack. Their types leave the layout to the
// target.
#include "PluginLaunch.h"

#include "SupportCalls.h"
#include "headrace/Dialect/DFG/IR/DFG.h"
#include "headrace/Dialect/Host/IR/Host.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

namespace headrace::codegen {

namespace {

class LauncherEmitter {
public:
  LauncherEmitter(plugin::LaunchOp launch, const LauncherGlobals &globals)
      : launch(launch), globals(globals), module(launch->getParentOfType<ModuleOp>()),
        ir(launch.getContext()), loc(launch.getLoc()),
        pointer(ir.getType<LLVM::LLVMPointerType>()) {}

  func::FuncOp run() {
    auto function = func::FuncOp::create(loc, ("plugin." + launch.getSymbol()).str(),
                                         ir.getFunctionType({pointer, pointer}, {}));
    function.setPrivate();
    function->setAttr(host::kKernelAttr, ir.getUnitAttr());
    globals.symbols.insert(function);
    ir.setInsertionPointToEnd(function.addEntryBlock());
    Value context = function.getArgument(0), stream = getNull();
    words = function.getArgument(1);
    nextSize = std::ssize(launch.getInputs()) + std::ssize(launch.getDests());

    SmallVector<Value> fields{word(std::ssize(launch.getInputs())), describe(launch.getInputs()),
                              word(std::ssize(launch.getDests())), describe(launch.getDests()),
                              describe(launch.getOpAttrs())};
    if (module->hasAttr(host::kDeviceKernelsAttr)) {
      stream = getStream(context);
      context = getNull();
    }
    fields.append({context, stream});
    Value code = callExternal(ir, loc, module, launch.getSymbol(), ir.getI32Type(),
                              toArray(makeRecord(fields)));
    finish(toStatus(code));
    return function;
  }

private:
  Value word(int64_t value) { return arith::ConstantIntOp::create(ir, loc, value, 64); }
  Value status(int64_t value) { return arith::ConstantIntOp::create(ir, loc, value, 32); }
  Value getNull() { return LLVM::ZeroOp::create(ir, loc, pointer); }
  Value isEqual(Value code, int64_t value) {
    return arith::CmpIOp::create(ir, loc, arith::CmpIPredicate::eq, code, status(value));
  }

  void finish(Value code) {
    LLVM::StoreOp::create(ir, loc, code, words);
    func::ReturnOp::create(ir, loc);
  }

  Value makeRecord(ValueRange fields) {
    Value record = LLVM::PoisonOp::create(
        ir, loc,
        LLVM::LLVMStructType::getLiteral(ir.getContext(), llvm::to_vector(fields.getTypes())));
    for (auto [position, field] : llvm::enumerate(fields))
      record = LLVM::InsertValueOp::create(ir, loc, record, field, position);
    return record;
  }

  Value toArray(ValueRange items) {
    if (items.empty())
      return getNull();
    Type type = items.front().getType();
    Value array = LLVM::AllocaOp::create(ir, loc, pointer, type, word(std::ssize(items)));
    for (auto [position, item] : llvm::enumerate(items))
      LLVM::StoreOp::create(
          ir, loc, item,
          LLVM::GEPOp::create(ir, loc, pointer, type, array,
                              ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(position)}),
          /*alignment=*/4);
    return array;
  }

  /// An array of headrace_argument. Their shapes are the words that hold the sizes.
  Value describe(ValueRange tensors) {
    SmallVector<Value> records;
    for (Value tensor : tensors) {
      int64_t rank = dfg::getTensorType(tensor).getRank();
      Value shape = getWord(ir, loc, words, nextSize), count = word(1);
      for (int64_t axis = 0; axis < rank; ++axis)
        count = arith::MulIOp::create(ir, loc, count,
                                      loadWord(ir, loc, words, nextSize++, ir.getI64Type()));
      records.push_back(makeRecord({globals.getData(ir, launch.getTypes()[nextTensor]), word(rank),
                                    shape, count, loadWord(ir, loc, words, nextTensor, pointer)}));
      ++nextTensor;
    }
    return toArray(records);
  }

  template <typename Number>
  Value getNumbers(ArrayRef<Number> numbers, Type element) {
    if (numbers.empty())
      return getNull();
    return globals.getData(
        ir, DenseElementsAttr::get(RankedTensorType::get(std::ssize(numbers), element), numbers));
  }

  /// An array of headrace_attribute.
  Value describe(DictionaryAttr attributes) {
    SmallVector<Value> records;
    for (NamedAttribute attribute : attributes) {
      plugin::PlainValue value(attribute.getValue());
      records.push_back(
          makeRecord({globals.getData(ir, attribute.getName()), word(value.getCount()),
                      getNumbers<int64_t>(value.ints, ir.getI64Type()),
                      getNumbers<float>(value.floats, ir.getF32Type()),
                      globals.getData(ir, ir.getStringAttr(value.text))}));
    }
    records.push_back(makeRecord({getNull(), word(0), getNull(), getNull(), getNull()}));
    return toArray(records);
  }

  /// Returns from the launcher if the GPU has failed.
  Value getStream(Value context) {
    Value slot = toArray(getNull());
    Value code =
        callExternal(ir, loc, module, "headrace.device_stream", ir.getI32Type(), {context, slot});
    Region &body = *ir.getInsertionBlock()->getParent();
    Block &failed = body.emplaceBlock(), &ready = body.emplaceBlock();
    cf::CondBranchOp::create(ir, loc, isEqual(code, 0), &ready, &failed);
    ir.setInsertionPointToEnd(&failed);
    finish(code);
    ir.setInsertionPointToEnd(&ready);
    return LLVM::LoadOp::create(ir, loc, pointer, slot);
  }

  Value toStatus(Value code) {
    Value result = status(globals.getStatus(("kernel '" + launch.getSymbol() + "' failed").str()));
    for (auto [position, message] :
         llvm::enumerate(launch.getErrors().getAsValueRange<StringAttr>()))
      result = arith::SelectOp::create(ir, loc, isEqual(code, static_cast<int64_t>(position) + 1),
                                       status(globals.getStatus(message)), result);
    return arith::SelectOp::create(ir, loc, isEqual(code, 0), code, result);
  }

  plugin::LaunchOp launch;
  const LauncherGlobals &globals;
  ModuleOp module;
  OpBuilder ir;
  Location loc;
  Type pointer;
  Value words;
  int64_t nextTensor = 0, nextSize = 0;
};

} // namespace

func::FuncOp emitPluginLauncher(plugin::LaunchOp launch, const LauncherGlobals &globals) {
  return LauncherEmitter(launch, globals).run();
}

LogicalResult freePluginSymbols(ModuleOp module, SymbolTable &symbols) {
  return failure(module
                     .walk([&](plugin::LaunchOp launch) {
                       auto kernel = symbols.lookup<func::FuncOp>(launch.getSymbol());
                       if (!kernel || !host::isKernel(kernel))
                         return WalkResult::advance();
                       return WalkResult(symbols.rename(kernel, ("own." + kernel.getName()).str()));
                     })
                     .wasInterrupted());
}

} // namespace headrace::codegen
