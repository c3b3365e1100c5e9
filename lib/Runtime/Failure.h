#ifndef HEADRACE_LIB_RUNTIME_FAILURE_H
#define HEADRACE_LIB_RUNTIME_FAILURE_H

#include "headrace-c/abi.h"

#include <new>
#include <string>

namespace headrace::runtime {

/// Keeps `message` for headrace_last_error, and returns `status`.
headrace_status fail(headrace_status status, std::string message);
/// The status of this thread's latest failure, once.
headrace_status takeFailure();

/// Thrown inside the runtime, and turned into a status at its entry points.
struct Refusal {
  headrace_status status;
  std::string message;
};

inline void require(bool condition, const char *message) {
  if (!condition)
    throw Refusal{HEADRACE_INVALID_ARGUMENT, message};
}

template <typename Body>
headrace_status attempt(const Body &body) {
  try {
    body();
    return HEADRACE_OK;
  } catch (const Refusal &refusal) {
    return fail(refusal.status, refusal.message);
  } catch (const std::bad_alloc &) {
    return fail(HEADRACE_OUT_OF_MEMORY, "out of memory");
  }
}

} // namespace headrace::runtime

#endif
