#ifndef HEADRACE_PYTHON_NATIVE_PYTHONHOST_H
#define HEADRACE_PYTHON_NATIVE_PYTHONHOST_H

#include "DeviceArray.h"

#include <map>
#include <thread>

namespace headrace::python {

/// The lock is Python's own.
class PythonHost final : public graph::Host {
public:
  /// `callback` takes a token, the arguments and each result's rank, and returns the results.
  explicit PythonHost(nb::handle callback = {});

  void unlocked(function_ref<void()> work) override;
  MutableArrayRef<char> makeOutput(size_t position, StringRef elementType,
                                   ArrayRef<int64_t> shape) override;
  bool isInterrupted() override;
  bool call(StringRef token, ArrayRef<headrace_tensor> inputs,
            MutableArrayRef<headrace_tensor> results) override;
  Timeline *getTimeline() override { return timeline.get(); }
  void log(StringRef text) override;

  /// Does `work` with the lock, on any thread. No exception may pass through compiled code, so it
  /// keeps the first, and returns false.
  bool guard(function_ref<void()> work);
  /// Raises that exception, which is the better explanation, or else `error`.
  void check(Error error);

  SmallVector<nb::object, 8> outputs;
  /// If set, the outputs stay in its memory.
  const graph::Gpu *outputGpu = nullptr;

private:
  void callPython(StringRef token, ArrayRef<headrace_tensor> inputs,
                  MutableArrayRef<headrace_tensor> results);

  nb::handle callback;
  std::shared_ptr<Timeline> timeline;
  std::exception_ptr failure;
  /// The results of each thread's latest callback.
  std::map<std::thread::id, SmallVector<nb::object, 0>> lent;
};

} // namespace headrace::python

#endif
