#ifndef HEADRACE_OPLIBRARY_NODE_H
#define HEADRACE_OPLIBRARY_NODE_H

#include "headrace/OpLibrary/Variables.h"

namespace headrace::ops {

/// What an op library entry returns.
struct Outputs : Edges {
  Outputs() = default;
  Outputs(Tensor tensor) { push_back(tensor); }
  Outputs(Edges edges) : Edges(std::move(edges)) {}
  Outputs(std::initializer_list<Edge> edges) { append(edges); }
};

/// The edges of a node that a gradient refers to.
struct Recording {
  Edges inputs, outputs;
};

/// What lies around a node: the model's functions and variables.
class Environment {
public:
  virtual ~Environment() = default;

  /// Expands the function that an attribute names. A result may be a Failure.
  virtual Edges call(Attribute function, ArrayRef<Edge> arguments) = 0;
  /// Whether a function's result is its argument at the same position.
  virtual bool returnsArgument(Attribute function, size_t position) = 0;
  virtual Variables &getVariables() = 0;
  /// For the node that `gradient` differentiates.
  virtual const Recording &getRecording(dfg::NodeOp gradient) = 0;
  /// Tells apart the calls of a function. It is zero outside all of them.
  virtual uint64_t getCallSite() const = 0;
};

/// A node's inputs and attributes, defaults included, as its op library entry sees them.
class Node {
public:
  Node(CoreBuilder &builder, dfg::NodeOp op, ArrayRef<Edge> inputs, DictionaryAttr attributes,
       Environment *environment = nullptr)
      : builder(builder), op(op), edges(inputs), attributes(attributes), environment(environment) {}

  CoreBuilder &builder;

  dfg::NodeOp getOp() const { return op; }
  StringRef getName() { return op.getNodeName(); }
  StringRef getOpType() { return op.getOpType(); }
  ArrayRef<Edge> getEdges() const { return edges; }
  /// Negative positions count from the end.
  Tensor operator[](int64_t position) const;
  /// All the inputs but the last `dropped`.
  SmallVector<Tensor> getInputs(size_t dropped = 0) const;
  const List &getList(size_t position) const;
  /// Reads a reference variable, and leaves any other edge as it is.
  Edge dereference(const Edge &edge) const;
  Tensor toTensor(const Edge &edge) const;
  /// Whether anything needs the node's output `port`.
  bool isUsed(unsigned port) { return !op->getResult(port).use_empty(); }
  /// Throws if the node is expanded by itself.
  Environment &getEnvironment() const;
  uint64_t getCallSite() const { return environment ? environment->getCallSite() : 0; }

  DictionaryAttr getAttributes() const { return attributes; }
  bool has(StringRef name) const { return attributes.contains(name); }
  /// Null if the node lacks it.
  Attribute getAttribute(StringRef name) const { return attributes.get(name); }
  int64_t getInt(StringRef name) const;
  double getFloat(StringRef name) const;
  bool getBool(StringRef name) const;
  StringRef getString(StringRef name) const;
  /// Throws if core ops cannot compute with the type.
  Type getType(StringRef name) const;
  SmallVector<int64_t> getInts(StringRef name) const;
  ElementsAttr getElements(StringRef name) const;

private:
  template <typename Attr>
  Attr get(StringRef name, StringRef kind) const;

  dfg::NodeOp op;
  ArrayRef<Edge> edges;
  DictionaryAttr attributes;
  Environment *environment;
};

} // namespace headrace::ops

#endif
