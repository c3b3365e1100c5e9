#include "Messages.h"
#include "headrace/Dialect/DFG/IR/GraphWalk.h"
#include "headrace/Dialect/DFG/Transforms/Prune.h"
#include "headrace/Formats/GraphDef.h"
#include "headrace/OpLibrary/Registry.h"
#include "headrace_saved.pb.h"
#include "llvm/ADT/StringSet.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/text_format.h>

namespace headrace {

using EdgeNames = DenseMap<Value, std::string>;

static Error addAttribute(tf::Node &node, StringRef name, Attribute value) {
  tf::AttrEntry &entry = *node.add_attr();
  entry.set_key(name.str());
  return tf::exportAttribute(value, *entry.mutable_value());
}

/// How other nodes spell each value of the graph.
static EdgeNames nameEdges(dfg::GraphOp graph) {
  EdgeNames names;
  llvm::StringSet<> taken;
  for (auto node : graph.getOps<dfg::NodeOp>()) {
    taken.insert(node.getNodeName());
    names[node.getControl()] = ("^" + node.getNodeName()).str();
    for (auto [port, output] : llvm::enumerate(node.getOutputs()))
      names[output] = node.getNodeName().str() + (port == 0 ? "" : ":" + std::to_string(port));
  }
  for (auto feed : graph.getOps<dfg::FeedOp>()) {
    std::string name = dfg::splitTensorName(feed.getTensorName()).first.str();
    while (!taken.insert(name).second)
      name += "_fed";
    names[feed] = name;
  }
  return names;
}

/// Each output of a function's node, as `name:k`.
static SmallVector<std::string> spellOutputs(dfg::NodeOp node) {
  SmallVector<std::string> spelled;
  DictionaryAttr attributes = node.getNodeAttrs();
  if (const ops::OpEntry *entry = ops::Registry::get().find(node.getOpType()))
    attributes = ops::withDefaults(attributes, entry->getDefaults(node.getContext()));
  if (auto kept = attributes.getAs<ArrayAttr>(tf::kSpelledOutputsAttr)) {
    for (Attribute name : kept)
      if (auto text = dyn_cast<StringAttr>(name))
        spelled.push_back(text.str());
  } else if (auto ports = tf::getOutputPorts(node.getOpType(), attributes)) {
    for (const tf::NamedPort &port : *ports)
      for (size_t k = 0; k < port.size; ++k)
        spelled.push_back((port.name + ":" + Twine(k)).str());
  }
  while (spelled.size() < node.getOutputs().size())
    spelled.push_back("output:" + std::to_string(spelled.size()));
  return spelled;
}

static LogicalResult exportNode(dfg::NodeOp op, EdgeNames &names, tf::Node &node) {
  if (op.getError())
    return op.emitNodeError() << *op.getError();
  node.set_name(op.getNodeName().str());
  node.set_op(op.getOpType().str());
  node.set_device(op.getDevice().value_or("").str());
  for (Value edge : op.getEdges())
    node.add_input(names[edge]);
  for (NamedAttribute attribute : op.getNodeAttrs())
    if (attribute.getName() != tf::kSpelledOutputsAttr)
      if (Error error = addAttribute(node, attribute.getName(), attribute.getValue()))
        return op.emitNodeError() << "attribute " << attribute.getName() << ": "
                                  << llvm::toString(std::move(error));
  return success();
}

/// The `_Arg` or `_Retval` nodes of a function, in the order of their indices.
static FailureOr<SmallVector<dfg::NodeOp>> findPorts(dfg::GraphOp graph, StringRef opType) {
  auto found = llvm::filter_to_vector(graph.getOps<dfg::NodeOp>(),
                                      [&](dfg::NodeOp node) { return node.getOpType() == opType; });
  SmallVector<dfg::NodeOp> ports(found.size());
  for (dfg::NodeOp node : found) {
    if (node.getError())
      return node.emitNodeError() << *node.getError();
    auto index = static_cast<size_t>(dfg::getPosition(node));
    if (index >= ports.size() || ports[index] || !node.getNodeAttrs().getAs<TypeAttr>("T") ||
        node.getInputs().size() != (opType == "_Arg" ? 0 : 1))
      return node.emitNodeError() << "expected a type 'T', an 'index' of its own below "
                                  << ports.size() << ", and one input if it is a result";
    ports[index] = node;
  }
  return ports;
}

static LogicalResult exportFunction(dfg::GraphOp graph, tf::Function &function) {
  FailureOr<SmallVector<dfg::NodeOp>> arguments = findPorts(graph, "_Arg");
  FailureOr<SmallVector<dfg::NodeOp>> results = findPorts(graph, "_Retval");
  if (failed(arguments) || failed(results))
    return failure();
  EdgeNames names = nameEdges(graph);
  for (auto node : graph.getOps<dfg::NodeOp>())
    if (node.getOpType() != "_Arg")
      for (auto [output, spelled] : llvm::zip(node.getOutputs(), spellOutputs(node)))
        names[output] = (node.getNodeName() + ":" + spelled).str();

  tf::OpSignature &signature = *function.mutable_signature();
  signature.set_name(graph.getName().str());
  // This only keeps TensorFlow from merging calls, so it is right for any function.
  signature.set_is_stateful(true);
  auto describe = [](tf::OpSignature::Port &port, StringRef name, dfg::NodeOp node) {
    port.set_name(name.str());
    port.set_type(tf::exportType(node.getNodeAttrs().getAs<TypeAttr>("T").getValue()));
  };
  auto addEntry = [](tf::StringEntry &entry, const std::string &key, const std::string &value) {
    entry.set_key(key);
    entry.set_value(value);
  };
  for (dfg::NodeOp argument : *arguments)
    describe(*signature.add_input_arg(), argument.getNodeName(), argument);
  for (auto [index, result] : llvm::enumerate(*results)) {
    std::string name = "result_" + std::to_string(index);
    describe(*signature.add_output_arg(), name, result);
    addEntry(*function.add_ret(), name, names[result.getInputs().front()]);
  }

  SetVector<Operation *> effects;
  for (auto node : graph.getOps<dfg::NodeOp>()) {
    if (node.getOpType() == "_Retval" || node.getOpType() == "_ControlRetval") {
      for (Value control : node.getControlInputs())
        effects.insert(control.getDefiningOp());
    } else if (node.getOpType() != "_Arg" &&
               failed(exportNode(node, names, *function.add_node_def()))) {
      return failure();
    }
  }
  for (Operation *effect : effects) {
    std::string name = cast<dfg::NodeOp>(effect).getNodeName().str();
    signature.add_control_output(name);
    addEntry(*function.add_control_ret(), name, name);
  }
  return success();
}

static LogicalResult exportNodes(dfg::GraphOp graph, tf::Graph &message) {
  EdgeNames names = nameEdges(graph);
  message.mutable_versions()->set_producer(static_cast<int32_t>(graph.getProducer()));
  for (auto feed : graph.getOps<dfg::FeedOp>()) {
    tf::Node &node = *message.add_node();
    node.set_name(names[feed]);
    node.set_op("Placeholder");
    cantFail(addAttribute(node, "dtype", TypeAttr::get(feed.getType().getElementType())));
    cantFail(addAttribute(node, "shape",
                          DenseI64ArrayAttr::get(graph.getContext(), feed.getType().getShape())));
  }
  for (auto op : graph.getOps<dfg::NodeOp>())
    if (failed(exportNode(op, names, *message.add_node())))
      return failure();
  return success();
}

LogicalResult exportGraphDef(ModuleOp module, raw_ostream &out, bool asText) {
  auto graphs = module.getOps<dfg::GraphOp>();
  if (llvm::count_if(graphs, [](dfg::GraphOp graph) { return graph.isPublic(); }) != 1)
    return emitError(module.getLoc(), "expected one dfg.graph to write");
  tf::Graph message;
  for (dfg::GraphOp graph : graphs)
    if (failed(graph.isPublic()
                   ? exportNodes(graph, message)
                   : exportFunction(graph, *message.mutable_library()->add_function())))
      return failure();

  std::string bytes;
  if (!(asText ? google::protobuf::TextFormat::PrintToString(message, &bytes)
               : message.SerializeToString(&bytes)))
    return emitError(module.getLoc(), "the graph is over 2 GiB, the limit of a GraphDef");
  out << bytes;
  return success();
}

std::string getMessageSchemas() {
  google::protobuf::FileDescriptorSet schemas;
  tf::Graph::descriptor()->file()->CopyTo(schemas.add_file());
  tf::MetaGraph::descriptor()->file()->CopyTo(schemas.add_file());
  return schemas.SerializeAsString();
}

} // namespace headrace
