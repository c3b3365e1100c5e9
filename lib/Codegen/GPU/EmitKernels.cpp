#include "Common/SupportCalls.h"
#include "Emitters.h"
#include "headrace/Codegen/Passes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

#include <numeric>

namespace headrace {

#define GEN_PASS_DEF_CHAINGPUKERNELS
#define GEN_PASS_DEF_EMITGPUKERNELS
#include "headrace/Codegen/Passes.h.inc"

using namespace cuda;

/// Whether 32 bits hold every index, which saves registers and most of the work of dividing.
static bool hasSmallIndices(ArrayRef<Stage> stages) {
  constexpr int64_t kMaxElements = int64_t{1} << 30;
  auto isLarge = [](Type type) {
    auto tensor = dyn_cast<TensorType>(type);
    return tensor && (!tensor.hasStaticShape() || tensor.getNumElements() > kMaxElements);
  };
  auto check = [&](Operation *op) {
    // Such a cast takes an index from the data, or makes data of a size that may be anything.
    auto conversion = dyn_cast<arith::IndexCastOp>(op);
    bool mayBeLarge = conversion && !conversion.getIn().getDefiningOp<linalg::IndexOp>();
    return mayBeLarge || op->hasTrait<host::Routine>() ||
                   llvm::any_of(op->getOperandTypes(), isLarge)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return llvm::none_of(stages, [&](const Stage &stage) {
    return llvm::any_of(stage.ops, [&](Operation *op) { return op->walk(check).wasInterrupted(); });
  });
}

namespace {

/// Makes a `gpu.func` of each kernel, and a host function `@k(context, arguments)` that launches
/// it.
class DeviceProgram {
public:
  DeviceProgram(ModuleOp module, bool allowsTf32)
      : module(module), symbols(module), allowsTf32(allowsTf32),
        ir(OpBuilder::atBlockEnd(module.getBody())), loc(ir.getUnknownLoc()),
        device(gpu::GPUModuleOp::create(ir, loc, "headrace.kernels")) {
    ir.setInsertionPointToStart(device.getBody());
    LLVM::GlobalOp::create(ir, loc, LLVM::LLVMArrayType::get(ir.getI8Type(), 0),
                           /*isConstant=*/false, LLVM::Linkage::External, kSharedMemory,
                           Attribute(), kVectorBytes, kSharedSpace);
  }

  void run() {
    module.walk([&](host::LaunchOp launch) {
      SmallVector<int64_t> &known = divisors[launch.getKernel()];
      known.resize(launch.getArguments().size(), kVectorBytes);
      for (auto [divisor, argument] : llvm::zip(known, launch.getArguments()))
        if (argument.getType().isIndex())
          divisor = std::gcd(divisor, IndexExpr::parse(argument).getKnownDivisor());
    });
    for (func::FuncOp kernel : findLaunchedKernels(module))
      addKernel(kernel);
    eraseTensorKernels(module);
    addCopies();
    module->setAttr(host::kDeviceKernelsAttr, ir.getArrayAttr(descriptions));
  }

private:
  /// Index parameters are 64 bits wide whatever the kernel computes with. The last parameter is the
  /// scratch memory.
  gpu::GPUFuncOp begin(StringRef name, TypeRange types) {
    Type pointer = ir.getType<LLVM::LLVMPointerType>(kGlobalSpace);
    auto parameters = llvm::map_to_vector(types, [&](Type type) {
      return isa<TensorType>(type) ? pointer : type.isIndex() ? ir.getI64Type() : type;
    });
    parameters.push_back(pointer);
    ir.setInsertionPointToEnd(device.getBody());
    auto function = gpu::GPUFuncOp::create(ir, loc, name, ir.getFunctionType(parameters, {}));
    function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), ir.getUnitAttr());
    ir.setInsertionPointToEnd(&function.front());
    ir.setInsertionPoint(gpu::ReturnOp::create(ir, loc));
    return function;
  }

  /// An offset that every launch aligns is shown to be aligned, so that vectors can be used.
  Value toIndex(Value word, int64_t divisor) {
    Value index = arith::IndexCastOp::create(ir, loc, ir.getIndexType(), word);
    if (divisor == 1)
      return index;
    Value factor = arith::ConstantIndexOp::create(ir, loc, divisor);
    return arith::MulIOp::create(ir, loc, arith::DivSIOp::create(ir, loc, index, factor), factor);
  }

  void addKernel(func::FuncOp source) {
    gpu::GPUFuncOp function = begin(source.getName(), source.getArgumentTypes());
    auto arguments = llvm::to_vector_of<Value>(function.getArguments());
    Value scratch = arguments.pop_back_val();
    SmallVector<int64_t> known = divisors.lookup(source.getName());
    known.resize(arguments.size(), 1);
    for (auto [argument, type, divisor] : llvm::zip(arguments, source.getArgumentTypes(), known))
      if (type.isIndex())
        argument = toIndex(argument, divisor);
    DenseMap<Value, Value> addresses;
    SmallVector<Stage, 1> stages = instantiate(source, arguments, ir, symbols, addresses);
    function->setAttr(kIndexBitsAttr, ir.getI64IntegerAttr(hasSmallIndices(stages) ? 32 : 64));

    BlockBuilder b(ir, loc, addresses, scratch);
    if (Operation *routine = stages.front().getRoutine()) {
      b.elements.sharesLoads = false;
      emitRoutine(b, routine);
    } else {
      SmallVector<Kernel, 0> kernels;
      for (const Stage &stage : stages)
        kernels.emplace_back(stage).mergeLoops();
      if (kernels.size() > 1)
        emitRows(b, kernels);
      else if (!kernels.front().root)
        emitMap(b, kernels.front());
      else if (!tryToEmitTiles(b, kernels.front(), allowsTf32))
        emitReduction(b, kernels.front());
    }
    finish(function, b);
  }

  void addCopies() {
    constexpr StringLiteral kName = "copy";
    bool hasCopies = false;
    module.walk([&](host::CopyOp copy) {
      ir.setInsertionPoint(copy);
      copy.replaceAllUsesWith(host::LaunchOp::create(ir, copy.getLoc(), kName, copy.getDest(),
                                                     ValueRange{copy.getSource(), copy.getBytes()})
                                  .getResult());
      copy.erase();
      hasCopies = true;
    });
    if (!hasCopies)
      return;
    Type tensor = RankedTensorType::get(ShapedType::kDynamic, ir.getI8Type());
    gpu::GPUFuncOp function = begin(kName, {tensor, ir.getIndexType(), tensor});
    function->setAttr(kIndexBitsAttr, ir.getI64IntegerAttr(64));
    IndexExpr bytes = IndexExpr::variable(toIndex(function.getArgument(1), 1));
    DenseMap<Value, Value> noAddresses;
    BlockBuilder b(ir, loc, noAddresses, Value());
    emitCopy(b, function.getArgument(0), bytes, function.getArgument(2));
    finish(function, b);
  }

  /// The launcher computes the grid with a copy of the ops that the kernel computes it with.
  Value copyToHost(Value value, Value arguments, IRMapping &copies) {
    if (copies.contains(value))
      return copies.lookup(value);
    if (auto parameter = dyn_cast<BlockArgument>(value))
      return loadWord(ir, loc, arguments, parameter.getArgNumber(), parameter.getType());
    for (Value operand : value.getDefiningOp()->getOperands())
      copies.map(operand, copyToHost(operand, arguments, copies));
    return ir.clone(*value.getDefiningOp(), copies)->getResult(0);
  }

  void finish(gpu::GPUFuncOp function, BlockBuilder &b) {
    function.setKnownBlockSizeAttr(
        ir.getDenseI32ArrayAttr({static_cast<int32_t>(b.threads), 1, 1}));
    std::array grid{b.indices.toValue(b.blocks), b.indices.toValue(b.splits)};

    Type pointer = ir.getType<LLVM::LLVMPointerType>();
    ir.setInsertionPoint(device);
    auto launcher = func::FuncOp::create(ir, loc, function.getName(),
                                         ir.getFunctionType({pointer, pointer}, {}));
    launcher.setPrivate();
    launcher->setAttr(host::kKernelAttr, ir.getUnitAttr());
    ir.setInsertionPointToEnd(launcher.addEntryBlock());
    IRMapping copies;
    for (Value &size : grid)
      size = toWord(ir, loc, copyToHost(size, launcher.getArgument(1), copies));
    Value number = arith::ConstantIntOp::create(ir, loc, std::ssize(descriptions), 64);
    callExternal(ir, loc, module, "headrace.launch_on_device", Type(),
                 {launcher.getArgument(0), number, grid[0], grid[1], launcher.getArgument(1)});
    func::ReturnOp::create(ir, loc);

    eraseTensorOps(function.front());
    descriptions.push_back(
        ir.getDictionaryAttr({{"name", function.getNameAttr()},
                              {"threads", ir.getI64IntegerAttr(b.threads)},
                              {"shared_bytes", ir.getI64IntegerAttr(b.sharedBytes)},
                              {"words", ir.getI64IntegerAttr(function.getNumArguments() - 1)}}));
  }

  ModuleOp module;
  SymbolTable symbols;
  bool allowsTf32;
  OpBuilder ir;
  Location loc;
  gpu::GPUModuleOp device;
  /// For each kernel, what each argument is a multiple of in every launch.
  DenseMap<StringRef, SmallVector<int64_t>> divisors;
  SmallVector<Attribute> descriptions;
};

struct ChainGpuKernels : impl::ChainGpuKernelsBase<ChainGpuKernels> {
  void runOnOperation() override { formChains(getOperation(), judgeRows); }
};

struct EmitGpuKernels : impl::EmitGpuKernelsBase<EmitGpuKernels> {
  using Base::Base;
  void runOnOperation() override { DeviceProgram(getOperation(), tf32).run(); }
};

} // namespace

} // namespace headrace
