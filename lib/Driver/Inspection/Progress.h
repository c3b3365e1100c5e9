#ifndef HEADRACE_LIB_DRIVER_INSPECTION_PROGRESS_H
#define HEADRACE_LIB_DRIVER_INSPECTION_PROGRESS_H

#include "headrace/Driver/Observer.h"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace headrace {

/// Once a compilation has taken a while, keeps a line about it on standard error, if that is a
/// terminal.
class Progress final : public CompileObserver {
public:
  ~Progress() override { stop(); }

  void beginStep(StringRef name) override;
  void noteProgress(size_t done, size_t total) override;
  /// Erases the line, so that something else can be printed. The next step brings it back.
  void stop();

private:
  void show();

  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  std::thread ticker;
  std::mutex mutex;
  std::condition_variable stopped;
  /// Empty while stopped.
  std::string step;
  size_t steps = 0, partsDone = 0, parts = 0;
};

} // namespace headrace

#endif
