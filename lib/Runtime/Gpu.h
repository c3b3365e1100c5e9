#ifndef HEADRACE_LIB_RUNTIME_GPU_H
#define HEADRACE_LIB_RUNTIME_GPU_H

#include "Cuda.h"
#include "headrace-c/device.h"

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

namespace headrace::runtime {

class Program;

/// One GPU as a context uses it: a stream, the memory that it has taken, and the loaded programs.
/// It shares the driver's primary context with other libraries. Failures are thrown as Refusals.
class Gpu : public headrace_device, public std::enable_shared_from_this<Gpu> {
public:
  static std::shared_ptr<Gpu> open(int ordinal);
  /// Fails if the context has no GPU.
  static Gpu &of(const headrace_context *context);
  ~Gpu();
  Gpu(const Gpu &) = delete;
  Gpu &operator=(const Gpu &) = delete;

  /// Makes the GPU this thread's current one for a while.
  class Current {
  public:
    explicit Current(const Gpu &gpu) : driver(gpu.driver) { driver.pushContext(gpu.context); }
    ~Current();
    Current(const Current &) = delete;
    Current &operator=(const Current &) = delete;

  private:
    const cuda::Driver &driver;
  };

  /// Released blocks are kept, so a run that repeats an earlier one asks the driver for nothing.
  void *allocate(size_t bytes);
  /// No kernel that is yet to be launched may use the block. Accepts null.
  void release(void *block) noexcept;
  size_t getCapacity(void *block);

  // These need the GPU to be current.
  /// Fails for memory on another GPU.
  bool holds(const void *address) const;
  /// Either side may be the host's or the device's. It is ordered with the kernels, and is done
  /// after `wait`.
  void startCopy(void *to, const void *from, size_t bytes) const;
  void wait() const { driver.synchronize(stream); }
  std::shared_ptr<Program> load(const headrace_program &program);

  /// Copies and waits.
  void copy(void *to, const void *from, size_t bytes) const;
  void unload(const headrace_program &program);

  const cuda::Driver &driver = cuda::Driver::get();
  std::string name;
  int capability = 0;
  cuda::Handle stream = nullptr;
  void *scratch = nullptr;

private:
  explicit Gpu(int ordinal);
  void start();
  void freeBlock(std::multimap<size_t, void *>::iterator block);

  int ordinal, device = 0;
  cuda::Handle context = nullptr;

  std::mutex memoryMutex;
  std::unordered_map<void *, size_t> capacities;
  std::multimap<size_t, void *> unused;

  std::mutex programMutex;
  std::map<std::string, std::shared_ptr<Program>, std::less<>> programs;
};

/// The functions that models call.
extern const headrace_device kDeviceFunctions;

/// Null for a model for the CPU.
inline const headrace_program *getProgram(const headrace_model *model) {
  return model && model->abi_version >= 2 ? model->program : nullptr;
}

inline cuda::Address toAddress(const void *pointer) {
  return reinterpret_cast<cuda::Address>(pointer);
}

} // namespace headrace::runtime

#endif
