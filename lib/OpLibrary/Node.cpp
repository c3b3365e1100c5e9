#include "headrace/OpLibrary/Node.h"

namespace headrace::ops {

Environment &Node::getEnvironment() const {
  if (!environment)
    throw NodeError("it needs the rest of the model");
  return *environment;
}

Edge Node::dereference(const Edge &edge) const {
  const auto *variable = std::get_if<Variable>(&edge);
  if (variable && variable->isReference)
    return getEnvironment().getVariables().read(builder, *variable);
  return edge;
}

Tensor Node::toTensor(const Edge &edge) const {
  require(edge);
  if (const auto *opaque = std::get_if<ElementsAttr>(&edge))
    throw NodeError("tensors of type " + dfg::getTypeName(opaque->getElementType()) +
                    " are not supported");
  Edge value = dereference(edge);
  if (!std::holds_alternative<Tensor>(value))
    throw NodeError("expected a tensor, got " + describe(edge));
  return std::get<Tensor>(value);
}

Tensor Node::operator[](int64_t position) const {
  return toTensor(edges[position < 0 ? position + std::ssize(edges) : position]);
}

const List &Node::getList(size_t position) const {
  if (!std::holds_alternative<List>(edges[position]))
    throw NodeError("expected a list for input " + Twine(position) + ", got " +
                    describe(edges[position]));
  return std::get<List>(edges[position]);
}

SmallVector<Tensor> Node::getInputs(size_t dropped) const {
  return llvm::map_to_vector(llvm::seq<int64_t>(std::ssize(edges.drop_back(dropped))),
                             [&](int64_t position) { return (*this)[position]; });
}

template <typename Attr>
Attr Node::get(StringRef name, StringRef kind) const {
  Attribute value = attributes.get(name);
  if (!value)
    throw NodeError("attribute '" + name + "' is missing");
  if (!isa<Attr>(value))
    throw NodeError("expected " + kind + " for attribute '" + name + "'");
  return cast<Attr>(value);
}

int64_t Node::getInt(StringRef name) const {
  return get<IntegerAttr>(name, "an integer").getValue().getSExtValue();
}

double Node::getFloat(StringRef name) const {
  return get<FloatAttr>(name, "a float").getValueAsDouble();
}

bool Node::getBool(StringRef name) const { return get<BoolAttr>(name, "a bool").getValue(); }

StringRef Node::getString(StringRef name) const {
  return get<StringAttr>(name, "a string").getValue();
}

Type Node::getType(StringRef name) const {
  Type type = get<TypeAttr>(name, "a type").getValue();
  if (!dfg::isElementType(type))
    throw NodeError("tensors of type " + dfg::getTypeName(type) + " are not supported");
  return type;
}

SmallVector<int64_t> Node::getInts(StringRef name) const {
  return llvm::map_to_vector(get<ArrayAttr>(name, "a list"), [&](Attribute element) {
    if (!isa<IntegerAttr>(element))
      throw NodeError("expected a list of integers for attribute '" + name + "'");
    return cast<IntegerAttr>(element).getValue().getSExtValue();
  });
}

ElementsAttr Node::getElements(StringRef name) const { return get<ElementsAttr>(name, "a tensor"); }

} // namespace headrace::ops
