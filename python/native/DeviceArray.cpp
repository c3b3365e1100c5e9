#include "DeviceArray.h"

#include "headrace-c/runtime.h"

#include <nanobind/ndarray.h>

namespace headrace::python {

static nb::dlpack::dtype toDLPackType(StringRef name) {
  using enum nb::dlpack::dtype_code;
  auto code = name == "bool"               ? Bool
              : name.starts_with("bfloat") ? Bfloat
              : name.starts_with("float")  ? Float
              : name.starts_with("uint")   ? UInt
                                           : Int;
  uint8_t bits = 8;
  name.drop_until(llvm::isDigit).getAsInteger(10, bits);
  return {static_cast<uint8_t>(code), bits, 1};
}

static void checkDevice(int status) {
  if (status != HEADRACE_OK)
    check(makeError(graph::Status::Internal, headrace_last_error()));
}

nb::object DeviceArray::create(const graph::Gpu &gpu, StringRef elementType,
                               ArrayRef<int64_t> shape) {
  size_t bytes = ShapedType::getNumElements(shape) * toDLPackType(elementType).bits / 8;
  void *block = nullptr;
  if (headrace_device_allocate(gpu.context.get(), bytes, &block) != HEADRACE_OK)
    return {};
  auto release = [context = gpu.context](void *released) {
    headrace_device_release(context.get(), released);
  };
  return nb::cast(
      DeviceArray{gpu, elementType.str(), llvm::to_vector(shape), bytes, {block, release}});
}

bool isOnGpu(nb::handle value) {
  return nb::hasattr(value, "__dlpack_device__") &&
         nb::cast<int>(nb::int_(value.attr("__dlpack_device__")()[0])) == nb::device::cuda::value;
}

graph::Buffer borrowFromGpu(nb::handle value, const graph::Step::Input &input, nb::object &keeper) {
  using Dense = nb::ndarray<nb::ro, nb::device::cuda, nb::c_contig>;
  auto array = std::make_unique<Dense>();
  if (!nb::try_cast(value, *array, /*convert=*/false) ||
      array->dtype() != toDLPackType(input.elementType))
    throw nb::type_error(("the value for tensor '" + input.name +
                          "' is on a GPU, so it must be a contiguous array of " + input.elementType)
                             .c_str());
  graph::Buffer buffer{const_cast<void *>(array->data()), {array->shape_ptr(), array->ndim()}};
  keeper =
      nb::capsule(array.release(), [](void *kept) noexcept { delete static_cast<Dense *>(kept); });
  return buffer;
}

static nb::object copyToGpu(nb::handle value, const std::string &elementType, int ordinal) {
  nb::object dense = toDenseArray(value, getDtype(elementType));
  graph::Gpu gpu = unwrap(graph::Gpu::open(ordinal));
  nb::object copy = DeviceArray::create(gpu, elementType, getBuffer(dense).shape);
  if (!copy)
    check(makeError(graph::Status::ResourceExhausted, headrace_last_error()));
  MutableArrayRef<char> bytes = nb::cast<DeviceArray &>(copy).getBytes();
  checkDevice(
      headrace_device_copy(gpu.context.get(), bytes.data(), getBytes(dense).data(), bytes.size()));
  return copy;
}

static nb::object copyToHost(const DeviceArray &array) {
  nb::object copy = makeArray(getDtype(array.elementType), array.shape);
  if (!copy)
    throw nb::python_error();
  checkDevice(headrace_device_copy(array.gpu.context.get(), getBytes(copy).data(),
                                   array.block.get(), array.bytes));
  return copy;
}

/// The array is complete by the time Python sees it, so the consumer's stream has nothing to wait
/// for.
static nb::object exportDLPack(nb::pointer_and_handle<DeviceArray> self,
                               const nb::kwargs &options) {
  auto shape = llvm::to_vector_of<size_t>(self.p->shape);
  nb::ndarray<nb::array_api> view(self.p->block.get(), shape.size(), shape.data(), self.h, nullptr,
                                  toDLPackType(self.p->elementType), nb::device::cuda::value,
                                  self.p->gpu.ordinal);
  if (options.contains("stream"))
    nb::del(options["stream"]);
  return view.cast().attr("__dlpack__")(**options);
}

void bindDevices(nb::module_ &module) {
  nb::class_<DeviceArray>(module, "DeviceArray",
                          "An array in a GPU's memory. `numpy()` copies it, and DLPack shares it.")
      .def_prop_ro("shape", [](const DeviceArray &self) { return fromSizes(self.shape); })
      .def_prop_ro("dtype", [](const DeviceArray &self) { return getDtype(self.elementType); })
      .def("numpy", copyToHost)
      .def("__array__", [](const DeviceArray &self, const nb::args &,
                           const nb::kwargs &) { return copyToHost(self); })
      .def("__dlpack__", exportDLPack)
      .def("__dlpack_device__", [](const DeviceArray &self) {
        return std::pair(nb::device::cuda::value, self.gpu.ordinal);
      });
  module.def("copy_to_gpu", copyToGpu);
  module.def("count_gpus", headrace_cuda_device_count);
}

} // namespace headrace::python
