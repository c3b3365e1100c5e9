#include "headrace/Dialect/DFG/Transforms/Prune.h"

#include "headrace/Dialect/DFG/IR/GraphWalk.h"
#include "headrace/Dialect/DFG/Transforms/Passes.h"
#include "mlir/IR/TypeUtilities.h"

namespace headrace::dfg {

#define GEN_PASS_DEF_PRUNE
#include "headrace/Dialect/DFG/Transforms/Passes.h.inc"

static bool isPlaceholder(NodeOp node) {
  return node.getOpType() == "Placeholder" || node.getOpType() == "PlaceholderV2";
}

/// A list of strings, in which anything else counts as an empty one.
static SmallVector<StringRef> toStrings(Attribute list) {
  auto items = dyn_cast_if_present<ArrayAttr>(list);
  return llvm::map_to_vector(items ? items.getValue() : ArrayRef<Attribute>(), [](Attribute item) {
    return isa<StringAttr>(item) ? cast<StringAttr>(item).getValue() : StringRef();
  });
}

SmallVector<StringRef> findDefaultOutputs(GraphOp graph) {
  SmallVector<StringRef> names = toStrings(graph->getAttr(kOutputsAttr));
  if (!names.empty())
    return names;
  for (NodeOp node : graph.getOps<NodeOp>())
    if (node->use_empty() && !node.getOutputs().empty() && !isPlaceholder(node) &&
        (node.getOpType() != "Const" || llvm::hasSingleElement(graph.getOps<NodeOp>())))
      names.push_back(node.getNodeName());
  return names;
}

TensorTable::TensorTable(GraphOp graph) {
  for (NodeOp node : graph.getOps<NodeOp>()) {
    nodes.try_emplace(node.getNodeName(), node);
    for (auto [port, name] : llvm::enumerate(toStrings(node.getNodeAttrs().get(kTensorNamesAttr))))
      tensors.try_emplace(name, node, port);
  }
}

std::pair<NodeOp, unsigned> TensorTable::locate(StringRef tensor) const {
  auto [name, port] = splitTensorName(tensor);
  for (StringRef spelling : {tensor, port == 0 ? name : tensor})
    if (auto found = tensors.find(spelling); found != tensors.end() && !spelling.empty())
      return found->second;
  return {nodes.lookup(name), port};
}

std::optional<SmallVector<int64_t>> getStatedShape(OpResult tensor) {
  auto node = cast<NodeOp>(tensor.getOwner());
  DictionaryAttr attributes = node.getNodeAttrs();
  if (auto value = attributes.getAs<ElementsAttr>("value"); value && node.getOpType() == "Const")
    return llvm::to_vector(value.getShapedType().getShape());
  Attribute stated;
  if (node.getOpType().starts_with("Placeholder"))
    stated = attributes.get("shape");
  else if (auto all = attributes.getAs<ArrayAttr>("_output_shapes");
           all && tensor.getResultNumber() < all.size())
    stated = all[tensor.getResultNumber()];
  auto sizes = dyn_cast_if_present<DenseI64ArrayAttr>(stated);
  if (!sizes)
    return std::nullopt;
  return llvm::map_to_vector(sizes.asArrayRef(),
                             [](int64_t size) { return size < 0 ? ShapedType::kDynamic : size; });
}

namespace {

class Pruner {
public:
  explicit Pruner(GraphOp graph)
      : graph(graph), builder(OpBuilder::atBlockEnd(&graph.getNodes().front())), table(graph) {}

  LogicalResult run(const Boundary &boundary) {
    allowsUnknownRanks = boundary.allowsUnknownRanks;
    SmallVector<std::string> fetches = boundary.fetches;
    if (fetches.empty() && graph.getOps<FetchOp>().empty()) {
      for (StringRef name : findDefaultOutputs(graph))
        fetches.push_back(name.str());
      if (fetches.empty())
        return emitError(graph.getLoc(), "the graph has no node to take as an output; name one");
    }
    // Fetches come first, so that fetching a fed tensor gives the feed.
    for (const std::string &name : fetches) {
      Value tensor = find(name, "output");
      if (!tensor)
        return failure();
      FetchOp::create(builder, graph.getLoc(), name, tensor);
    }
    for (const Feed &feed : boundary.feeds) {
      auto tensor = cast_if_present<OpResult>(find(feed.name, "input"));
      if (!tensor)
        return failure();
      if (Error error = cut(tensor, feed))
        return cast<NodeOp>(tensor.getOwner()).emitNodeError() << llvm::toString(std::move(error));
    }

    // A placeholder that cannot be fed is an error only if the expansion comes to need it.
    eraseUnneededNodes(graph);
    for (NodeOp node : graph.getOps<NodeOp>()) {
      if (!boundary.feedPlaceholders || !isPlaceholder(node) || node.getError())
        continue;
      if (Error error = cut(node->getOpResult(0), {node.getNodeName().str()}))
        node.setError(llvm::toString(std::move(error)));
    }
    eraseUnneededNodes(graph);
    graph->removeAttr(kOutputsAttr);
    return success();
  }

private:
  std::string suggestName(StringRef wanted) {
    StringRef best;
    unsigned limit = 3;
    for (NodeOp node : graph.getOps<NodeOp>()) {
      StringRef name = node.getNodeName();
      unsigned distance =
          name.rsplit('/').second == wanted ? 1 : name.edit_distance_insensitive(wanted, true, 3);
      if (distance < limit)
        std::tie(best, limit) = std::pair(name, distance);
    }
    return best.empty() ? "" : ("; did you mean '" + best + "'?").str();
  }

