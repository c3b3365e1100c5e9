// The walk back through a graph's nodes. What each node's gradient is, dfg-differentiate works out
// when a step is compiled.
#include "headrace/Graph/Gradients.h"

#include "headrace/Dialect/DFG/IR/GraphWalk.h"
#include "headrace/OpLibrary/Plugins.h"
#include "headrace/OpLibrary/Registry.h"
#include "mlir/IR/TypeUtilities.h"

namespace headrace::graph {

using dfg::NodeOp;

static NodeOp getProducer(Value tensor) { return tensor.getDefiningOp<NodeOp>(); }

static bool isDifferentiable(Value tensor) {
  Type element = getElementTypeOrSelf(tensor);
  return element.isFloat() || dfg::getTypeName(element) == "variant";
}

static Error refuse(NodeOp node, const Twine &reason) {
  return makeError(Status::Unimplemented, "cannot differentiate node '" + node.getNodeName() +
                                              "' (" + node.getOpType() + "): " + reason);
}

namespace {

class Walk {
public:
  Walk(Graph &graph, const GradientRequest &request)
      : graph(graph), request(request), builder(graph.getContext()),
        inputs(llvm::from_range, request.inputs), stops(llvm::from_range, request.stops) {}

  Expected<SmallVector<Gradient>> run() {
    SetVector<Operation *> ancestors = findAncestors();
    for (Operation *node : ancestors)
      if (Error error = checkFunctions(cast<NodeOp>(node), /*isOnPath=*/false))
        return error;
    SmallVector<Operation *> path = findPath(ancestors);
    llvm::sort(path, [&](Operation *a, Operation *b) {
      return graph.getPosition(a) > graph.getPosition(b);
    });
    for (auto [output, seed] : llvm::zip(request.outputs, request.seeds))
      if (active.contains(output))
        terms[output].push_back(seed);
    for (Operation *node : path)
      if (Error error = goThrough(cast<NodeOp>(node)))
        return error;
    return llvm::map_to_vector(
        request.inputs, [&](Value input) { return Gradient{sum(input), rows.lookup(input)}; });
  }

private:
  bool hasCustomRule(NodeOp node) const {
    return node.getNodeAttrs().contains(kCustomRuleAttr) ||
           llvm::is_contained(request.customTypes, node.getOpType());
  }

  bool letsThrough(NodeOp node) const {
    const ops::OpEntry *entry = ops::Registry::get().find(node.getOpType());
    return hasCustomRule(node) || !entry ||
           !(entry->traits.stopsGradients || entry->traits.writesVariables);
  }

  /// The nodes that a gradient from the outputs could pass through.
  SetVector<Operation *> findAncestors() const {
    SetVector<Operation *> nodes;
    auto reach = [&](Value tensor) {
      if (isDifferentiable(tensor) && !stops.contains(tensor) && letsThrough(getProducer(tensor)))
        nodes.insert(getProducer(tensor));
    };
    llvm::for_each(request.outputs, reach);
    for (size_t next = 0; next < nodes.size(); ++next)
      llvm::for_each(cast<NodeOp>(nodes[next]).getInputs(), reach);
    return nodes;
  }

  /// Those of `ancestors` that depend on the inputs. Fills `active`.
  SmallVector<Operation *> findPath(const SetVector<Operation *> &ancestors) {
    active.insert_range(llvm::make_filter_range(request.inputs, isDifferentiable));
    for (size_t next = 0; next < active.size(); ++next)
      for (Operation *user : active[next].getUsers())
        if (ancestors.contains(user) && onPath.insert(user))
          active.insert_range(
              llvm::make_filter_range(cast<NodeOp>(user).getOutputs(), isDifferentiable));
    return llvm::to_vector(onPath);
  }

  /// A function is differentiated as core ops, which know neither the program's rules nor what a
  /// variable that the function changes held before.
  Error checkFunctions(NodeOp caller, bool isOnPath) const {
    SetVector<dfg::GraphOp> functions;
    auto addCallees = [&](NodeOp node) {
      node.getNodeAttrs().walk([&](FlatSymbolRefAttr name) {
        if (dfg::GraphOp function = graph.getLibrary()->findFunction(name.getValue()))
          functions.insert(function);
      });
    };
    addCallees(caller);
    for (size_t next = 0; next < functions.size(); ++next) {
      for (NodeOp node : dfg::GraphOp(functions[next]).getOps<NodeOp>()) {
        addCallees(node);
        if (isOnPath && hasCustomRule(node))
          return refuse(caller, "node '" + node.getNodeName() +
                                    "' has a custom gradient inside a branch or a loop");
        StringRef variable = dfg::getVariableName(node);
        auto isThatVariable = [&](Value input) {
          return dfg::getVariableName(getProducer(input)) == variable;
        };
        if (!variable.empty() && llvm::any_of(inputs, isThatVariable))
          return refuse(caller, "it changes variable '" + variable + "'");
      }
    }
    return Error::success();
  }

