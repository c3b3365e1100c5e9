#include "Library.h"
#include "headrace/Dialect/DFG/Transforms/Prune.h"
#include "headrace/Formats/GraphDef.h"
#include "headrace/OpLibrary/Registry.h"
#include "mlir/IR/TypeUtilities.h"

namespace headrace {

using dfg::NodeOp;
using ops::OpEntry;

namespace {

/// Fills a graph with the nodes of a GraphDef, or of a function. The two spell edges differently.
class GraphImporter {
public:
  GraphImporter(tf::FunctionTable &functions, tf::Allowance &allowance, dfg::GraphOp graph)
      : functions(functions), allowance(allowance), graph(graph),
        builder(OpBuilder::atBlockEnd(&graph.getNodes().front())),
        unknown(dfg::OpaqueType::get(graph.getContext(), "unknown")) {}

  void run(const google::protobuf::RepeatedPtrField<tf::Node> &source) {
    for (const tf::Node &node : source)
      for (const std::string &input : node.input())
        noteUse(input);

    // Nodes are made before they are connected, since they come in any order.
    SmallVector<std::pair<const tf::Node *, NodeOp>> created;
    for (const tf::Node &node : source) {
      Producer &producer = nodes[node.name()];
      if (producer.op)
        setError(producer.op, "two nodes have this name");
      else
        created.emplace_back(&node, producer.op = create(node, producer));
    }
    for (auto [node, op] : created)
      connect(*node, op);
  }

private:
  static constexpr unsigned kMaxPorts = 1 << 16;

  struct Producer {
    NodeOp op;
    /// In a function: the named runs of outputs, if they are known.
    std::optional<SmallVector<tf::NamedPort>> ports;
    /// What the consumers ask for, which is all there is to know about an unsupported op.
    unsigned usedPorts = 1;
    llvm::MapVector<StringRef, unsigned> spellings;
  };

  void noteUse(StringRef input) {
    if (graph.isPrivate()) {
      if (auto [name, output] = input.split(':'); !output.empty()) {
        Producer &producer = nodes[name];
        producer.spellings.try_emplace(output, producer.spellings.size());
        producer.usedPorts = producer.spellings.size();
      }
    } else if (auto [name, port] = dfg::splitTensorName(input); port > 0 && port < kMaxPorts) {
      nodes[name].usedPorts = std::max(nodes[name].usedPorts, port + 1);
    }
  }

  void setError(NodeOp op, const Twine &error) {
    if (!op.getError())
      op.setErrorAttr(builder.getStringAttr(error));
  }

  NamedAttrList importAttributes(const tf::Node &node, std::string &error) {
    NamedAttrList attributes;
    for (const tf::AttrEntry &entry : node.attr()) {
      Expected<Attribute> value = tf::importAttribute(
          entry.value(), builder.getContext(),
          [&](const tf::FunctionReference &function) { return functions.refer(function); },
          allowance);
      if (!value)
        error = "attribute '" + entry.key() + "': " + llvm::toString(value.takeError());
      else if (!entry.key().empty())
        attributes.set(entry.key(), *value);
    }
    // Up to this version, a placeholder's empty shape meant an unknown one.
    constexpr int kLastAmbiguousProducer = 21;
    if (node.op() == "Placeholder" && graph.getProducer() <= kLastAmbiguousProducer &&
        attributes.get("shape") == builder.getDenseI64ArrayAttr({}))
      attributes.set("shape", builder.getUnitAttr());
    return attributes;
  }

  DictionaryAttr addDefaults(const OpEntry &entry, DictionaryAttr attributes) {
    DictionaryAttr &fallbacks = defaults[&entry];
    if (!fallbacks)
      fallbacks = entry.getDefaults(builder.getContext());
    return ops::withDefaults(attributes, fallbacks);
  }

  /// The types that the op library gives to some of a node's ports, if it knows the node.
  std::optional<SmallVector<Type>> resolve(StringRef opType, DictionaryAttr attributes,
                                           SmallVector<OpEntry::Port> OpEntry::*ports) {
    const OpEntry *entry = ops::Registry::get().find(opType);
    if (!entry)
      return std::nullopt;
    // The expansion reports a failure, if the node is needed.
    return llvm::expectedToOptional(
        OpEntry::resolve(entry->*ports, addDefaults(*entry, attributes)));
  }

  /// Makes a node whose op is a function into an ordinary call, and returns its result types.
  SmallVector<Type> makeCall(const tf::Node &node, Producer &producer, NamedAttrList &attributes,
                             std::string &error) {
    tf::FunctionReference reference;
    reference.set_name(node.op());
    *reference.mutable_attr() = node.attr();
    Expected<const tf::FunctionInstance &> callee = functions.instantiate(reference);
    if (!callee) {
      error = llvm::toString(callee.takeError());
      return SmallVector<Type>(producer.usedPorts);
    }
    attributes.clear();
    attributes.set("f", callee->symbol);
    attributes.set("Tin", builder.getTypeArrayAttr(callee->inputTypes));
    attributes.set("Tout", builder.getTypeArrayAttr(callee->outputTypes));
    producer.ports = callee->outputs;
    return callee->outputTypes;
  }

  SmallVector<Type> inferOutputs(const tf::Node &node, Producer &producer,
                                 NamedAttrList &attributes) {
    DictionaryAttr stated = attributes.getDictionary(builder.getContext());
    if (node.op() == "_Arg" && stated.getAs<TypeAttr>("T"))
      return {stated.getAs<TypeAttr>("T").getValue()};
    if (node.op() == "_Retval" || node.op() == "_ControlRetval")
      return {};
    if (auto types = resolve(node.op(), stated, &OpEntry::outputs)) {
      if (graph.isPrivate())
        producer.ports = tf::getOutputPorts(
            node.op(), addDefaults(*ops::Registry::get().find(node.op()), stated));
      return *types;
    }
    if (!producer.spellings.empty())
      attributes.set(tf::kSpelledOutputsAttr,
                     builder.getStrArrayAttr(llvm::to_vector(producer.spellings.keys())));
    return SmallVector<Type>(producer.usedPorts);
  }

