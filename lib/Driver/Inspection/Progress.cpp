#include "Progress.h"

#include "llvm/Support/Process.h"

namespace headrace {

void Progress::beginStep(StringRef name) {
  if (!llvm::sys::Process::StandardErrIsDisplayed() || llvm::sys::Process::GetEnv("TERM") == "dumb")
    return;
  std::scoped_lock lock(mutex);
  step = name;
  ++steps;
  parts = partsDone = 0;
  if (!ticker.joinable())
    ticker = std::thread(&Progress::show, this);
}

void Progress::noteProgress(size_t done, size_t total) {
  std::scoped_lock lock(mutex);
  partsDone = std::max(partsDone, done);
  parts = total;
}

void Progress::stop() {
  if (!ticker.joinable())
    return;
  {
    std::scoped_lock lock(mutex);
    step.clear();
  }
  stopped.notify_one();
  ticker.join();
}

/// A thread of its own keeps the clock moving through a long step.
void Progress::show() {
  using namespace std::chrono_literals;
  constexpr const char *kEraseLine = "\r\033[K";
  bool isShown = false;
  std::unique_lock lock(mutex);
  while (!stopped.wait_for(lock, 100ms, [&] { return step.empty(); })) {
    std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (elapsed < 500ms)
      continue;
    std::string count = parts > 0 ? llvm::formatv(" {0}/{1}", partsDone, parts).str() : "";
    std::fprintf(stderr, "%scompiling, %.1f s: step %zu, %s%s", kEraseLine, elapsed.count(), steps,
                 step.c_str(), count.c_str());
    isShown = true;
  }
  if (isShown)
    std::fputs(kEraseLine, stderr);
}

} // namespace headrace
