#include "headrace/Driver/Listing.h"

#include "headrace/Dialect/DFG/IR/GraphWalk.h"
#include "headrace/Formats/Signatures.h"
#include "headrace/OpLibrary/Registry.h"

#include <map>

namespace headrace {

using dfg::NodeOp;
using Port = ModelSignature::Port;

static std::string describe(TensorType type) {
  std::string shape = " of any shape";
  if (type.hasRank())
    shape = " " + toString(toShape(type.getShape()));
  return dfg::getTypeName(type.getElementType()) + shape;
}

/// The type of a tensor, with the shape that the file states for it.
static TensorType getStatedType(OpResult tensor) {
  auto type = cast<TensorType>(tensor.getType());
  std::optional<SmallVector<int64_t>> shape = dfg::getStatedShape(tensor);
  return shape ? cast<TensorType>(type.clone(*shape)) : type;
}

namespace {

class Lister {
public:
  Lister(ModuleOp module, dfg::GraphOp graph, raw_ostream &out)
      : symbols(module), graph(graph), out(out), table(graph) {}

  /// `signature` has no key and no ports if the model has none.
  Error list(const ModelSignature &signature, const dfg::Boundary &boundary) {
    SmallVector<Port> inputs, outputs;
    for (const dfg::Feed &feed : boundary.feeds)
      if (Error error = findNamed(feed.name, signature.inputs).moveInto(inputs.emplace_back()))
        return error;
    for (StringRef name : boundary.fetches)
      if (Error error = findNamed(name, signature.outputs).moveInto(outputs.emplace_back()))
        return error;
    for (const Port &port : signature.inputs)
      if (!findPort(inputs, port.key))
        inputs.push_back(port);
    if (outputs.empty())
      outputs = signature.outputs;
    if (outputs.empty() && signature.key.empty())
      for (StringRef name : dfg::findDefaultOutputs(graph))
        if (Error error = findNamed(name, {}).moveInto(outputs.emplace_back()))
          return error;

    SmallVector<NodeOp> needed = findNeeded(inputs, outputs);
    for (NodeOp node : needed)
      if (node->getParentOp() == graph && node.getOpType().starts_with("Placeholder") &&
          !node.getOutputs().empty())
        inputs.push_back(toPort(node.getNodeName(), node->getOpResult(0)));

    StringRef indent = signature.key.empty() ? "" : "  ";
    if (!signature.key.empty())
      out << "signature " << signature.key << '\n';
    for (const Port &port : inputs)
      print(indent + "input  ", port);
    for (const Port &port : outputs)
      print(indent + "output ", port);
    printProblems(indent, needed);
    return Error::success();
  }

  void listVariables() {
    for (auto [name, type] : variables)
      out << "variable " << name << ": " << describe(type) << '\n';
  }

private:
  static Port toPort(StringRef name, OpResult tensor) {
    return {name, name, getStatedType(tensor)};
  }

  /// A node's control edge, if it lacks that output.
  OpResult findTensor(StringRef tensor) const {
    tensor.consume_front("^");
    auto [node, port] = table.locate(tensor);
    return node && port < node->getNumResults() ? node->getOpResult(port) : OpResult();
  }

  Expected<Port> findNamed(StringRef name, ArrayRef<Port> ports) const {
    if (const Port *port = findPort(ports, name))
      return *port;
    OpResult tensor = findTensor(name);
    if (!tensor)
      return makeError("the graph has no tensor '" + name + "'");
    return isa<TensorType>(tensor.getType()) ? toPort(name, tensor) : Port{name, name};
  }

