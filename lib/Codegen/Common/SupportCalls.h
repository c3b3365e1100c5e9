#ifndef HEADRACE_LIB_CODEGEN_COMMON_SUPPORTCALLS_H
#define HEADRACE_LIB_CODEGEN_COMMON_SUPPORTCALLS_H

#include "headrace/Support/LLVM.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace headrace::codegen {

/// Calls a function of the C library or of Support.ll, and declares it if need be. A null `result`
/// is void.
inline Value callExternal(OpBuilder &ir, Location loc, ModuleOp module, StringRef name, Type result,
                          ValueRange arguments) {
  // Declarations stay at the top, where they are found at once.
  auto declarations = llvm::make_range(module.begin(), llvm::find_if(module, [](Operation &op) {
                                         return !isa<LLVM::LLVMFuncOp>(op);
                                       }));
  LLVM::LLVMFuncOp callee;
  for (Operation &op : declarations)
    if (cast<LLVM::LLVMFuncOp>(op).getName() == name)
      callee = cast<LLVM::LLVMFuncOp>(op);
  if (!callee) {
    auto top = OpBuilder::atBlockBegin(module.getBody());
    callee = LLVM::LLVMFuncOp::create(
        top, top.getUnknownLoc(), name,
        LLVM::LLVMFunctionType::get(result ? result : top.getType<LLVM::LLVMVoidType>(),
                                    llvm::to_vector(arguments.getTypes())));
  }
  return LLVM::CallOp::create(ir, loc, callee, arguments).getResult();
}

/// The address of element `position` of an array of 8-byte words.
inline Value getWord(OpBuilder &ir, Location loc, Value array, int64_t position) {
  return LLVM::GEPOp::create(ir, loc, array.getType(), ir.getI64Type(), array,
                             ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(position)});
}

/// Reads a word as a value of `type`; a tensor is its address.
inline Value loadWord(OpBuilder &ir, Location loc, Value array, int64_t position, Type type) {
  Type stored = isa<TensorType>(type) ? array.getType() : type.isIndex() ? ir.getI64Type() : type;
  Value word = LLVM::LoadOp::create(ir, loc, stored, getWord(ir, loc, array, position));
  return type.isIndex() ? arith::IndexCastOp::create(ir, loc, type, word) : word;
}

/// Reads element `position` of a C array of pointers, which may be narrower than words.
inline Value loadPointer(OpBuilder &ir, Location loc, Value array, int64_t position) {
  Type pointer = array.getType();
  Value address = LLVM::GEPOp::create(ir, loc, pointer, pointer, array,
                                      ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(position)});
  return LLVM::LoadOp::create(ir, loc, pointer, address);
}

inline Value toWord(OpBuilder &ir, Location loc, Value value) {
  return value.getType().isIndex() ? arith::IndexCastOp::create(ir, loc, ir.getI64Type(), value)
                                   : value;
}

inline Value getFunctionAddress(OpBuilder &ir, Location loc, func::FuncOp function) {
  Value address = func::ConstantOp::create(ir, loc, function.getFunctionType(), function.getName());
  return UnrealizedConversionCastOp::create(ir, loc, ir.getType<LLVM::LLVMPointerType>(), address)
      .getResult(0);
}

} // namespace headrace::codegen

#endif
