// The targets of these calls are described in headrace-c/cluster.h.
#include "OpDevices.h"
#include "headrace-c/cluster.h"
#include "headrace/Dialect/DFG/IR/DFG.h"
#include "headrace/Dialect/DFG/Transforms/Passes.h"

namespace headrace::dfg {

#define GEN_PASS_DEF_LOWEREXCHANGES
#include "headrace/Dialect/DFG/Transforms/Passes.h.inc"

namespace {

struct LowerExchanges : impl::LowerExchangesBase<LowerExchanges> {
  void runOnOperation() override {
    SmallVector<Operation *> exchanges;
    getOperation().walk([&](Operation *op) {
      if (isCollective(op) || isa<SendOp, ReceiveOp>(op))
        exchanges.push_back(op);
    });
    // A wait moves down to a use, which may be a later exchange, so those are placed first.
    for (Operation *op : llvm::reverse(exchanges)) {
      lower(op);
      op->erase();
    }
  }

private:
  /// Gives the result with dynamic sizes, and then those sizes.
  static ResultRange call(OpBuilder &ir, Location loc, const Twine &target, ValueRange inputs,
                          RankedTensorType result) {
    SmallVector<Type> types{
        result.clone(SmallVector<int64_t>(result.getRank(), ShapedType::kDynamic))};
    types.append(result.getRank(), ir.getIndexType());
    return CustomCallOp::create(ir, loc, types, (HEADRACE_RUNTIME_TARGET + target).str(), inputs)
        .getResults();
  }

  /// Moves to the first op that needs more of `op` than to state its sizes, and takes those
  /// statements along.
  static void moveToFirstUse(OpBuilder &ir, Operation *op) {
    Block *block = op->getBlock();
    Operation *first = block->getTerminator();
    llvm::SmallSetVector<Operation *, 2> statements;
    auto note = [&](Operation *user) {
      if (Operation *top = block->findAncestorOpInBlock(*user); top->isBeforeInBlock(first))
        first = top;
    };
    for (Operation *user : op->getUsers()) {
      if (isa<SizedOp>(user) && user->getBlock() == block)
        statements.insert(user);
      else
        note(user);
    }
    for (Operation *statement : statements)
      llvm::for_each(statement->getUsers(), note);
    auto moved = llvm::filter_to_vector(
        statements, [&](Operation *statement) { return statement->isBeforeInBlock(first); });
    llvm::sort(moved, std::mem_fn(&Operation::isBeforeInBlock));
    for (Operation *statement : moved)
      statement->moveBefore(first);
    ir.setInsertionPoint(moved.empty() ? first : moved.front());
  }

  /// Replaces the tensor of `op` by what `target` gives, and returns the sizes of that.
  static ValueRange await(OpBuilder &ir, Operation *op, const Twine &target, ValueRange inputs) {
    moveToFirstUse(ir, op);
    RankedTensorType type = getTensorType(op->getResult(0));
    ResultRange results = call(ir, op->getLoc(), target, inputs, type);
    SmallVector<Value> dynamic;
    for (auto [size, stated] : llvm::zip(results.drop_front(), type.getShape()))
      if (ShapedType::isDynamic(stated))
        dynamic.push_back(size);
    op->getResult(0).replaceAllUsesWith(
        SizedOp::create(ir, op->getLoc(), type, results.front(), dynamic));
    return results.drop_front();
  }

  /// Ranks can be fed different shapes.
  static void checkSizes(OpBuilder &ir, ReceiveOp receive, ValueRange actual) {
    Location loc = receive.getLoc();
    ValueRange dynamic = receive.getSizes();
    for (auto [size, stated] : llvm::zip(actual, receive.getType().getShape())) {
      Value expected = ShapedType::isStatic(stated)
                           ? arith::ConstantIndexOp::create(ir, loc, stated)
                           : std::exchange(dynamic, dynamic.drop_front()).front();
      AssertOp::create(ir, loc,
                       arith::CmpIOp::create(ir, loc, arith::CmpIPredicate::eq, size, expected),
                       ir.getStringAttr("its result on " + receive.getDevice() +
                                        " has another shape; feed every rank the same shapes"),
                       ValueRange());
    }
  }

  static std::string describeCollective(Operation *op) {
    if (auto reduce = dyn_cast<AllReduceOp>(op))
      return "all_reduce " + stringifyEnum(reduce.getKind()).str();
    if (auto broadcast = dyn_cast<RankBroadcastOp>(op))
      return "broadcast " + std::to_string(broadcast.getRoot());
    return "all_gather";
  }

  static void lower(Operation *op) {
    OpBuilder ir(op);
    Location loc = op->getLoc();
    if (auto send = dyn_cast<SendOp>(op)) {
      CustomCallOp::create(
          ir, loc, TypeRange(),
          (HEADRACE_RUNTIME_TARGET "send " + Twine(send.getChannel()) + " " + send.getDevice())
              .str(),
          send.getInput());
    } else if (auto receive = dyn_cast<ReceiveOp>(op)) {
      checkSizes(
          ir, receive,
          await(ir, op, "receive " + Twine(receive.getChannel()) + " " + receive.getDevice(), {}));
    } else {
      auto type = RankedTensorType::get({}, ir.getI64Type());
      Value ticket = call(ir, loc, describeCollective(op), op->getOperand(0), type).front();
      ValueRange sizes = await(ir, op, "wait", ticket);
      if (auto gather = dyn_cast<AllGatherOp>(op))
        gather.getRows().replaceAllUsesWith(sizes.front());
    }
  }
};

} // namespace
} // namespace headrace::dfg
