#ifndef HEADRACE_DRIVER_ARTIFACTS_H
#define HEADRACE_DRIVER_ARTIFACTS_H

#include "headrace/Driver/Compiler.h"

namespace headrace {

bool isIdentifier(StringRef text);
/// Turns any text into a C identifier.
std::string toIdentifier(StringRef text);

/// Describes a tensor like "float32 [batch, 28, 28]".
std::string describe(const TensorInfo &tensor, const Signature &signature);

/// The C header of a compiled model.
std::string generateHeader(const Compiled &compiled, StringRef name);

/// Whether writeArtifacts knows its extension.
bool isBinaryPath(StringRef path);

/// Writes an object, an archive or a shared library, as the extension of `path` says, and the
/// header beside it. A failure leaves both as they were.
Error writeArtifacts(const Compiled &compiled, StringRef path, const CompileOptions &options);

} // namespace headrace

#endif
