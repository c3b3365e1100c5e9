#include "Outliner.h"
#include "headrace/Codegen/Passes.h"
#include "headrace/Dialect/Host/IR/Host.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"

namespace headrace {

#define GEN_PASS_DEF_FORMKERNELS
#include "headrace/Codegen/Passes.h.inc"

namespace {

StringRef describe(const codegen::FusionGroup &group) {
  for (Operation *op : group) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (!generic || generic.getNumReductionLoops() == 0)
      continue;
    if (generic.getInputs().size() == 1)
      return "reduce";
    if (generic.getInputs()[1].getDefiningOp<tensor::EmptyOp>())
      return "pool";
    return generic.getIndexingMapsArray().front().isProjectedPermutation() ? "dot" : "convolution";
  }
  return "map";
}

struct FormKernels : impl::FormKernelsBase<FormKernels> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    size_t count = 0;
    for (func::FuncOp function : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      if (function.isExternal() || host::isKernel(function))
        continue;
      SmallVector<std::pair<Operation *, Value>> launches;
      std::vector<codegen::FusionGroup> groups;
      function.walk<WalkOrder::PreOrder>([&](Block *block) {
        if (isa<func::FuncOp, scf::IfOp, scf::WhileOp>(block->getParentOp()))
          std::ranges::reverse_copy(codegen::findFusionGroups(*block), std::back_inserter(groups));
      });
      for (const codegen::FusionGroup &group : groups)
        launches.emplace_back(
            group.front(),
            codegen::outline(group, describe(group) + "_" + Twine(count++), symbols));

      for (auto [stored, launch] : launches)
        stored->getResult(0).replaceAllUsesWith(launch);
      // A source that is both stored and copied elsewhere may leave its launch unused.
      function->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
        if ((!isa<scf::IfOp, scf::WhileOp>(op) && isOpTriviallyDead(op)) ||
            (isa<host::LaunchOp>(op) && op->use_empty()))
          op->erase();
      });
    }
  }
};

} // namespace
} // namespace headrace
