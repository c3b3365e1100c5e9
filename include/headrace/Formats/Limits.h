#ifndef HEADRACE_FORMATS_LIMITS_H
#define HEADRACE_FORMATS_LIMITS_H

#include "headrace/Support/LLVM.h"

namespace google::protobuf {
class Descriptor;
} // namespace google::protobuf

namespace headrace {

/// Protocol Buffers' own limits.
inline constexpr uint64_t kMaxMessageBytes = INT32_MAX;
inline constexpr int kMaxMessageDepth = 100;

// Parsing takes many times a file's size in memory, and a stack frame for each level. These check
// the number of nodes and the nesting beforehand, with neither. Other faults are left to the
// parser.

Error checkNodeCount(StringRef binary, const google::protobuf::Descriptor &type);
Error checkNesting(StringRef binary, const google::protobuf::Descriptor &type);
Error checkTextMessage(StringRef text);
Error checkMlirText(StringRef text);

} // namespace headrace

#endif
