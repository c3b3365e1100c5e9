#include "../ParseMessage.h"
#include "Tensors.h"
#include "headrace/Dialect/DFG/IR/GraphWalk.h"
#include "headrace/Formats/ONNX.h"
#include "headrace/OpLibrary/ONNX.h"
#include "headrace/OpLibrary/Registry.h"
#include "llvm/ADT/MapVector.h"

#include <deque>
#include <map>

namespace headrace::onnx {

using dfg::GraphOp;
using dfg::NodeOp;
template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

static StringRef normalizeDomain(StringRef domain) { return domain == "ai.onnx" ? "" : domain; }

static int64_t findOpset(const Repeated<Opset> &imports, int64_t fallback) {
  for (const Opset &entry : imports)
    if (normalizeDomain(entry.domain()).empty())
      return entry.version();
  return fallback;
}

static std::string describeOutOfScope(const Twine &what) {
  return (what + " outside Headrace's scope").str();
}

/// Why the node will never be supported, if it will not.
static std::string checkScope(const Node &node) {
  StringRef op = node.op_type();
  if (node.domain() == "ai.onnx.ml")
    return describeOutOfScope("the domain ai.onnx.ml is");
  if (!normalizeDomain(node.domain()).empty())
    return "";
  if (op.contains("Sequence") && op != "ReverseSequence")
    return describeOutOfScope("sequences are");
  if (op.starts_with("Optional"))
    return describeOutOfScope("optionals are");
  return op.starts_with("String") || op == "RegexFullMatch" ? describeOutOfScope("strings are")
                                                            : "";
}

static std::string checkScope(const ValueType &type, Type element) {
  if (type.has_sequence_type() || type.has_map_type())
    return describeOutOfScope("sequences and maps are");
  if (type.has_optional_type())
    return describeOutOfScope("optionals are");
  if (type.has_sparse_tensor_type())
    return "sparse tensors are not supported";
  if (dfg::getTypeName(element) == "string")
    return describeOutOfScope("strings are");
  return dfg::isElementType(element)
             ? ""
             : "tensors of type " + dfg::getTypeName(element) + " are not supported";
}

namespace {

/// What the nodes of a graph or a function, and of their subgraphs, refer to.
struct Bindings {
  int64_t opset;
  /// The attributes of the call, if it is a function.
  std::map<StringRef, const Attribute *> attributes;
};

struct Instance {
  const Function *function;
  Bindings bindings;
  GraphOp graph;
};

/// What all the graphs of one model share.
class ModelImporter {
public:
  ModelImporter(const Model &model, StringRef path, ModuleOp module)
      : path(path), module(module), opset(findOpset(model.opset_import(), 0)) {
    for (const Function &function : model.functions())
      functions[{normalizeDomain(function.domain()), function.name(), function.overload()}] =
          &function;
  }

  GraphOp addGraph(StringRef role) {
    auto builder = OpBuilder::atBlockEnd(module.getBody());
    bool isMain = graphCount++ == 0;
    auto graph = GraphOp::create(builder, module.getLoc(),
                                 isMain ? role.str() : (role + "_" + Twine(graphCount)).str(), 0,
                                 isMain ? StringAttr() : builder.getStringAttr("private"));
    graph.getNodes().emplaceBlock();
    return graph;
  }

  const Function *findFunction(const Node &node) const {
    auto found = functions.find({normalizeDomain(node.domain()), node.op_type(), node.overload()});
    return found == functions.end() ? nullptr : found->second;
  }

  /// The graph for a function and the attributes of a call. It is filled later.
  GraphOp instantiate(const Function &function, std::map<StringRef, const Attribute *> attributes) {
    for (const Attribute &fallback : function.attribute_proto())
      attributes.try_emplace(fallback.name(), &fallback);
    GraphOp &graph = instances[{&function, attributes}];
    if (!graph && (instantiatedNodes += function.node_size() + 1) <= kMaxInstantiatedNodes) {
      graph = addGraph(function.name());
      pending.push_back(
          {&function, {findOpset(function.opset_import(), opset), attributes}, graph});
    }
    return graph;
  }

  StringRef path;
  ModuleOp module;
  int64_t opset;
  std::deque<Instance> pending;

private:
  static constexpr int64_t kMaxInstantiatedNodes = 1 << 21;

