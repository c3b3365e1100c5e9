#ifndef HEADRACE_RUNTIME_PATIENCE_H
#define HEADRACE_RUNTIME_PATIENCE_H

#include <chrono>
#include <thread>

namespace headrace::runtime {

/// Paces a wait for another rank. A short wait is the usual one. One that goes on is for a rank
/// that is still computing, perhaps on this same processor.
class Patience {
public:
  bool isOver() const {
    return std::chrono::steady_clock::now() - start > std::chrono::milliseconds(20);
  }
  void pause() const {
    isOver() ? std::this_thread::sleep_for(std::chrono::microseconds(200))
             : std::this_thread::yield();
  }

private:
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
};

} // namespace headrace::runtime

#endif
