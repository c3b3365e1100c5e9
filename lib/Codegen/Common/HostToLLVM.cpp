#include "HostProgram.h"
#include "ToLLVM.h"
#include "headrace/Codegen/Passes.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace headrace {

#define GEN_PASS_DEF_HOSTTOLLVM
#include "headrace/Codegen/Passes.h.inc"

LogicalResult codegen::convertToLLVM(Operation *root, ArrayRef<Operation *> ops,
                                     const LLVMTypeConverter &types, RewritePatternSet patterns,
                                     const ConversionTarget &target) {
  populateSCFToControlFlowConversionPatterns(patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);
  // Folding is left to LLVM, which does it faster.
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::AfterPatterns;
  if (failed(applyFullConversion(ops, target, std::move(patterns), config)))
    return failure();

  SmallVector<UnrealizedConversionCastOp> casts;
  root->walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  return success();
}

namespace {

struct HostToLLVM : impl::HostToLLVMBase<HostToLLVM> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(codegen::lowerHostPrograms(module)))
      return signalPassFailure();

    LLVMTypeConverter types(&getContext());
    RewritePatternSet patterns(&getContext());
    SymbolTableCollection symbols;
    populateFuncToLLVMConversionPatterns(types, patterns, &symbols);
    LLVMConversionTarget target(getContext());
    target.addLegalOp<ModuleOp, gpu::GPUModuleOp>();
    target.markOpRecursivelyLegal<gpu::GPUModuleOp>();
    if (failed(codegen::convertToLLVM(module, module.getOperation(), types, std::move(patterns),
                                      target)))
      signalPassFailure();
  }
};

} // namespace
} // namespace headrace
