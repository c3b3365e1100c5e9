#include "KernelOp.h"

#include "headrace/Dialect/Plugin/IR/Plugin.h"

namespace headrace::plugins {

using ops::NodeError;
using ops::Tensor;

using TypeNames = std::map<std::string, std::string>;

/// Like "T = float32 on cpu".
static std::string describeUse(const TypeNames &types, StringRef device) {
  SmallVector<std::string> pairs;
  for (const auto &[attribute, type] : types)
    pairs.push_back(attribute + " = " + type);
  std::string text = llvm::join(pairs, ", ");
  return device.empty() ? text : (text + (text.empty() ? "" : " on ") + device).str();
}

const Kernel &KernelOp::findKernel(DictionaryAttr attributes, StringRef device) const {
  TypeNames types;
  for (NamedAttribute attribute : attributes)
    if (auto type = dyn_cast<TypeAttr>(attribute.getValue()))
      types[attribute.getName().str()] = dfg::getTypeName(type.getValue());
  SmallVector<std::string> others;
  for (const Kernel &kernel : kernels) {
    if ((device.empty() || kernel.device == device) && std::ranges::includes(types, kernel.types))
      return kernel;
    others.push_back(describeUse(kernel.types, kernel.device));
  }
  throw NodeError("the plugin has no kernel for " + describeUse(types, device) +
                  "; it has kernels for " + llvm::join(others, "; "));
}

SmallVector<Tensor> KernelOp::call(ops::CoreBuilder &builder, ArrayRef<Tensor> inputs,
                                   DictionaryAttr attributes) const {
  attributes = schema.bind(attributes, llvm::map_to_vector(inputs, std::mem_fn(&Tensor::type)));
  findKernel(attributes, "");
  SmallVector<Type> elements = getElementTypes(schema.outputs, attributes), types;
  SmallVector<Shape> shapes = inferShapes(*this, builder, inputs, attributes, elements.size());
  SmallVector<Value> sizes;
  for (auto [element, shape] : llvm::zip(elements, shapes)) {
    types.push_back(RankedTensorType::get(toDimensions(shape), element));
    sizes.append(builder.indices.toDynamicSizes(shape));
  }
  builder.ir.getContext()->loadDialect<plugin::PluginDialect>();
  auto op = plugin::CallOp::create(builder.ir, builder.getLoc(), types, schema.name,
                                   llvm::map_to_vector(inputs, std::mem_fn(&Tensor::getValue)),
                                   sizes, attributes, StringAttr(), ArrayAttr());

  SmallVector<Tensor> outputs;
  for (auto [result, element, shape] : llvm::zip(op.getResults(), elements, shapes))
    outputs.push_back(dfg::getTensorType(result).hasStaticShape()
                          ? Tensor(builder, result)
                          : builder.declare<dfg::SizedOp>(element, shape, result,
                                                          builder.indices.toDynamicSizes(shape)));
  return outputs;
}

} // namespace headrace::plugins
