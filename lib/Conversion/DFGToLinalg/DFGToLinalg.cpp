#include "Lowering.h"
#include "headrace/Conversion/Passes.h"
#include "headrace/Dialect/Host/IR/Host.h"
#include "headrace/Dialect/Plugin/IR/Plugin.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace headrace {

#define GEN_PASS_DEF_DFGTOLINALG
#include "headrace/Conversion/Passes.h.inc"

using namespace to_linalg;

/// Kernels fuse within a block, and a broadcast that fuses takes no memory.
static void sinkBroadcasts(func::FuncOp function) {
  DenseMap<std::pair<Operation *, Block *>, Value> copies;
  auto sink = [&](Operation *user, auto &recurse) -> void {
    for (OpOperand &use : user->getOpOperands()) {
      Operation *source = use.get().getDefiningOp();
      if (!source || source->getBlock() == user->getBlock() ||
          !(isa<dfg::BroadcastOp>(source) || dfg::matchSplat(use.get())))
        continue;
      Value copy = copies.lookup({source, user->getBlock()});
      if (!copy) {
        copy = copies[{source, user->getBlock()}] = OpBuilder(user).clone(*source)->getResult(0);
        recurse(copy.getDefiningOp(), recurse);
      }
      use.set(copy);
    }
  };
  function.walk<WalkOrder::PreOrder>([&](Operation *user) { sink(user, sink); });
}

static Type lowerType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.clone(lowerElementType(tensor.getElementType())) : type;
}

namespace {

class FunctionLowering : Lowering {
public:
  explicit FunctionLowering(func::FuncOp function) : Lowering(function), function(function) {}

  LogicalResult run() {
    Block &body = function.front();
    replacedArguments.emplace_back(&body, body.getNumArguments());
    sinkBroadcasts(function);
    indices.hoistOutOfRegions();
    auto originals = llvm::to_vector(llvm::make_pointer_range(body));
    ir.setInsertionPointToStart(&body);
    if (failed(lowerArguments()) || failed(lowerAll(originals)))
      return failure();
    for (Operation *op : replacedOps)
      op->dropAllReferences();
    for (Operation *op : replacedOps)
      op->erase();
    for (auto [block, count] : replacedArguments)
      block->eraseArguments(0, count);

    function.setType(
        ir.getFunctionType(body.getArgumentTypes(), body.getTerminator()->getOperandTypes()));
    function.setAllArgAttrs(argumentAttributes);
    return success();
  }

private:
  /// The signature changes once, at the end, since each version of it lives as long as the context.
  Value addArgument(Type type, DictionaryAttr attributes, Location at) {
    argumentAttributes.push_back(attributes);
    return function.front().addArgument(type, at);
  }

  /// The symbols come first, in order of first use.
  LogicalResult lowerArguments() {
    auto originals = llvm::to_vector(function.getArguments());
    DenseMap<Attribute, Value> symbols;
    for (BlockArgument argument : originals) {
      auto type = dyn_cast<RankedTensorType>(argument.getType());
      auto names = function.getArgAttrOfType<ArrayAttr>(argument.getArgNumber(), dfg::kSymbolsAttr);
      if (!type || !dfg::isElementType(type.getElementType()) ||
          type.getNumDynamicDims() != (names ? names.size() : 0))
        return emitError(argument.getLoc(), "expected a ranked tensor with a name in '")
               << dfg::kSymbolsAttr << "' for each dynamic dimension, got " << argument.getType();
      Shape shape = toShape(type.getShape());
      for (size_t next = 0; IndexExpr &size : shape) {
        if (size.isConstant())
          continue;
        Attribute name = names[next++];
        Value &symbol = symbols[name];
        if (!symbol) {
          symbol =
              addArgument(ir.getIndexType(), ir.getDictionaryAttr({{dfg::kNameAttr, name}}), loc);
          Value isValid = arith::CmpIOp::create(ir, loc, arith::CmpIPredicate::ule, symbol,
                                                indices.toValue(dfg::kMaxElements));
          cf::AssertOp::create(ir, loc, isValid,
                               llvm::formatv("dimension {0} is negative or over 2^40", name).str());
        }
        size = IndexExpr::variable(symbol);
      }
      shapes.setShape(argument, shape);
    }
    for (BlockArgument argument : originals) {
      Value added =
          addArgument(lowerType(argument.getType()),
                      function.getArgAttrDict(argument.getArgNumber()), argument.getLoc());
      lowered.map(argument, view(added, shapes.getShape(argument)));
    }
    return success();
  }

