#ifndef HEADRACE_LIB_DIALECT_DFG_TRANSFORMS_OPDEVICES_H
#define HEADRACE_LIB_DIALECT_DFG_TRANSFORMS_OPDEVICES_H

#include "headrace/Dialect/DFG/IR/DFG.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace headrace::dfg {

/// The device of each op of a function, where devices that share memory count as one. An op that is
/// left out is repeated on every device that needs it, or is inside a branch or a loop that is on
/// one device as a whole.
using OpDevices = DenseMap<Operation *, StringAttr>;

inline bool isCollective(Operation *op) {
  return isa<AllReduceOp, RankBroadcastOp, AllGatherOp>(op);
}

OpDevices findOpDevices(func::FuncOp function);

/// The device of the op, or of the branch or loop around it. Null if it is repeated.
StringAttr findDevice(const OpDevices &devices, Operation *op);

/// Makes each assignment wait for what could fail before it on the other devices, and each callback
/// for their assignments and for the effects that the graph puts before it. A wait is an assertion
/// of a flag that is made on the other device.
void orderEffectsAcrossDevices(func::FuncOp function, OpDevices &devices);

} // namespace headrace::dfg

#endif
