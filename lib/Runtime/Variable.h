#ifndef HEADRACE_LIB_RUNTIME_VARIABLE_H
#define HEADRACE_LIB_RUNTIME_VARIABLE_H

#include "Gpu.h"

#include <vector>

namespace headrace::runtime {

/// Like "float32 [2, 3]".
std::string describe(const headrace_variable_info &info);

/// A session's variable. Its value is on the host or on a GPU, wherever it was last needed.
class Variable {
public:
  /// Keeps a copy of the description, so that it can outlive the model that declared it.
  explicit Variable(const headrace_variable_info &declared);
  ~Variable();
  Variable(const Variable &) = delete;
  Variable &operator=(const Variable &) = delete;

  bool isInitialized() const { return getCurrent().is_initialized != 0; }
  void clear() { onHost.is_initialized = onDevice.is_initialized = 0; }
  void read(void *buffer) const;
  void set(const void *value);
  /// Sets the value, if there is one and the variable has none.
  void offer(const void *initialValue);
  /// Null is the host.
  void moveTo(Gpu *place);
  void checkBuffer(const void *buffer, size_t bytes) const;

  std::string name, elementType;
  std::vector<int64_t> shape;
  headrace_variable_info info;
  /// What models for each kind of device are given.
  headrace_variable onHost{}, onDevice{};

private:
  const headrace_variable &getCurrent() const { return isOnDevice ? onDevice : onHost; }

  std::shared_ptr<Gpu> gpu;
  bool isOnDevice = false;
};

} // namespace headrace::runtime

#endif
