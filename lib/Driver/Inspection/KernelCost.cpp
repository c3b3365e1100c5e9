#include "KernelCost.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

namespace headrace {

double countElements(ArrayRef<double> shape) {
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
}

SizeValues::SizeValues(func::FuncOp function, ArrayRef<double> arguments) {
  for (auto [argument, value] : llvm::zip(function.getArguments(), arguments))
    values[argument] = value;
  function.walk([&](Operation *op) {
    if (op->getNumResults() == 1 && op->getResult(0).getType().isIntOrIndex())
      values.try_emplace(op->getResult(0), compute(op));
  });
}

/// Knows the ops that IndexBuilder makes.
double SizeValues::compute(Operation *op) const {
  if (std::optional<int64_t> constant = getConstantIntValue(op->getResult(0)))
    return static_cast<double>(*constant);
  auto x = llvm::map_to_vector(op->getOperands(), [&](Value operand) { return get(operand); });
  if (llvm::any_of(x, [](double value) { return std::isnan(value); }))
    return NAN;
  return llvm::TypeSwitch<Operation *, double>(op)
      .Case([&](arith::AddIOp) { return x[0] + x[1]; })
      .Case([&](arith::SubIOp) { return x[0] - x[1]; })
      .Case([&](arith::MulIOp) { return x[0] * x[1]; })
      .Case([&](arith::FloorDivSIOp) { return std::floor(x[0] / x[1]); })
      .Case([&](arith::MinSIOp) { return std::min(x[0], x[1]); })
      .Case([&](arith::MaxSIOp) { return std::max(x[0], x[1]); })
      .Case([&](arith::SelectOp) { return x[0] != 0 ? x[1] : x[2]; })
      .Case([&](arith::CmpIOp compare) {
        auto toWord = [](double value) { return APInt(64, std::llround(value), true); };
        return arith::applyCmpPredicate(compare.getPredicate(), toWord(x[0]), toWord(x[1]));
      })
      .Default([](Operation *) { return NAN; });
}

SmallVector<double> SizeValues::getShape(Value tensor) const {
  return llvm::map_to_vector(host::getShape(tensor), [&](const IndexExpr &size) {
    double sum = size.isUnknown() ? NAN : static_cast<double>(size.getConstantTerm());
    for (const IndexExpr::Term &term : size.getTerms())
      sum += static_cast<double>(term.coefficient) *
             countElements(llvm::map_to_vector(term.factors, [&](Value x) { return get(x); }));
    return sum;
  });
}

/// Each loop is, by itself, a dimension of some operand.
static double countIterations(linalg::LinalgOp op, const SizeValues &sizes) {
  SmallVector<double> loops(op.getNumLoops(), NAN);
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<TensorType>(operand.get().getType()))
      continue;
    for (auto [index, size] :
         llvm::zip(op.getMatchingIndexingMap(&operand).getResults(), sizes.getShape(operand.get())))
      if (auto loop = dyn_cast<AffineDimExpr>(index); loop && !std::isnan(size))
        loops[loop.getPosition()] = size;
  }
  return countElements(loops);
}

static double countFlops(linalg::GenericOp generic, const SizeValues &sizes) {
  double flops = 0, reads = 0;
  for (Operation &op : generic.getBody()->without_terminator()) {
    reads += isa<tensor::ExtractOp>(op) ? 1 : 0;
    if (op.getNumResults() == 1 && op.getResult(0).getType().isFloat() &&
        !isa<arith::ConstantOp, arith::SelectOp, CastOpInterface, tensor::ExtractOp>(op))
      flops += isa<LLVM::FMulAddOp, math::FmaOp>(op) ? 2 : 1;
  }
  // One element of a Winograd transform takes a product for each side of the patch, and one more.
  // Its whole block takes those, and one for each of its rows.
  if (auto block = generic->getAttrOfType<DenseI64ArrayAttr>(host::kBlockAttr)) {
    auto sides = llvm::to_vector_of<double>(block.asArrayRef());
    double patch = std::sqrt(reads);
    flops *= (patch + *llvm::max_element(sides)) / (patch + 1) / countElements(sides);
  }
  return flops == 0 ? 0 : flops * countIterations(generic, sizes);
}

namespace {

class CostCounter {
public:
  CostCounter(func::FuncOp kernel, ArrayRef<double> arguments, SymbolTable &kernels)
      : kernel(kernel), sizes(kernel, arguments) {
    for (auto stage : kernel.getOps<host::LaunchOp>())
      stages[stage] = KernelCost::of(stage, sizes, kernels);
  }

  KernelCost run() {
    KernelCost cost;
    for (Operation &op : kernel.front()) {
      if (auto generic = dyn_cast<linalg::GenericOp>(op))
        cost.flops += countFlops(generic, sizes);
      else if (isa<host::LaunchOp>(op))
        cost.flops += stages.at(&op).flops;
    }
    for (Value parameter : kernel.getArguments()) {
      auto type = dyn_cast<ShapedType>(parameter.getType());
      // The only user of a tensor with symbolic sizes is a view that states them.
      if (type && !type.hasStaticShape() && parameter.hasOneUse())
        if (auto view = dyn_cast<host::ViewOp>(*parameter.user_begin()))
          parameter = view;
      cost.shapes.push_back(type ? sizes.getShape(parameter) : SmallVector<double>());
      cost.touched.push_back(type ? countTouched(parameter) : 0);
    }
    return cost;
  }

private:
  double countTouched(Value tensor) const {
    double whole = countElements(sizes.getShape(tensor)), sum = 0;
    for (OpOperand &use : tensor.getUses()) {
      Operation *user = use.getOwner();
      auto generic = isa<tensor::ExtractOp>(user) ? user->getParentOfType<linalg::LinalgOp>()
                                                  : dyn_cast<linalg::LinalgOp>(user);
      if (isa<host::LaunchOp>(user)) {
        ArrayRef<double> touched = stages.at(user).touched;
        sum += use.getOperandNumber() == 0 ? touched.back() : touched[use.getOperandNumber() - 1];
      } else if (isa<host::ViewOp, tensor::ExtractSliceOp>(user)) {
        sum += countTouched(user->getResult(0));
      } else if (auto insert = dyn_cast<tensor::InsertSliceOp>(user)) {
        sum += countElements(sizes.getShape(insert.getSource()));
      } else {
        sum += generic ? countIterations(generic, sizes) : whole;
      }
    }
    return sum < whole ? sum : whole;
  }

  func::FuncOp kernel;
  SizeValues sizes;
  DenseMap<Operation *, KernelCost> stages;
};

} // namespace

KernelCost KernelCost::of(host::LaunchOp launch, const SizeValues &sizes, SymbolTable &kernels) {
  auto arguments =
      llvm::map_to_vector(launch.getArguments(), [&](Value x) { return sizes.get(x); });
  return CostCounter(kernels.lookup<func::FuncOp>(launch.getKernel()), arguments, kernels).run();
}

} // namespace headrace