  std::map<std::tuple<StringRef, StringRef, StringRef>, const Function *> functions;
  std::map<std::pair<const Function *, std::map<StringRef, const Attribute *>>, GraphOp> instances;
  int64_t graphCount = 0, instantiatedNodes = 0;
};

/// The outer values that the subgraphs of one node read, in the order of its last inputs.
using Captures = llvm::MapVector<StringRef, Value>;

/// Fills one graph.
class Scope {
public:
  Scope(ModelImporter &model, GraphOp graph, const Bindings &bindings, Scope *outer = nullptr,
        Captures *captures = nullptr)
      : model(model), graph(graph), bindings(bindings), outer(outer), captures(captures),
        builder(OpBuilder::atBlockEnd(&graph.getNodes().front())), unknown(getType(0)) {}

  void fill(const Graph &source) {
    for (const Tensor &tensor : source.initializer())
      addInitializer(tensor);
    for (const SparseTensor &tensor : source.sparse_initializer())
      setError(define(tensor.values().name(), "Const", unknown),
               "sparse tensors are not supported");
    // An initializer that is also an input is that input's default.
    for (const ValueInfo &input : source.input())
      if (!values.contains(input.name()))
        graph.isPublic() ? addPlaceholder(input) : addArgument(input.name());
    addNodes(source.node());
    for (const ValueInfo &info : source.value_info())
      if (Value value = values.lookup(info.name());
          value && cast<TensorType>(value.getType()).getElementType() == unknown)
        value.setType(UnrankedTensorType::get(getType(info.type().tensor_type().elem_type())));

    auto outputs = llvm::map_to_vector(
        source.output(), [](const ValueInfo &info) { return StringRef(info.name()); });
    if (graph.isPublic())
      graph->setAttr(dfg::kOutputsAttr, builder.getStrArrayAttr(outputs));
    else
      addResults(outputs);
  }

  void fill(const Function &source) {
    for (const std::string &name : source.input())
      addArgument(name);
    addNodes(source.node());
    addResults(llvm::to_vector_of<StringRef>(source.output()));
  }

private:
  Type getType(int64_t dataType) {
    return ops::onnx::getElementType(dataType, builder.getContext());
  }

  void setError(NodeOp op, const Twine &error) {
    if (!op.getError() && !error.str().empty())
      op.setErrorAttr(builder.getStringAttr(error));
  }

  NodeOp create(StringRef name, const Twine &opType, ArrayRef<StringRef> outputs, Type element,
                ArrayRef<NamedAttribute> given = {}) {
    NamedAttrList attributes(given);
    if (graph.isPublic())
      attributes.set(dfg::kTensorNamesAttr, builder.getStrArrayAttr(outputs));
    StringAttr label = builder.getStringAttr(name);
    auto op = NodeOp::create(
        builder, NameLoc::get(label),
        SmallVector<Type>(outputs.size(), UnrankedTensorType::get(element)),
        builder.getType<dfg::ControlType>(), ValueRange(), label, builder.getStringAttr(opType),
        attributes.getDictionary(builder.getContext()), StringAttr(), StringAttr());
    for (auto [output, value] : llvm::zip(outputs, op.getOutputs()))
      if (!output.empty() && !values.try_emplace(output, value).second)
        setError(values[output].getDefiningOp<NodeOp>(),
                 "two tensors have the name '" + output + "'");
    return op;
  }

  NodeOp define(StringRef name, StringRef opType, Type element,
                ArrayRef<NamedAttribute> attributes = {}) {
    return create(name, opType, name, element, attributes);
  }

  void addInitializer(const Tensor &tensor) {
    Expected<ElementsAttr> value = importTensor(tensor, model.path, builder.getContext());
    Type element = getType(tensor.data_type());
    if (value)
      define(tensor.name(), "Const", element, {{"value", *value}});
    else
      setError(define(tensor.name(), "Const", element), llvm::toString(value.takeError()));
  }

  void addPlaceholder(const ValueInfo &input) {
    const ValueType::TensorType &type = input.type().tensor_type();
    Type element = getType(type.elem_type());
    NamedAttrList attributes;
    attributes.set("dtype", TypeAttr::get(element));
    SmallVector<int64_t> shape;
    SmallVector<StringRef> symbols;
    for (const ValueType::Dimension &dimension : type.shape().dim()) {
      shape.push_back(dimension.has_dim_value() ? std::max<int64_t>(dimension.dim_value(), -1)
                                                : -1);
      // Exporters give sizes that need not be equal such names as "?" and "None".
      StringRef symbol = dimension.dim_param();
      symbols.push_back(symbol != "None" && llvm::any_of(symbol, llvm::isAlpha) ? symbol : "");
    }
    if (type.has_shape()) {
      attributes.set("shape", builder.getDenseI64ArrayAttr(shape));
      attributes.set(dfg::kSizeNamesAttr, builder.getStrArrayAttr(symbols));
    }
    setError(define(input.name(), "Placeholder", element, attributes),
             checkScope(input.type(), element));
  }

