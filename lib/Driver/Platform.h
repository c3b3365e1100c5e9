#ifndef HEADRACE_LIB_DRIVER_PLATFORM_H
#define HEADRACE_LIB_DRIVER_PLATFORM_H

#include "headrace/Driver/Compiler.h"
#include "llvm/IR/Module.h"

namespace headrace {

/// Defines the two functions through which Support.ll reaches the heap. Without `usesHeap`, they
/// refer to nothing and every allocation fails.
void defineHeap(llvm::Module &module, bool usesHeap);

/// Gives the functions what the target's C compiler would: stack probes, unwind tables, and the
/// extension of integers in calls.
void followConventions(llvm::Module &module);

/// Refuses weights that would put parts of an object out of the reach of its code. `counted` has
/// those of the object's other variants, and gains this module's.
LogicalResult checkWeights(ModuleOp module, DenseSet<ElementsAttr> &counted);

/// Refuses a planned module whose memory a 32-bit target cannot address.
LogicalResult checkAddressSpace(ModuleOp planned, const Compiled &compiled,
                                const llvm::Triple &triple);

} // namespace headrace

#endif
