#include "Expander.h"

#include "headrace/Dialect/DFG/IR/GraphWalk.h"
#include "headrace/OpLibrary/Indexing.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/xxhash.h"

#include <set>

namespace headrace::ops {

using dfg::GraphOp;
using dfg::NodeOp;

/// Functions that each call the next one twice would otherwise fill the memory.
static constexpr size_t kMaxInlinedNodes = 1 << 21;

static const OpEntry *findEntry(NodeOp node) {
  static const OpEntry port{.defaults = "{}"};
  StringRef type = node.getOpType();
  bool isPort = type == "_Arg" || type == "_Retval" || type == "_ControlRetval";
  return isPort ? &port : Registry::get().find(type);
}

static void checkInputs(const OpEntry &entry, DictionaryAttr attributes, ArrayRef<Edge> inputs) {
  Expected<SmallVector<Type>> types = OpEntry::resolve(entry.inputs, attributes);
  if (!types)
    throw NodeError(llvm::toString(types.takeError()));
  size_t optional = llvm::count_if(entry.inputs, std::mem_fn(&OpEntry::Port::isOptional));
  size_t least = types->size() - optional;
  bool repeats = !entry.inputs.empty() && entry.inputs.back().repeats;
  if (inputs.size() < least || (inputs.size() > types->size() && !repeats)) {
    std::string most = repeats        ? " or more"
                       : optional > 0 ? " to " + std::to_string(types->size())
                                      : "";
    throw NodeError("expected " + Twine(least) + most + " inputs, got " + Twine(inputs.size()));
  }
  types->resize(inputs.size());
  for (auto [position, expected, input] : llvm::enumerate(*types, inputs)) {
    const auto *tensor = std::get_if<Tensor>(&input);
    // A frozen or fed variable is a tensor where a handle was.
    if (expected && dfg::isElementType(expected) && tensor && tensor->type() != expected)
      throw NodeError("expected " + dfg::getTypeName(expected) + " for input " + Twine(position) +
                      ", got " + dfg::getTypeName(tensor->type()));
  }
}

/// An expansion may then make as many outputs as an attribute says.
static void checkOutputCounts(const OpEntry &entry, DictionaryAttr attributes) {
  for (const OpEntry::Port &port : entry.outputs)
    if (!port.count.empty())
      if (Error error = OpEntry::resolve(port, attributes).takeError())
        throw NodeError(llvm::toString(std::move(error)));
}

/// A constant is ready at any time, and a gate would only hide its value.
Edge Expander::gate(const Edge &input, ValueRange after) {
  const auto *tensor = std::get_if<Tensor>(&input);
  if (!tensor || after.empty() ||
      isa_and_present<dfg::ConstantOp, dfg::FromSizesOp>(tensor->getValue().getDefiningOp()) ||
      dfg::matchSplat(tensor->getValue()))
    return input;
  Value gated = dfg::GateOp::create(builder.ir, builder.getLoc(), tensor->getValue(), after);
  builder.setShape(gated, tensor->shape());
  return Tensor(builder, gated);
}

/// Sets the inputs apart from their other uses, so that a gradient can tell this node's share.
void Expander::watch(NodeOp op, MutableArrayRef<Edge> inputs, const Frame &frame) {
  auto mark = [](Tensor x) { return track(x, "Identity", x); };
  auto forward = frame.recordings.find(findDifferentiated(op));
  for (auto [position, input] : llvm::enumerate(inputs)) {
    bool isWanted = frame.plan->watched.at(op).contains(static_cast<int64_t>(position));
    Tensor floats = getDifferentiable(input);
    auto *variable = std::get_if<Variable>(&input);
    if (forward != frame.recordings.end() && position < forward->second.inputs.size())
      input = forward->second.inputs[position];
    else if (variable && (floats || (isWanted && variable->type.getElementType().isFloat())))
      variable->origin = mark(floats ? floats
                                     : full(builder, variable->type.getElementType(),
                                            toShape(variable->type.getShape()), 0));
    else if (auto *list = std::get_if<List>(&input); list && floats)
      list->items = mark(floats);
    else if (floats && (isWanted || !floats.getValue().getDefiningOp<dfg::ConstantOp>()))
      input = mark(floats);
  }
}

const Recording &Expander::getRecording(NodeOp gradient) {
  auto found = current->recordings.find(findDifferentiated(gradient));
  if (found == current->recordings.end())
    throw NodeError(
        "expected the node to differentiate as the first control input, and attribute 'for'");
  return found->second;
}

Outputs Expander::build(NodeOp op, const OpEntry &entry, ArrayRef<Edge> inputs, Frame &frame) {
  DictionaryAttr &fallbacks = defaults[&entry];
  if (!fallbacks)
    fallbacks = entry.getDefaults(op.getContext());
  DictionaryAttr attributes = withDefaults(op.getNodeAttrs(), fallbacks);
  Node node(builder, op, inputs, attributes, this);
  if (entry.expand) {
    checkInputs(entry, attributes, inputs);
    checkOutputCounts(entry, attributes);
    Outputs outputs = entry.expand(node);
    if (isWatched && entry.gradient && std::holds_alternative<Tensor>(outputs.front()) &&
        getDifferentiable(outputs.front()))
      outputs.front() =
          track(std::get<Tensor>(outputs.front()), op.getOpType(), node.getInputs(), attributes);
    return outputs;
  }
  if (op.getOpType() == "_Arg") {
    auto position = static_cast<size_t>(getPosition(op));
    if (position >= frame.arguments.size())
      throw NodeError("the call has only " + Twine(frame.arguments.size()) + " arguments");
    return {frame.arguments[position]};
  }
  if (op.getOpType() == "_Retval") {
    if (inputs.size() != 1)
      throw NodeError("expected one input, got " + Twine(inputs.size()));
    frame.results[op] = node.dereference(inputs.front());
  }
  return {};
}

Failure Expander::fail(NodeOp op, Failure own, const Frame &frame) {
  Trail trail{op, {own.trail}};
  for (Value edge : op.getEdges())
    if (auto found = frame.edges.find(edge); found != frame.edges.end())
      if (const auto *failure = std::get_if<Failure>(&found->second))
        trail.causes.push_back(failure->trail);
  // The node's functions were not looked at if it failed on its own inputs.
  SetVector<GraphOp> callees;
  if (trail.causes.size() > 1)
    callees.insert_range(functions.findCallees(op));
  for (size_t next = 0; next < callees.size(); ++next) {
    for (NodeOp node : functions.getPlan(callees[next]).order) {
      callees.insert_range(functions.findCallees(node));
      if (!findEntry(node)) {
        trail.causes.push_back(trails.size());
        trails.push_back({node});
      }
    }
  }
  own.node = own.node ? own.node : op;
  if (own.kind != Failure::Kind::NotTaken) {
    own.trail = trails.size();
    trails.push_back(trail);
  }
  return own;
}

void Expander::expand(NodeOp op, Frame &frame) {
  auto failWith = [&](const Failure &own) {
    Failure failure = fail(op, own, frame);
    for (Value result : op->getResults())
      frame.edges[result] = failure;
    if (op.getOpType().ends_with("Retval"))
      frame.results[op] = failure;
  };
  if (op.getError())
    return failWith({Failure::Kind::Invalid, op, op.getErrorAttr()});

  // A node on a side that is never taken does not run, whatever else is wrong with it.
  const OpEntry *entry = findEntry(op);
  std::optional<Failure> inherited;
  for (Value edge : entry && entry->traits.isLazy ? op.getControlInputs() : op.getEdges())
    if (auto found = frame.edges.find(edge); found != frame.edges.end())
      if (const auto *failure = std::get_if<Failure>(&found->second))
        if (!inherited || failure->kind == Failure::Kind::NotTaken)
          inherited = *failure;
  if (inherited)
    return failWith(*inherited);
  if (!entry)
    return failWith(
        {Failure::Kind::Invalid, op, builder.ir.getStringAttr("the op is not supported")});

  auto after = llvm::map_to_vector(op.getControlInputs(),
                                   [&](Value edge) { return frame.controls.at(edge); });
  llvm::SaveAndRestore entered(origin, origins.enter(op, origin, frame.exits));
  builder.beginNode(origin.toLocation(op.getNodeNameAttr()), after);
  auto inputs = llvm::map_to_vector<2>(
      op.getInputs(), [&](Value edge) { return gate(frame.edges.at(edge), after); });
  bool isRecorded = frame.plan->watched.contains(op);
  llvm::SaveAndRestore watching(isWatched, isWatched || isRecorded);
  Outputs outputs;
  try {
    if (isRecorded)
      watch(op, inputs, frame);
    outputs = build(op, *entry, inputs, frame);
    if (outputs.size() < op.getOutputs().size())
      throw NodeError("has " + Twine(outputs.size()) + " outputs, but the graph expects " +
                      Twine(op.getOutputs().size()));
  } catch (const InheritedError &error) {
    return failWith(error.failure);
  } catch (const NodeError &error) {
    return failWith({Failure::Kind::Invalid, op, builder.ir.getStringAttr(error.what())});
  }

  if (isRecorded)
    frame.recordings[op] = {Edges(inputs.begin(), inputs.end()), outputs};
  if (origin.point >= 0)
    frame.exits[op] = origins.leave(origin);
  SmallVector<Value> done(after);
  done.append(builder.effects);
  for (auto [result, output] : llvm::zip(op.getOutputs(), outputs)) {
    if (const auto *tensor = std::get_if<Tensor>(&output))
      done.push_back(tensor->getValue());
    else if (auto *failure = std::get_if<Failure>(&output); failure && !failure->node)
      failure->node = op;
    frame.edges[result] = output;
    if (const auto *tensor = std::get_if<Tensor>(&output); tensor && listener)
      listener(result, dfg::getTensorType(tensor->getValue()));
    else if (const auto *variable = std::get_if<Variable>(&output); variable && listener)
      listener(result, variable->type);
  }
  if (!op.getControl().use_empty() || op.getOpType() == "_ControlRetval")
    frame.controls[op.getControl()] = dfg::JoinOp::create(builder.ir, builder.getLoc(), done);
}

void Expander::expand(GraphOp graph, Frame &frame) {
  const GraphPlan &plan = functions.getPlan(graph);
  if (NodeOp user = plan.cycleUser)
    throw InheritedError(
        {Failure::Kind::Invalid, plan.cycleProducer,
         builder.ir.getStringAttr("the graph has a cycle: this node depends on itself through '" +
                                  user.getNodeName() + "'")});
  frame.plan = &plan;
  llvm::SaveAndRestore entered(current, &frame);
  for (NodeOp node : plan.order)
    expand(node, frame);
}

Edges Expander::call(Attribute function, ArrayRef<Edge> arguments) {
  GraphOp graph = functions.find(function);
  if (!graph)
    throw NodeError(function ? llvm::formatv("the model has no function {0}", function).str()
                             : "it names no function");
  if (llvm::is_contained(callers, graph))
    throw NodeError("function '" + graph.getName() + "' calls itself, which is not supported");
  const GraphPlan &plan = functions.getPlan(graph);
  if (callers.size() == Functions::kMaxDepth || plan.inlinedSize > kMaxInlinedNodes - inlinedNodes)
    throw NodeError("calls, branches and loops may nest 256 deep, and expand to 2^21 nodes");
  inlinedNodes += plan.order.size();

  CoreBuilder::NodeState caller = builder.saveNode();
  std::string site = (Twine(callSite) + cast<NameLoc>(caller.loc).getName().getValue()).str();
  llvm::SaveAndRestore inner(callSite, llvm::xxh3_64bits(site));
  callers.push_back(graph);
  llvm::scope_exit leave([&] {
    callers.pop_back();
    builder.restoreNode(caller);
  });
  Frame frame;
  frame.arguments = arguments;
  expand(graph, frame);
  for (NodeOp node : plan.order) {
    if (node.getOpType() != "_ControlRetval")
      continue;
    if (auto failed = frame.results.find(node); failed != frame.results.end())
      require(failed->second);
    caller.effects.push_back(frame.controls.at(node.getControl()));
  }
  return llvm::map_to_vector<1>(plan.results,
                                [&](NodeOp result) { return frame.results.at(result); });
}

bool Expander::returnsArgument(Attribute function, size_t position) {
  GraphOp graph = functions.find(function);
  const GraphPlan *plan = graph ? &functions.getPlan(graph) : nullptr;
  if (!plan || plan->cycleUser || position >= plan->results.size())
    return false;
  NodeOp node = plan->results[position];
  while (node && !node.getError() && node.getInputs().size() == 1 &&
         llvm::is_contained({"_Retval", "Identity", "RefIdentity"}, node.getOpType()))
    node = node.getInputs().front().getDefiningOp<NodeOp>();
  return node && node.getOpType() == "_Arg" && std::cmp_equal(getPosition(node), position);
}

LogicalResult Expander::report(ArrayRef<Failure> failures, Location loc) {
  SetVector<unsigned> reached;
  for (const Failure &failure : failures)
    reached.insert(failure.trail);
  for (size_t next = 0; next < reached.size(); ++next)
    reached.insert_range(trails[reached[next]].causes);
  SetVector<NodeOp> nodes;
  for (unsigned trail : std::set(reached.begin(), reached.end()))
    if (trails[trail].node)
      nodes.insert(trails[trail].node);
  std::map<StringRef, SmallVector<StringRef>> missing;
  for (NodeOp node : nodes) {
    if (node.getError())
      return node.emitNodeError() << *node.getError();
    if (!findEntry(node))
      missing[node.getOpType()].push_back(node.getNodeName());
  }
  if (missing.empty()) {
    NodeOp node = failures.front().node;
    return node.emitNodeError() << failures.front().reason.getValue();
  }

  InFlightDiagnostic message = emitError(loc, "the outputs need unsupported ops: ");
  llvm::interleave(
      missing,
      [&](const auto &entry) {
        message << entry.first << " (node '" << entry.second.front() << "'";
        if (entry.second.size() > 1)
          message << " and " << entry.second.size() - 1 << " more";
        message << ")";
      },
      [&] { message << ", "; });
  return message;
}

} // namespace headrace::ops
