// What the reader of ONNX files and the op library agree on.
#ifndef HEADRACE_OPLIBRARY_ONNX_H
#define HEADRACE_OPLIBRARY_ONNX_H

#include "headrace/Support/LLVM.h"
#include "mlir/IR/Types.h"

namespace headrace::ops::onnx {

/// Comes before the names of the ops of the default domain.
inline constexpr StringLiteral kPrefix = "onnx.";
/// The newest version of that domain whose definitions the entries follow.
inline constexpr int64_t kLatestOpset = 27;
/// On a node: the version that the model imports.
inline constexpr StringLiteral kOpsetAttr = "_opset";
/// On a node with subgraphs: how many of its last inputs are outer values that those read. Each
/// subgraph takes them after its own arguments.
inline constexpr StringLiteral kCapturesAttr = "_captures";
/// The element type of the constant that stands for an input that is left out.
inline constexpr StringLiteral kAbsentType = "absent";

/// The type for a value of `TensorProto.DataType`. It is opaque if core ops do not have it.
Type getElementType(int64_t dataType, MLIRContext *context);

} // namespace headrace::ops::onnx

#endif
