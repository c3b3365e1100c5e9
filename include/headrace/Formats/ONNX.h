#ifndef HEADRACE_FORMATS_ONNX_H
#define HEADRACE_FORMATS_ONNX_H

#include "headrace/Dialect/DFG/IR/DFG.h"
#include "llvm/Support/MemoryBufferRef.h"

namespace headrace {

/// Files are often renamed, so the first field decides where it can, and otherwise the name.
bool isOnnxFile(llvm::MemoryBufferRef file);

/// Reads an ONNX model into a module that holds a public `dfg.graph`, and a private one for each
/// subgraph and for each use of a function. The buffer's name must be the file's path, beside which
/// its external data lies. A fault in a node is recorded on that node; only a file that cannot be
/// parsed gives a diagnostic and a null result.
OwningOpRef<ModuleOp> importOnnx(llvm::MemoryBufferRef file, MLIRContext *context);

} // namespace headrace

#endif
