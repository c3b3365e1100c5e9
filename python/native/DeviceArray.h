#ifndef HEADRACE_PYTHON_NATIVE_DEVICEARRAY_H
#define HEADRACE_PYTHON_NATIVE_DEVICEARRAY_H

#include "Conversions.h"

namespace headrace::python {

/// A dense array in a GPU's memory, which other libraries take through DLPack.
struct DeviceArray {
  /// Null if the GPU has no room.
  static nb::object create(const graph::Gpu &gpu, StringRef elementType, ArrayRef<int64_t> shape);
  MutableArrayRef<char> getBytes() const { return {static_cast<char *>(block.get()), bytes}; }

  graph::Gpu gpu;
  std::string elementType;
  SmallVector<int64_t> shape;
  size_t bytes;
  std::shared_ptr<void> block;
};

/// Whether `value` offers memory on a GPU through DLPack.
bool isOnGpu(nb::handle value);
/// Takes that memory, which lasts as long as `keeper`. Errors name `input`.
graph::Buffer borrowFromGpu(nb::handle value, const graph::Step::Input &input, nb::object &keeper);

} // namespace headrace::python

#endif
