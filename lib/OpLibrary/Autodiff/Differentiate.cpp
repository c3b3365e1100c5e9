#include "Backward.h"
#include "headrace/OpLibrary/Passes.h"
#include "mlir/IR/TypeUtilities.h"

namespace headrace {

#define GEN_PASS_DEF_DIFFERENTIATE
#include "headrace/OpLibrary/Passes.h.inc"

using namespace dfg;
using namespace ops;

static bool isFloatTensor(Value value) {
  return isa<TensorType>(value.getType()) && getElementTypeOrSelf(value).isFloat();
}

static bool passesGradient(OpOperand &use) {
  auto track = dyn_cast<TrackOp>(use.getOwner());
  return isFloatTensor(use.get()) &&
         !(track && (use.getOperandNumber() == 0 || track.getRule() == "StopGradient"));
}

/// The ops of the gradient's block between its inputs and its outputs, in order.
static SmallVector<Operation *> findForwardOps(GradientOp gradient) {
  DenseSet<Value> inputs(llvm::from_range, gradient.getInputs());
  SetVector<Operation *> ops;
  auto reach = [&](Value value) {
    if (Operation *op = value.getDefiningOp();
        op && op->getBlock() == gradient->getBlock() && !inputs.contains(value))
      ops.insert(op);
  };
  llvm::for_each(gradient.getOutputs(), reach);
  for (size_t next = 0; next < ops.size(); ++next)
    ops[next]->walk([&](Operation *op) {
      for (OpOperand &use : op->getOpOperands())
        if (passesGradient(use))
          reach(use.get());
    });
  auto sorted = llvm::to_vector(ops);
  llvm::sort(sorted, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return sorted;
}

static DenseSet<Value> findActive(GradientOp gradient, ArrayRef<Operation *> forward) {
  DenseSet<Operation *> ops(llvm::from_range, forward);
  SetVector<Value> active(llvm::from_range, gradient.getInputs());
  for (size_t next = 0; next < active.size(); ++next) {
    for (OpOperand &use : active[next].getUses()) {
      Operation *user = use.getOwner(), *owner = isa<YieldOp>(user) ? user->getParentOp() : user;
      if (!passesGradient(use) || !ops.contains(gradient->getBlock()->findAncestorOpInBlock(*user)))
        continue;
      if (auto loop = dyn_cast<WhileOp>(owner))
        active.insert(loop.getBodyRegion().getArgument(use.getOperandNumber()));
      if (isa<IfOp, WhileOp>(owner))
        active.insert(owner->getResult(use.getOperandNumber()));
      else
        active.insert_range(llvm::make_filter_range(user->getResults(), isFloatTensor));
    }
  }
  return {active.begin(), active.end()};
}

/// A loop would otherwise have to keep a variable's value for each of its iterations.
static void hoistReads(func::FuncOp function) {
  function.walk([](WhileOp loop) {
    DenseSet<StringRef> assigned;
    loop.walk([&](AssignOp assignment) { assigned.insert(assignment.getVariable()); });
    loop.walk([&](ReadOp read) {
      if (!assigned.contains(read.getVariable()))
        read->moveBefore(loop);
    });
  });
}

namespace {

class Differentiator {
public:
  explicit Differentiator(func::FuncOp function)
      : function(function), ir(function.getContext()), indices(ir, function.getLoc()),
        builder(ir, indices) {
    indices.hoistOutOfRegions();
    indices.allowMovingBack();
    builder.trustShapes();
  }

  /// Returns whether gradients are left, which happens when a region op has been replaced and the
  /// sizes that were known have gone with it. Throws NodeError.
  bool run() {
    SmallVector<GradientOp> gradients = inferShapes();
    for (auto [done, gradient] : llvm::enumerate(gradients))
      if (resolve(gradient))
        return done + 1 < gradients.size();
    return false;
  }

  Location getLoc() const { return builder.getLoc(); }

private:
  SmallVector<GradientOp> inferShapes() {
    SmallVector<Operation *> ops;
    function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });
    ir.setInsertionPointToStart(&function.front());
    builder.nameArgumentSizes(function);
    SmallVector<GradientOp> gradients;
    for (Operation *op : ops) {
      ir.setInsertionPoint(op);
      builder.beginNode(op->getLoc(), {});
      if (auto core = dyn_cast<CoreOp>(op)) {
        Shape shape;
        if (failed(core.inferShape(builder, shape)))
          throw NodeError(builder.getFailure());
        builder.setShape(op->getResult(0), shape);
        if (isa<SizedOp>(op) && !isa_and_present<CoreOp, TrackOp, GateOp, GradientOp>(
                                    op->getOperand(0).getDefiningOp()))
          builder.setShape(op->getOperand(0), shape);
      } else if (isa<TrackOp, GateOp>(op)) {
        builder.setShape(op->getResult(0), builder.getShape(op->getOperand(0)));
      } else if (auto dim = dyn_cast<DimOp>(op)) {
        dim.replaceAllUsesWith(indices.toValue(builder.getShape(dim.getInput())[dim.getAxis()]));
      } else if (auto gradient = dyn_cast<GradientOp>(op)) {
        gradients.push_back(gradient);
        for (auto [result, input] : llvm::zip(gradient.getResults(), gradient.getInputs()))
          builder.setShape(result, builder.getShape(input));
      }
    }
    return gradients;
  }

  /// Returns whether that replaced a region op.
  bool resolve(GradientOp gradient) {
    SmallVector<Operation *> forward = findForwardOps(gradient);
    autodiff::Context context{builder, findActive(gradient, forward)};
    autodiff::Primals primals(context);
    autodiff::Backward backward(primals);
    ir.setInsertionPoint(gradient);
    builder.beginNode(gradient.getLoc(), {});
    for (auto [output, seed] : llvm::zip(gradient.getOutputs(), gradient.getSeeds()))
      backward.add(output, [&] { return Tensor(builder, seed); });
    backward.run(forward);
    for (auto [result, input] : llvm::zip(gradient.getResults(), gradient.getInputs()))
      result.replaceAllUsesWith(
          withType(backward.getGradient(input), getTensorType(result)).getValue());
    builder.discard(gradient);
    return context.extensions.finish();
  }

  func::FuncOp function;
  OpBuilder ir;
  IndexBuilder indices;
  CoreBuilder builder;
};

struct Differentiate : impl::DifferentiateBase<Differentiate> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    bool hasGradients =
        function.walk([](GradientOp) { return WalkResult::interrupt(); }).wasInterrupted();
    if (hasGradients)
      hoistReads(function);
    while (hasGradients) {
      Differentiator differentiator(function);
      try {
        hasGradients = differentiator.run();
      } catch (const NodeError &error) {
        SmallVector<StringRef> nodes = getNodeNames(differentiator.getLoc());
        emitError(differentiator.getLoc(), "cannot differentiate")
            << (nodes.empty() ? "" : " node '" + nodes.front().str() + "'") << ": " << error.what();
        return signalPassFailure();
      }
    }
    function.walk([](Operation *op) {
      if (auto track = dyn_cast<TrackOp>(op))
        track.replaceAllUsesWith(track.getValue());
      if (isa<TrackOp, JoinOp>(op) && op->use_empty())
        op->erase();
    });
  }
};

} // namespace
} // namespace headrace
