#include "headrace/Evaluator/Evaluator.h"

#include "Families.h"

namespace headrace {

static bool isStaticTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.hasStaticShape();
}

bool canEvaluate(Operation *op) {
  return isa<dfg::CoreOp>(op) && !isa<dfg::RandomBitsOp>(op) &&
         llvm::all_of(op->getOperandTypes(), isStaticTensor) &&
         isStaticTensor(op->getResult(0).getType());
}

Array evaluate(Operation *op, ArrayRef<Array> operands) {
  if (auto constant = dyn_cast<dfg::ConstantOp>(op))
    return Array::fromAttribute(constant.getValue());
  Array result(dfg::getTensorType(op->getResult(0)));
  if (result.size() == 0 || evaluator::evaluateElementwise(op, operands, result) ||
      evaluator::evaluateMovement(op, operands, result) ||
      evaluator::evaluateReduction(op, operands, result) ||
      evaluator::evaluateSequential(op, operands, result) ||
      evaluator::evaluateRandom(op, operands, result))
    return result;
  llvm_unreachable("every core op belongs to a family");
}

static int64_t countElements(Value value) { return dfg::getTensorType(value).getNumElements(); }

double estimateWork(Operation *op) {
  auto results = static_cast<double>(countElements(op->getResult(0)));
  auto times = [&](ArrayRef<int64_t> sizes) {
    return results * static_cast<double>(ShapedType::getNumElements(sizes));
  };
  if (auto dot = dyn_cast<dfg::DotOp>(op))
    return times(llvm::map_to_vector(dot.getLhsContract(), [&](int64_t axis) {
      return dot.getLhs().getType().getDimSize(axis);
    }));
  if (auto convolution = dyn_cast<dfg::ConvolutionOp>(op))
    return times(convolution.getFilter().getType().getShape().drop_back());
  if (auto correlation = dyn_cast<dfg::CorrelationOp>(op))
    return times(correlation.getOutput().getType().getShape().drop_back());
  if (auto suppress = dyn_cast<dfg::SuppressOp>(op))
    return times(suppress.getType().getShape().take_back());
  if (auto window = dyn_cast<dfg::ReduceWindowOp>(op))
    return times(window.getWindow());
  if (isa<dfg::ReduceOp, dfg::TopKOp, dfg::ScatterOp>(op))
    return std::max(results, static_cast<double>(countElements(op->getOperands().back())));
  return results;
}

ElementsAttr foldToConstant(Operation *op, int64_t maxElements) {
  if (!canEvaluate(op))
    return {};
  auto getSource = [](Value operand) {
    if (auto broadcast = operand.getDefiningOp<dfg::BroadcastOp>())
      operand = broadcast.getInput();
    return operand.getDefiningOp<dfg::ConstantOp>();
  };
  int64_t stored = 0;
  for (Value operand : op->getOperands()) {
    dfg::ConstantOp source = getSource(operand);
    if (!source)
      return {};
    stored += isa<SplatElementsAttr>(source.getValue()) ? 1 : countElements(source);
  }
  int64_t limit = std::max(maxElements, stored);
  constexpr double kWorkPerElement = 64;
  auto isTooLarge = [&](Value value) { return countElements(value) > limit; };
  if (isTooLarge(op->getResult(0)) || llvm::any_of(op->getOperands(), isTooLarge) ||
      estimateWork(op) > kWorkPerElement * static_cast<double>(limit))
    return {};

  SmallVector<Array> operands;
  for (Value operand : op->getOperands()) {
    Array value = Array::fromAttribute(getSource(operand).getValue());
    Operation *producer = operand.getDefiningOp();
    operands.push_back(isa<dfg::BroadcastOp>(producer) ? evaluate(producer, value) : value);
  }
  return evaluate(op, operands).toAttribute();
}

} // namespace headrace
