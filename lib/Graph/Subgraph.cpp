#include "headrace/Graph/Subgraph.h"

#include "Translator.h"
#include "mlir/IR/TypeUtilities.h"

namespace headrace::graph {

using dfg::GraphOp;
using dfg::NodeOp;

Type Translator::translate(Type type) {
  if (Type known = types.lookup(type))
    return known;
  Type copy;
  if (auto ranked = dyn_cast<RankedTensorType>(type))
    copy = RankedTensorType::get(ranked.getShape(), translate(ranked.getElementType()));
  else if (auto unranked = dyn_cast<UnrankedTensorType>(type))
    copy = UnrankedTensorType::get(translate(unranked.getElementType()));
  else
    copy = dfg::getTypeByName(builder.getContext(), dfg::getTypeName(type));
  return types[type] = copy;
}

Attribute Translator::translate(Attribute attribute) {
  if (!attribute)
    return {};
  if (Attribute known = attributes.lookup(attribute))
    return known;
  Attribute copy = convert(attribute);
  return attributes[attribute] = copy;
}

Attribute Translator::convertElements(ElementsAttr value) {
  auto type = cast<ShapedType>(translate(value.getType()));
  if (auto strings = dyn_cast<DenseStringElementsAttr>(value))
    return DenseStringElementsAttr::get(type, strings.getRawStringData());
  if (auto dense = dyn_cast<DenseElementsAttr>(value))
    return DenseElementsAttr::getFromRawBuffer(type, dense.getRawData());
  auto resource = cast<DenseResourceElementsAttr>(value);
  size_t alignment = resource.getRawHandle().getBlob()->getDataAlignment();
  return DenseResourceElementsAttr::get(
      type, resource.getRawHandle().getKey(),
      sharesWeights ? UnmanagedAsmResourceBlob::allocateWithAlign(resource.getData(), alignment)
                    : HeapAsmResourceBlob::allocateAndCopyWithAlign(resource.getData(), alignment));
}

Attribute Translator::convert(Attribute attribute) {
  return llvm::TypeSwitch<Attribute, Attribute>(attribute)
      .Case([&](StringAttr text) { return builder.getStringAttr(text.getValue()); })
      .Case([&](IntegerAttr number) {
        return builder.getIntegerAttr(translate(number.getType()), number.getValue());
      })
      .Case([&](FloatAttr number) {
        return builder.getFloatAttr(translate(number.getType()), number.getValue());
      })
      .Case([&](TypeAttr type) { return TypeAttr::get(translate(type.getValue())); })
      .Case([&](DenseI64ArrayAttr shape) { return builder.getDenseI64ArrayAttr(shape); })
      .Case([&](ElementsAttr value) { return convertElements(value); })
      .Case([&](ArrayAttr items) {
        return builder.getArrayAttr(
            llvm::map_to_vector(items, [&](Attribute item) { return translate(item); }));
      })
      .Case([&](DictionaryAttr entries) {
        return builder.getDictionaryAttr(llvm::map_to_vector(entries, [&](NamedAttribute entry) {
          return builder.getNamedAttr(entry.getName().getValue(), translate(entry.getValue()));
        }));
      })
      .Case([&](FlatSymbolRefAttr function) {
        auto [source, copy] = declare(function.getValue());
        if (source)
          unfilled.emplace_back(source, copy);
        return FlatSymbolRefAttr::get(builder.getContext(),
                                      source ? copy.getSymName() : function.getValue());
      })
      // What is left is the mark of an unknown shape.
      .Default([&](Attribute) { return builder.getUnitAttr(); });
}

DictionaryAttr Translator::translateAttributes(NodeOp node) {
  auto copied = cast<DictionaryAttr>(translate(node.getNodeAttrs()));
  if (!node.getOpType().starts_with("PyFunc"))
    return copied;
  // Only the user knows the shapes of a callback's results, and tells them after making the node.
  SmallVector<Attribute> shapes;
  for (Type type : node.getOutputs().getTypes()) {
    auto ranked = dyn_cast<RankedTensorType>(type);
    shapes.push_back(
        ranked ? Attribute(builder.getDenseI64ArrayAttr(llvm::map_to_vector(
                     ranked.getShape(), [](int64_t size) { return std::max<int64_t>(size, -1); })))
               : builder.getUnitAttr());
  }
  NamedAttrList all(copied);
  all.set("_output_shapes", builder.getArrayAttr(shapes));
  return all.getDictionary(builder.getContext());
}

void Translator::copyNodes(ArrayRef<NodeOp> nodes, GraphOp graph, DenseMap<Value, Value> &edges) {
  builder.setInsertionPointToEnd(&graph.getNodes().front());
  auto text = [&](StringAttr value) { return cast_if_present<StringAttr>(translate(value)); };
  SmallVector<NodeOp> copies;
  for (NodeOp node : nodes) {
    // The shapes are found again, for the sizes of the feeds.
    auto results = llvm::map_to_vector(node.getOutputs(), [&](Value output) -> Type {
      return UnrankedTensorType::get(translate(getElementTypeOrSelf(output)));
    });
    StringAttr name = text(node.getNodeNameAttr());
    NodeOp copy = copies.emplace_back(
        NodeOp::create(builder, NameLoc::get(name), results, builder.getType<dfg::ControlType>(),
                       ValueRange(), name, text(node.getOpTypeAttr()), translateAttributes(node),
                       text(node.getDeviceAttr()), text(node.getErrorAttr())));
    for (auto [result, copied] : llvm::zip(node->getResults(), copy->getResults()))
      edges.try_emplace(result, copied);
  }
  for (auto [node, copy] : llvm::zip(nodes, copies)) {
    SmallVector<Value> operands;
    for (Value edge : node->getOperands())
      if (Value copied = edges.lookup(edge))
        operands.push_back(copied);
    copy->setOperands(operands);
  }
}

void Translator::copyFunctions() {
  while (!unfilled.empty()) {
    auto [source, copy] = unfilled.pop_back_val();
    DenseMap<Value, Value> edges;
    copyNodes(llvm::to_vector(source.getOps<NodeOp>()), copy, edges);
  }
}

static bool isPlaceholder(NodeOp node) {
  return node.getOpType() == "Placeholder" || node.getOpType() == "PlaceholderV2";
}

/// Fills in the nodes, and returns the tensors of `known` that they or the fetches read.
static Expected<SetVector<Value>> findNodes(Subgraph &subgraph, const DenseSet<Value> &known,
                                            const DenseSet<Operation *> &done) {
  SetVector<Value> used;
  DenseSet<Operation *> seen;
  SmallVector<std::pair<NodeOp, unsigned>> path;
  auto follow = [&](Value edge) {
    auto node = edge.getDefiningOp<NodeOp>();
    bool isControl = edge == node.getControl();
    if (known.contains(edge))
      used.insert(edge);
    // A fed placeholder counts as done. Any other node still runs for those that wait for it.
    else if (isControl &&
             (done.contains(node) || (isPlaceholder(node) && known.contains(node->getResult(0)))))
      return;
    else if (seen.insert(node).second)
      path.emplace_back(node, 0);
  };
  SmallVector<Value> roots(subgraph.request.fetches);
  for (NodeOp target : subgraph.request.targets)
    roots.push_back(target.getControl());
  for (Value root : roots) {
    follow(root);
    while (!path.empty()) {
      auto [node, next] = path.back();
      if (path.back().second++ < node->getNumOperands()) {
        follow(node->getOperand(next));
        continue;
      }
      if (isPlaceholder(node)) {
        auto type = cast<ShapedType>(node->getResult(0).getType());
        return makeError(
            Status::InvalidArgument,
            "node '" + node.getNodeName() + "' (Placeholder): you must feed a value of type " +
                dfg::getTypeName(type.getElementType()) + " and shape " + describeShape(type));
      }
      subgraph.nodes.push_back(node);
      path.pop_back();
    }
  }
  return used;
}

Expected<Subgraph> Subgraph::find(Request request) {
  Subgraph subgraph{std::move(request)};
  DenseSet<Value> fed;
  for (Value feed : subgraph.request.feeds)
    if (!fed.insert(feed).second)
      return makeError(Status::WrongValue, "tensor '" + getTensorName(feed) + "' is fed twice");
  Expected<SetVector<Value>> used = findNodes(subgraph, fed, {});
  if (!used)
    return used.takeError();
  for (Value feed : subgraph.request.feeds)
    subgraph.isFeedUsed.push_back(used->contains(feed));
  return subgraph;
}

Expected<Subgraph> Subgraph::findRest(Request request, const DenseSet<Value> &known,
                                      const DenseSet<Operation *> &done) {
  Subgraph subgraph{std::move(request)};
  Expected<SetVector<Value>> used = findNodes(subgraph, known, done);
  if (!used)
    return used.takeError();
  subgraph.request.feeds = llvm::to_vector(*used);
  subgraph.isFeedUsed.assign(used->size(), true);
  return subgraph;
}

struct ModuleCopier::State {
  State(Library &library, MLIRContext *context)
      : module(ModuleOp::create(UnknownLoc::get(context))),
        translator(context, /*sharesWeights=*/true, [this, &library](StringRef name) {
          GraphOp source = library.findFunction(name);
          return std::pair(source, source ? addGraph(name, source) : GraphOp());
        }) {}

