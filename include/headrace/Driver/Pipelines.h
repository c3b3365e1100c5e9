#ifndef HEADRACE_DRIVER_PIPELINES_H
#define HEADRACE_DRIVER_PIPELINES_H

#include "headrace/Support/LLVM.h"
#include "mlir/Pass/PassManager.h"

namespace headrace {

struct CpuOptions {
  std::string triple, cpu;
  bool winograd = true;
};

void registerDialects(DialectRegistry &registry);
/// Makes Headrace's passes, and the pipelines below, known by name.
void registerPasses();

// In order, these take a pruned graph to the LLVM dialect.

/// `dfg-optimize`: to simplified, scheduled core ops.
void buildOptimizePipeline(OpPassManager &pipeline);
/// `cpu-kernels`: to linalg kernels and a host program with a memory plan.
void buildKernelPipeline(OpPassManager &pipeline, const CpuOptions &options);
/// `cpu-to-llvm`: to the LLVM dialect.
void buildLLVMPipeline(OpPassManager &pipeline, const CpuOptions &options);

// For a GPU, these take the place of the last two.

/// `gpu-kernels`.
void buildGpuKernelPipeline(OpPassManager &pipeline);
/// `gpu-kernels-to-llvm`: the kernels end up in a `gpu.module`, in the NVVM dialect.
void buildGpuLLVMPipeline(OpPassManager &pipeline, bool allowsTf32);

} // namespace headrace

#endif
