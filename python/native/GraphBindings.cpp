#include "Conversions.h"
#include "headrace/Formats/Drawing.h"
#include "headrace/Formats/GraphDef.h"
#include "headrace/Graph/Gradients.h"
#include "headrace/OpLibrary/Registry.h"
#include "mlir/IR/TypeUtilities.h"

namespace headrace::python {

using graph::Graph;

static DictionaryAttr toAttributes(const nb::dict &values, MLIRContext *context) {
  NamedAttrList attributes;
  for (auto [key, value] : values) {
    auto name = nb::cast<std::string>(key);
    if (name.empty())
      throw nb::value_error("an attribute needs a name");
    attributes.set(name, toAttribute(value, context));
  }
  return attributes.getDictionary(context);
}

static size_t
addNode(Graph &graph, const std::string &opType, const std::string &name,
        const std::vector<TensorId> &inputs, const std::vector<size_t> &after,
        const nb::dict &attributes, const std::string &device,
        const std::optional<std::vector<std::pair<std::string, nb::object>>> &results) {
  MLIRContext *context = graph.getContext();
  SmallVector<Value> tensors = getTensors(graph, inputs);
  SmallVector<dfg::NodeOp> controls = getNodes(graph, after);
  graph::NodeSpec spec{opType, name, tensors, controls, toAttributes(attributes, context), device};
  SmallVector<Type> types;
  if (results) {
    for (const auto &[elementType, shape] : *results) {
      TensorType type = UnrankedTensorType::get(dfg::getTypeByName(context, elementType));
      types.push_back(shape.is_none() ? type : type.clone(toSizes(shape)));
    }
    spec.resultTypes = types;
  }
  return graph.getPosition(unwrap(graph.addNode(spec)));
}

static nb::tuple describeNode(const Graph &graph, size_t position) {
  dfg::NodeOp node = getNode(graph, position);
  nb::list types;
  for (Value output : node.getOutputs())
    types.append(dfg::getTypeName(getElementTypeOrSelf(output)));
  return nb::make_tuple(toPython(node.getNodeName()), toPython(node.getOpType()),
                        toPython(node.getDevice().value_or("")), types);
}

static nb::tuple getEdges(const Graph &graph, size_t position) {
  dfg::NodeOp node = getNode(graph, position);
  nb::list inputs, after;
  for (Value input : node.getInputs())
    inputs.append(getId(graph, input));
  for (Value control : node.getControlInputs())
    after.append(graph.getPosition(control.getDefiningOp()));
  return nb::make_tuple(inputs, after);
}

static nb::dict importGraph(Graph &graph, const nb::bytes &graphDef, const std::string &prefix,
                            const std::vector<std::pair<std::string, TensorId>> &inputMap) {
  graph::ImportOptions options{prefix};
  for (const auto &[name, id] : inputMap)
    options.inputMap.emplace_back(name, getTensor(graph, id));
  nb::dict positions;
  for (const auto &entry : unwrap(importInto(graph, {graphDef.c_str(), graphDef.size()}, options)))
    positions[toPython(entry.getKey())] = graph.getPosition(entry.getValue());
  return positions;
}

static nb::list addGradients(Graph &graph, const std::vector<TensorId> &outputs,
                             const std::vector<TensorId> &seeds,
                             const std::vector<TensorId> &inputs,
                             const std::vector<TensorId> &stops, const std::string &prefix,
                             const std::vector<std::string> &customTypes, nb::handle customRule) {
  using OptionalIds = std::vector<std::optional<TensorId>>;
  auto toId = [&](Value x) { return x ? std::optional(getId(graph, x)) : std::nullopt; };
  auto applyRule = [&](dfg::NodeOp node, ArrayRef<Value> given) {
    OptionalIds ids;
    llvm::append_range(ids, llvm::map_range(given, toId));
    return llvm::map_to_vector(
        nb::cast<OptionalIds>(customRule(graph.getPosition(node), ids)),
        [&](std::optional<TensorId> id) { return id ? getTensor(graph, *id) : Value(); });
  };
  nb::list results;
  for (const graph::Gradient &gradient : unwrap(graph::addGradients(
           graph, {getTensors(graph, outputs), getTensors(graph, seeds), getTensors(graph, inputs),
                   getTensors(graph, stops), prefix, llvm::to_vector(customTypes), applyRule}))) {
    nb::list rows;
    for (auto [values, indices] : gradient.rows)
      rows.append(nb::make_tuple(toId(values), toId(indices)));
    results.append(nb::make_tuple(toId(gradient.dense), rows));
  }
  return results;
}

static std::string drawGraph(const Graph &graph, bool asSvg) {
  std::string text;
  llvm::raw_string_ostream out(text);
  Drawing drawing = Drawing::of(graph.getOp());
  asSvg ? writeSvg(std::move(drawing), out) : writeDot(drawing, out);
  return text;
}

static nb::object getInputPorts(const std::string &opType) {
  const ops::OpEntry *entry = ops::Registry::get().find(opType);
  if (!entry)
    return nb::none();
  nb::list ports;
  for (const ops::OpEntry::Port &port : entry->inputs)
    ports.append(nb::make_tuple(port.isList ? "" : port.type, port.isList || !port.count.empty()));
  return ports;
}

static void bindTensors(nb::class_<Graph> &type) {
  type.def("shape",
           [](const Graph &graph, TensorId id) -> nb::object {
             auto tensor = cast<TensorType>(getTensor(graph, id).getType());
             return tensor.hasRank() ? nb::object(fromSizes(tensor.getShape())) : nb::none();
           })
      .def("refine_shape",
           [](const Graph &graph, TensorId id, nb::handle shape) {
             check(Graph::refineShape(getTensor(graph, id), toSizes(shape)));
           })
      .def("constant",
           [](const Graph &graph, TensorId id) -> nb::object {
             ElementsAttr value = graph.getFacts(getTensor(graph, id)).constant;
             return value ? nb::object(fromAttribute(value)[2]) : nb::none();
           })
      .def("consumers", [](const Graph &graph, TensorId id) {
        std::vector<size_t> positions;
        for (Operation *user : getTensor(graph, id).getUsers())
          positions.push_back(graph.getPosition(user));
        llvm::sort(positions);
        return positions;
      });
}

void bindGraph(nb::module_ &module) {
  nb::class_<Graph> type(module, "Graph");
  type.def(nb::init<>())
      .def("add_function", [](const Graph &graph,
                              const std::string &name) { return Graph(graph.getLibrary(), name); })
      .def_prop_ro("name", [](const Graph &graph) { return toPython(graph.getName()); })
      .def("__len__", [](const Graph &graph) { return graph.getNodes().size(); })
      .def("unique_name", [](Graph &graph, const std::string &name,
                             bool markAsUsed) { return graph.makeUniqueName(name, markAsUsed); })
      .def("add_node", addNode, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def(
          "redefine",
          [](Graph &graph, size_t position, const std::string &opType, const nb::dict &attributes) {
            graph.redefine(getNode(graph, position), opType,
                           toAttributes(attributes, graph.getContext()));
          })
      .def("set_device",
           [](Graph &graph, size_t position, const std::string &device) {
             getNode(graph, position)
                 .setDevice(device.empty() ? std::nullopt : std::optional<StringRef>(device));
           })
      .def("find_node",
           [](const Graph &graph, const std::string &name) {
             dfg::NodeOp node = graph.findNode(name);
             return node ? std::optional(graph.getPosition(node)) : std::nullopt;
           })
      .def("describe_node", describeNode)
      .def("edges", getEdges)
      .def("attribute",
           [](const Graph &graph, size_t position, const std::string &name) {
             Attribute value = graph.getAttribute(getNode(graph, position), name);
             return value ? fromAttribute(value) : nb::none();
           })
      .def("attribute_names",
           [](const Graph &graph, size_t position) {
             nb::list names;
             for (NamedAttribute attribute : getNode(graph, position).getNodeAttrs())
               names.append(toPython(attribute.getName()));
             return names;
           })
      .def("serialize", [](const Graph &graph) { return toPythonBytes(unwrap(serialize(graph))); })
      .def("draw", drawGraph)
      .def("import_graph_def", importGraph)
      .def("add_gradients", addGradients);
  bindTensors(type);

  module.def("input_ports", getInputPorts);
  module.def("writes_variables", [](const std::string &opType) {
    const ops::OpEntry *entry = ops::Registry::get().find(opType);
    return entry && entry->traits.writesVariables;
  });
  module.def("message_schemas", [] { return toPythonBytes(getMessageSchemas()); });
}

} // namespace headrace::python
