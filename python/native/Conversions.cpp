#include "Conversions.h"

// NumPy's own API makes and reads an array several times faster than the buffer protocol does.
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

namespace headrace::python {

using graph::Status;

void importNumPy() {
  if (PyArray_ImportNumPyAPI() < 0)
    throw nb::python_error();
}

static const char *getErrorClass(Status status) {
  switch (status) {
  case Status::AlreadyExists:
    return "AlreadyExistsError";
  case Status::Cancelled:
    return "CancelledError";
  case Status::DataLoss:
    return "DataLossError";
  case Status::NotFound:
    return "NotFoundError";
  case Status::DeadlineExceeded:
    return "DeadlineExceededError";
  case Status::FailedPrecondition:
    return "FailedPreconditionError";
  case Status::InvalidArgument:
    return "InvalidArgumentError";
  case Status::ResourceExhausted:
    return "ResourceExhaustedError";
  case Status::Unavailable:
    return "UnavailableError";
  case Status::Unimplemented:
    return "UnimplementedError";
  default:
    return "InternalError";
  }
}

void check(Error error) {
  if (!error)
    return;
  Status status = Status::Internal;
  std::string text;
  llvm::handleAllErrors(
      std::move(error),
      [&](const graph::StatusError &failure) { status = failure.status, text = failure.text; },
      [&](const llvm::ErrorInfoBase &other) { text = other.message(); });
  // An interrupt or a callback's exception that ended the run is the better explanation.
  if (PyErr_Occurred())
    throw nb::python_error();
  if (status <= Status::FileSystem) {
    PyErr_SetObject(status == Status::WrongType    ? PyExc_TypeError
                    : status == Status::WrongValue ? PyExc_ValueError
                                                   : PyExc_OSError,
                    toPython(text).ptr());
    throw nb::python_error();
  }
  nb::object type = nb::module_::import_("headrace.errors").attr(getErrorClass(status));
  PyErr_SetObject(type.ptr(), type(nb::none(), nb::none(), toPython(text)).ptr());
  throw nb::python_error();
}

dfg::NodeOp getNode(const graph::Graph &graph, size_t position) {
  if (position >= graph.getNodes().size())
    throw nb::index_error("the graph has no such node");
  return graph.getNodes()[position];
}

Value getTensor(const graph::Graph &graph, TensorId id) {
  ResultRange outputs = getNode(graph, id.first).getOutputs();
  if (id.second >= outputs.size())
    throw nb::index_error("the node has no such output");
  return outputs[id.second];
}

SmallVector<Value> getTensors(const graph::Graph &graph, ArrayRef<TensorId> ids) {
  return llvm::map_to_vector(ids, [&](TensorId id) { return getTensor(graph, id); });
}

SmallVector<dfg::NodeOp> getNodes(const graph::Graph &graph, ArrayRef<size_t> positions) {
  return llvm::map_to_vector(positions, [&](size_t position) { return getNode(graph, position); });
}

TensorId getId(const graph::Graph &graph, Value tensor) {
  return {graph.getPosition(tensor.getDefiningOp()), cast<OpResult>(tensor).getResultNumber()};
}

SmallVector<int64_t> toSizes(nb::handle sizes) {
  SmallVector<int64_t> result;
  for (nb::handle size : sizes) {
    int64_t number = -1;
    if (!size.is_none() && (!nb::try_cast(size, number) || number < 0))
      throw nb::value_error("a size must be None or an integer from 0 to 2^40");
    result.push_back(number < 0 ? ShapedType::kDynamic : number);
  }
  if (!dfg::isWithinLimits(result))
    throw nb::value_error("a tensor may have at most 32 dimensions and 2^40 elements");
  return result;
}

nb::tuple fromSizes(ArrayRef<int64_t> sizes) {
  nb::list items;
  for (int64_t size : sizes)
    items.append(ShapedType::isDynamic(size) ? nb::none() : nb::cast(size));
  return nb::tuple(items);
}

static PyArrayObject *asArray(nb::handle array) {
  return reinterpret_cast<PyArrayObject *>(array.ptr());
}

/// The functions that take a dtype take a reference to it too.
static PyArray_Descr *giveDtype(nb::handle dtype) {
  return reinterpret_cast<PyArray_Descr *>(dtype.inc_ref().ptr());
}

nb::handle getDtype(StringRef elementType) {
  static llvm::StringMap<nb::handle> known;
  // A run asks for the same type again and again, and comparing is faster than hashing.
  static const llvm::StringMapEntry<nb::handle> *latest = nullptr;
  if (latest && latest->getKey() == elementType)
    return latest->getValue();
  if (auto found = known.find(elementType); found != known.end())
    return (latest = &*found)->getValue();
  nb::object lookUp = nb::module_::import_("headrace._core.dtypes").attr("numpy_dtype");
  nb::handle dtype = lookUp(toPython(elementType)).release();
  return known[elementType] = dtype;
}

nb::object toDenseArray(nb::handle value, nb::handle dtype) {
  PyObject *array = PyArray_FromAny(value.ptr(), giveDtype(dtype), 0, 0,
                                    NPY_ARRAY_CARRAY_RO | NPY_ARRAY_FORCECAST, nullptr);
  if (!array)
    throw nb::python_error();
  return nb::steal(array);
}

graph::Buffer getBuffer(nb::handle denseArray) {
  PyArrayObject *array = asArray(denseArray);
  return {PyArray_DATA(array), {PyArray_DIMS(array), static_cast<size_t>(PyArray_NDIM(array))}};
}

MutableArrayRef<char> getBytes(nb::handle denseArray) {
  PyArrayObject *array = asArray(denseArray);
  return {PyArray_BYTES(array), static_cast<size_t>(PyArray_NBYTES(array))};
}

nb::object makeArray(nb::handle dtype, ArrayRef<int64_t> shape) {
  return nb::steal(
      PyArray_Empty(static_cast<int>(shape.size()), shape.data(), giveDtype(dtype), 0));
}

nb::object toScalarIfPossible(nb::object array) {
  return nb::steal(PyArray_Return(asArray(array.release())));
}

static StringRef toBytes(nb::handle value) {
  if (!nb::isinstance<nb::bytes>(value))
    throw nb::type_error("expected bytes for the elements of a string tensor");
  auto bytes = nb::borrow<nb::bytes>(value);
  return {bytes.c_str(), bytes.size()};
}

static RankedTensorType getType(StringRef elementType, nb::handle dense, MLIRContext *context) {
  ArrayRef<int64_t> shape = getBuffer(dense).shape;
  if (!dfg::isWithinLimits(shape))
    throw nb::value_error("a tensor may have at most 32 dimensions and 2^40 elements");
  return RankedTensorType::get(shape, dfg::getTypeByName(context, elementType));
}

Array toArray(StringRef elementType, nb::handle value, MLIRContext *context) {
  nb::object dense = toDenseArray(value, getDtype(elementType));
  RankedTensorType type = getType(elementType, dense, context);
  if (!dfg::isElementType(type.getElementType()))
    throw nb::type_error(("tensors of type " + elementType + " are not supported").str().c_str());
  Array array(type);
  llvm::copy(getBytes(dense), array.data());
  return array;
}

nb::object fromArray(const Array &array) {
  nb::object copy = makeArray(getDtype(dfg::getTypeName(array.getElementType())), array.getShape());
  if (!copy)
    throw nb::python_error();
  llvm::copy(array.getBytes(), getBytes(copy).data());
  return copy;
}

static ElementsAttr toElements(StringRef elementType, nb::handle value, MLIRContext *context) {
  if (elementType != "string")
    return toArray(elementType, value, context).toAttribute();
  nb::object dense = toDenseArray(value, getDtype(elementType));
  SmallVector<StringRef> strings;
  for (nb::handle item : dense.attr("flat"))
    strings.push_back(toBytes(item));
  return DenseStringElementsAttr::get(getType(elementType, dense, context), strings);
}

static nb::object fromElements(ElementsAttr value) {
  auto strings = dyn_cast<DenseStringElementsAttr>(value);
  if (!strings)
    return fromArray(Array::fromAttribute(value));
  nb::object array = makeArray(getDtype("string"), value.getShapedType().getShape());
  if (!array)
    throw nb::python_error();
  for (auto [i, text] : llvm::enumerate(strings.getValues<StringRef>()))
    array.attr("flat")[nb::int_(i)] = toPythonBytes(text);
  return array;
}

static Attribute toTaggedAttribute(const nb::tuple &tagged, Builder builder) {
  auto tag = nb::cast<std::string>(tagged[0]);
  if (tag == "shape" && tagged[1].is_none())
    return builder.getUnitAttr();
  if (tag == "shape")
    return builder.getDenseI64ArrayAttr(llvm::map_to_vector(
        toSizes(tagged[1]), [](int64_t size) { return std::max<int64_t>(size, -1); }));
  auto name = nb::cast<std::string>(tagged[1]);
  if (tag == "type")
    return TypeAttr::get(dfg::getTypeByName(builder.getContext(), name));
  if (tag == "function")
    return FlatSymbolRefAttr::get(builder.getContext(), name);
  return toElements(name, tagged[2], builder.getContext());
}

Attribute toAttribute(nb::handle value, MLIRContext *context) {
  Builder builder(context);
  if (nb::isinstance<nb::bool_>(value))
    return builder.getBoolAttr(nb::cast<bool>(value));
  if (int64_t number = 0; nb::isinstance<nb::int_>(value) && nb::try_cast(value, number))
    return builder.getI64IntegerAttr(number);
  if (nb::isinstance<nb::float_>(value))
    return builder.getF32FloatAttr(nb::cast<float>(value));
  if (nb::isinstance<nb::bytes>(value))
    return builder.getStringAttr(toBytes(value));
  if (nb::isinstance<nb::tuple>(value))
    return toTaggedAttribute(nb::borrow<nb::tuple>(value), builder);
  if (!nb::isinstance<nb::list>(value))
    throw nb::type_error(
        (std::string("an attribute cannot be ") + nb::repr(value).c_str()).c_str());
  SmallVector<Attribute> items;
  for (nb::handle item : value)
    items.push_back(toAttribute(item, context));
  return builder.getArrayAttr(items);
}

nb::object fromAttribute(Attribute attribute) {
  return llvm::TypeSwitch<Attribute, nb::object>(attribute)
      .Case([](BoolAttr flag) { return nb::bool_(flag.getValue()); })
      .Case([](IntegerAttr number) { return nb::int_(number.getValue().getSExtValue()); })
      .Case([](FloatAttr number) { return nb::float_(number.getValueAsDouble()); })
      .Case([](StringAttr text) { return nb::bytes(text.data(), text.size()); })
      .Case([](TypeAttr type) { return nb::make_tuple("type", dfg::getTypeName(type.getValue())); })
      .Case([](FlatSymbolRefAttr name) {
        return nb::make_tuple("function", toPython(name.getValue()));
      })
      .Case([](DenseI64ArrayAttr shape) {
        return nb::make_tuple("shape",
                              fromSizes(llvm::map_to_vector(shape.asArrayRef(), [](int64_t size) {
                                return size < 0 ? ShapedType::kDynamic : size;
                              })));
      })
      .Case([](ElementsAttr value) {
        return nb::make_tuple("tensor", dfg::getTypeName(value.getElementType()),
                              fromElements(value));
      })
      .Case([](ArrayAttr items) {
        nb::list list;
        for (Attribute item : items)
          list.append(fromAttribute(item));
        return list;
      })
      .Default([](Attribute) { return nb::make_tuple("shape", nb::none()); });
}

} // namespace headrace::python