  GraphOp addGraph(StringRef name, GraphOp like) {
    auto builder = OpBuilder::atBlockEnd(module->getBody());
    auto graph = GraphOp::create(builder, module->getLoc(), name, like.getProducer(), StringAttr());
    graph.setVisibility(like.getVisibility());
    graph.getNodes().emplaceBlock();
    return graph;
  }

  OwningOpRef<ModuleOp> module;
  Translator translator;
};

ModuleCopier::ModuleCopier(Library &library, MLIRContext *context) {
  context->loadDialect<dfg::DfgDialect>();
  state = std::make_unique<State>(library, context);
}

ModuleCopier::~ModuleCopier() = default;

void ModuleCopier::addEntry(StringRef name, const Subgraph &subgraph, ArrayRef<dfg::Feed> feeds) {
  const Request &request = subgraph.request;
  Operation *member =
      request.fetches.empty() ? request.targets.front() : request.fetches.front().getDefiningOp();
  GraphOp graph = state->addGraph(name, member->getParentOfType<GraphOp>());
  graph.setPublic();
  auto builder = OpBuilder::atBlockEnd(&graph.getNodes().front());
  Location loc = graph.getLoc();

  DenseMap<Value, Value> edges;
  for (auto [tensor, isUsed] : llvm::zip(request.feeds, subgraph.isFeedUsed)) {
    if (!isUsed)
      continue;
    const dfg::Feed &feed = feeds.consume_front();
    Type element = state->translator.translate(getElementTypeOrSelf(tensor));
    edges[tensor] = dfg::FeedOp::create(
        builder, loc, RankedTensorType::get(*feed.shape, element), builder.getStringAttr(feed.name),
        builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(feed.symbols)));
  }
  // Collectives are issued in the order of their creation.
  SmallVector<NodeOp> nodes = subgraph.nodes;
  llvm::sort(nodes, [](NodeOp a, NodeOp b) { return a->isBeforeInBlock(b); });
  state->translator.copyNodes(nodes, graph, edges);
  for (Value tensor : request.fetches)
    dfg::FetchOp::create(builder, loc, getTensorName(tensor), edges.at(tensor));
  for (NodeOp target : request.targets)
    if (Value control = edges.lookup(target.getControl()))
      dfg::FetchOp::create(builder, loc, ("^" + target.getNodeName()).str(), control);
}

void ModuleCopier::addWhole(const Graph &graph) {
  GraphOp copy = state->addGraph("main", graph.getOp());
  copy.setPublic();
  DenseMap<Value, Value> edges;
  state->translator.copyNodes(graph.getNodes(), copy, edges);
}

OwningOpRef<ModuleOp> ModuleCopier::finish() {
  state->translator.copyFunctions();
  return std::move(state->module);
}

} // namespace headrace::graph
