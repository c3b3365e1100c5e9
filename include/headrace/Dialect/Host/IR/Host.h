#ifndef HEADRACE_DIALECT_HOST_IR_HOST_H
#define HEADRACE_DIALECT_HOST_IR_HOST_H

#include "headrace/Support/IndexExpr.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace headrace::host {

/// An op that is a kernel by itself, with loops of its own. It overwrites its first operand.
template <typename Op>
struct Routine : OpTrait::TraitBase<Op, Routine> {};

} // namespace headrace::host

#include "headrace/Dialect/Host/IR/HostDialect.h.inc"
#define GET_OP_CLASSES
#include "headrace/Dialect/Host/IR/HostOps.h.inc"

namespace headrace::host {

/// Marks a function as a kernel. Every other function with a body is a host program.
inline constexpr StringLiteral kKernelAttr = "host.kernel";

/// On a parallel `linalg.generic`: the size, in each dimension, of the blocks whose elements share
/// most of their work. Such an op is the root of its kernel, and reads its tensors from memory.
inline constexpr StringLiteral kBlockAttr = "host.block";

/// On a contraction whose right operand is laid out as `[batch...][panel][k...][width]`: the width.
inline constexpr StringLiteral kPanelWidthAttr = "cpu.panel_width";

/// On a launch inside a kernel, which is then a chain: how many of the stage's leading loops count
/// the chain's rows. On an op with kBlockAttr: in how many leading dimensions a block's number is
/// also the index at which it reads its tensor.
inline constexpr StringLiteral kRowLoopsAttr = "host.row_loops";

/// On a module whose kernels run on a GPU: the `name`, `threads`, `shared_bytes` and `words` of
/// each.
inline constexpr StringLiteral kDeviceKernelsAttr = "host.device_kernels";

/// On a lowered module: the message of each status from HEADRACE_FIRST_FAULT on.
inline constexpr StringLiteral kFaultsAttr = "host.faults";

/// How the message of a failed call of the runtime ends.
inline constexpr StringLiteral kExchangeFault =
    "the exchange with another rank has failed, or the context has no call_host for it";

inline bool isKernel(func::FuncOp function) { return function->hasAttr(kKernelAttr); }

/// The sizes of a tensor at the linalg or host level, where a dynamic size always comes from the
/// operands of a `tensor.empty` or a `host.view`.
Shape getShape(Value tensor);

/// The value whose elements `tensor` shows.
Value skipViews(Value tensor);

} // namespace headrace::host

#endif