  void addArgument(StringRef name, int64_t index) {
    define(name, "_Arg", unknown, {{"index", builder.getI64IntegerAttr(index)}});
  }
  void addArgument(StringRef name) { addArgument(name, argumentCount++); }

  void addResults(ArrayRef<StringRef> names) {
    for (int64_t i = 0; i < std::ssize(names); ++i)
      connect(create(names[i], "_Retval", {}, unknown, {{"index", builder.getI64IntegerAttr(i)}}),
              names[i]);
  }

  Value find(StringRef name) {
    if (name.empty() && !absent) {
      auto type = RankedTensorType::get(
          {}, dfg::getTypeByName(builder.getContext(), ops::onnx::kAbsentType));
      absent = define("", "Const", type.getElementType(),
                      {{"value", DenseStringElementsAttr::get(type, StringRef(""))}})
                   ->getResult(0);
    }
    if (Value known = name.empty() ? absent : values.lookup(name); known || !outer)
      return known;
    Value captured = outer->find(name);
    if (!captured)
      return {};
    auto *entry = captures->try_emplace(name, captured).first;
    addArgument(name, argumentCount + (entry - captures->begin()));
    return values.lookup(name);
  }

  void connect(NodeOp op, ArrayRef<StringRef> names) {
    SmallVector<Value> inputs;
    for (StringRef name : names) {
      if (Value input = find(name))
        inputs.push_back(input);
      else
        setError(op, "its input '" + name + "' is not in the graph");
    }
    op->setOperands(inputs);
  }

  /// Nodes are made before they are connected, since some files have them out of order.
  void addNodes(const Repeated<Node> &nodes) {
    SmallVector<NodeOp> created;
    for (const Node &node : nodes) {
      StringRef domain = normalizeDomain(node.domain());
      std::string opType =
          (domain.empty() ? ops::onnx::kPrefix.str() : domain.str() + ".") + node.op_type();
      // An output with no name is left out, unless the op goes by the number of its outputs.
      const ops::OpEntry *entry = ops::Registry::get().find(opType);
      bool countsOutputs = entry && entry->outputs.back().repeats;
      auto outputs = llvm::to_vector_of<StringRef>(node.output());
      while (!countsOutputs && outputs.size() > 1 && outputs.back().empty())
        outputs.pop_back();
      created.push_back(
          create(node.name().empty() && !outputs.empty() ? outputs.front() : node.name(), opType,
                 outputs, unknown));
    }
    for (auto [node, op] : llvm::zip(nodes, created)) {
      const Function *function = model.findFunction(node);
      if (function && !ops::Registry::get().find(op.getOpType()))
        completeCall(node, op, *function);
      else
        complete(node, op);
    }
  }

  /// One that refers to an attribute that the call leaves out is left out too.
  std::map<StringRef, const Attribute *> resolveAttributes(const Node &node) {
    std::map<StringRef, const Attribute *> resolved;
    for (const Attribute &attribute : node.attribute()) {
      if (attribute.ref_attr_name().empty())
        resolved[attribute.name()] = &attribute;
      else if (auto found = bindings.attributes.find(attribute.ref_attr_name());
               found != bindings.attributes.end())
        resolved[attribute.name()] = found->second;
    }
    return resolved;
  }

  Expected<mlir::Attribute> importAttribute(const Attribute &attribute, Captures &read) {
    switch (attribute.type()) {
    case Attribute::FLOAT:
      return builder.getF32FloatAttr(attribute.f());
    case Attribute::INT:
      return builder.getI64IntegerAttr(attribute.i());
    case Attribute::STRING:
      return builder.getStringAttr(attribute.s());
    case Attribute::FLOATS:
      return builder.getF32ArrayAttr(llvm::to_vector_of<float>(attribute.floats()));
    case Attribute::INTS:
      return builder.getI64ArrayAttr(llvm::to_vector_of<int64_t>(attribute.ints()));
    case Attribute::STRINGS:
      return builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(attribute.strings()));
    case Attribute::TENSOR:
      return importTensor(attribute.t(), model.path, builder.getContext());
    case Attribute::GRAPH: {
      GraphOp subgraph = model.addGraph(attribute.name());
      Scope(model, subgraph, bindings, this, &read).fill(attribute.g());
      return FlatSymbolRefAttr::get(subgraph.getSymNameAttr());
    }
    default:
      return makeError("its type is missing or is not supported");
    }
  }

