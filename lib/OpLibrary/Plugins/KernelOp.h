#ifndef HEADRACE_LIB_OPLIBRARY_PLUGINS_KERNELOP_H
#define HEADRACE_LIB_OPLIBRARY_PLUGINS_KERNELOP_H

#include "Schema.h"
#include "headrace/OpLibrary/CoreBuilder.h"

#include <map>

namespace headrace::plugins {

/// What a gradient op's names have before those of the op that it differentiates.
inline constexpr StringLiteral kGradientPrefix = "grad_";

struct Kernel {
  std::string device, symbol;
  /// The type's name for each attribute that it restricts.
  std::map<std::string, std::string> types;
  void *address;
};

/// An op of a C plugin. Its functions throw NodeError.
struct KernelOp {
  /// The first kernel that fits. An empty `device` is any.
  const Kernel &findKernel(DictionaryAttr attributes, StringRef device) const;
  /// Makes a `plugin.call`.
  SmallVector<ops::Tensor> call(ops::CoreBuilder &builder, ArrayRef<ops::Tensor> inputs,
                                DictionaryAttr attributes) const;

  Schema schema;
  headrace_shape_function shapeFunction = nullptr;
  std::string gradient;
  SmallVector<std::string> errors;
  std::vector<Kernel> kernels;
};

/// Reads and checks all that a C plugin declares. `library` is from dlopen. Throws NodeError.
std::vector<KernelOp> readKernelOps(const headrace_plugin_info &plugin, void *library,
                                    MLIRContext *context);

/// Says in any NodeError of `body` what it is about.
void within(const Twine &subject, function_ref<void()> body);

/// An op that has been loaded, or null.
const KernelOp *findKernelOp(StringRef name);

/// Asks the op's shape function, and adds the checks that it leaves to run time.
SmallVector<Shape> inferShapes(const KernelOp &op, ops::CoreBuilder &builder,
                               ArrayRef<ops::Tensor> inputs, DictionaryAttr attributes,
                               size_t outputCount);

} // namespace headrace::plugins

#endif
