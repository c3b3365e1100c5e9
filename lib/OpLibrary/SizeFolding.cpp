// Evaluates integer ops on symbolic sizes, so that `Shape -> StridedSlice -> Pack -> Reshape` needs
// no kernel and leaves the static sizes static.
#include "headrace/Evaluator/Evaluator.h"
#include "headrace/OpLibrary/CoreBuilder.h"

#include <numeric>

namespace headrace::ops {

bool CoreBuilder::isNatural(const IndexExpr &size, unsigned depth) {
  constexpr unsigned kMaxDepth = 4;
  auto isNaturalValue = [&](Value value) { return isNatural(IndexExpr::parse(value), depth + 1); };
  auto isNaturalFactor = [&](Value factor) {
    Operation *op = factor.getDefiningOp();
    if (!op || isa<dfg::DimOp>(op) || depth == kMaxDepth)
      return isa_and_present<dfg::DimOp>(op);
    if (isa<arith::MaxSIOp>(op))
      return llvm::any_of(op->getOperands(), isNaturalValue);
    return isa<arith::MinSIOp, arith::FloorDivSIOp, arith::SelectOp>(op) &&
           llvm::all_of(op->getOperands().take_back(2), isNaturalValue);
  };
  return !size.isUnknown() && size.getConstantTerm() >= 0 &&
         llvm::all_of(size.getTerms(), [&](const IndexExpr::Term &term) {
           return term.coefficient > 0 && llvm::all_of(term.factors, isNaturalFactor);
         });
}

static std::optional<IndexExpr> combine(IndexBuilder &indices, dfg::BinaryKind kind,
                                        const IndexExpr &lhs, const IndexExpr &rhs) {
  switch (kind) {
  case dfg::BinaryKind::Add:
    return lhs + rhs;
  case dfg::BinaryKind::Sub:
    return lhs - rhs;
  case dfg::BinaryKind::Mul:
    return lhs * rhs;
  case dfg::BinaryKind::Min:
    return indices.min(lhs, rhs);
  case dfg::BinaryKind::Max:
    return indices.max(lhs, rhs);
  case dfg::BinaryKind::Div:
    if (!CoreBuilder::isNatural(lhs) || rhs.asDimension() < 1)
      return std::nullopt;
    return indices.floorDiv(lhs, rhs);
  default:
    return std::nullopt;
  }
}

/// Moves the sizes as `op` moves their positions.
static Shape moveSizes(Operation *op, ArrayRef<Shape> operands) {
  Shape pool;
  SmallVector<Array> positions;
  for (auto [operand, sizes] : llvm::zip(op->getOpOperands(), operands)) {
    Array &array = positions.emplace_back(dfg::getTensorType(operand.get()));
    bool isIndices = isa<dfg::GatherOp, dfg::ScatterOp>(op) && operand.getOperandNumber() == 1;
    for (int64_t i = 0; i < array.size(); ++i) {
      array.setInt(i, isIndices ? sizes[i].getConstantTerm() : std::ssize(pool));
      pool.push_back(sizes[i]);
    }
  }
  Array moved = evaluate(op, positions);
  return llvm::map_to_vector<4>(llvm::seq(moved.size()),
                                [&](int64_t i) { return pool[moved.getInt(i)]; });
}

/// Exporters replace the -1 in a shape with `select(shape == -1, ones, shape)`.
std::optional<Shape> CoreBuilder::foldChoice(dfg::SelectOp op) {
  auto test = op.getCondition().getDefiningOp<dfg::CompareOp>();
  if (!test || test.getKind() != dfg::Comparison::Equal)
    return std::nullopt;
  SmallVector<Shape, 4> lists;
  for (Value operand :
       std::array<Value, 4>{test.getLhs(), test.getRhs(), op.getOnTrue(), op.getOnFalse()}) {
    std::optional<Shape> sizes = getKnownSizes(operand);
    if (!sizes)
      return std::nullopt;
    lists.push_back(*sizes);
  }
  Shape chosen;
  for (auto [lhs, rhs, onTrue, onFalse] : llvm::zip(lists[0], lists[1], lists[2], lists[3])) {
    if (lhs != rhs && !isNatural(lhs - rhs - 1) && !isNatural(rhs - lhs - 1))
      return std::nullopt;
    chosen.push_back(lhs == rhs ? onTrue : onFalse);
  }
  return chosen;
}

std::optional<Shape> CoreBuilder::foldSizes(Operation *op) {
  RankedTensorType type = dfg::getTensorType(op->getResult(0));
  auto isSymbolic = [](Value operand) { return operand.getDefiningOp<dfg::FromSizesOp>(); };
  if (!canEvaluate(op) || llvm::none_of(op->getOperands(), isSymbolic) ||
      !(type.getElementType().isSignlessInteger(32) || type.getElementType().isSignlessInteger(64)))
    return std::nullopt;
  if (auto choice = dyn_cast<dfg::SelectOp>(op))
    return foldChoice(choice);
  SmallVector<Shape> operands;
  for (Value operand : op->getOperands()) {
    std::optional<Shape> sizes = getKnownSizes(operand);
    if (!sizes)
      return std::nullopt;
    operands.push_back(std::move(*sizes));
  }

  if (isa<dfg::CastOp, dfg::ReshapeOp>(op))
    return operands.front();
  auto scatter = dyn_cast<dfg::ScatterOp>(op);
  if (isa<dfg::BroadcastOp, dfg::TransposeOp, dfg::SliceOp, dfg::PadOp, dfg::ConcatOp>(op) ||
      ((isa<dfg::GatherOp>(op) || (scatter && !scatter.getKind())) &&
       !isSymbolic(op->getOperand(1))))
    return moveSizes(op, operands);
  if (auto reduce = dyn_cast<dfg::ReduceOp>(op); reduce && type.getRank() == 0) {
    if (reduce.getKind() == dfg::BinaryKind::Mul)
      return Shape{product(operands.front())};
    if (reduce.getKind() == dfg::BinaryKind::Add)
      return Shape{std::accumulate(operands[0].begin(), operands[0].end(), IndexExpr())};
  }
  auto binary = dyn_cast<dfg::BinaryOp>(op);
  if (!binary)
    return std::nullopt;
  Shape result;
  for (auto [lhs, rhs] : llvm::zip(operands[0], operands[1])) {
    std::optional<IndexExpr> element = combine(indices, binary.getKind(), lhs, rhs);
    constexpr size_t kMaxTerms = 8;
    if (!element || element->getTerms().size() > kMaxTerms)
      return std::nullopt;
    result.push_back(*element);
  }
  return result;
}

} // namespace headrace::ops
