#include "Schema.h"

#include "llvm/ADT/StringSet.h"

namespace headrace::plugins {

using ops::NodeError;
using Kind = AttributeSpec::Kind;

/// In the order of AttributeSpec::Kind.
static constexpr std::array<StringLiteral, 7> kKindNames{
    "type", "int", "float", "bool", "string", "list(int)", "list(float)"};

SmallVector<StringRef> splitItems(StringRef list) {
  SmallVector<StringRef> items;
  bool isQuoted = false;
  size_t start = 0;
  for (size_t i = 0, depth = 0; i < list.size(); ++i) {
    char c = list[i];
    isQuoted ^= c == '"';
    if (isQuoted)
      i += c == '\\';
    else if (StringRef("[{").contains(c))
      ++depth;
    else if (StringRef("]}").contains(c))
      --depth;
    else if (c == ',' && depth == 0)
      items.push_back(list.slice(std::exchange(start, i + 1), i).trim());
  }
  if (!list.trim().empty())
    items.push_back(list.substr(start).trim());
  return items;
}

void checkTypeName(StringRef name, MLIRContext *context) {
  if (!dfg::isElementType(dfg::getTypeByName(context, name)))
    throw NodeError("'" + name + "' is not an element type such as float32, int64 or bool");
}

static bool isName(StringRef text) {
  return !text.empty() && llvm::isAlpha(text.front()) &&
         llvm::all_of(text, [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

/// Splits "name: rest".
static std::pair<StringRef, StringRef> splitName(StringRef item) {
  auto [name, rest] = item.split(':');
  if (!isName(name.trim()) || rest.trim().empty())
    throw NodeError("expected 'name: type', got '" + item + "'");
  return {name.trim(), rest.trim()};
}

/// A value that no attribute can have gives a unit.
static Attribute fromJson(const llvm::json::Value &value, Builder builder) {
  if (std::optional<bool> flag = value.getAsBoolean())
    return builder.getBoolAttr(*flag);
  if (std::optional<int64_t> number = value.getAsInteger())
    return builder.getI64IntegerAttr(*number);
  if (std::optional<double> number = value.getAsNumber())
    return builder.getF32FloatAttr(static_cast<float>(*number));
  if (std::optional<StringRef> text = value.getAsString())
    return builder.getStringAttr(*text);
  const llvm::json::Array *items = value.getAsArray();
  if (!items)
    return builder.getUnitAttr();
  return builder.getArrayAttr(
      llvm::map_to_vector(*items, [&](const auto &item) { return fromJson(item, builder); }));
}

Attribute AttributeSpec::getDefault(MLIRContext *context) const {
  if (!fallback)
    return {};
  return normalize(kind == Kind::Type
                       ? TypeAttr::get(dfg::getTypeByName(context, *fallback->getAsString()))
                       : fromJson(*fallback, Builder(context)));
}

/// Null if `value` is not of that kind.
static Attribute toKind(Attribute value, Kind kind) {
  Builder builder(value.getContext());
  auto integer = isa<BoolAttr>(value) ? nullptr : dyn_cast<IntegerAttr>(value);
  switch (kind) {
  case Kind::Type:
    return dyn_cast<TypeAttr>(value);
  case Kind::String:
    return dyn_cast<StringAttr>(value);
  case Kind::Int:
    return integer ? builder.getI64IntegerAttr(integer.getValue().getSExtValue()) : nullptr;
  case Kind::Float:
    if (auto number = dyn_cast<FloatAttr>(value))
      return builder.getF32FloatAttr(static_cast<float>(number.getValueAsDouble()));
    return integer ? builder.getF32FloatAttr(static_cast<float>(integer.getValue().getSExtValue()))
                   : nullptr;
  case Kind::Bool:
    // ONNX has no booleans.
    if (integer && integer.getValue().ule(1))
      return builder.getBoolAttr(integer.getValue().isOne());
    return dyn_cast<BoolAttr>(value);
  case Kind::Ints:
  case Kind::Floats:
    break;
  }
  auto list = dyn_cast<ArrayAttr>(value);
  if (!list)
    return {};
  auto items = llvm::map_to_vector(list, [&](Attribute item) {
    return toKind(item, kind == Kind::Ints ? Kind::Int : Kind::Float);
  });
  return llvm::is_contained(items, Attribute()) ? nullptr : builder.getArrayAttr(items);
}

Attribute AttributeSpec::normalize(Attribute value) const {
  Attribute normal = toKind(value, kind);
  if (!normal)
    throw NodeError("expected a value of kind " + kKindNames[llvm::to_underlying(kind)] +
                    " for attribute '" + name + "'");
  if (auto type = dyn_cast<TypeAttr>(normal)) {
    std::string given = dfg::getTypeName(type.getValue());
    if (!allowed.empty() && !llvm::is_contained(allowed, given))
      throw NodeError("attribute '" + name + "' is " + given + ", but must be one of " +
                      llvm::join(allowed, ", "));
    checkTypeName(given, value.getContext());
  }
  return normal;
}

static AttributeSpec parseAttributeSpec(StringRef item, MLIRContext *context) {
  auto [name, rest] = splitName(item);
  AttributeSpec spec{name.str()};
  StringRef kind = rest.split('=').first.trim(), fallback = rest.split('=').second.trim();
  if (kind.starts_with('{') && kind.ends_with('}')) {
    for (StringRef type : splitItems(kind.drop_front().drop_back())) {
      checkTypeName(type, context);
      spec.allowed.push_back(type.str());
    }
  } else if (const auto *found = llvm::find(kKindNames, kind); found != kKindNames.end()) {
    spec.kind = static_cast<Kind>(found - kKindNames.begin());
  } else {
    throw NodeError("attribute '" + name + "' has kind '" + kind + "'; use {TYPE, ...} or one of " +
                    llvm::join(kKindNames, ", "));
  }
  if (!rest.contains('='))
    return spec;
  if (spec.kind == Kind::Type)
    spec.fallback.emplace(fallback.str());
  else
    spec.fallback = llvm::expectedToOptional(llvm::json::parse(fallback));
  if (!spec.getDefault(context))
    throw NodeError("the default of attribute '" + name + "' is not JSON: " + fallback);
  return spec;
}

static SmallVector<Port, 0> parseNamedPorts(const char *list, const Schema &schema,
                                            MLIRContext *context) {
  auto isDeclared = [&](StringRef name, Kind kind) {
    const AttributeSpec *spec = schema.findAttribute(name);
    return spec && spec->kind == kind;
  };
  SmallVector<Port, 0> ports;
  for (StringRef item : splitItems(list ? list : "")) {
    auto [name, rest] = splitName(item);
    auto [count, type] = rest.contains('*') ? rest.split('*') : std::pair(StringRef(), rest);
    const Port &port =
        ports.emplace_back(Port{type.trim().str(), count.trim().str(), false, name.str()});
    if (rest.contains('*') && !isDeclared(port.count, Kind::Int))
      throw NodeError("'" + item + "' needs an attribute '" + port.count + ": int'");
    if (!isDeclared(port.type, Kind::Type) &&
        !dfg::isElementType(dfg::getTypeByName(context, port.type)))
      throw NodeError("'" + item + "' has neither an element type nor a type attribute");
  }
  return ports;
}

Schema Schema::parse(const headrace_op &op, MLIRContext *context) {
  Schema schema{op.name};
  // An ONNX node of a custom domain is "domain.Op".
  if (!llvm::all_of(llvm::split(schema.name, '.'), isName))
    throw NodeError("its name must be letters, digits and underscores, and start with a letter");
  for (StringRef item : splitItems(op.attributes ? op.attributes : ""))
    schema.attributes.push_back(parseAttributeSpec(item, context));
  schema.inputs = parseNamedPorts(op.inputs, schema, context);
  schema.outputs = parseNamedPorts(op.outputs, schema, context);
  if (schema.outputs.empty())
    throw NodeError("it has no output");

  llvm::StringSet<> names;
  auto claim = [&](StringRef name) {
    if (!names.insert(name).second)
      throw NodeError("it uses the name '" + name + "' twice");
  };
  for (const AttributeSpec &spec : schema.attributes)
    claim(spec.name);
  for (const Port &port : schema.inputs)
    claim(port.name);
  // Only a gradient op could take an output for an input.
  if (!op.gradient)
    names.clear();
  for (const Port &port : schema.outputs)
    claim(port.name);
  return schema;
}

std::string Schema::spell(MLIRContext *context) const {
  auto spellPorts = [](ArrayRef<Port> ports) {
    auto spellOne = [](const Port &port) {
      return port.name + ": " + port.count + (port.count.empty() ? "" : "*") + port.type;
    };
    return llvm::join(llvm::map_range(ports, spellOne), ", ");
  };
  NamedAttrList defaults;
  for (const AttributeSpec &spec : attributes)
    if (Attribute value = spec.getDefault(context))
      defaults.set(spec.name, value);
  return llvm::formatv("{0}({1}) -> ({2}) {3}", name, spellPorts(inputs), spellPorts(outputs),
                       Attribute(defaults.getDictionary(context)));
}

const AttributeSpec *Schema::findAttribute(StringRef attribute) const {
  auto found = std::ranges::find(attributes, attribute, &AttributeSpec::name);
  return found == attributes.end() ? nullptr : &*found;
}

SmallVector<Type> getElementTypes(ArrayRef<Port> ports, DictionaryAttr attributes) {
  Expected<SmallVector<Type>> types = ops::OpEntry::resolve(ports, attributes);
  if (!types)
    throw NodeError(llvm::toString(types.takeError()));
  return *types;
}

DictionaryAttr Schema::bind(DictionaryAttr given, ArrayRef<Type> inputTypes) const {
  MLIRContext *context = given.getContext();
  // ONNX's nodes do not state their inputs' types.
  NamedAttrList known(given);
  ArrayRef<Type> rest = inputTypes;
  for (const Port &port : inputs) {
    size_t count = std::min(getElementTypes(port, given).size(), rest.size());
    if (count > 0 && findAttribute(port.type) && !known.get(port.type))
      known.set(port.type, TypeAttr::get(rest.front()));
    rest = rest.drop_front(count);
  }

  NamedAttrList bound;
  for (const AttributeSpec &spec : attributes) {
    Attribute value = known.get(spec.name);
    value = value ? spec.normalize(value) : spec.getDefault(context);
    if (!value)
      throw NodeError("attribute '" + spec.name + "' is missing");
    bound.set(spec.name, value);
  }
  DictionaryAttr result = bound.getDictionary(context);
  if (SmallVector<Type> expected = getElementTypes(inputs, result);
      ArrayRef(expected) != inputTypes) {
    auto list = [](ArrayRef<Type> types) {
      return llvm::join(llvm::map_range(types, dfg::getTypeName), ", ");
    };
    throw NodeError("expected inputs of types (" + list(expected) + "), got (" + list(inputTypes) +
                    ")");
  }
  return result;
}

} // namespace headrace::plugins
