#ifndef HEADRACE_LIB_FORMATS_PARSEMESSAGE_H
#define HEADRACE_LIB_FORMATS_PARSEMESSAGE_H

#include "headrace/Dialect/DFG/IR/DFG.h"
#include "llvm/Support/MemoryBufferRef.h"

#include <google/protobuf/message.h>

namespace headrace {

/// Parses the binary or the text form, and reports a failure at the file. `kind` names the message
/// in errors.
LogicalResult parseMessage(llvm::MemoryBufferRef file, StringRef kind, MLIRContext *context,
                           google::protobuf::Message &message, bool mayBeText = true);

} // namespace headrace

#endif
