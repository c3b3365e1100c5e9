#ifndef HEADRACE_LIB_OPLIBRARY_PLUGINS_SCHEMA_H
#define HEADRACE_LIB_OPLIBRARY_PLUGINS_SCHEMA_H

#include "headrace-c/plugin.h"
#include "headrace/OpLibrary/Registry.h"
#include "llvm/Support/JSON.h"

namespace headrace::plugins {

using Port = ops::OpEntry::Port;

struct AttributeSpec {
  enum class Kind : uint8_t { Type, Int, Float, Bool, String, Ints, Floats };

  /// `value` in the one form that this kind has. Throws NodeError if it is of another kind.
  Attribute normalize(Attribute value) const;
  /// Null if there is none.
  Attribute getDefault(MLIRContext *context) const;

  std::string name;
  Kind kind = Kind::Type;
  /// For a type. None means all.
  SmallVector<std::string> allowed;
  std::optional<llvm::json::Value> fallback;
};

/// The names, inputs, outputs and attributes of a C plugin's op. Its functions throw NodeError.
struct Schema {
  /// `context` is only for checking the names of types and the defaults.
  static Schema parse(const headrace_op &op, MLIRContext *context);

  /// As Registry::add takes it.
  std::string spell(MLIRContext *context) const;
  const AttributeSpec *findAttribute(StringRef attribute) const;
  /// Exactly the declared attributes, from `given`, the inputs' types and the defaults. It also
  /// checks the inputs against them.
  DictionaryAttr bind(DictionaryAttr given, ArrayRef<Type> inputTypes) const;

  std::string name;
  SmallVector<Port, 0> inputs, outputs;
  std::vector<AttributeSpec> attributes;
};

/// The element types of the tensors of `ports`, for attributes from Schema::bind.
SmallVector<Type> getElementTypes(ArrayRef<Port> ports, DictionaryAttr attributes);

/// The items of a list like "a: [1, 2], b", each without the spaces around it.
SmallVector<StringRef> splitItems(StringRef list);
/// Throws NodeError unless it names a type that kernels can take.
void checkTypeName(StringRef name, MLIRContext *context);

} // namespace headrace::plugins

#endif
