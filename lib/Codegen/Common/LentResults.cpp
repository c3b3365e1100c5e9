#include "LentResults.h"

#include "Dependencies.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace headrace::codegen {

/// Whether only kernels read the copy, and all before `end`.
static bool isOnlyReadBefore(host::CopyOp copy, Operation *end) {
  SmallVector<Value> aliases{copy};
  for (size_t next = 0; next < aliases.size(); ++next) {
    for (OpOperand &use : aliases[next].getUses()) {
      Operation *user = use.getOwner();
      if (user->getBlock() != end->getBlock() || !user->isBeforeInBlock(end))
        return false;
      if (isa<host::ViewOp>(user))
        aliases.push_back(user->getResult(0));
      else if (auto launch = dyn_cast<host::LaunchOp>(user);
               !launch || &use == &launch.getDestMutable())
        return false;
    }
  }
  return true;
}

static void visitBackwards(Block &block) {
  Operation *end = block.getTerminator();
  SmallVector<host::CopyOp> needless;
  for (Operation &op : llvm::reverse(block)) {
    auto copy = dyn_cast<host::CopyOp>(op);
    auto call = copy ? copy.getSource().getDefiningOp<host::CallOp>() : nullptr;
    // A callback's result may be an array that the application goes on using.
    if (call && isExchange(call) && copy.getDest().getDefiningOp<tensor::EmptyOp>() &&
        isOnlyReadBefore(copy, end))
      needless.push_back(copy);
    // A branch may make a call, and a loop lets the application run.
    if (isa<host::TaskOp, host::JoinOp, host::CallOp>(op) || op.getNumRegions() > 0)
      end = &op;
  }
  for (host::CopyOp copy : needless) {
    OpBuilder ir(copy);
    copy.replaceAllUsesWith(
        host::ViewOp::create(ir, copy.getLoc(), copy.getType(), copy.getSource(),
                             copy.getDest().getDefiningOp<tensor::EmptyOp>().getDynamicSizes())
            .getResult());
    copy.erase();
  }
}

void readLentResultsInPlace(func::FuncOp function) {
  SetVector<Block *> blocks;
  function.walk([&](host::CallOp call) { blocks.insert(call->getBlock()); });
  for (Block *block : blocks)
    visitBackwards(*block);
}

} // namespace headrace::codegen