  Value find(StringRef tensorName, StringRef role) {
    StringRef spelled = tensorName;
    bool isControl = role == "output" && spelled.consume_front("^");
    auto [node, port] = table.locate(spelled);
    if (!node) {
      StringRef name = splitTensorName(spelled).first;
      emitError(graph.getLoc()) << role << " '" << tensorName << "': the graph has no node named '"
                                << name << "'" << suggestName(name);
      return {};
    }
    if (isControl)
      return node.getControl();
    if (port < node.getOutputs().size())
      return node.getOutputs()[port];
    node.emitNodeError() << "'" << tensorName << "' does not exist: the node has "
                         << node.getOutputs().size() << " outputs";
    return {};
  }

  /// Gives each unnamed dynamic dimension a symbol of its own.
  ArrayAttr nameSymbols(NodeOp node, const Feed &feed, ArrayRef<int64_t> shape) {
    SmallVector<StringRef> stated = toStrings(node.getNodeAttrs().get(kSizeNamesAttr));
    SmallVector<Attribute> names;
    for (auto [axis, size] : llvm::enumerate(shape)) {
      if (ShapedType::isStatic(size))
        continue;
      std::string name = feed.shape ? feed.symbols[names.size()] : "";
      if (name.empty() && axis < stated.size())
        name = stated[axis];
      if (name.empty())
        name = llvm::formatv("{0}_dim{1}", StringRef(feed.name).rsplit(":0").first, axis);
      names.push_back(builder.getStringAttr(name));
    }
    return builder.getArrayAttr(names);
  }

  Error cut(OpResult tensor, const Feed &feed) {
    auto node = cast<NodeOp>(tensor.getOwner());
    if (isPlaceholder(node) && node.getError() && node.getNodeAttrs().contains(kTensorNamesAttr))
      return makeError(*node.getError());
    if (!fed.insert(tensor).second)
      return makeError("'" + feed.name + "' is given twice");

    Type stated = cast<TensorType>(tensor.getType()).getElementType();
    Type element =
        feed.elementType.empty() ? stated : getTypeByName(graph.getContext(), feed.elementType);
    if (element != stated && getTypeName(stated) != "unknown")
      return makeError("expected an input of type " + getTypeName(stated) + ", got " +
                       getTypeName(element));
    if (!isElementType(element))
      return makeError("an input of type " + getTypeName(element) +
                       " is not supported; give a later tensor as the input");

    std::optional<SmallVector<int64_t>> statedShape = getStatedShape(tensor);
    bool hasRank = feed.shape || statedShape;
    if (!hasRank && allowsUnknownRanks)
      statedShape.emplace();
    else if (!hasRank)
      return makeError("the model does not state this input's shape; give it, as in '" + feed.name +
                       "=1x28x28'");
    SmallVector<int64_t> shape = feed.shape ? *feed.shape : *statedShape;
    if (statedShape && failed(verifyCompatibleShape(shape, *statedShape)))
      return makeError("expected an input of shape " + toString(toShape(*statedShape)) + ", got " +
                       toString(toShape(shape)));
    if (!isWithinLimits(shape))
      return makeError("an input may have at most 32 dimensions and 2^40 elements");

    Location loc = node.getLoc();
    tensor.replaceAllUsesWith(FeedOp::create(builder, loc, RankedTensorType::get(shape, element),
                                             builder.getStringAttr(feed.name),
                                             nameSymbols(node, feed, shape)));
    if (!hasRank)
      graph.getNodes().front().back().setAttr(kUnknownRankAttr, builder.getUnitAttr());
    // A fed placeholder counts as done. Any other node still runs for those that wait for it.
    while (isPlaceholder(node) && !node.getControl().use_empty()) {
      OpOperand &use = *node.getControl().use_begin();
      if (isa<FetchOp>(use.getOwner()))
        use.getOwner()->erase();
      else
        use.getOwner()->eraseOperand(use.getOperandNumber());
    }
    return Error::success();
  }

  GraphOp graph;
  OpBuilder builder;
  TensorTable table;
  DenseSet<Value> fed;
  bool allowsUnknownRanks = false;
};

struct Prune : impl::PruneBase<Prune> {
  using Base::Base;

  void runOnOperation() override {
    Boundary boundary{{}, llvm::to_vector(fetches), feedPlaceholders};
    for (const std::string &text : feeds) {
      Expected<Feed> feed = parseFeed(text);
      if (!feed) {
        emitError(getOperation().getLoc(), llvm::toString(feed.takeError()));
        return signalPassFailure();
      }
      boundary.feeds.push_back(std::move(*feed));
    }
    for (GraphOp graph : getOperation().getOps<GraphOp>())
      if (graph.isPublic() && failed(prune(graph, boundary)))
        return signalPassFailure();
  }
};

} // namespace

LogicalResult prune(GraphOp graph, const Boundary &boundary) { return Pruner(graph).run(boundary); }

} // namespace headrace::dfg