  /// The nodes between the inputs and the outputs, and those of the functions that they call.
  SmallVector<NodeOp> findNeeded(ArrayRef<Port> inputs, ArrayRef<Port> outputs) {
    DenseSet<Value> fed;
    for (const Port &port : inputs)
      fed.insert(findTensor(port.tensor));
    SetVector<Operation *> needed;
    auto follow = [&](Value edge) {
      if (edge && !fed.contains(edge) && isa<NodeOp>(edge.getDefiningOp()))
        needed.insert(edge.getDefiningOp());
    };
    AttrTypeWalker callees;
    callees.addWalk([&](FlatSymbolRefAttr callee) {
      if (auto function = symbols.lookup<dfg::GraphOp>(callee.getAttr());
          function && function.isPrivate())
        for (Operation *root : dfg::findRoots(function))
          if (isa<NodeOp>(root))
            needed.insert(root);
    });
    for (const Port &port : outputs)
      follow(findTensor(port.tensor));
    SmallVector<NodeOp> found;
    while (found.size() < needed.size()) {
      NodeOp node = found.emplace_back(cast<NodeOp>(needed[found.size()]));
      llvm::for_each(node.getEdges(), follow);
      callees.walk(node.getNodeAttrs());
      if (StringRef name = dfg::getVariableName(node); !name.empty())
        noteVariable(name, node);
    }
    return found;
  }

  void noteVariable(StringRef name, NodeOp node) {
    auto element = node.getNodeAttrs().getAs<TypeAttr>("dtype");
    if (!element || !TensorType::isValidElementType(element.getValue()))
      return;
    TensorType &type = variables[name] = UnrankedTensorType::get(element.getValue());
    if (auto shape = node.getNodeAttrs().getAs<DenseI64ArrayAttr>("shape"))
      type = type.clone(llvm::map_to_vector(
          shape.asArrayRef(), [](int64_t size) { return size < 0 ? ShapedType::kDynamic : size; }));
  }

  void print(const Twine &role, const Port &port) {
    out << role << port.key;
    if (port.tensor.empty())
      out << ": a sparse or composite tensor";
    else if (port.type)
      out << ": " << describe(port.type);
    if (!port.tensor.empty() && port.tensor != port.key)
      out << " (" << port.tensor << ")";
    out << '\n';
  }

  void printProblems(StringRef indent, ArrayRef<NodeOp> needed) {
    std::map<StringRef, SmallVector<StringRef>> missing;
    for (NodeOp node : needed) {
      if (std::optional<StringRef> error = node.getError())
        out << indent << "damaged node '" << node.getNodeName() << "': " << *error << '\n';
      else if (!ops::Registry::get().find(node.getOpType()) &&
               !llvm::is_contained({"_Arg", "_Retval", "_ControlRetval"}, node.getOpType()))
        missing[node.getOpType()].push_back(node.getNodeName());
    }
    for (const auto &[op, names] : missing) {
      out << indent << "unsupported op " << op << ": node '" << names.front() << "'";
      if (names.size() > 1)
        out << " and " << names.size() - 1 << " more";
      out << '\n';
    }
    if (missing.empty())
      out << indent << "no unsupported ops\n";
  }

  SymbolTable symbols;
  dfg::GraphOp graph;
  raw_ostream &out;
  dfg::TensorTable table;
  std::map<StringRef, TensorType> variables;
};

} // namespace

Error listModel(ModuleOp module, ArrayRef<std::string> keys, const dfg::Boundary &boundary,
                raw_ostream &out) {
  auto graphs = llvm::filter_to_vector(module.getOps<dfg::GraphOp>(),
                                       [](dfg::GraphOp graph) { return graph.isPublic(); });
  if (graphs.size() != 1 || !graphs.front().getOps<dfg::FetchOp>().empty())
    return makeError("--list needs one graph that is not pruned yet");
  std::vector<ModelSignature> all = getSignatures(module), chosen;
  auto known = llvm::map_to_vector(all, [](const ModelSignature &each) { return each.key; });
  if (all.empty() && !keys.empty())
    return makeError("the model has no signatures");
  auto choose = [&](Expected<size_t> position) {
    if (position)
      chosen.push_back(all[*position]);
    return position.takeError();
  };
  for (const std::string &key : keys)
    if (Error error = choose(chooseSignature(known, key)))
      return error;
  if (keys.empty() && boundary.feeds.empty() && boundary.fetches.empty())
    chosen = all;
  else if (keys.empty())
    llvm::consumeError(choose(chooseSignature(known, "")));
  if (chosen.empty())
    chosen.emplace_back();

  Lister lister(module, graphs.front(), out);
  for (const ModelSignature &signature : chosen)
    if (Error error = lister.list(signature, boundary))
      return error;
  lister.listVariables();
  return Error::success();
}

} // namespace headrace
