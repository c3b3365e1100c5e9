#ifndef HEADRACE_LIB_DRIVER_MACHINECODE_H
#define HEADRACE_LIB_DRIVER_MACHINECODE_H

#include "headrace/Driver/Observer.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace headrace {

/// For the functions of a program that only passes addresses. Optimizing a long one takes quadratic
/// time, so it is prepared to be compiled as it stands.
void leaveUnoptimizedIfLong(ArrayRef<llvm::Function *> program);

void optimize(llvm::Module &module, llvm::TargetMachine &machine);
/// All of LLVM's -O2, for the kernels of a GPU.
void optimizeFully(llvm::Module &module, llvm::TargetMachine &machine);
void emitCode(llvm::Module &module, llvm::TargetMachine &machine, llvm::CodeGenFileType type,
              llvm::raw_pwrite_stream &out);

/// Optimizes and compiles the large kernels on all processors, and puts them back as assembly, so
/// that there is still one object. The result does not depend on the number of processors.
void compileKernelsApart(llvm::Module &module, const llvm::TargetMachine &machine,
                         CompileObserver &observer);

} // namespace headrace

#endif
