#include "Outliner.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

namespace headrace::codegen {

namespace {

/// Copies a group into a function, and makes what it takes from outside into parameters.
class Outliner {
public:
  explicit Outliner(func::FuncOp kernel)
      : kernel(kernel), ir(OpBuilder::atBlockEnd(kernel.addEntryBlock())),
        indices(ir, kernel.getLoc()) {}

  host::LaunchOp run(const FusionGroup &group, Location loc) {
    Operation *stored = group.front();
    Value dest = isa<host::LaunchOp>(stored)
                     ? cast<host::LaunchOp>(stored).getDest()
                     : cast<DestinationStyleOpInterface>(stored).getDpsInits().front();
    if (auto fill = dest.getDefiningOp<linalg::FillOp>())
      dest = fill.getDpsInits().front();
    auto destParameter = cast<BlockArgument>(addParameter(dest));
    Value destView = withSizes(destParameter, dest);
    // An update may read the tensor that it overwrites, and must then see the old elements.
    if (dest.getDefiningOp<tensor::EmptyOp>() && !isa<tensor::InsertSliceOp>(stored))
      mapping.map(dest, destView);

    for (Operation *op : llvm::reverse(group))
      copy(op);
    Value result = mapping.lookup(stored->getResult(0));
    if (auto insert = result.getDefiningOp<tensor::InsertSliceOp>())
      insert.getDestMutable().assign(destView);
    func::ReturnOp::create(ir, kernel.getLoc(), result);

    Block &body = kernel.front();
    destParameter.replaceAllUsesWith(body.addArgument(dest.getType(), kernel.getLoc()));
    body.eraseArgument(0);
    kernel.setType(ir.getFunctionType(body.getArgumentTypes(), result.getType()));
    OpBuilder outside(stored);
    return host::LaunchOp::create(outside, loc, kernel.getName(), dest,
                                  ArrayRef(arguments).drop_front());
  }

private:
  Value addParameter(Value outer) {
    arguments.push_back(outer);
    return kernel.front().addArgument(outer.getType(), kernel.getLoc());
  }

  /// Sizes are computed again inside, where the emitter can see what they are multiples of.
  IndexExpr import(const IndexExpr &outer) {
    IndexExpr inner = outer.getConstantTerm();
    for (const IndexExpr::Term &term : outer.getTerms()) {
      IndexExpr monomial = term.coefficient;
      for (Value factor : term.factors) {
        if (!mapping.contains(factor))
          mapping.map(factor, addParameter(factor));
        monomial = monomial * IndexExpr::variable(mapping.lookup(factor));
      }
      inner = inner + monomial;
    }
    return inner;
  }

  Value withSizes(Value parameter, Value outer) {
    auto type = cast<RankedTensorType>(outer.getType());
    if (type.hasStaticShape())
      return parameter;
    SmallVector<Value> sizes;
    for (auto [size, stated] : llvm::zip(host::getShape(outer), type.getShape()))
      if (ShapedType::isDynamic(stated))
        sizes.push_back(indices.toValue(import(size)));
    return host::ViewOp::create(ir, kernel.getLoc(), type, parameter, sizes);
  }

  void import(Value outer) {
    if (mapping.contains(outer))
      return;
    Operation *producer = outer.getDefiningOp();
    if (isa_and_present<tensor::EmptyOp, linalg::FillOp>(producer) ||
        (isa_and_present<arith::ConstantOp>(producer) && outer.getType().isIntOrFloat()))
      return copy(producer);
    if (isa<TensorType>(outer.getType()))
      return mapping.map(outer, withSizes(addParameter(outer), outer));
    IndexExpr size = outer.getType().isIndex() ? IndexExpr::parse(outer) : IndexExpr();
    mapping.map(outer, size.isConstant() ? addParameter(outer) : indices.toValue(import(size)));
  }

  void copy(Operation *op) {
    op->walk([&](Operation *inner) {
      for (OpOperand &operand : inner->getOpOperands()) {
        bool isOverwritten = isa<tensor::InsertSliceOp>(inner) && operand.getOperandNumber() == 1;
        if (!isOverwritten && !op->isAncestor(operand.get().getParentBlock()->getParentOp()))
          import(operand.get());
      }
    });
    ir.clone(*op, mapping);
    // Each stage takes its own weights, so chains that share them differently are still equal.
    if (isa<host::LaunchOp>(op))
      for (Value operand : op->getOperands())
        if (isa<TensorType>(operand.getType()) && operand.getDefiningOp<arith::ConstantOp>())
          mapping.erase(operand);
  }

  func::FuncOp kernel;
  OpBuilder ir;
  IndexBuilder indices;
  IRMapping mapping;
  SmallVector<Value> arguments;
};

} // namespace

/// What reads none, such as a fill, may be shared with unrelated nodes.
static bool readsTensor(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  return op->getNumOperands() > 1 || isa<tensor::PadOp, tensor::ExtractSliceOp>(op) ||
         (generic && !generic.getOps<tensor::ExtractOp>().empty());
}

host::LaunchOp outline(const FusionGroup &group, const Twine &name, SymbolTable &symbols) {
  OpBuilder builder(group.front()->getContext());
  auto kernel =
      func::FuncOp::create(builder.getUnknownLoc(), name.str(), builder.getFunctionType({}, {}));
  kernel.setPrivate();
  kernel->setAttr(host::kKernelAttr, builder.getUnitAttr());
  symbols.insert(kernel);
  SmallVector<Location> sources;
  for (Operation *op : llvm::reverse(group))
    if (readsTensor(op) || op == group.front())
      sources.push_back(op->getLoc());
  return Outliner(kernel).run(group, builder.getFusedLoc(sources));
}

} // namespace headrace::codegen
