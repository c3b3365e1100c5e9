#include "headrace/Codegen/Passes.h"
#include "headrace/Dialect/Host/IR/Host.h"
#include "headrace/Evaluator/Array.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/TypeUtilities.h"

namespace headrace {

#define GEN_PASS_DEF_NARROWOPERANDS
#include "headrace/Codegen/Passes.h.inc"

/// The tensor whose elements `op` only moves or widens, and whether it widens them.
static std::pair<Value, bool> findMovedTensor(linalg::GenericOp op) {
  Value element = op.getBody()->getTerminator()->getOperand(0);
  auto extension = element.getDefiningOp<arith::ExtFOp>();
  element = extension ? extension.getIn() : element;
  if (auto extract = element.getDefiningOp<tensor::ExtractOp>())
    return {extract.getTensor(), extension};
  auto argument = dyn_cast<BlockArgument>(element);
  bool isInput = argument && argument.getOwner() == op.getBody() &&
                 argument.getArgNumber() < op.getInputs().size();
  return {isInput ? op.getInputs()[argument.getArgNumber()] : Value(), extension};
}

namespace {

/// Finds and builds the tensors of one 16-bit type that float32 tensors are exactly equal to.
class Narrower {
public:
  explicit Narrower(FloatType type) : type(type), ir(type.getContext()) {}

  void tryToNarrow(linalg::GenericOp op) {
    if (!getElementTypeOrSelf(op.getInputs().front()).isF32() ||
        !llvm::all_of(op.getInputs(),
                      [&](Value x) { return reachesWidening(x) || isConstant(x); }) ||
        llvm::all_of(op.getInputs(), isConstant) ||
        !llvm::all_of(op.getInputs(), [&](Value x) { return fits(x); }))
      return;
    for (auto [input, element] : llvm::zip(op.getInputsMutable(), op.getBody()->getArguments())) {
      input.set(narrow(input.get()));
      ir.setInsertionPointToStart(op.getBody());
      element.setType(type);
      auto wide = arith::ExtFOp::create(ir, op.getLoc(), ir.getF32Type(), element);
      element.replaceAllUsesExcept(wide, wide);
    }
  }

private:
  /// Bounds the search through ops that only move elements.
  static constexpr int kMaxDepth = 32;

  static bool isConstant(Value tensor) {
    return host::skipViews(tensor).getDefiningOp<arith::ConstantOp>();
  }

  /// The tensors that the elements of `tensor` are copied from.
  static SmallVector<Value> getSources(Value tensor) {
    return llvm::TypeSwitch<Operation *, SmallVector<Value>>(tensor.getDefiningOp())
        .Case<host::ViewOp, tensor::PadOp>(
            [](auto op) { return SmallVector<Value>{op.getSource()}; })
        .Case([](tensor::InsertSliceOp op) {
          return SmallVector<Value>{op.getSource(), op.getDest()};
        })
        .Case([](linalg::GenericOp op) {
          Value source = findMovedTensor(op).first;
          return source ? SmallVector<Value>{source} : SmallVector<Value>();
        })
        .Default(SmallVector<Value>());
  }

  bool reachesWidening(Value tensor, int depth = 0) const {
    if (getElementTypeOrSelf(tensor) == type)
      return true;
    SmallVector<Value> sources = tensor.getDefiningOp() ? getSources(tensor) : SmallVector<Value>();
    return depth < kMaxDepth && !sources.empty() &&
           reachesWidening(sources.back().getDefiningOp<tensor::EmptyOp>() ? sources.front()
                                                                           : sources.back(),
                           depth + 1);
  }

  bool fits(Value tensor, int depth = 0) {
    Operation *op = tensor.getDefiningOp();
    if (getElementTypeOrSelf(tensor) == type || isa_and_present<tensor::EmptyOp>(op))
      return true;
    if (!op || depth > kMaxDepth)
      return false;
    if (auto known = verdicts.find(tensor); known != verdicts.end())
      return known->second;
    SmallVector<Value> sources = getSources(tensor);
    bool verdict =
        !sources.empty() && llvm::all_of(sources, [&](Value x) { return fits(x, depth + 1); });
    if (auto constant = dyn_cast<arith::ConstantOp>(op))
      verdict = convert(constant).has_value();
    else if (auto generic = dyn_cast<linalg::GenericOp>(op); generic && sources.empty())
      verdict = matchPattern(generic.getBody()->getTerminator()->getOperand(0), m_AnyZeroFloat());
    return verdicts[tensor] = verdict;
  }