  NodeOp create(const tf::Node &node, Producer &producer) {
    std::string error;
    NamedAttrList attributes = importAttributes(node, error);
    bool isCall = functions.contains(node.op()) && !ops::Registry::get().find(node.op());
    SmallVector<Type> types = isCall ? makeCall(node, producer, attributes, error)
                                     : inferOutputs(node, producer, attributes);
    if (std::ssize(types) > allowance.outputs) {
      error = "the file's nodes have more than 2^23 outputs, which is the limit";
      types.resize(1);
      producer.ports.reset();
    }
    allowance.outputs = std::max<int64_t>(allowance.outputs - std::ssize(types), 0);
    for (Type &type : types)
      type = UnrankedTensorType::get(type ? type : unknown);
    auto optional = [&](StringRef text) {
      return text.empty() ? StringAttr() : builder.getStringAttr(text);
    };
    StringAttr name = builder.getStringAttr(node.name());
    return NodeOp::create(
        builder, NameLoc::get(name), types, builder.getType<dfg::ControlType>(), ValueRange(), name,
        builder.getStringAttr(isCall ? "StatefulPartitionedCall" : node.op()),
        attributes.getDictionary(builder.getContext()), optional(node.device()), optional(error));
  }

  /// The outputs that a function's edge means: `name:k` is one of a port, and `name` all of it.
  static std::optional<ValueRange> findInFunction(Producer &producer, StringRef output) {
    ValueRange outputs = producer.op.getOutputs();
    if (output.empty() || !producer.ports) {
      size_t position = producer.spellings.lookup(output);
      return position < outputs.size() ? std::optional(outputs.slice(position, 1)) : std::nullopt;
    }
    auto [name, digits] = output.split(':');
    for (const tf::NamedPort &port : *producer.ports) {
      if (port.name != name && producer.ports->size() > 1) {
        outputs = outputs.drop_front(port.size);
        continue;
      }
      if (digits.empty())
        return outputs.take_front(port.size);
      if (size_t k = 0; !digits.getAsInteger(10, k) && k < port.size)
        return outputs.slice(k, 1);
      break;
    }
    return std::nullopt;
  }

  static std::optional<ValueRange> findInGraph(Producer &producer, unsigned port) {
    ValueRange outputs = producer.op.getOutputs();
    return port < outputs.size() ? std::optional(outputs.slice(port, 1)) : std::nullopt;
  }

  void connect(const tf::Node &node, NodeOp op) {
    SmallVector<Value> inputs, controls;
    for (StringRef input : node.input()) {
      bool isControl = input.consume_front("^");
      auto [name, port] = dfg::splitTensorName(input);
      auto found = nodes.find(graph.isPrivate() ? input.split(':').first : name);
      if (found == nodes.end() || !found->second.op) {
        setError(op, "its input '" + input + "' is not in the graph");
        continue;
      }
      Producer &producer = found->second;
      if (isControl)
        controls.push_back(producer.op.getControl());
      else if (auto edges = graph.isPrivate() ? findInFunction(producer, input.split(':').second)
                                              : findInGraph(producer, port))
        llvm::append_range(inputs, *edges);
      else
        setError(op, "its input '" + input + "' does not exist: that node has " +
                         Twine(producer.op.getOutputs().size()) + " outputs");
    }

    // A consumer can tell the type of an unsupported op's result, which lets the result be fed.
    auto isUntyped = [&](Value input) { return getElementTypeOrSelf(input) == unknown; };
    if (llvm::any_of(inputs, isUntyped) && !op.getError())
      if (auto types = resolve(node.op(), op.getNodeAttrs(), &OpEntry::inputs))
        for (auto [input, type] : llvm::zip(inputs, *types))
          if (type && isUntyped(input))
            input.setType(UnrankedTensorType::get(type));
    inputs.append(controls);
    op->setOperands(inputs);
  }

  tf::FunctionTable &functions;
  tf::Allowance &allowance;
  dfg::GraphOp graph;
  OpBuilder builder;
  Type unknown;
  llvm::StringMap<Producer> nodes;
  DenseMap<const OpEntry *, DictionaryAttr> defaults;
};

} // namespace

OwningOpRef<ModuleOp> tf::importGraph(const Graph &source, Location loc) {
  loc.getContext()->loadDialect<dfg::DfgDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  FunctionTable functions(source.library(), loc.getContext());
  Allowance allowance;
  auto add = [&](StringRef name, StringAttr visibility, const auto &nodes) {
    auto graph = dfg::GraphOp::create(builder, loc, name, source.versions().producer(), visibility);
    graph.getNodes().emplaceBlock();
    GraphImporter(functions, allowance, graph).run(nodes);
  };
  add("main", StringAttr(), source.node());
  while (const FunctionInstance *function = functions.takePending())
    add(function->symbol.getValue(), builder.getStringAttr("private"), flatten(*function).node());
  return module;
}

OwningOpRef<ModuleOp> importGraphDef(llvm::MemoryBufferRef file, MLIRContext *context) {
  tf::Graph source;
  if (failed(parseMessage(file, "GraphDef", context, source)))
    return nullptr;
  Location loc = FileLineColLoc::get(context, file.getBufferIdentifier(), 0, 0);
  if (source.node().empty()) {
    emitError(loc, "the file holds no nodes, so it is not a GraphDef");
    return nullptr;
  }
  return tf::importGraph(source, loc);
}

} // namespace headrace
