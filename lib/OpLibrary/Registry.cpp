#include "headrace/OpLibrary/Registry.h"

#include "ONNX/Families.h"
#include "TensorFlow/Families.h"
#include "mlir/AsmParser/AsmParser.h"

#include <mutex>
#include <shared_mutex>

namespace headrace::ops {

/// A plugin may be loaded while another thread compiles. An entry itself never moves.
static std::shared_mutex tableMutex;

DictionaryAttr OpEntry::getDefaults(MLIRContext *context) const {
  return cast<DictionaryAttr>(parseAttribute(defaults, context));
}

DictionaryAttr withDefaults(DictionaryAttr attributes, DictionaryAttr defaults) {
  NamedAttrList merged(attributes);
  for (NamedAttribute fallback : defaults)
    if (!attributes.contains(fallback.getName()))
      merged.push_back(fallback);
  return merged.getDictionary(attributes.getContext());
}

Expected<SmallVector<Type>> OpEntry::resolve(ArrayRef<Port> ports, DictionaryAttr attributes) {
  auto toType = [](Attribute value) {
    return isa_and_present<TypeAttr>(value) ? cast<TypeAttr>(value).getValue() : Type();
  };
  SmallVector<Type> types;
  for (const Port &port : ports) {
    if (port.isList) {
      auto list = attributes.getAs<ArrayAttr>(port.type);
      if (!list)
        return makeError("attribute '" + port.type + "' is missing or is not a list");
      llvm::append_range(types, llvm::map_range(list, toType));
      continue;
    }
    int64_t count = 1;
    if (!port.count.empty()) {
      constexpr int64_t kMaxCount = 1 << 20;
      auto stated = attributes.getAs<IntegerAttr>(port.count);
      count = stated ? stated.getValue().getSExtValue() : -1;
      if (count < 0 || count > kMaxCount)
        return makeError("attribute '" + port.count + "' is missing or is not a count up to 2^20");
    }
    Type type = toType(attributes.get(port.type));
    if (!type && llvm::isLower(port.type.front()))
      if (Type named = dfg::getTypeByName(attributes.getContext(), port.type);
          dfg::isElementType(named) || port.type == "resource" || port.type == "variant")
        type = named;
    types.append(count, type);
  }
  return types;
}

static SmallVector<OpEntry::Port> parsePorts(StringRef text) {
  SmallVector<OpEntry::Port> ports;
  for (StringRef spelled : llvm::split(text, ',')) {
    StringRef port = spelled.trim(" ()");
    if (port.empty())
      continue;
    bool repeats = port.consume_back("..."), isOptional = repeats || port.consume_back("?");
    StringRef name;
    if (port.contains(": "))
      std::tie(name, port) = port.split(": ");
    auto [count, type] = port.contains('*') ? port.split('*') : std::pair(StringRef(), port);
    ports.push_back({type.trim("[]").str(), count.str(), type.starts_with("["), name.str(),
                     isOptional, repeats});
  }
  return ports;
}

void Registry::add(StringRef schema, const Expansion &expand, std::source_location caller) {
  StringRef names = schema.take_until([](char c) { return c == '('; });
  StringRef signature = schema.drop_front(names.size()).split('{').first;
  StringRef defaults = schema.drop_front(names.size() + signature.size());
  auto [inputs, outputs] = signature.split("->");
  std::unique_lock lock(tableMutex);
  for (StringRef name : llvm::split(names, '|')) {
    if (entries[name].expand)
      throw NodeError("op '" + name + "' is declared twice");
    entries[name] = {signature.trim().str(),
                     parsePorts(inputs),
                     parsePorts(outputs),
                     defaults.empty() ? "{}" : defaults.str(),
                     expand,
                     caller.file_name()};
  }
}

void Registry::setTraits(StringRef schema, OpTraits traits) {
  for (StringRef name : llvm::split(schema.split('(').first, '|'))
    entries[name].traits = traits;
}

const OpEntry *Registry::find(StringRef name) const {
  std::shared_lock lock(tableMutex);
  auto found = entries.find(name);
  return found == entries.end() ? nullptr : &found->second;
}

SmallVector<StringRef> Registry::getNames() const {
  std::shared_lock lock(tableMutex);
  auto names = llvm::to_vector_of<StringRef>(entries.keys());
  llvm::sort(names);
  return names;
}

Registry &Registry::get() {
  static Registry registry = [] {
    Registry builtIn;
    tensorflow::addAll(builtIn);
    onnx::addAll(builtIn);
    return builtIn;
  }();
  return registry;
}

} // namespace headrace::ops
