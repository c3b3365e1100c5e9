#ifndef HEADRACE_DRIVER_TIMING_H
#define HEADRACE_DRIVER_TIMING_H

#include "headrace/Driver/LoadedModel.h"

namespace headrace {

/// Runs for about a second, and prints the median and the best time of a run.
Error benchmark(Invocation &invocation, const headrace_context &context, raw_ostream &out);

/// Runs for about a second, and prints each kernel's median time with its source nodes.
Error profile(Invocation &invocation, const headrace_context &context, raw_ostream &out);

/// Writes the Timeline of one run to `path`.
Error trace(Invocation &invocation, const headrace_context &context, StringRef path);

} // namespace headrace

#endif