  void complete(const Node &node, NodeOp op) {
    setError(op, checkScope(node));
    if (normalizeDomain(node.domain()).empty() &&
        (bindings.opset < 1 || bindings.opset > ops::onnx::kLatestOpset))
      setError(op, bindings.opset < 1
                       ? "the model states no opset"
                       : llvm::formatv(
                             "the model has opset {0}, and the newest that is supported is {1}",
                             bindings.opset, ops::onnx::kLatestOpset)
                             .str());
    NamedAttrList attributes(op.getNodeAttrs());
    attributes.set(ops::onnx::kOpsetAttr, builder.getI64IntegerAttr(bindings.opset));
    Captures read;
    for (auto [name, attribute] : resolveAttributes(node)) {
      Expected<mlir::Attribute> value = importAttribute(*attribute, read);
      if (!value)
        setError(op, "attribute '" + name + "': " + llvm::toString(value.takeError()));
      else if (!name.empty() && !name.starts_with("_"))
        attributes.set(name, *value);
    }
    if (!read.empty())
      attributes.set(ops::onnx::kCapturesAttr, builder.getI64IntegerAttr(std::ssize(read)));
    op.setNodeAttrsAttr(attributes.getDictionary(builder.getContext()));
    auto inputs = llvm::to_vector_of<StringRef>(node.input());
    llvm::append_range(inputs, read.keys());
    connect(op, inputs);
  }

  void completeCall(const Node &node, NodeOp op, const Function &function) {
    if (llvm::any_of(llvm::concat<const Attribute>(node.attribute(), function.attribute_proto()),
                     std::mem_fn(&Attribute::has_g)))
      return setError(op, "a graph as the attribute of a function is not supported");
    if (node.input_size() > function.input_size())
      return setError(op, "its function has only " + Twine(function.input_size()) + " inputs");
    GraphOp callee = model.instantiate(function, resolveAttributes(node));
    if (!callee)
      return setError(op, "the model's functions expand to more than 2^21 nodes");
    auto inputs = llvm::to_vector_of<StringRef>(node.input());
    inputs.resize(function.input_size());
    NamedAttrList attributes(op.getNodeAttrs());
    attributes.set("f", FlatSymbolRefAttr::get(callee.getSymNameAttr()));
    attributes.set("Tin", builder.getTypeArrayAttr(SmallVector<Type>(inputs.size(), unknown)));
    op.setOpType("PartitionedCall");
    op.setNodeAttrsAttr(attributes.getDictionary(builder.getContext()));
    connect(op, inputs);
  }

  ModelImporter &model;
  GraphOp graph;
  const Bindings &bindings;
  Scope *outer;
  Captures *captures;
  OpBuilder builder;
  Type unknown;
  DenseMap<StringRef, Value> values;
  Value absent;
  int64_t argumentCount = 0;
};

} // namespace
} // namespace headrace::onnx

bool headrace::isOnnxFile(llvm::MemoryBufferRef file) {
  // The first field of an ONNX model is its IR version, at least 3, and of a SavedModel its
  // schema's version, which is 1. That of a GraphDef is a node.
  StringRef contents = file.getBuffer();
  if (contents.size() > 1 && contents[0] == '\x08')
    return contents[1] >= 3;
  return file.getBufferIdentifier().ends_with_insensitive(".onnx") && !contents.starts_with("\n");
}

mlir::OwningOpRef<mlir::ModuleOp> headrace::importOnnx(llvm::MemoryBufferRef file,
                                                       MLIRContext *context) {
  using namespace onnx;
  Model source;
  if (failed(parseMessage(file, "model in ONNX's format", context, source, /*mayBeText=*/false)))
    return nullptr;
  Location loc = FileLineColLoc::get(context, file.getBufferIdentifier(), 0, 0);
  if (source.graph().output().empty()) {
    emitError(loc, "the file has no graph with outputs, so it is not a model in ONNX's format");
    return nullptr;
  }
  context->loadDialect<dfg::DfgDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  ModelImporter model(source, file.getBufferIdentifier(), *module);
  Scope(model, model.addGraph("main"), {model.opset}).fill(source.graph());
  for (; !model.pending.empty(); model.pending.pop_front())
    Scope(model, model.pending.front().graph, model.pending.front().bindings)
        .fill(*model.pending.front().function);
  return module;
}
