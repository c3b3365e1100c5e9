#include "Translator.h"

#include "mlir/IR/TypeUtilities.h"

namespace headrace::graph {

using dfg::GraphOp;
using dfg::NodeOp;

Type Translator::translate(Type type) {
  if (Type known = types.lookup(type))
    return known;
  Type copy;
  if (auto ranked = dyn_cast<RankedTensorType>(type))
    copy = RankedTensorType::get(ranked.getShape(), translate(ranked.getElementType()));
  else if (auto unranked = dyn_cast<UnrankedTensorType>(type))
    copy = UnrankedTensorType::get(translate(unranked.getElementType()));
  else
    copy = dfg::getTypeByName(builder.getContext(), dfg::getTypeName(type));
  return types[type] = copy;
}

Attribute Translator::translate(Attribute attribute) {
  if (!attribute)
    return {};
  if (Attribute known = attributes.lookup(attribute))
    return known;
  Attribute copy = convert(attribute);
  return attributes[attribute] = copy;
}

Attribute Translator::convertElements(ElementsAttr value) {
  auto type = cast<ShapedType>(translate(value.getType()));
  if (auto strings = dyn_cast<DenseStringElementsAttr>(value))
    return DenseStringElementsAttr::get(type, strings.getRawStringData());
  if (auto dense = dyn_cast<DenseElementsAttr>(value))
    return DenseElementsAttr::getFromRawBuffer(type, dense.getRawData());
  auto resource = cast<DenseResourceElementsAttr>(value);
  size_t alignment = resource.getRawHandle().getBlob()->getDataAlignment();
  return DenseResourceElementsAttr::get(
      type, resource.getRawHandle().getKey(),
      sharesWeights ? UnmanagedAsmResourceBlob::allocateWithAlign(resource.getData(), alignment)
                    : HeapAsmResourceBlob::allocateAndCopyWithAlign(resource.getData(), alignment));
}

Attribute Translator::convert(Attribute attribute) {
  return llvm::TypeSwitch<Attribute, Attribute>(attribute)
      .Case([&](StringAttr text) { return builder.getStringAttr(text.getValue()); })
      .Case([&](IntegerAttr number) {
        return builder.getIntegerAttr(translate(number.getType()), number.getValue());
      })
      .Case([&](FloatAttr number) {
        return builder.getFloatAttr(translate(number.getType()), number.getValue());
      })
      .Case([&](TypeAttr type) { return TypeAttr::get(translate(type.getValue())); })
      .Case([&](DenseI64ArrayAttr shape) { return builder.getDenseI64ArrayAttr(shape); })
      .Case([&](ElementsAttr value) { return convertElements(value); })
      .Case([&](ArrayAttr items) {
        return builder.getArrayAttr(
            llvm::map_to_vector(items, [&](Attribute item) { return translate(item); }));
      })
      .Case([&](DictionaryAttr entries) {
        return builder.getDictionaryAttr(llvm::map_to_vector(entries, [&](NamedAttribute entry) {
          return builder.getNamedAttr(entry.getName().getValue(), translate(entry.getValue()));
        }));
      })
      .Case([&](FlatSymbolRefAttr function) {
        auto [source, copy] = declare(function.getValue());
        if (source)
          unfilled.emplace_back(source, copy);
        return FlatSymbolRefAttr::get(builder.getContext(),
                                      source ? copy.getSymName() : function.getValue());
      })
      // What is left is the mark of an unknown shape.
      .Default([&](Attribute) { return builder.getUnitAttr(); });
}

DictionaryAttr Translator::translateAttributes(NodeOp node) {
  auto copied = cast<DictionaryAttr>(translate(node.getNodeAttrs()));
  if (!node.getOpType().starts_with("PyFunc"))
    return copied;
  // Only the user knows the shapes of a callback's results, and tells them after making the node.
  SmallVector<Attribute> shapes;
  for (Type type : node.getOutputs().getTypes()) {
    auto ranked = dyn_cast<RankedTensorType>(type);
    shapes.push_back(
        ranked ? Attribute(builder.getDenseI64ArrayAttr(llvm::map_to_vector(
                     ranked.getShape(), [](int64_t size) { return std::max<int64_t>(size, -1); })))
               : builder.getUnitAttr());
  }
  NamedAttrList all(copied);
  all.set("_output_shapes", builder.getArrayAttr(shapes));
  return all.getDictionary(builder.getContext());
}

void Translator::copyNodes(ArrayRef<NodeOp> nodes, GraphOp graph, DenseMap<Value, Value> &edges) {
  builder.setInsertionPointToEnd(&graph.getNodes().front());
  auto text = [&](StringAttr value) { return cast_if_present<StringAttr>(translate(value)); };
  SmallVector<NodeOp> copies;
  for (NodeOp node : nodes) {
    // The shapes are found again, for the sizes of the feeds.
    auto results = llvm::map_to_vector(node.getOutputs(), [&](Value output) -> Type {
      return UnrankedTensorType::get(translate(getElementTypeOrSelf(output)));
    });
    StringAttr name = text(node.getNodeNameAttr());
    NodeOp copy = copies.emplace_back(
        NodeOp::create(builder, NameLoc::get(name), results, builder.getType<dfg::ControlType>(),
                       ValueRange(), name, text(node.getOpTypeAttr()), translateAttributes(node),
                       text(node.getDeviceAttr()), text(node.getErrorAttr())));
    for (auto [result, copied] : llvm::zip(node->getResults(), copy->getResults()))
      edges.try_emplace(result, copied);
  }
  for (auto [node, copy] : llvm::zip(nodes, copies)) {
    SmallVector<Value> operands;
    for (Value edge : node->getOperands())
      if (Value copied = edges.lookup(edge))
        operands.push_back(copied);
    copy->setOperands(operands);
  }
}

void Translator::copyFunctions() {
  while (!unfilled.empty()) {
    auto [source, copy] = unfilled.pop_back_val();
    DenseMap<Value, Value> edges;
    copyNodes(llvm::to_vector(source.getOps<NodeOp>()), copy, edges);
  }
}

} // namespace headrace::graph
