#include "Cuda.h"

#include "Failure.h"

#include <cstdlib>
#include <dlfcn.h>

namespace headrace::runtime::cuda {

void *findSymbol(void *library, const char *name) {
  if (void *address = dlsym(library, name))
    return address;
  throw Refusal{HEADRACE_NO_DEVICE, std::string("no GPU: the CUDA driver has no ") + name +
                                        "; it must support CUDA 12 or later"};
}

static std::string describeResult(const Driver &driver, int result) {
  const char *name = nullptr, *meaning = nullptr;
  if (driver.getErrorName.tryCall(result, &name) != 0 ||
      driver.getErrorString.tryCall(result, &meaning) != 0)
    return "error " + std::to_string(result);
  return std::string(name) + ", " + meaning;
}

void check(const char *name, int result) {
  if (result != 0)
    throw Refusal{result == kOutOfMemory ? HEADRACE_OUT_OF_MEMORY : HEADRACE_DEVICE_ERROR,
                  std::string("the GPU failed in ") + name + ": " +
                      describeResult(Driver::get(), result)};
}

const Driver &Driver::get() {
  static const Driver driver = [] {
    const char *chosen = std::getenv("HEADRACE_CUDA_DRIVER");
    void *library = dlopen(chosen && *chosen ? chosen : "libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
      throw Refusal{HEADRACE_NO_DEVICE,
                    std::string("no GPU: cannot open the CUDA driver: ") + dlerror()};
    Driver opened{library};
    if (int result = opened.init.tryCall(0))
      throw Refusal{HEADRACE_NO_DEVICE,
                    "no GPU: the CUDA driver does not start: " + describeResult(opened, result)};
    return opened;
  }();
  return driver;
}

} // namespace headrace::runtime::cuda
