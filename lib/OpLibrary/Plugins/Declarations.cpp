// Reads the tables of a C plugin, and checks that they agree with each other.
#include "KernelOp.h"

#include <dlfcn.h>

namespace headrace::plugins {

using ops::NodeError;

static KernelOp readOp(const headrace_op &declared, MLIRContext *context) {
  KernelOp op{Schema::parse(declared, context), declared.shape,
              declared.gradient ? declared.gradient : ""};
  if (!op.shapeFunction && op.schema.inputs.empty())
    throw NodeError("it has no input, so it needs a shape function");
  for (const char *message : ArrayRef(declared.errors).take_while([](auto *x) { return x; }))
    op.errors.emplace_back(message);
  return op;
}

static void addKernel(KernelOp &op, const headrace_op_kernel &declared, void *library,
                      MLIRContext *context) {
  Kernel kernel{declared.device ? declared.device : "",
                declared.symbol,
                {},
                reinterpret_cast<void *>(declared.function)};
  if (kernel.device != "cpu" && kernel.device != "cuda")
    throw NodeError("its device is '" + kernel.device + "'; use 'cpu' or 'cuda'");
  void *exported = dlsym(library, declared.symbol);
  if (!exported)
    throw NodeError("the library does not export it; it may not be static or hidden, and in C++ "
                    "must be extern \"C\"");
  if (exported != kernel.address)
    throw NodeError("another function of this process has that name; rename it");
  for (StringRef item : splitItems(declared.types ? declared.types : "")) {
    StringRef name = item.split('=').first.trim(), type = item.split('=').second.trim();
    const AttributeSpec *spec = op.schema.findAttribute(name);
    if (!spec || spec->kind != AttributeSpec::Kind::Type)
      throw NodeError("'" + item + "' names no type attribute of op '" + op.schema.name + "'");
    spec->normalize(TypeAttr::get(dfg::getTypeByName(context, type)));
    kernel.types[name.str()] = type;
  }
  for (const Kernel &other : op.kernels)
    if (other.device == kernel.device && other.types == kernel.types)
      throw NodeError("kernel '" + other.symbol + "' has the same op, device and types");
  op.kernels.push_back(kernel);
}

static void checkGradient(const Schema &forward, const Schema &backward) {
  auto isAmong = [](ArrayRef<Port> ports, StringRef prefix, const Port &wanted) {
    return llvm::any_of(ports, [&](const Port &port) {
      return (prefix + port.name).str() == wanted.name && port.count == wanted.count;
    });
  };
  for (const Port &port : backward.inputs)
    if (!isAmong(forward.inputs, "", port) && !isAmong(forward.outputs, "", port) &&
        !isAmong(forward.outputs, kGradientPrefix, port))
      throw NodeError("input '" + port.name + "' of its gradient op '" + backward.name +
                      "' is none of its inputs and outputs, nor grad_ and an output's name");
  for (const Port &port : backward.outputs)
    if (!isAmong(forward.inputs, kGradientPrefix, port))
      throw NodeError("output '" + port.name + "' of its gradient op '" + backward.name +
                      "' is not grad_ and an input's name");
}

void within(const Twine &subject, function_ref<void()> body) {
  try {
    body();
  } catch (const NodeError &error) {
    throw NodeError(subject + ": " + error.what());
  }
}

std::vector<KernelOp> readKernelOps(const headrace_plugin_info &plugin, void *library,
                                    MLIRContext *context) {
  if (plugin.version != HEADRACE_PLUGIN_VERSION)
    throw NodeError("it was built for version " + Twine(plugin.version) +
                    " of the plugin interface, and this Headrace has version " +
                    Twine(HEADRACE_PLUGIN_VERSION) + "; build it again with this one's headers");
  std::vector<KernelOp> ops;
  auto find = [&](StringRef name) -> KernelOp & {
    auto found = llvm::find_if(ops, [&](const KernelOp &op) { return op.schema.name == name; });
    if (found == ops.end())
      throw NodeError("the plugin has no op '" + name + "'");
    return *found;
  };
  for (const headrace_op &declared : ArrayRef(plugin.ops, plugin.op_count)) {
    if (!declared.name)
      throw NodeError("an op has no name");
    within("op '" + Twine(declared.name) + "'", [&] { ops.push_back(readOp(declared, context)); });
    if (&find(declared.name) != &ops.back())
      throw NodeError("op '" + Twine(declared.name) + "' is declared twice");
  }
  for (const headrace_op_kernel &declared : ArrayRef(plugin.kernels, plugin.kernel_count)) {
    if (!declared.op || !declared.symbol)
      throw NodeError("a kernel has no op or no symbol");
    within("kernel '" + Twine(declared.symbol) + "'",
           [&] { addKernel(find(declared.op), declared, library, context); });
  }
  for (const KernelOp &op : ops)
    within("op '" + op.schema.name + "'", [&] {
      if (op.kernels.empty())
        throw NodeError("it has no kernel");
      if (!op.gradient.empty())
        checkGradient(op.schema, find(op.gradient).schema);
    });
  return ops;
}

} // namespace headrace::plugins
