#include "Plan.h"

#include "KernelCost.h"
#include "headrace/Dialect/DFG/IR/DFG.h"
#include "headrace/Dialect/Plugin/IR/Plugin.h"
#include "headrace/Formats/Drawing.h"
#include "mlir/IR/TypeUtilities.h"

namespace headrace {

static double countBytes(Value tensor, double elements) {
  return elements * static_cast<double>(dfg::getByteWidth(getElementTypeOrSelf(tensor)));
}

static std::string describeResult(Value tensor, ArrayRef<double> shape) {
  auto sizes = llvm::map_to_vector(shape, [](double size) {
    return std::isnan(size) ? "?" : std::to_string(std::llround(size));
  });
  return dfg::getTypeName(getElementTypeOrSelf(tensor)) + " [" + llvm::join(sizes, ", ") + "]";
}

/// A symbol that comes first in an input's shape is taken for a batch size.
static SmallVector<double> assumeSymbols(func::FuncOp program, Plan &plan) {
  constexpr int64_t kOtherSize = 128;
  SmallVector<Value> batches;
  program.walk([&](host::ViewOp view) {
    if (isa<BlockArgument>(view.getSource()) && view->getParentOp() == program &&
        !view.getSizes().empty() && view.getType().isDynamicDim(0))
      batches.push_back(view.getSizes().front());
  });
  return llvm::map_to_vector(program.getArguments(), [&](BlockArgument argument) -> double {
    if (!argument.getType().isIndex())
      return NAN;
    auto name = program.getArgAttrOfType<StringAttr>(argument.getArgNumber(), dfg::kNameAttr);
    plan.symbols.emplace_back(name ? toPrintable(name) : "size",
                              llvm::is_contained(batches, argument) ? 1 : kOtherSize);
    return static_cast<double>(plan.symbols.back().second);
  });
}

namespace {

class PlanReader {
public:
  explicit PlanReader(func::FuncOp program)
      : kernels(program->getParentOp()), sizes(program, assumeSymbols(program, plan)) {}

