#ifndef HEADRACE_GRAPH_STATUS_H
#define HEADRACE_GRAPH_STATUS_H

#include "headrace/Support/LLVM.h"

namespace headrace::graph {

/// After the first three, which Python has classes for, these are TensorFlow's codes.
enum class Status : uint8_t {
  WrongType,
  WrongValue,
  FileSystem,
  AlreadyExists,
  Cancelled,
  DataLoss,
  DeadlineExceeded,
  FailedPrecondition,
  Internal,
  InvalidArgument,
  NotFound,
  ResourceExhausted,
  Unavailable,
  Unimplemented
};

class StatusError : public llvm::ErrorInfo<StatusError> {
public:
  StatusError(Status status, const Twine &text) : status(status), text(text.str()) {}
  void log(raw_ostream &out) const override { out << text; }
  std::error_code convertToErrorCode() const override { return llvm::inconvertibleErrorCode(); }

  static inline char ID = 0;
  Status status;
  std::string text;
};

inline Error makeError(Status status, const Twine &text) {
  return llvm::make_error<StatusError>(status, text);
}

} // namespace headrace::graph

#endif