  NodeOp add(StringRef opType, NodeOp forward, StringRef suffix, ValueRange operands,
             ArrayRef<NodeOp> after, ArrayRef<NamedAttribute> attributes, ArrayRef<Type> types) {
    std::string name =
        graph.makeUniqueName((request.prefix + forward.getNodeName() + suffix).str());
    return cantFail(
        graph.addNode({opType, name, operands, after, builder.getDictionaryAttr(attributes),
                       forward.getDevice().value_or(""), types}));
  }

  /// Null if the tensor has no gradient.
  Value sum(Value tensor) {
    SmallVector<Value, 1> &parts = terms[tensor];
    if (parts.size() > 1)
      parts = {add("AddN", getProducer(tensor), "_sum", parts, {},
                   {{"N", builder.getI64IntegerAttr(std::ssize(parts))},
                    {"T", TypeAttr::get(getElementTypeOrSelf(tensor))}},
                   tensor.getType())
                   ->getResult(0)};
    return parts.empty() ? Value() : parts.front();
  }

  /// The input of the request whose rows `node` picks, if it does nothing else.
  Value findTable(NodeOp node) const {
    if (node.getOpType() == "GatherV2") {
      auto axis = dyn_cast_if_present<DenseIntElementsAttr>(
          graph.getFacts(node.getInputs().back()).constant);
      auto batch = dyn_cast<IntegerAttr>(graph.getAttribute(node, "batch_dims"));
      if (!axis || !axis.isSplat() || !axis.getSplatValue<APInt>().isZero() || !batch ||
          !batch.getValue().isZero())
        return {};
    } else if (node.getOpType() != "Gather") {
      return {};
    }
    Value table = node.getInputs().front();
    while (!inputs.contains(table) && !stops.contains(table) &&
           getProducer(table).getOpType() == "Identity" && !hasCustomRule(getProducer(table)))
      table = getProducer(table).getInputs().front();
    return inputs.contains(table) && !onPath.contains(getProducer(table)) ? table : Value();
  }

  Error goThrough(NodeOp node) {
    auto seeds = llvm::map_to_vector(node.getOutputs(), [&](Value output) {
      return stops.contains(output) ? Value() : sum(output);
    });
    if (llvm::all_of(seeds, std::logical_not()))
      return Error::success();
    if (hasCustomRule(node)) {
      for (auto [input, term] : llvm::zip(node.getInputs(), request.applyCustomRule(node, seeds)))
        if (term && active.contains(input))
          terms[input].push_back(term);
      return Error::success();
    }
    if (!ops::Registry::get().find(node.getOpType()) || plugins::lacksGradient(node.getOpType()))
      return refuse(node, "the op has no gradient");
    if (Error error = checkFunctions(node, /*isOnPath=*/true))
      return error;
    if (Value table = findTable(node))
      rows[table].push_back({seeds.front(), node.getInputs()[1]});
    else
      addGradientNode(node, seeds);
    return Error::success();
  }

  void addGradientNode(NodeOp node, ArrayRef<Value> seeds) {
    SmallVector<Value> operands(node.getInputs()), wanted;
    SmallVector<int64_t> ports, positions;
    for (auto [position, input] : llvm::enumerate(node.getInputs())) {
      if (active.contains(input)) {
        positions.push_back(static_cast<int64_t>(position));
        wanted.push_back(input);
      }
    }
    for (auto [port, seed] : llvm::enumerate(seeds)) {
      if (seed) {
        ports.push_back(static_cast<int64_t>(port));
        operands.push_back(seed);
      }
    }
    auto listTypes = [&](ArrayRef<Value> tensors) {
      return builder.getTypeArrayAttr(
          llvm::map_to_vector(tensors, [](Value x) { return getElementTypeOrSelf(x); }));
    };
    NodeOp gradient = add("HeadraceGradient", node, "_grad", operands, node,
                          {{"Tin", listTypes(operands)},
                           {"Tout", listTypes(wanted)},
                           {"of", builder.getI64ArrayAttr(ports)},
                           {"for", builder.getI64ArrayAttr(positions)}},
                          llvm::to_vector(ValueRange(wanted).getTypes()));
    for (auto [input, term] : llvm::zip(wanted, gradient.getOutputs()))
      terms[input].push_back(term);
  }

  Graph &graph;
  const GradientRequest &request;
  Builder builder;
  DenseSet<Value> inputs, stops;
  /// The tensors that depend on the inputs, and the nodes that lead from those to the outputs.
  SetVector<Value> active;
  SetVector<Operation *> onPath;
  DenseMap<Value, SmallVector<Value, 1>> terms;
  DenseMap<Value, SmallVector<Gradient::Rows, 0>> rows;
};

} // namespace

Expected<SmallVector<Gradient>> addGradients(Graph &graph, const GradientRequest &request) {
  return Walk(graph, request).run();
}

} // namespace headrace::graph
