#ifndef HEADRACE_LIB_CODEGEN_GPU_EMITTERS_H
#define HEADRACE_LIB_CODEGEN_GPU_EMITTERS_H

#include "BlockBuilder.h"
#include "Common/Chains.h"
#include "headrace/Dialect/Host/IR/Host.h"

namespace headrace::cuda {

// Each of these sets the grid and emits a whole kernel, whose loops have been merged.

/// For a kernel with no reduction.
void emitMap(BlockBuilder &b, const Kernel &kernel);
/// For any kernel with a reduction.
void emitReduction(BlockBuilder &b, const Kernel &kernel);
/// For a contraction that is large enough for tiles. Otherwise it does nothing and returns false.
bool tryToEmitTiles(BlockBuilder &b, const Kernel &kernel, bool allowsTf32);
/// For the stages of a chain that judgeRows accepted, first to last.
void emitRows(BlockBuilder &b, ArrayRef<Kernel> stages);
std::optional<int64_t> judgeRows(ArrayRef<ChainStage> stages);

void emitRoutine(BlockBuilder &b, Operation *routine);
void emitTopK(BlockBuilder &b, host::TopKOp op);
/// Both addresses are aligned.
void emitCopy(BlockBuilder &b, Value source, const IndexExpr &bytes, Value dest);

/// How the root of a kernel starts a result, and joins two.
class Reducer {
public:
  Reducer(BlockBuilder &b, const Kernel &kernel) : b(b), root(kernel.root) {}

  /// With the current number of lanes.
  Value getIdentity() const;
  Number operator()(Number lhs, Number rhs) const;
  Value combineLanes(Value sum) const;

private:
  BlockBuilder &b;
  mutable linalg::GenericOp root;
};

} // namespace headrace::cuda

#endif
