#include "Messages.h"
#include "headrace/Evaluator/Array.h"
#include "headrace/Formats/Limits.h"

namespace headrace::tf {

Type importType(DataType type, MLIRContext *context) {
  constexpr int kReferenceOffset = DT_FLOAT_REF - DT_FLOAT;
  if (type > kReferenceOffset)
    type = static_cast<DataType>(type - kReferenceOffset);
  std::string name = type == DT_FLOAT    ? "float32"
                     : type == DT_DOUBLE ? "float64"
                     : type == DT_HALF   ? "float16"
                                         : StringRef(DataType_Name(type)).substr(3).lower();
  return dfg::getTypeByName(context, name.empty() ? "invalid" : name);
}

DataType exportType(Type type) {
  DataType found = DT_INVALID;
  return type.isF32()                                                                ? DT_FLOAT
         : type.isF64()                                                              ? DT_DOUBLE
         : type.isF16()                                                              ? DT_HALF
         : DataType_Parse("DT_" + StringRef(dfg::getTypeName(type)).upper(), &found) ? found
                                                                                     : DT_INVALID;
}

/// The bytes of the values that are listed one by one.
static std::string packValues(const Tensor &tensor, Type element) {
  std::string bytes;
  auto pack = [&](const auto &values) {
    for (auto value : values)
      bytes.append(reinterpret_cast<const char *>(&value), dfg::getByteWidth(element));
  };
  if (element.isF32())
    pack(tensor.float_val());
  else if (element.isF64())
    pack(tensor.double_val());
  else if (element.isFloat())
    pack(tensor.half_val());
  else if (element.isInteger(1))
    pack(tensor.bool_val());
  else if (element.isSignlessInteger(64))
    pack(tensor.int64_val());
  else if (element.isUnsignedInteger(64))
    pack(tensor.uint64_val());
  else if (element.isUnsignedInteger(32))
    pack(tensor.uint32_val());
  else
    pack(tensor.int_val());
  return bytes;
}

static Array fillFrom(RankedTensorType type, StringRef bytes) {
  Array array(type);
  bytes = bytes.take_front(array.getBytes().size());
  llvm::copy(bytes, array.data());
  int64_t listed = std::ssize(bytes) / array.getElementBytes();
  for (int64_t i = listed; listed > 0 && i < array.size(); ++i)
    array.copyElement(i, array, listed - 1);
  if (type.getElementType().isInteger(1))
    for (int64_t i = 0; i < array.size(); ++i)
      array.setInt(i, array.getInt(i) != 0);
  return array;
}

/// Only strings keep their values, which assertions quote.
static ElementsAttr importOpaque(const Tensor &tensor, RankedTensorType type) {
  auto strings = llvm::to_vector_of<StringRef>(tensor.string_val());
  if (std::ssize(strings) != type.getNumElements())
    strings.resize(1);
  return DenseStringElementsAttr::get(type, strings);
}

Expected<ElementsAttr> importTensor(const Tensor &tensor, MLIRContext *context,
                                    Allowance &allowance) {
  auto shape =
      llvm::map_to_vector(tensor.tensor_shape().dim(), std::mem_fn(&TensorShape::Dim::size));
  if (tensor.tensor_shape().unknown_rank() || !dfg::isWithinLimits(shape) ||
      llvm::any_of(shape, [](int64_t size) { return size < 0; }))
    return makeError("a tensor needs a known shape of at most 32 dimensions and 2^40 elements");
  Type element = importType(tensor.dtype(), context);
  auto type = RankedTensorType::get(shape, element);
  if (!dfg::isElementType(element))
    return importOpaque(tensor, type);

  int64_t width = dfg::getByteWidth(element), size = type.getNumElements() * width;
  std::string description = dfg::getTypeName(element) + " " + toString(toShape(shape));
  if (StringRef content = tensor.tensor_content(); !content.empty()) {
    if (std::ssize(content) != size)
      return makeError("expected " + Twine(size) + " bytes for " + description + ", got " +
                       Twine(content.size()));
    return fillFrom(type, content).toAttribute();
  }
  std::string listed = packValues(tensor, element);
  if (std::ssize(listed) <= width && size > 0)
    return ElementsAttr(
        cast<DenseElementsAttr>(fillFrom(type.clone({1}), listed).toAttribute()).resizeSplat(type));
  int64_t repeated = std::max<int64_t>(size - std::ssize(listed), 0);
  if (repeated > allowance.repeatedBytes)
    return makeError(description + " takes the values that the file leaves out of its constants "
                                   "over 2 GiB, which is the limit");
  allowance.repeatedBytes -= repeated;
  return fillFrom(type, listed).toAttribute();
}

Error exportTensor(ElementsAttr value, Tensor &tensor) {
  tensor.set_dtype(exportType(value.getElementType()));
  TensorShape &shape = *tensor.mutable_tensor_shape();
  for (int64_t size : value.getShapedType().getShape())
    shape.add_dim()->set_size(size);
  if (tensor.dtype() == DT_STRING) {
    for (StringRef text : cast<DenseStringElementsAttr>(value).getRawStringData())
      tensor.add_string_val(text.str());
    return Error::success();
  }
  if (!dfg::isElementType(value.getElementType()) ||
      std::cmp_greater(value.size() * dfg::getByteWidth(value.getElementType()), kMaxMessageBytes))
    return makeError("cannot write " + dfg::getTypeName(value.getElementType()) + " " +
                     toString(toShape(value.getShapedType().getShape())));
  Array array = Array::fromAttribute(value);
  tensor.set_tensor_content(array.data(), array.getBytes().size());
  return Error::success();
}

} // namespace headrace::tf
