#ifndef HEADRACE_LIB_DRIVER_TOOL_H
#define HEADRACE_LIB_DRIVER_TOOL_H

#include "Inspection/Progress.h"
#include "headrace/Driver/Commands.h"

namespace headrace {

/// A context whose diagnostics are printed as "error: FILE: cause".
class Tool {
public:
  explicit Tool(const Command &command);
  ~Tool() { llvm::remove_bad_alloc_error_handler(); }
  Tool(const Tool &) = delete;
  Tool &operator=(const Tool &) = delete;

  /// Reports an error that names its own file, or else the model.
  LogicalResult check(Error error);
  LogicalResult fail(const Twine &reason) { return check(makeError(reason)); }

  /// Sets `gpu` from the command's flags.
  LogicalResult checkChoices();
  FailureOr<Compiled> compile(const dfg::Boundary &boundary, CompileOptions options);

  Progress progress;
  MLIRContext context;
  std::optional<GpuOptions> gpu;

private:
  const Command &command;
};

void printInterface(const Compiled &compiled, raw_ostream &out);

} // namespace headrace

#endif
