#ifndef HEADRACE_LIB_CODEGEN_COMMON_LENTRESULTS_H
#define HEADRACE_LIB_CODEGEN_COMMON_LENTRESULTS_H

#include "headrace/Dialect/Host/IR/Host.h"

namespace headrace::codegen {

/// A call's result is copied, since it lasts only until the thread's next call. This drops the copy
/// where kernels have read all they need by then.
void readLentResultsInPlace(func::FuncOp function);

} // namespace headrace::codegen

#endif
