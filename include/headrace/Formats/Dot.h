#ifndef HEADRACE_FORMATS_DOT_H
#define HEADRACE_FORMATS_DOT_H

#include "headrace/Support/LLVM.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/SourceMgr.h"

namespace headrace {

/// Draws a module of any stage for Graphviz, after it has added shapes to the module's nodes.
void exportDot(ModuleOp module, raw_ostream &out);

/// The same for a file of MLIR, whose weights may have been elided.
LogicalResult exportDot(const llvm::SourceMgr &source, MLIRContext *context, raw_ostream &out);

} // namespace headrace

#endif
