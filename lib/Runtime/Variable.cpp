#include "Variable.h"

#include "Failure.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace headrace::runtime {

std::string describe(const headrace_variable_info &info) {
  std::string text = std::string(info.element_type) + " [";
  for (int64_t axis = 0; axis < info.rank; ++axis)
    text += (axis == 0 ? "" : ", ") + std::to_string(info.shape[axis]);
  return text + "]";
}

Variable::Variable(const headrace_variable_info &declared)
    : name(declared.name), elementType(declared.element_type),
      shape(declared.shape, declared.shape + declared.rank),
      info{name.c_str(), elementType.c_str(), declared.rank,
           shape.data(), declared.byte_size,  nullptr} {
  size_t capacity = (static_cast<size_t>(info.byte_size) | (HEADRACE_ALIGNMENT - 1)) + 1;
  onHost.data = std::aligned_alloc(HEADRACE_ALIGNMENT, capacity);
  if (!onHost.data)
    throw std::bad_alloc();
  std::memset(onHost.data, 0, capacity);
}

Variable::~Variable() {
  std::free(onHost.data);
  if (gpu)
    gpu->release(onDevice.data);
}

void Variable::read(void *buffer) const {
  if (!isInitialized())
    throw Refusal{HEADRACE_UNINITIALIZED, "variable '" + name + "' is uninitialized"};
  if (isOnDevice)
    return gpu->copy(buffer, onDevice.data, info.byte_size);
  std::copy_n(static_cast<const char *>(onHost.data), info.byte_size, static_cast<char *>(buffer));
}

void Variable::set(const void *value) {
  std::copy_n(static_cast<const char *>(value), info.byte_size, static_cast<char *>(onHost.data));
  onHost.is_initialized = 1;
  isOnDevice = false;
}

void Variable::offer(const void *initialValue) {
  if (initialValue && !isInitialized())
    set(initialValue);
}

void Variable::moveTo(Gpu *place) {
  if (isOnDevice && place != gpu.get()) {
    gpu->copy(onHost.data, onDevice.data, info.byte_size);
    onHost.is_initialized = onDevice.is_initialized;
    isOnDevice = false;
  }
  if (!place || isOnDevice)
    return;
  if (place != gpu.get()) {
    void *earlier = std::exchange(onDevice.data, place->allocate(info.byte_size));
    if (std::shared_ptr<Gpu> owner = std::exchange(gpu, place->shared_from_this()))
      owner->release(earlier);
  }
  gpu->copy(onDevice.data, onHost.data, info.byte_size);
  onDevice.is_initialized = onHost.is_initialized;
  isOnDevice = true;
}

void Variable::checkBuffer(const void *buffer, size_t bytes) const {
  require(buffer || bytes == 0, "the buffer is null");
  if (bytes != static_cast<size_t>(info.byte_size))
    throw Refusal{HEADRACE_INVALID_ARGUMENT, "variable '" + name + "' is " + describe(info) +
                                                 ", which takes " + std::to_string(info.byte_size) +
                                                 " bytes, not " + std::to_string(bytes)};
}

} // namespace headrace::runtime
