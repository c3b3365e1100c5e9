include "mlir/Pass/PassBase.td"

class CpuPass<string name> : Pass<name, "::mlir::ModuleOp"> {
  let options = [
    Option<"triple", "triple", "std::string", "\"\"", "Target triple (default: this machine's)">,
    Option<"cpu", "cpu", "std::string", "\"\"", "Processor name (default: this machine's)">
  ];
}

def FormKernels : Pass<"form-kernels", "::mlir::ModuleOp"> {
  let summary = "Fuses linalg ops into kernels and outlines them";
  let description = [{
    A kernel stores one tensor and has at most one reduction. An elementwise op joins the kernel of
    its users if that computes none of its elements twice, a reduction joins the elementwise ops
    that follow it, and ops that only move elements are copied into every user. Weights and offsets
    are arguments, so that repeated layers give equal kernels.
  }];
  let dependentDialects = ["::headrace::host::HostDialect"];
}

def OutlineRoutines : Pass<"outline-routines", "::mlir::ModuleOp"> {
  let summary = "Makes each scatter, scan, top-k and suppression a kernel";
  let description = [{ Nothing fuses with these ops. Their constant sizes go into the kernel. }];
}

def MergeKernels : Pass<"merge-kernels", "::mlir::ModuleOp"> {
  let summary = "Keeps one of each set of equal kernels";
}

def PlanMemory : Pass<"plan-memory", "::mlir::ModuleOp"> {
  let summary = "Gives every tensor of the host program a place";
  let description = [{
    A result is computed straight into the caller's buffer. Other tensors share one workspace,
    where those that are never alive together may overlap. A tensor whose size depends on the data
    comes from the context's allocator. Copies are added where an update cannot be in place.

    A value that a loop carries, a branch yields or a variable receives is computed in its
    destination if the old contents are dead by then, or are read only where they are replaced.

    Tasks that may run at once share no memory that either of them writes.
  }];
  let dependentDialects = ["::headrace::host::HostDialect"];
}

def Winograd : CpuPass<"cpu-winograd"> {
  let summary = "Computes 3x3 and 5x5 convolutions with fewer multiplications";
  let description = [{
    Rewrites a float32 convolution with stride 1, a static image size and at least 32 channels as
    Winograd's F(4x4, 3x3), F(2x2, 3x3) or F(2x2, 5x5): a transform of the input, a batch of dots,
    and a transform of the result. It chooses by an estimate of the time, which counts the larger
    weights. The rounding error grows, and a NaN or an infinity reaches its whole block.
  }];
}

def PackWeights : CpuPass<"cpu-pack-weights"> {
  let summary = "Lays out the right operand of each contraction in panels";
  let description = [{
    Chooses the width of the register tile and rewrites the operand as `[panel][k...][width]`,
    padded with zeros. Constants are packed now; other operands get a packing op if it pays.
  }];
  let dependentDialects = ["::headrace::host::HostDialect"];
}

def ChainKernels : CpuPass<"cpu-chain-kernels"> {
  let summary = "Joins kernels that work on the same rows into one";
  let description = [{
    A task of the joined kernel takes a few rows through all its stages, so the tensors between them
    never reach memory. This covers softmax, layer norm, attention, a depthwise convolution with the
    pointwise ones after it, and Winograd's three steps, if their weights fit the cache.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

def FormTasks : CpuPass<"cpu-form-tasks"> {
  let summary = "Splits a host program into tasks that may run at once";
  let description = [{
    Finds the paths through the program that are long enough to be worth a thread, and cuts them
    where they meet. A kernel that can use many threads by itself adds nothing to a path's length. A
    branch or a loop is not split. A callback is a task of its own, and a program without one stays
    whole unless the tasks would save a good part of its time.

    A task waits for the values that it reads and for the control edges of the source graph. An
    assignment also waits for everything before it that can fail.
  }];
  let dependentDialects = ["::headrace::host::HostDialect", "::mlir::LLVM::LLVMDialect"];
}

def EmitKernels : CpuPass<"cpu-emit-kernels"> {
  let summary = "Turns each kernel into register-tiled vector loops";
  let description = [{
    Chooses a vector dimension, a register tile, a loop order and a division into tasks, then emits
    a function that runs a range of those tasks.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"
  ];
}

def ExpandMath : CpuPass<"cpu-expand-math"> {
  let summary = "Replaces float32 library functions by vector arithmetic";
  let description = [{
    Also expands the conversions of 16-bit floats that the processor lacks, so that the object
    needs no compiler support library.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"
  ];
}

def NarrowOperands : Pass<"gpu-narrow-operands", "::mlir::ModuleOp"> {
  let summary = "Makes contractions read 16-bit operands as they are";
  let description = [{
    A product of 16-bit floats is a float32 contraction of widened operands. If both hold only
    values of one 16-bit type, it reads that type instead, which is what tensor cores take.
  }];
}

def ChainGpuKernels : Pass<"gpu-chain-kernels", "::mlir::ModuleOp"> {
  let summary = "Joins the kernels of a softmax, a layer norm and the like into one";
  let description = [{
    Kernels that reduce and then reuse the same rows become the stages of one kernel, if a row has a
    static length that fits the registers of a block.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

def EmitGpuKernels : Pass<"gpu-emit-kernels", "::mlir::ModuleOp"> {
  let summary = "Turns each kernel into a GPU function and a launcher";
  let description = [{
    Chooses the grid, the vectors and the tiles. The host program's copies become kernels too.
  }];
  let options = [
    Option<"tf32", "tf32", "bool", "false", "Round float32 operands to TF32 for the tensor cores">
  ];
  let dependentDialects = [
    "::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
    "::mlir::NVVM::NVVMDialect", "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"
  ];
}

def GpuToNVVM : Pass<"gpu-to-nvvm", "::mlir::ModuleOp"> {
  let summary = "Lowers GPU functions to the NVVM and LLVM dialects, each with its own index width";
  let dependentDialects = [
    "::mlir::cf::ControlFlowDialect", "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect"
  ];
}

def HostToLLVM : Pass<"host-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Lowers the planned host program and the emitted kernels to the LLVM dialect";
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::cf::ControlFlowDialect", "::mlir::scf::SCFDialect"
  ];
}
