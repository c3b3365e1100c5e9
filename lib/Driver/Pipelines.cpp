#include "headrace/Driver/Pipelines.h"

#include "headrace/Codegen/Passes.h"
#include "headrace/Conversion/Passes.h"
#include "headrace/Dialect/DFG/IR/DFG.h"
#include "headrace/Dialect/DFG/Transforms/Passes.h"
#include "headrace/Dialect/Host/IR/Host.h"
#include "headrace/Dialect/Plugin/IR/Plugin.h"
#include "headrace/OpLibrary/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

namespace headrace {

void registerDialects(DialectRegistry &registry) {
  registry.insert<dfg::DfgDialect, host::HostDialect, arith::ArithDialect, cf::ControlFlowDialect,
                  func::FuncDialect, gpu::GPUDialect, linalg::LinalgDialect, LLVM::LLVMDialect,
                  math::MathDialect, NVVM::NVVMDialect, plugin::PluginDialect, scf::SCFDialect,
                  tensor::TensorDialect, vector::VectorDialect>();
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

void buildOptimizePipeline(OpPassManager &pipeline) {
  pipeline.addPass(dfg::createRaiseControlFlow());
  pipeline.addPass(createExpand());
  OpPassManager &function = pipeline.nest<func::FuncOp>();
  function.addPass(dfg::createSchedule());
  function.addPass(createDifferentiate());
  function.addPass(dfg::createSinkTransposes());
  // Canonicalization needs the folded scales, and leaves more to fold.
  for (int round = 0; round < 2; ++round) {
    function.addPass(dfg::createFoldConstants());
    function.addPass(dfg::createDeadCodeElimination());
    function.addPass(dfg::createCanonicalize());
    function.addPass(dfg::createCommonSubexpressions());
    if (round == 0)
      function.addPass(dfg::createHoistFromLoops());
  }
  function.addPass(dfg::createDeadCodeElimination());
}

void buildKernelPipeline(OpPassManager &pipeline, const CpuOptions &options) {
  pipeline.addNestedPass<func::FuncOp>(dfg::createLowerExchanges());
  pipeline.addNestedPass<func::FuncOp>(createSelectPluginKernels({"cpu"}));
  pipeline.addNestedPass<func::FuncOp>(createDFGToLinalg());
  if (options.winograd)
    pipeline.addPass(createWinograd({options.triple, options.cpu}));
  pipeline.addPass(createPackWeights({options.triple, options.cpu}));
  pipeline.addPass(createOutlineRoutines());
  pipeline.addPass(createFormKernels());
  // Chains are equal only if they name the same stages.
  pipeline.addPass(createMergeKernels());
  pipeline.addPass(createChainKernels({options.triple, options.cpu}));
  pipeline.addPass(createMergeKernels());
  pipeline.addPass(createFormTasks({options.triple, options.cpu}));
  pipeline.addPass(createPlanMemory());
}

void buildLLVMPipeline(OpPassManager &pipeline, const CpuOptions &options) {
  pipeline.addPass(createEmitKernels({options.triple, options.cpu}));
  pipeline.addPass(createExpandMath({options.triple, options.cpu}));
  pipeline.addPass(createHostToLLVM());
}

void buildGpuKernelPipeline(OpPassManager &pipeline) {
  pipeline.addNestedPass<func::FuncOp>(dfg::createLowerExchanges());
  pipeline.addNestedPass<func::FuncOp>(createSelectPluginKernels({"cuda"}));
  pipeline.addNestedPass<func::FuncOp>(createDFGToLinalg());
  pipeline.addPass(createNarrowOperands());
  pipeline.addPass(createOutlineRoutines());
  pipeline.addPass(createFormKernels());
  pipeline.addPass(createMergeKernels());
  pipeline.addPass(createChainGpuKernels());
  pipeline.addPass(createMergeKernels());
  pipeline.addPass(createPlanMemory());
}

void buildGpuLLVMPipeline(OpPassManager &pipeline, bool allowsTf32) {
  pipeline.addPass(createEmitGpuKernels({allowsTf32}));
  pipeline.addPass(createGpuToNVVM());
  pipeline.addPass(createHostToLLVM());
}

namespace {

struct GpuPipelineOptions : PassPipelineOptions<GpuPipelineOptions> {
  Option<bool> tf32{*this, "tf32", llvm::cl::desc("Round float32 operands to TF32")};
};

struct CpuPipelineOptions : PassPipelineOptions<CpuPipelineOptions> {
  Option<std::string> triple{*this, "triple", llvm::cl::desc("Target triple")};
  Option<std::string> cpu{*this, "cpu", llvm::cl::desc("Processor name")};
  Option<bool> winograd{*this, "winograd", llvm::cl::desc("Allow Winograd"), llvm::cl::init(true)};
};

} // namespace

void registerPasses() {
  dfg::registerTransformsPasses();
  registerOpLibraryPasses();
  registerConversionPasses();
  registerCodegenPasses();
  PassPipelineRegistration<>("dfg-optimize", "Expands a pruned graph and simplifies its core ops",
                             buildOptimizePipeline);
  auto addCpuPipeline = [](StringRef name, StringRef description, auto build) {
    PassPipelineRegistration<CpuPipelineOptions>(
        name, description, [build](OpPassManager &pipeline, const CpuPipelineOptions &options) {
          build(pipeline, {options.triple, options.cpu, options.winograd});
        });
  };
  addCpuPipeline("cpu-kernels", "Lowers core ops to kernels and plans their memory",
                 buildKernelPipeline);
  addCpuPipeline("cpu-to-llvm", "Lowers planned kernels to the LLVM dialect", buildLLVMPipeline);
  PassPipelineRegistration<>("gpu-kernels",
                             "Lowers core ops to kernels for a GPU and plans their memory",
                             buildGpuKernelPipeline);
  PassPipelineRegistration<GpuPipelineOptions>(
      "gpu-kernels-to-llvm",
      "Lowers planned kernels to the NVVM dialect, and their host program to LLVM's",
      [](OpPassManager &pipeline, const GpuPipelineOptions &options) {
        buildGpuLLVMPipeline(pipeline, options.tf32);
      });
}

} // namespace headrace
