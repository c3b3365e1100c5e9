#include "Messages.h"

namespace headrace::tf {

static Attribute importShape(const TensorShape &shape, Builder &builder) {
  if (shape.unknown_rank())
    return builder.getUnitAttr();
  return builder.getDenseI64ArrayAttr(
      llvm::map_to_vector(shape.dim(), std::mem_fn(&TensorShape::Dim::size)));
}

static Expected<Attribute> importList(const AttrValue::List &list, Builder &builder,
                                      FunctionResolver findFunction, Allowance &allowance) {
  SmallVector<Attribute> items;
  for (const std::string &text : list.s())
    items.push_back(builder.getStringAttr(text));
  for (int64_t number : list.i())
    items.push_back(builder.getI64IntegerAttr(number));
  for (float number : list.f())
    items.push_back(builder.getF32FloatAttr(number));
  for (bool flag : list.b())
    items.push_back(builder.getBoolAttr(flag));
  for (int type : list.type())
    items.push_back(TypeAttr::get(importType(static_cast<DataType>(type), builder.getContext())));
  for (const TensorShape &shape : list.shape())
    items.push_back(importShape(shape, builder));
  for (const FunctionReference &function : list.func())
    if (Error error = findFunction(function).moveInto(items.emplace_back()))
      return error;
  for (const Tensor &tensor : list.tensor()) {
    Expected<ElementsAttr> value = importTensor(tensor, builder.getContext(), allowance);
    if (!value)
      return value.takeError();
    items.push_back(*value);
  }
  return builder.getArrayAttr(items);
}

Expected<Attribute> importAttribute(const AttrValue &value, MLIRContext *context,
                                    FunctionResolver findFunction, Allowance &allowance) {
  Builder builder(context);
  switch (value.value_case()) {
  case AttrValue::kS:
    return builder.getStringAttr(value.s());
  case AttrValue::kI:
    return builder.getI64IntegerAttr(value.i());
  case AttrValue::kF:
    return builder.getF32FloatAttr(value.f());
  case AttrValue::kB:
    return builder.getBoolAttr(value.b());
  case AttrValue::kType:
    return TypeAttr::get(importType(value.type(), context));
  case AttrValue::kShape:
    return importShape(value.shape(), builder);
  case AttrValue::kTensor:
    return importTensor(value.tensor(), context, allowance);
  case AttrValue::kFunc:
    return findFunction(value.func());
  case AttrValue::kPlaceholder:
    return makeError("the function's attribute '" + value.placeholder() + "' has no value");
  case AttrValue::kList:
  // Old producers leave an empty list out altogether.
  case AttrValue::VALUE_NOT_SET:
    break;
  }
  return importList(value.list(), builder, findFunction, allowance);
}

static Error exportList(ArrayAttr items, AttrValue::List &list) {
  for (Attribute attribute : items) {
    AttrValue item;
    if (Error error = exportAttribute(attribute, item))
      return error;
    if (item.has_s())
      list.add_s(item.s());
    else if (item.has_i())
      list.add_i(item.i());
    else if (item.has_f())
      list.add_f(item.f());
    else if (item.has_b())
      list.add_b(item.b());
    else if (item.has_type())
      list.add_type(item.type());
    else if (item.has_shape())
      *list.add_shape() = item.shape();
    else if (item.has_tensor())
      *list.add_tensor() = item.tensor();
    else if (item.has_func())
      *list.add_func() = item.func();
    else
      return makeError("a GraphDef cannot hold a list of lists");
  }
  return Error::success();
}

Error exportAttribute(Attribute attribute, AttrValue &value) {
  if (auto items = dyn_cast<ArrayAttr>(attribute))
    return exportList(items, *value.mutable_list());
  if (auto tensor = dyn_cast<ElementsAttr>(attribute))
    return exportTensor(tensor, *value.mutable_tensor());

  if (auto text = dyn_cast<StringAttr>(attribute)) {
    value.set_s(text.str());
  } else if (auto flag = dyn_cast<BoolAttr>(attribute)) {
    value.set_b(flag.getValue());
  } else if (auto integer = dyn_cast<IntegerAttr>(attribute)) {
    value.set_i(integer.getValue().getSExtValue());
  } else if (auto number = dyn_cast<FloatAttr>(attribute)) {
    value.set_f(static_cast<float>(number.getValueAsDouble()));
  } else if (auto type = dyn_cast<TypeAttr>(attribute)) {
    value.set_type(exportType(type.getValue()));
  } else if (auto sizes = dyn_cast<DenseI64ArrayAttr>(attribute)) {
    TensorShape &shape = *value.mutable_shape();
    for (int64_t size : sizes.asArrayRef())
      shape.add_dim()->set_size(std::max<int64_t>(size, -1));
  } else if (auto function = dyn_cast<FlatSymbolRefAttr>(attribute)) {
    value.mutable_func()->set_name(function.getValue().str());
  } else if (isa<UnitAttr>(attribute)) {
    value.mutable_shape()->set_unknown_rank(true);
  } else {
    return makeError(llvm::formatv("cannot write {0}", attribute));
  }
  return Error::success();
}

} // namespace headrace::tf
