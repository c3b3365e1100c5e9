#include "BlockBuilder.h"
#include "Common/ToLLVM.h"
#include "headrace/Codegen/Passes.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace headrace {

#define GEN_PASS_DEF_GPUTONVVM
#include "headrace/Codegen/Passes.h.inc"

namespace {

struct GpuToNVVM : impl::GpuToNVVMBase<GpuToNVVM> {
  void runOnOperation() override {
    for (auto device : getOperation().getOps<gpu::GPUModuleOp>()) {
      device.walk([](math::IPowIOp op) {
        ImplicitLocOpBuilder ir(op.getLoc(), op);
        op.replaceAllUsesWith(codegen::raise({ir, op.getLhs()}, {ir, op.getRhs()}).getValue());
        op.erase();
      });
      // libdevice's square root is approximate.
      device.walk([](math::SqrtOp op) {
        IRRewriter(op).replaceOpWithNewOp<LLVM::SqrtOp>(op, op.getOperand());
      });
      if (failed(convert(device, 32)) || failed(convert(device, 64)))
        return signalPassFailure();
    }
  }

  LogicalResult convert(gpu::GPUModuleOp device, unsigned indexBits) {
    SmallVector<Operation *> kernels;
    for (auto kernel : device.getOps<gpu::GPUFuncOp>()) {
      auto bits = kernel->getAttrOfType<IntegerAttr>(cuda::kIndexBitsAttr);
      if ((bits ? bits.getInt() : 64) == indexBits) {
        kernel->removeAttr(cuda::kIndexBitsAttr);
        kernels.push_back(kernel);
      }
    }
    LowerToLLVMOptions options(&getContext());
    options.overrideIndexBitwidth(indexBits);
    LLVMTypeConverter types(&getContext(), options);
    configureGpuToNVVMTypeConverter(types);
    RewritePatternSet patterns(&getContext());
    // These come first, so that libdevice gives the functions that the GPU has no instruction for.
    populateGpuToNVVMConversionPatterns(types, patterns, /*benefit=*/10);
    LLVMConversionTarget target(getContext());
    configureGpuToNVVMConversionLegality(target);
    target.addLegalOp<LLVM::SqrtOp>();
    return codegen::convertToLLVM(device, kernels, types, std::move(patterns), target);
  }
};

} // namespace

} // namespace headrace
