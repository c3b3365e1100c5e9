#include "headrace/OpLibrary/NodeTypes.h"

#include "headrace/Dialect/DFG/Transforms/Passes.h"
#include "headrace/Dialect/DFG/Transforms/Prune.h"
#include "mlir/IR/TypeUtilities.h"

namespace headrace::ops {

/// Replaces the uses of a node's result by a feed, if the node states its type.
static void feedStatedTensor(OpResult tensor, TypeListener listener) {
  auto node = cast<dfg::NodeOp>(tensor.getOwner());
  std::optional<SmallVector<int64_t>> shape = dfg::getStatedShape(tensor);
  Type element = getElementTypeOrSelf(tensor);
  if (!shape || !dfg::isElementType(element) || !dfg::isWithinLimits(*shape))
    return;
  auto type = RankedTensorType::get(*shape, element);
  OpBuilder builder(node);
  SmallVector<Attribute> symbols;
  for (size_t i = 0; i < type.getNumDynamicDims(); ++i)
    symbols.push_back(builder.getStringAttr(node.getNodeName() + ":" + Twine(i)));
  listener(tensor, type);
  tensor.replaceAllUsesWith(dfg::FeedOp::create(
      builder, node.getLoc(), type, node.getNodeNameAttr(), builder.getArrayAttr(symbols)));
}

/// Only what is fetched expands.
static void fetchEverything(dfg::GraphOp graph) {
  auto builder = OpBuilder::atBlockEnd(graph.getBody());
  for (dfg::NodeOp node : llvm::to_vector(graph.getOps<dfg::NodeOp>()))
    if (node->use_empty())
      dfg::FetchOp::create(builder, node.getLoc(), node.getNodeNameAttr(), node.getControl());
}

/// What holds in both of two runs.
static TensorType findCommonType(TensorType lhs, TensorType rhs) {
  if (!lhs.hasRank() || lhs.getRank() != rhs.getRank())
    return UnrankedTensorType::get(lhs.getElementType());
  SmallVector<int64_t> shape(lhs.getShape());
  for (auto [size, other] : llvm::zip(shape, rhs.getShape()))
    size = size == other ? size : ShapedType::kDynamic;
  return lhs.clone(shape);
}

void addNodeShapes(ModuleOp module) {
  if (module.getOps<dfg::GraphOp>().empty())
    return;
  // Raising moves and copies nodes, so each carries the number of its original.
  constexpr StringLiteral kOriginalAttr = "_original";
  SmallVector<dfg::NodeOp> originals;
  module.walk([&](dfg::NodeOp node) { originals.push_back(node); });
  OwningOpRef<ModuleOp> copy = module.clone();
  Builder builder(module);
  int64_t count = 0;
  copy->walk([&](dfg::NodeOp node) {
    NamedAttrList attributes(node.getNodeAttrs());
    attributes.set(kOriginalAttr, builder.getI64IntegerAttr(count++));
    node.setNodeAttrsAttr(attributes.getDictionary(module.getContext()));
  });

  DenseMap<Value, TensorType> found;
  auto note = [&](OpResult result, RankedTensorType type) {
    auto number =
        cast<dfg::NodeOp>(result.getOwner()).getNodeAttrs().getAs<IntegerAttr>(kOriginalAttr);
    ValueRange outputs = number ? originals[number.getInt()].getOutputs() : ValueRange();
    if (result.getResultNumber() >= outputs.size())
      return;
    TensorType &common = found[outputs[result.getResultNumber()]];
    common = common ? findCommonType(common, type) : TensorType(type);
  };
  copy->walk([&](dfg::NodeOp node) {
    if (llvm::is_contained({"Placeholder", "PlaceholderV2"}, node.getOpType()) &&
        node.getOutputs().size() == 1)
      feedStatedTensor(node->getResult(0), note);
  });
  for (auto graph : copy->getOps<dfg::GraphOp>())
    if (graph.isPublic())
      fetchEverything(graph);

  ScopedDiagnosticHandler silence(module.getContext(), [](Diagnostic &) {});
  module.getContext()->loadDialect<func::FuncDialect>();
  PassManager passes(module.getContext());
  passes.addPass(dfg::createRaiseControlFlow());
  if (succeeded(passes.run(*copy)))
    expandForTypes(*copy, note);
  for (auto [result, type] : found)
    result.setType(type);
}

} // namespace headrace::ops
