#include "headrace/Dialect/DFG/Transforms/Passes.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

namespace headrace::dfg {

#define GEN_PASS_DEF_COMMONSUBEXPRESSIONS
#include "headrace/Dialect/DFG/Transforms/Passes.h.inc"

namespace {

struct CommonSubexpressions : impl::CommonSubexpressionsBase<CommonSubexpressions> {
  void runOnOperation() override {
    constexpr StringLiteral kHashAttr = "dfg.hash";
    IRRewriter rewriter(&getContext());
    // An operand stands for how it is computed, so ops that are going to be equal hash alike.
    DenseMap<Operation *, llvm::hash_code> hashes;
    auto hashOperand = [&](Value operand) {
      if (auto result = dyn_cast<OpResult>(operand))
        return llvm::hash_combine(hashes.lookup(result.getOwner()), result.getResultNumber());
      return llvm::hash_value(cast<BlockArgument>(operand).getArgNumber());
    };
    getOperation().getBody().walk([&](Operation *op) {
      llvm::hash_code hash =
          OperationEquivalence::computeHash(op, hashOperand, OperationEquivalence::ignoreHashValue,
                                            OperationEquivalence::IgnoreLocations);
      for (Region &region : op->getRegions())
        for (Block &block : region)
          hash = llvm::hash_combine(hash, hashes.lookup(&block.back()));
      hashes[op] = hash;
      if (op->getNumRegions() > 0)
        op->setAttr(kHashAttr, rewriter.getI64IntegerAttr(static_cast<int64_t>(hash)));
    });
    eliminateCommonSubExpressions(rewriter, getAnalysis<DominanceInfo>(), getOperation());
    getOperation().getBody().walk([&](Operation *op) {
      if (op->getNumRegions() > 0)
        op->removeAttr(kHashAttr);
    });
  }
};

} // namespace
} // namespace headrace::dfg
