#ifndef HEADRACE_OPLIBRARY_REGISTRY_H
#define HEADRACE_OPLIBRARY_REGISTRY_H

#include "headrace/OpLibrary/Node.h"
#include "llvm/ADT/StringMap.h"

#include <functional>
#include <source_location>

namespace headrace::ops {

using Expansion = std::function<Outputs(Node &)>;
/// From a node's first output and its gradient, gives the gradients of its first inputs.
using GradientRule = std::function<Outputs(Node &, Tensor y, Tensor dy)>;

struct OpTraits {
  /// The op may do without some of its inputs, so it is expanded even if one is a Failure.
  bool isLazy = false;
  bool writesVariables = false;
  /// `tf.gradients` takes the op's results not to depend on its inputs.
  bool stopsGradients = false;
};

/// One op that users can name: its schema, and the function that builds its core ops.
struct OpEntry {
  /// `T` is a tensor whose type is the attribute `T` (or a type's name, such as `int32`), `N*T` is
  /// `N` of them, and `[T]` is a tensor for each type in the list `T`. An op with several
  /// output ports names them, as in `indices: int32`, because functions refer to them by name.
  /// The last inputs may be optional, as `T?` is, or repeat any number of times, as `T...` does.
  struct Port {
    std::string type, count;
    bool isList = false;
    std::string name;
    bool isOptional = false, repeats = false;
  };

  std::string signature;
  SmallVector<Port> inputs, outputs;
  /// An attribute dictionary in MLIR's syntax.
  std::string defaults;
  Expansion expand;
  /// The path of the source file that added the entry. Its name is that of the family.
  StringRef sourceFile;

  OpTraits traits;
  /// If null, the core ops of the expansion are differentiated.
  GradientRule gradient;

  DictionaryAttr getDefaults(MLIRContext *context) const;

  /// The element type of each tensor of `ports`, null where the attributes do not tell. Fails if
  /// they do not tell how many there are.
  static Expected<SmallVector<Type>> resolve(ArrayRef<Port> ports, DictionaryAttr attributes);
};

/// `attributes`, and those of `defaults` that it lacks.
DictionaryAttr withDefaults(DictionaryAttr attributes, DictionaryAttr defaults);

class Registry {
public:
  /// Holds the built-in ops. Plugins add theirs before anything is compiled.
  static Registry &get();

  /// `schema` is like `"Sum(T, Tidx) -> T {keep_dims = false}"`. Names joined by `|` share it.
  void add(StringRef schema, const Expansion &expand,
           std::source_location caller = std::source_location::current());
  const OpEntry *find(StringRef name) const;
  /// `schema`, or just its names, must have been added.
  void setTraits(StringRef schema, OpTraits traits);
  void setGradient(StringRef name, const GradientRule &rule) { entries[name].gradient = rule; }
  /// In alphabetical order.
  SmallVector<StringRef> getNames() const;

private:
  llvm::StringMap<OpEntry> entries;
};

} // namespace headrace::ops

#endif
