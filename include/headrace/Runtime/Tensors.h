#ifndef HEADRACE_RUNTIME_TENSORS_H
#define HEADRACE_RUNTIME_TENSORS_H

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>

namespace headrace::runtime {

/// `elementType` is a name of NumPy's.
inline size_t countBytes(const char *elementType, std::span<const int64_t> shape) {
  const char *bits = std::strpbrk(elementType, "123456789");
  size_t bytes = bits ? std::strtoul(bits, nullptr, 10) / 8 : 1;
  for (int64_t size : shape)
    bytes *= size;
  return bytes;
}

} // namespace headrace::runtime

#endif
