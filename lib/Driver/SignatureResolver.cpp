#include "SignatureResolver.h"

#include "mlir/IR/TypeUtilities.h"

namespace headrace {

using Port = ModelSignature::Port;

namespace {

/// Rewrites a boundary in terms of tensors, and fills in what the signature says.
class SignatureResolver {
public:
  SignatureResolver(dfg::GraphOp graph, const ModelSignature &signature, PreparedEntry &prepared)
      : graph(graph), signature(signature), prepared(prepared) {
    for (auto node : graph.getOps<dfg::NodeOp>())
      nodes.try_emplace(node.getNodeName(), node);
  }

  LogicalResult prune(dfg::Boundary boundary) {
    bool isWhole = boundary.fetches.empty();
    if (isWhole && failed(addDefaultFetches(boundary)))
      return failure();
    for (std::string &fetch : boundary.fetches)
      if (failed(resolve(fetch, signature.outputs, outputNames, prepared.outputAliases)))
        return failure();
    isWhole &= llvm::all_of(boundary.feeds, [&](const dfg::Feed &feed) {
      return findPort(signature.inputs, feed.name);
    });
    if (failed(addMissingFeeds(boundary, isWhole)))
      return failure();
    for (dfg::Feed &feed : boundary.feeds)
      if (failed(applyShape(feed)) ||
          failed(resolve(feed.name, signature.inputs, inputNames, prepared.inputAliases)))
        return failure();
    if (failed(dfg::prune(graph, boundary)))
      return failure();

    // Pruning keeps the order, and only drops control fetches and adds feeds at the end.
    for (auto [feed, name] : llvm::zip(graph.getOps<dfg::FeedOp>(), inputNames))
      feed.setTensorName(name);
    const std::string *name = outputNames.begin();
    for (auto fetch : graph.getOps<dfg::FetchOp>())
      if (!isa<dfg::ControlType>(fetch.getValue().getType()))
        fetch.setTensorName(*name++);
    return success();
  }

private:
  InFlightDiagnostic emitPortError(const Port &port) {
    return emitError(graph.getLoc(), "signature '") << signature.key << "': '" << port.key << "' ";
  }

  Value findTensor(StringRef tensor) const {
    bool isControl = tensor.consume_front("^");
    auto [name, port] = dfg::splitTensorName(tensor);
    dfg::NodeOp node = nodes.lookup(name);
    if (node && isControl)
      return node.getControl();
    return node && port < node.getOutputs().size() ? node.getOutputs()[port] : Value();
  }

  LogicalResult addDefaultFetches(dfg::Boundary &boundary) {
    for (const Port &port : signature.outputs)
      boundary.fetches.push_back(port.key.str());
    if (!boundary.fetches.empty())
      return success();
    return emitError(graph.getLoc(), "signature '") << signature.key << "' has no outputs";
  }

  LogicalResult resolve(std::string &name, ArrayRef<Port> ports, SmallVector<std::string> &spelled,
                        llvm::StringMap<std::string> &aliases) {
    const Port *port = findPort(ports, name);
    if (port && port->tensor.empty())
      return emitPortError(*port) << "is a sparse or composite tensor, which is not supported";
    // A signature may name a node that has no result, to have it run.
    if (port && &spelled == &outputNames && !findTensor(port->tensor) &&
        nodes.contains(port->tensor))
      name = "^" + port->tensor.str();
    if (name.starts_with('^'))
      return success();
    if (!port && !nodes.contains(dfg::splitTensorName(name).first))
      return emitError(graph.getLoc(), "'")
             << name << "' is not a node of the graph, nor one of the keys of signature '"
             << signature.key << "': "
             << llvm::join(llvm::map_range(ports, [](const Port &each) { return each.key; }), ", ");
    spelled.push_back(name);
    if (port) {
      aliases[name] = name == port->key ? port->tensor : port->key;
      name = port->tensor;
    }
    return success();
  }

  /// The tensors that the fetches need, up to and including those of `stops`.
  DenseSet<Value> findNeeded(const dfg::Boundary &boundary, const DenseSet<Value> &stops) const {
    SetVector<Value> needed;
    for (const std::string &fetch : boundary.fetches)
      if (Value tensor = findTensor(fetch))
        needed.insert(tensor);
    DenseSet<Operation *> visited;
    for (size_t next = 0; next < needed.size(); ++next)
      if (Operation *node = needed[next].getDefiningOp();
          !stops.contains(needed[next]) && visited.insert(node).second)
        needed.insert_range(node->getOperands());
    return {needed.begin(), needed.end()};
  }

  /// A whole signature keeps even the inputs that it ignores, so that its callers can rely on them.
  LogicalResult addMissingFeeds(dfg::Boundary &boundary, bool isWhole) {
    DenseSet<Value> fed;
    for (const dfg::Feed &feed : boundary.feeds) {
      const Port *port = findPort(signature.inputs, feed.name);
      fed.insert(findTensor(port ? port->tensor : StringRef(feed.name)));
    }
    DenseSet<Value> stops = fed;
    for (const Port &port : signature.inputs)
      stops.insert(findTensor(port.tensor));
    DenseSet<Value> needed = findNeeded(boundary, stops);
    for (const Port &port : signature.inputs) {
      Value tensor = findTensor(port.tensor);
      if (!tensor || !fed.insert(tensor).second)
        continue;
      if (boundary.feedPlaceholders) {
        if (needed.contains(tensor) ||
            (isWhole && port.type.hasRank() && dfg::isElementType(port.type.getElementType())))
          boundary.feeds.push_back({port.key.str()});
      } else if (needed.contains(tensor) &&
                 tensor.getDefiningOp<dfg::NodeOp>().getOpType() == "Placeholder") {
        return emitPortError(port) << "is an input that the outputs need, but it is not given";
      }
    }
    return success();
  }

  LogicalResult applyShape(dfg::Feed &feed) {
    const Port *port = findPort(signature.inputs, feed.name);
    Value tensor = port ? findTensor(port->tensor) : Value();
    if (!tensor)
      return success();
    if (feed.elementType.empty() && dfg::getTypeName(getElementTypeOrSelf(tensor)) == "unknown")
      feed.elementType = dfg::getTypeName(port->type.getElementType());
    if (port->type.hasRank() && !feed.shape) {
      feed.shape = llvm::to_vector(port->type.getShape());
      auto own =
          tensor.getDefiningOp<dfg::NodeOp>().getNodeAttrs().getAs<DenseI64ArrayAttr>("shape");
      if (own && own.size() == port->type.getRank())
        for (auto [size, known] : llvm::zip(*feed.shape, own.asArrayRef()))
          size = ShapedType::isDynamic(size) && known >= 0 ? known : size;
      feed.symbols.resize(llvm::count_if(*feed.shape, ShapedType::isDynamic));
    }
    if (!feed.shape)
      return success();
    if (port->type.hasRank() && failed(verifyCompatibleShape(*feed.shape, port->type.getShape())))
      return emitPortError(*port) << "has shape " << toString(toShape(port->type.getShape()))
                                  << ", but got " << toString(toShape(*feed.shape));
    nameOpenSizes(feed, port->key);
    return success();
  }

  dfg::GraphOp graph;
  const ModelSignature &signature;
  PreparedEntry &prepared;
  llvm::StringMap<dfg::NodeOp> nodes;
  SmallVector<std::string> inputNames, outputNames;
};

} // namespace

LogicalResult pruneBySignature(dfg::GraphOp graph, const ModelSignature &signature,
                               const dfg::Boundary &boundary, PreparedEntry &prepared) {
  return SignatureResolver(graph, signature, prepared).prune(boundary);
}

} // namespace headrace
