#ifndef HEADRACE_LIB_CODEGEN_COMMON_CHAINS_H
#define HEADRACE_LIB_CODEGEN_COMMON_CHAINS_H

#include "Kernel.h"

namespace headrace::codegen {

/// A kernel as a stage of a possible chain. Its loops are merged, and its `rowLoops` are set.
struct ChainStage {
  Kernel kernel;
  /// Every read of an earlier stage's tensor is at the position that this stage is working on, or
  /// at the one element that the row has.
  bool readsInStep = true;
};

/// What a target gains by running these stages, last first, as one kernel. Nothing if it cannot.
/// Zero keeps them apart, but lets more stages be tried.
using ChainJudge = function_ref<std::optional<int64_t>(ArrayRef<ChainStage>)>;

/// Joins launches that work on the same rows into kernels that launch them as stages. A stage reads
/// only its own row of each earlier stage's tensor, and only the last tensor is used outside.
void formChains(ModuleOp module, ChainJudge judge);

} // namespace headrace::codegen

#endif
