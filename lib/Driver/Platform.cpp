// What differs between systems, apart from their instructions.
#include "Platform.h"

#include "headrace-c/abi.h"
#include "headrace/Dialect/Host/IR/Host.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

namespace headrace {

void defineHeap(llvm::Module &module, bool usesHeap) {
  llvm::IRBuilder<> ir(module.getContext());
  llvm::Type *pointer = ir.getPtrTy(), *size = ir.getIntPtrTy(module.getDataLayout());
  auto begin = [&](StringRef name) {
    llvm::Function *function = module.getFunction(name);
    function->setLinkage(llvm::GlobalValue::InternalLinkage);
    function->addFnAttr(llvm::Attribute::AlwaysInline);
    ir.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function));
    return function->getArg(0);
  };

  llvm::Value *bytes = begin("headrace.heap_allocate");
  bytes = ir.CreateTrunc(bytes, size);
  if (!usesHeap) {
    ir.CreateRet(llvm::Constant::getNullValue(pointer));
  } else if (module.getTargetTriple().isOSWindows()) {
    // Windows has no aligned block that `free` accepts, and kernels only prefer one.
    ir.CreateRet(ir.CreateCall(module.getOrInsertFunction("malloc", pointer, size), bytes));
  } else {
    ir.CreateRet(ir.CreateCall(module.getOrInsertFunction("aligned_alloc", pointer, size, size),
                               {llvm::ConstantInt::get(size, HEADRACE_ALIGNMENT), bytes}));
  }

  llvm::Value *block = begin("headrace.heap_release");
  if (usesHeap)
    ir.CreateCall(module.getOrInsertFunction("free", ir.getVoidTy(), pointer), block);
  ir.CreateRetVoid();
}

/// RISC-V's C code relies on the upper half of a register that passes an int.
static void extendIntegers(llvm::Function &function) {
  if (function.getReturnType()->isIntegerTy(32))
    function.addRetAttr(llvm::Attribute::SExt);
  for (llvm::Instruction &instruction : llvm::instructions(function))
    if (auto *call = dyn_cast<llvm::CallInst>(&instruction);
        call && !isa<llvm::IntrinsicInst>(call))
      for (llvm::Use &argument : call->args())
        if (argument->getType()->isIntegerTy(32))
          call->addParamAttr(call->getArgOperandNo(&argument), llvm::Attribute::SExt);
}

void followConventions(llvm::Module &module) {
  const llvm::Triple &triple = module.getTargetTriple();
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    // A chain's frame is larger than a guard page. Windows always probes, in its own way.
    if (!triple.isOSWindows())
      function.addFnAttr("probe-stack", "inline-asm");
    // ARM's tables would pull in the unwinder.
    if (triple.isArch64Bit())
      function.setUWTableKind(llvm::UWTableKind::Default);
    else
      function.setDoesNotThrow();
    if (triple.isRISCV())
      extendIntegers(function);
  }
}

LogicalResult checkWeights(ModuleOp module, DenseSet<ElementsAttr> &counted) {
  // Code reaches 2^31 bytes, and needs some of them itself.
  constexpr int64_t kMaxWeightBytes = 2'100'000'000;
  module.walk([&](Operation *op) {
    op->getAttrDictionary().walk([&](ElementsAttr value) {
      // A constant that repeats one element is not stored, but such a variable's value is.
      if (isa<DenseResourceElementsAttr>(value) ||
          (op == module && value.getElementType().isIntOrFloat()))
        counted.insert(value);
    });
  });
  int64_t bytes = 0;
  for (ElementsAttr value : counted)
    bytes += value.size() * dfg::getByteWidth(value.getElementType());
  if (bytes <= kMaxWeightBytes)
    return success();
  return emitError(module.getLoc())
         << "the weights take " << bytes << " bytes, and the limit of a compiled model is 2.1 GB; "
         << "make the largest ones inputs, or compile the model in parts";
}

LogicalResult checkAddressSpace(ModuleOp planned, const Compiled &compiled,
                                const llvm::Triple &triple) {
  if (triple.isArch64Bit())
    return success();
  auto measure = [](ShapedType type) {
    return type.hasStaticShape() ? type.getNumElements() * dfg::getByteWidth(type.getElementType())
                                 : 0;
  };
  int64_t weights = 0;
  DenseSet<Attribute> seen;
  planned.walk([&](arith::ConstantOp constant) {
    if (auto type = dyn_cast<ShapedType>(constant.getType());
        type && seen.insert(constant.getValue()).second)
      weights += measure(type);
  });
  for (const TensorInfo &variable : compiled.variables)
    weights += measure(variable.type);
  for (const Signature &signature : compiled.entries) {
    int64_t workspace = signature.workspaceBytes.value_or(0), buffers = 0;
    for (const auto &tensor : llvm::concat<const TensorInfo>(signature.inputs, signature.outputs))
      buffers += measure(tensor.type);
    if (weights + workspace + buffers > INT32_MAX)
      return emitError(planned.getLoc())
             << "the model needs " << weights << " bytes of weights, " << workspace
             << " of workspace and " << buffers << " of inputs and outputs, but the 32-bit target '"
             << triple.str() << "' allows less than 2 GiB in all";
  }
  return success();
}

} // namespace headrace
