#include "Summary.h"

#include "mlir/AsmParser/AsmParser.h"

namespace headrace::plugins {

using ops::NodeError;

static std::vector<OpSummary::Port> summarizePorts(ArrayRef<Port> ports, StringRef kind) {
  std::vector<OpSummary::Port> summaries;
  for (auto [position, port] : llvm::enumerate(ports)) {
    if (port.type.empty())
      throw NodeError(kind + " " + Twine(position) + " has no type");
    summaries.push_back({port.name.empty() ? (kind + "_" + Twine(position)).str() : port.name,
                         port.isList ? port.type : port.count});
  }
  return summaries;
}

/// The attributes that give the ports their types and lengths.
static SetVector<StringRef> listPortAttributes(ArrayRef<Port> ports, MLIRContext *context) {
  SetVector<StringRef> names;
  for (const Port &port : ports) {
    if (!dfg::isElementType(dfg::getTypeByName(context, port.type)))
      names.insert(port.type);
    if (!port.count.empty())
      names.insert(port.count);
  }
  return names;
}

OpSummary summarize(StringRef name, const ops::OpEntry &entry, ArrayRef<AttributeSpec> declared,
                    MLIRContext *context) {
  if (!entry.expand)
    throw NodeError("it has a gradient or traits, but the plugin does not add it");
  if (entry.outputs.empty())
    throw NodeError("expected a schema with an output, like 'Name(x: T) -> T'");
  ScopedDiagnosticHandler ignoreErrors(context, [](Diagnostic &) { return success(); });
  auto defaults = dyn_cast_if_present<DictionaryAttr>(parseAttribute(entry.defaults, context));
  if (!defaults)
    throw NodeError("its defaults are not a dictionary in MLIR's syntax: " + entry.defaults);

  OpSummary summary{name.str(), summarizePorts(entry.inputs, "input"),
                    summarizePorts(entry.outputs, "output")};
  auto lengths = llvm::map_range(summary.outputs, std::mem_fn(&OpSummary::Port::length));
  if (!llvm::all_equal(llvm::filter_to_vector(lengths, std::not_fn(&std::string::empty))))
    throw NodeError("the lists among its outputs must have one length");

  SetVector<StringRef> attributes;
  for (const AttributeSpec &spec : declared)
    attributes.insert(spec.name);
  attributes.set_union(listPortAttributes(entry.outputs, context));
  for (NamedAttribute attribute : defaults)
    attributes.insert(attribute.getName());
  attributes.set_subtract(listPortAttributes(entry.inputs, context));
  for (StringRef attribute : attributes) {
    Attribute fallback = defaults.get(attribute);
    (fallback && !isa<UnitAttr>(fallback) ? summary.optional : summary.required)
        .push_back(attribute.str());
  }
  return summary;
}

} // namespace headrace::plugins