  LogicalResult lowerCoreOp(dfg::CoreOp op) {
    Shape shape;
    if (failed(op.inferShape(shapes, shape)))
      return op.emitOpError(shapes.getFailure());
    Value result = op->getResult(0);
    RankedTensorType type = dfg::getTensorType(result);
    for (auto [size, stated] : llvm::zip(shape, type.getShape()))
      if (ShapedType::isStatic(stated))
        size = stated;
    shapes.setShape(result, shape);

    Value tensor = product(shape) == 0 ? empty(type.getElementType(), shape) : Value();
    for (auto *family :
         {lowerSource, lowerElementwise, lowerMovement, lowerReduction, lowerSequential})
      if (!tensor)
        tensor = family(*this, op, shape);
    lowered.map(result, tensor);
    return success();
  }

  Value read(Value original, int64_t position) {
    Value flat = view(get(original), product(shapes.getShape(original)));
    return tensor::ExtractOp::create(ir, loc, flat, indices.toValue(position));
  }

  Value readCondition(Value condition) {
    return isa<TensorType>(condition.getType()) ? read(condition, 0) : condition;
  }

  /// The lowered value with exactly the original's type, whose sizes may be less well known.
  Value getExactly(Value original) {
    auto type = dyn_cast<RankedTensorType>(lowerType(original.getType()));
    if (!type || get(original).getType() == type)
      return type ? get(original) : original;
    SmallVector<Value> sizes;
    for (auto [size, stated] : llvm::zip(shapes.getShape(original), type.getShape()))
      if (ShapedType::isDynamic(stated))
        sizes.push_back(indices.toValue(size));
    return host::ViewOp::create(ir, loc, type, get(original), sizes);
  }

  SmallVector<Value> getExactly(ValueRange originals) {
    return llvm::map_to_vector(originals, [&](Value original) { return getExactly(original); });
  }

  /// For the arguments and results of regions, whose dynamic sizes a `dfg.sized` must give.
  LogicalResult replace(ValueRange originals, ValueRange replacements) {
    for (auto [original, replacement] : llvm::zip(originals, replacements)) {
      auto type = dyn_cast<RankedTensorType>(original.getType());
      if (!type)
        original.replaceAllUsesWith(replacement);
      else if (type.hasStaticShape() ||
               llvm::all_of(original.getUsers(), llvm::IsaPred<dfg::SizedOp>))
        lowered.map(original, replacement);
      else
        return emitError(original.getLoc(),
                         "expected a dfg.sized to give this value's dynamic sizes");
    }
    return success();
  }

  LogicalResult lowerRegions(Operation *original, Operation *replacement) {
    for (auto [region, source] : llvm::zip(replacement->getRegions(), original->getRegions())) {
      region.takeBody(source);
      Block &block = region.front();
      auto arguments = llvm::to_vector_of<Value>(block.getArguments());
      for (Value argument : arguments)
        block.addArgument(lowerType(argument.getType()), argument.getLoc());
      replacedArguments.emplace_back(&block, arguments.size());
      if (failed(replace(arguments, block.getArguments().drop_front(arguments.size()))) ||
          failed(lowerAll(llvm::to_vector(llvm::make_pointer_range(block)))))
        return failure();
    }
    return replace(original->getResults(), replacement->getResults());
  }

  void lowerYield(dfg::YieldOp yield) {
    Block *block = yield->getBlock();
    if (!isa<scf::WhileOp>(yield->getParentOp()) || block->getParent()->getRegionNumber() == 1) {
      scf::YieldOp::create(ir, loc, getExactly(yield.getValues()));
      return;
    }
    Value goesOn = readCondition(yield.getOperand(0));
    scf::ConditionOp::create(ir, loc, goesOn,
                             block->getArguments().take_back(block->getNumArguments() / 2));
  }

  /// The results are copied at once, since they are the callee's.
  LogicalResult lowerCall(dfg::CustomCallOp op, ArrayRef<Type> types) {
    SmallVector<Value> arguments;
    for (Value input : op.getInputs()) {
      arguments.push_back(get(input));
      for (const IndexExpr &size : shapes.getShape(input))
        arguments.push_back(indices.toValue(size));
    }
    SmallVector<Attribute> names;
    for (Value value : llvm::concat<Value>(op.getInputs(), op.getResults()))
      if (auto tensor = dyn_cast<TensorType>(value.getType()))
        names.push_back(ir.getStringAttr(dfg::getTypeName(tensor.getElementType())));
    auto results = llvm::to_vector_of<Value>(
        host::CallOp::create(ir, loc, types, op.getTarget(), ir.getArrayAttr(names), arguments)
            .getResults());
    for (MutableArrayRef<Value> rest = results; !rest.empty();) {
      Value &lent = rest.consume_front();
      auto type = dyn_cast<RankedTensorType>(lent.getType());
      if (!type || type.getNumDynamicDims() != type.getShape().size() ||
          std::ssize(rest) < type.getRank() ||
          !llvm::all_of(rest.take_front(type.getRank()),
                        [](Value size) { return size.getType().isIndex(); }))
        return op.emitOpError("expected tensors of dynamic sizes, each followed by those sizes");
      Shape shape = llvm::map_to_vector<4>(rest.take_front(type.getRank()), IndexExpr::variable);
      rest = rest.drop_front(type.getRank());
      lent = host::CopyOp::create(
          ir, loc, lent, empty(type.getElementType(), shape),
          indices.toValue(product(shape) * dfg::getByteWidth(type.getElementType())));
    }
    return replace(op.getResults(), results);
  }

