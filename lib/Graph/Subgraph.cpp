#include "headrace/Graph/Subgraph.h"

#include "Translator.h"
#include "mlir/IR/TypeUtilities.h"

namespace headrace::graph {

using dfg::GraphOp;
using dfg::NodeOp;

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
