#include "Library.h"

namespace headrace::ops::onnx {

Type getElementType(int64_t dataType, MLIRContext *context) {
  static constexpr std::array kNames{
      "unknown",        "float32",  "uint8",        "int8",           "uint16",
      "int16",          "int32",    "int64",        "string",         "bool",
      "float16",        "float64",  "uint32",       "uint64",         "complex64",
      "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
      "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0",
      "uint2",          "int2"};
  bool isKnown = dataType >= 0 && dataType < std::ssize(kNames);
  return dfg::getTypeByName(context, isKnown ? kNames[dataType] : "invalid");
}

void Library::add(StringRef schema, const Expansion &expand, std::source_location caller) {
  auto [names, rest] = schema.split('(');
  SmallVector<std::string> known;
  for (StringRef entry : llvm::split(rest.split('{').second, ','))
    known.push_back(entry.ltrim().take_until([](char c) { return c == ' ' || c == '}'; }).str());
  auto checked = [known, expand](Node &n) {
    for (NamedAttribute attribute : n.getAttributes())
      if (StringRef name = attribute.getName();
          !name.starts_with("_") && !llvm::is_contained(known, name))
        throw NodeError("attribute '" + name + "' is not supported");
    return expand(n);
  };
  for (StringRef name : llvm::split(names, '|'))
    registry.add((kPrefix + name + "(" + rest).str(), checked, caller);
}

bool isGiven(Node &n, StringRef attribute) {
  return n.has(attribute) && !isa<UnitAttr>(n.getAttribute(attribute));
}

Type getDataType(Node &n, StringRef attribute, Type fallback) {
  if (fallback && (!isGiven(n, attribute) || n.getInt(attribute) == 0))
    return fallback;
  Type type = getElementType(n.getInt(attribute), n.builder.ir.getContext());
  if (!dfg::isElementType(type))
    throw NodeError("tensors of type " + dfg::getTypeName(type) + " are not supported");
  return type;
}

StringRef getChoice(Node &n, StringRef attribute, ArrayRef<StringRef> choices) {
  StringRef choice = n.getString(attribute);
  if (!llvm::is_contained(choices, choice))
    throw NodeError(attribute + " '" + choice + "' is not supported, only " +
                    llvm::join(choices, ", "));
  return choice;
}

Tensor findInput(Node &n, size_t position) {
  if (position >= n.getEdges().size())
    return {};
  const auto *opaque = std::get_if<ElementsAttr>(&n.getEdges()[position]);
  if (opaque && dfg::getTypeName(opaque->getElementType()) == kAbsentType)
    return {};
  return n.toTensor(n.getEdges()[position]);
}

std::optional<Shape> findSizes(Node &n, StringRef attribute, size_t position) {
  if (isa_and_present<IntegerAttr>(n.getAttribute(attribute)))
    return Shape{n.getInt(attribute)};
  if (isGiven(n, attribute))
    return getNumbers(n, attribute);
  if (Tensor input = findInput(n, position))
    return n.builder.toSizes(input, attribute);
  return std::nullopt;
}

std::optional<SmallVector<int64_t>> findAxes(Node &n, size_t position, int64_t rank) {
  Tensor input = findInput(n, position);
  if (!input && !isGiven(n, "axes"))
    return std::nullopt;
  SmallVector<int64_t> axes;
  for (int64_t axis : input ? n.builder.toInts(input, "the axes") : n.getInts("axes")) {
    if (llvm::is_contained(axes, normalizeAxis(axis, rank)))
      throw NodeError("axis " + Twine(axis) + " is given twice");
    axes.push_back(normalizeAxis(axis, rank));
  }
  return axes;
}

Outputs applyAll(Node &n, StringRef op, ArrayRef<Tensor> inputs,
                 ArrayRef<NamedAttribute> attributes) {
  const OpEntry &entry = *Registry::get().find(op);
  DictionaryAttr all = n.builder.ir.getDictionaryAttr(attributes);
  if (entry.defaults != "{}")
    all = withDefaults(all, entry.getDefaults(all.getContext()));
  Edges edges(inputs.begin(), inputs.end());
  Node other(n.builder, n.getOp(), edges, all, &n.getEnvironment());
  return entry.expand(other);
}

Tensor apply(Node &n, StringRef op, ArrayRef<Tensor> inputs, ArrayRef<NamedAttribute> attributes) {
  return n.toTensor(applyAll(n, op, inputs, attributes).front());
}

Tensor toVector(CoreBuilder &builder, ArrayRef<IndexExpr> sizes) {
  return builder.fromSizes(sizes, std::ssize(sizes), builder.ir.getI64Type());
}

IndexExpr toSize(Tensor x, const Twine &role) {
  return x.builder().toSizes(toInt64(toScalar(x)), role).front();
}

Tensor positions(CoreBuilder &builder, ArrayRef<IndexExpr> shape, int64_t axis) {
  return iota(builder, builder.ir.getI64Type(), shape, axis);
}

Tensor wrapIndices(Tensor indices, const IndexExpr &size) {
  if (!indices.type().isInteger() || indices.type().isInteger(1))
    throw NodeError("expected integer indices, got " + dfg::getTypeName(indices.type()));
  Tensor wide = toInt64(indices), limit = sizeLike(wide, size);
  wide.builder().assertAll((wide >= -limit) & (wide < limit),
                           "an index is outside [-" + size.str() + ", " + size.str() + ")");
  return select(wide < 0, wide + limit, wide);
}

Tensor spreadAlong(Tensor vector, Tensor like, int64_t axis, const Twine &role) {
  vector = convert(expectShape(vector, like.dim(axis), role), like.type());
  return broadcastInto(vector, like.normalize(axis), like.shape());
}

} // namespace headrace::ops::onnx