  LogicalResult lowerAll(ArrayRef<Operation *> ops) {
    for (Operation *op : ops) {
      ir.setInsertionPoint(op);
      indices.setLoc(loc = op->getLoc());
      if (failed(lower(op)))
        return failure();
      if (isa<dfg::DfgDialect, plugin::PluginDialect>(op->getDialect()))
        replacedOps.push_back(op);
    }
    return success();
  }

  LogicalResult lower(Operation *op) {
    if (auto core = dyn_cast<dfg::CoreOp>(op))
      return lowerCoreOp(core);
    auto types = llvm::map_to_vector(op->getResultTypes(), lowerType);
    if (auto branch = dyn_cast<dfg::IfOp>(op))
      return lowerRegions(op,
                          scf::IfOp::create(ir, loc, types, readCondition(branch.getCondition()),
                                            /*addThenBlock=*/false, /*addElseBlock=*/false));
    if (auto loop = dyn_cast<dfg::WhileOp>(op))
      return lowerRegions(op, scf::WhileOp::create(ir, loc, types, getExactly(loop.getInits())));
    if (auto call = dyn_cast<dfg::CustomCallOp>(op))
      return lowerCall(call, types);
    if (isa<plugin::CallOp>(op))
      return lowerPluginCall(*this, op);
    if (auto yield = dyn_cast<dfg::YieldOp>(op)) {
      lowerYield(yield);
    } else if (auto value = dyn_cast<dfg::ReadOp>(op)) {
      lowered.map(value.getResult(),
                  host::VariableOp::create(ir, loc, types[0], value.getVariable()));
    } else if (auto assignment = dyn_cast<dfg::AssignOp>(op)) {
      host::AssignOp::create(ir, loc, assignment.getVariable(), get(assignment.getValue()));
    } else if (auto test = dyn_cast<dfg::IsInitializedOp>(op)) {
      test->replaceAllUsesWith(host::IsInitializedOp::create(ir, loc, test.getVariable()));
    } else if (auto dim = dyn_cast<dfg::DimOp>(op)) {
      dim.replaceAllUsesWith(indices.toValue(shapes.getShape(dim.getInput())[dim.getAxis()]));
    } else if (auto size = dyn_cast<dfg::ToSizeOp>(op)) {
      Value element = read(size.getInput(), static_cast<int64_t>(size.getPosition()));
      size->replaceAllUsesWith(arith::IndexCastOp::create(ir, loc, ir.getIndexType(), element));
    } else if (auto assertion = dyn_cast<dfg::AssertOp>(op)) {
      cf::AssertOp::create(ir, loc, readCondition(assertion.getCondition()),
                           assertion.getMessage());
    } else if (auto draw = dyn_cast<dfg::RandomDrawOp>(op)) {
      Value number = host::DrawOp::create(ir, loc);
      lowered.map(draw.getResult(),
                  map(number.getType(), {}, {}, {}, [&](ValueRange) { return number; }));
    } else if (isa<func::ReturnOp>(op) &&
               llvm::all_of(op->getOperandTypes(), llvm::IsaPred<TensorType>)) {
      for (OpOperand &result : op->getOpOperands())
        result.set(get(result.get()));
    } else if (!isa<arith::ArithDialect>(op->getDialect()) ||
               !op->getResult(0).getType().isIntOrIndex() ||
               llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>)) {
      return op->emitOpError("cannot be lowered: expected the core ops that dfg-schedule leaves");
    }
    return success();
  }

  func::FuncOp function;
  SmallVector<DictionaryAttr> argumentAttributes;
  SmallVector<Operation *> replacedOps;
  SmallVector<std::pair<Block *, unsigned>> replacedArguments;
};

struct DFGToLinalg : impl::DFGToLinalgBase<DFGToLinalg> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.isExternal() && failed(FunctionLowering(function).run()))
      signalPassFailure();
  }
};

} // namespace
} // namespace headrace