  Plan run(func::FuncOp program) {
    read(program.front());
    llvm::erase_if(plan.buffers, [](const Plan::Buffer &each) { return each.first > each.last; });
    return std::move(plan);
  }

private:
  void read(Block &block) {
    for (Operation &op : block) {
      if (auto launch = dyn_cast<host::LaunchOp>(op)) {
        readLaunch(launch);
      } else if (auto foreign = dyn_cast<plugin::LaunchOp>(op)) {
        readPluginLaunch(foreign);
      } else if (auto place = dyn_cast<host::WorkspaceOp>(op)) {
        buffers[place] = plan.buffers.size();
        plan.buffers.push_back({sizes.get(place.getOffset()), 0, SIZE_MAX, 0});
      } else if (auto view = dyn_cast<host::ViewOp>(op)) {
        share(view.getSource(), view.getResult());
      } else if (auto copy = dyn_cast<host::CopyOp>(op)) {
        share(copy.getDest(), copy.getResult());
        for (Value tensor : {copy.getSource(), copy.getDest()})
          use(tensor, sizes.get(copy.getBytes()));
      } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
        readLoop(loop);
      } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
        for (Region &region : op.getRegions())
          if (!region.empty())
            read(region.front());
        share(branch.thenYield().getOperands(), branch.getResults());
      } else if (auto reserve = dyn_cast<host::ReserveOp>(op)) {
        plan.workspaceBytes = sizes.get(reserve.getBytes());
      } else if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
        if (auto value = dyn_cast<ElementsAttr>(constant.getValue());
            value && weights.insert(value).second)
          plan.weightBytes += countBytes(constant, static_cast<double>(value.size()));
      } else {
        for (Value operand : op.getOperands())
          use(operand, 0);
      }
      plan.allocations += isa<host::HeapOp>(op) ? 1 : 0;
    }
  }

  void readLaunch(host::LaunchOp launch) {
    KernelCost cost = KernelCost::of(launch, sizes, kernels);
    double bytesRead = 0;
    for (auto [argument, touched] : llvm::zip(launch.getArguments(), cost.touched))
      bytesRead += isa<TensorType>(argument.getType()) ? countBytes(argument, touched) : 0;
    plan.launches.push_back({toPrintable(launch.getKernel()),
                             describeResult(launch, cost.shapes.back()),
                             llvm::map_to_vector(dfg::getNodeNames(launch.getLoc()), toPrintable),
                             cost.flops, bytesRead, countBytes(launch, cost.touched.back()),
                             !isa<func::FuncOp>(launch->getParentOp())});
    SmallVector<Value> parameters(launch.getArguments());
    parameters.push_back(launch.getDest());
    for (auto [parameter, shape] : llvm::zip(parameters, cost.shapes))
      if (isa<TensorType>(parameter.getType()))
        use(parameter, countBytes(parameter, countElements(shape)));
    share(launch.getDest(), launch.getResult());
  }

  /// Only the plugin knows its arithmetic.
  void readPluginLaunch(plugin::LaunchOp launch) {
    Plan::Launch &added = plan.launches.emplace_back(
        Plan::Launch{toPrintable(launch.getSymbol()), "",
                     llvm::map_to_vector(dfg::getNodeNames(launch.getLoc()), toPrintable), NAN, 0,
                     0, !isa<func::FuncOp>(launch->getParentOp())});
    auto all = llvm::map_to_vector(launch.getSizes(), [&](Value x) { return sizes.get(x); });
    ArrayRef<double> rest = all;
    auto measure = [&](Value tensor) {
      ArrayRef<double> shape = rest.take_front(dfg::getTensorType(tensor).getRank());
      rest = rest.drop_front(shape.size());
      added.result = describeResult(tensor, shape);
      double bytes = countBytes(tensor, countElements(shape));
      use(tensor, bytes);
      return bytes;
    };
    for (Value input : launch.getInputs())
      added.bytesRead += measure(input);
    for (Value dest : launch.getDests())
      added.bytesWritten += measure(dest);
    share(launch.getDests(), launch.getResults());
  }

  /// What a loop finds or carries must last through all its iterations.
  void readLoop(scf::WhileOp loop) {
    size_t first = plan.launches.size();
    share(loop.getInits(), loop.getBeforeArguments());
    read(*loop.getBeforeBody());
    share(loop.getConditionOp().getArgs(), loop.getAfterArguments());
    share(loop.getConditionOp().getArgs(), loop.getResults());
    read(*loop.getAfterBody());
    for (Value carried : loop.getInits())
      use(carried, 0);
    for (Plan::Buffer &buffer : plan.buffers)
      if (buffer.first < first && buffer.last >= first)
        buffer.last = plan.launches.size() - 1;
  }

  void share(ValueRange tensors, ValueRange others) {
    for (auto [tensor, other] : llvm::zip(tensors, others))
      if (std::optional<size_t> buffer = buffers.lookup(tensor))
        buffers[other] = buffer;
  }

  /// A copy counts as part of the launch before it.
  void use(Value tensor, double bytes) {
    std::optional<size_t> number = buffers.lookup(tensor);
    if (!number || plan.launches.empty())
      return;
    Plan::Buffer &buffer = plan.buffers[*number];
    buffer.bytes = std::fmax(buffer.bytes, bytes);
    buffer.last = plan.launches.size() - 1;
    buffer.first = std::min(buffer.first, buffer.last);
  }

  Plan plan;
  SymbolTable kernels;
  SizeValues sizes;
  DenseMap<Value, std::optional<size_t>> buffers;
  DenseSet<Attribute> weights;
};

} // namespace

Plan Plan::of(func::FuncOp program) { return PlanReader(program).run(program); }

} // namespace headrace
