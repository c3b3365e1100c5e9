#include "headrace/Dialect/DFG/IR/DFG.h"
#include "headrace/Dialect/DFG/Transforms/Passes.h"
#include "headrace/Evaluator/Evaluator.h"

namespace headrace::dfg {

#define GEN_PASS_DEF_FOLDCONSTANTS
#include "headrace/Dialect/DFG/Transforms/Passes.h.inc"

namespace {

struct FoldConstants : impl::FoldConstantsBase<FoldConstants> {
  using Base::Base;

  void runOnOperation() override {
    // Without a limit on the whole, each step of a chain could double its constant.
    int64_t limit = maxElements;
    getOperation().walk([&](ConstantOp op) {
      limit += isa<SplatElementsAttr>(op.getValue()) ? 0 : 2 * op.getValue().size();
    });
    // Operands come before their users, so one sweep folds every chain.
    getOperation().walk([&](CoreOp op) {
      if (isa<ConstantOp, BroadcastOp>(op) || !canEvaluate(op) ||
          getTensorType(op->getResult(0)).getNumElements() > limit)
        return;
      if (ElementsAttr value = foldToConstant(op, maxElements)) {
        IRRewriter rewriter(op);
        rewriter.replaceOpWithNewOp<ConstantOp>(op, value);
      }
    });
  }
};

} // namespace
} // namespace headrace::dfg
