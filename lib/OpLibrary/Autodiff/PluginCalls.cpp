// The gradient of a `plugin.call` is a call of the op that its plugin names for that.
#include "../Plugins/KernelOp.h"
#include "Backward.h"
#include "headrace/Dialect/Plugin/IR/Plugin.h"

namespace headrace::ops::autodiff {

using NamedValues = llvm::StringMap<ValueRange>;

static NamedValues nameValues(ArrayRef<OpEntry::Port> ports, ValueRange values,
                              DictionaryAttr attributes) {
  NamedValues named;
  for (const OpEntry::Port &port : ports) {
    size_t count = plugins::getElementTypes(port, attributes).size();
    if (count > values.size())
      throw NodeError("the call does not have the tensors that its plugin declares");
    named[port.name] = values.take_front(count);
    values = values.drop_front(count);
  }
  return named;
}

void throughPluginCall(Backward &b, Operation *op) {
  auto call = cast<plugin::CallOp>(op);
  if (llvm::none_of(call.getInputs(), [&](Value input) { return b.wants(input); }))
    return;
  const plugins::KernelOp *forward = plugins::findKernelOp(call.getOpType());
  if (!forward || forward->gradient.empty())
    throw NodeError("op '" + call.getOpType() + "' has no gradient");
  const plugins::KernelOp &backward = *plugins::findKernelOp(forward->gradient);
  NamedValues inputs = nameValues(forward->schema.inputs, call.getInputs(), call.getOpAttrs());
  NamedValues outputs = nameValues(forward->schema.outputs, call.getResults(), call.getOpAttrs());
  auto withoutPrefix = [](StringRef name) {
    return name.drop_front(plugins::kGradientPrefix.size());
  };

  SmallVector<Tensor> arguments;
  for (const OpEntry::Port &port : backward.schema.inputs) {
    const NamedValues &primals = inputs.contains(port.name) ? inputs : outputs;
    bool isPrimal = primals.contains(port.name);
    for (Value value : primals.at(isPrimal ? StringRef(port.name) : withoutPrefix(port.name)))
      arguments.push_back(isPrimal ? b.get(value) : b.getGradient(value));
  }
  SmallVector<Value> targets;
  for (const OpEntry::Port &port : backward.schema.outputs)
    llvm::append_range(targets, inputs.at(withoutPrefix(port.name)));

  b.builder.trustShapes(false);
  plugins::within("op '" + forward->gradient + "'", [&] {
    SmallVector<Tensor> gradients = backward.call(b.builder, arguments, call.getOpAttrs());
    for (auto [gradient, target] : llvm::zip(gradients, targets)) {
      if (Type expected = dfg::getTensorType(target).getElementType(); gradient.type() != expected)
        throw NodeError("expected a gradient of type " + dfg::getTypeName(expected));
      b.add(target, [&] { return expectShape(gradient, b.getShape(target), "a gradient"); });
    }
  });
  b.builder.trustShapes();
}

} // namespace headrace::ops::autodiff