  std::optional<Array> convert(arith::ConstantOp constant) const {
    Array wide = Array::fromAttribute(cast<ElementsAttr>(constant.getValue())),
          result(wide.getType().clone(type));
    for (int64_t i = 0; i < wide.size(); ++i) {
      result.setFloat(i, wide.getFloat(i));
      if (result.getFloat(i) != wide.getFloat(i))
        return std::nullopt;
    }
    return result;
  }

  Value narrow(Value tensor) {
    if (Value known = narrowed.lookup(tensor))
      return known;
    Value result = build(tensor);
    return narrowed[tensor] = result;
  }

  Value build(Value tensor) {
    Operation *op = tensor.getDefiningOp();
    Location loc = op->getLoc();
    auto resultType = cast<RankedTensorType>(tensor.getType()).clone(type);
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      if (auto [source, widens] = findMovedTensor(generic);
          widens && llvm::is_contained(generic.getInputs(), source) &&
          generic.getIndexingMapsArray().front().isIdentity())
        return source;
    Value source = isa<host::ViewOp, tensor::PadOp>(op) ? narrow(op->getOperand(0)) : Value();
    ir.setInsertionPointAfter(op);
    if (auto constant = dyn_cast<arith::ConstantOp>(op))
      return arith::ConstantOp::create(ir, loc, convert(constant)->toAttribute());
    if (auto view = dyn_cast<host::ViewOp>(op))
      return host::ViewOp::create(ir, loc, resultType, source, view.getSizes());
    if (auto pad = dyn_cast<tensor::PadOp>(op))
      return tensor::PadOp::create(
          ir, loc, resultType, source, pad.getMixedLowPad(), pad.getMixedHighPad(),
          arith::ConstantOp::create(ir, loc, ir.getZeroAttr(type)).getResult());

    // This loses nothing, and fuses into whatever moved the elements.
    IndexBuilder indices(ir, loc);
    SmallVector<Value> sizes;
    for (auto [size, stated] : llvm::zip(host::getShape(tensor), resultType.getShape()))
      if (ShapedType::isDynamic(stated))
        sizes.push_back(indices.toValue(size));
    Value dest = tensor::EmptyOp::create(ir, loc, resultType, sizes);
    return linalg::GenericOp::create(
               ir, loc, resultType, tensor, dest,
               SmallVector<AffineMap>(2, ir.getMultiDimIdentityMap(resultType.getRank())),
               SmallVector<utils::IteratorType>(resultType.getRank(),
                                                utils::IteratorType::parallel),
               [&](OpBuilder &inner, Location, ValueRange x) {
                 linalg::YieldOp::create(
                     inner, loc, arith::TruncFOp::create(inner, loc, type, x[0]).getResult());
               })
        .getResult(0);
  }

  FloatType type;
  OpBuilder ir;
  DenseMap<Value, bool> verdicts;
  DenseMap<Value, Value> narrowed;
};

struct NarrowOperands : impl::NarrowOperandsBase<NarrowOperands> {
  void runOnOperation() override {
    SmallVector<linalg::GenericOp> contractions;
    getOperation().walk([&](linalg::GenericOp op) {
      if (op.getNumReductionLoops() > 0 && op.getInputs().size() == 2 &&
          !op.getInputs()[1].getDefiningOp<tensor::EmptyOp>())
        contractions.push_back(op);
    });
    Builder builder(&getContext());
    for (FloatType type : {builder.getF16Type(), builder.getBF16Type()}) {
      Narrower narrower(type);
      for (linalg::GenericOp op : contractions)
        narrower.tryToNarrow(op);
    }
    // Fusion would store a tensor for a dead view of it.
    getOperation().walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
      if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>) &&
          !isa<RegionBranchOpInterface>(op) && isOpTriviallyDead(op))
        op->erase();
    });
  }
};

} // namespace

} // namespace headrace
