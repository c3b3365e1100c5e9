#ifndef HEADRACE_LIB_FORMATS_TENSORFLOW_MESSAGES_H
#define HEADRACE_LIB_FORMATS_TENSORFLOW_MESSAGES_H

#include "../ParseMessage.h"
#include "headrace_graph.pb.h"

namespace headrace::tf {

Type importType(DataType type, MLIRContext *context);
DataType exportType(Type type);

/// What is left for one file of the things that a few bytes can ask for any amount of.
struct Allowance {
  /// A list of values that ends early repeats its last one.
  int64_t repeatedBytes = int64_t{1} << 31;
  int64_t outputs = 1 << 23;
};

Expected<ElementsAttr> importTensor(const Tensor &tensor, MLIRContext *context,
                                    Allowance &allowance);
Error exportTensor(ElementsAttr value, Tensor &tensor);

using FunctionResolver = function_ref<Expected<Attribute>(const FunctionReference &)>;

/// A shape is an `array<i64>` with -1 for an unknown size, or `unit` if its rank is unknown. A list
/// is an array, and a function is a symbol.
Expected<Attribute> importAttribute(const AttrValue &value, MLIRContext *context,
                                    FunctionResolver findFunction, Allowance &allowance);
Error exportAttribute(Attribute attribute, AttrValue &value);

/// A public graph, followed by a private one for each function that it can reach.
OwningOpRef<ModuleOp> importGraph(const Graph &source, Location loc);

/// A run of a node's outputs, which a function's edges spell `node:name:k`.
struct NamedPort {
  StringRef name;
  size_t size;
};

/// Nothing if the op library lacks the op, or if the attributes do not tell the ports' sizes.
std::optional<SmallVector<NamedPort>> getOutputPorts(StringRef opType, DictionaryAttr attributes);

/// On a function's node whose ports are not known: how the file spells each output, as `name:k`.
inline constexpr StringLiteral kSpelledOutputsAttr = "_headrace_outputs";

} // namespace headrace::tf

#endif
