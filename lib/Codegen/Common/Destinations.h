#ifndef HEADRACE_LIB_CODEGEN_COMMON_DESTINATIONS_H
#define HEADRACE_LIB_CODEGEN_COMMON_DESTINATIONS_H

#include "TaskOrder.h"

namespace headrace::codegen {

IndexExpr getBytes(Value tensor);

/// Decides which memory each tensor of a host program is in, and adds the copies that make every
/// overwrite safe. Afterwards a loop keeps each carried value in one buffer, both sides of a branch
/// leave each result in one buffer, and an assigned value is in its variable.
class Destinations {
public:
  Destinations(func::FuncOp function, const TaskOrder &tasks);

  /// The `tensor.empty` whose memory `tensor` is in, or null for an argument, a constant or a
  /// variable.
  Operation *getBuffer(Value tensor) const;
  /// Whether the buffer exchanges its block with another, and so needs a slot on the heap.
  bool isSwapped(Operation *buffer) const { return swapped.contains(buffer); }
  /// Makes `use` take a copy in a buffer of its own.
  void replaceByCopy(OpOperand &use);

private:
  /// Memory that a value must end up in. `place` is the value that is there before.
  struct Target {
    Value place;
    IndexExpr bytes;
  };

  bool isUsedAfter(Value tensor, Operation *op) const;
  Operation *getStorage(Value tensor) const;
  Value copy(Value source, Value dest = {});
  void visit(Block &block);
  void visitBranch(Operation *branch);
  void visitLoop(Operation *loop);
  void claim(OpOperand &use, DenseSet<Operation *> &taken);
  void settle(Operation *yield, ArrayRef<Target> targets);
  bool tryToPlace(Value value, const Target &target, Operation *end);
  bool readsInPlace(Operation *op, Operation *storage) const;
  bool outlivesVariable(Value value, Operation *from, StringAttr variable) const;
  void assign(host::AssignOp op);
  Value addVariable(host::VariableOp op);

  const TaskOrder &tasks;
  OpBuilder ir;
  Location loc;
  /// A `tensor.empty`, or the first `host.variable` of a name.
  DenseMap<Value, Operation *> storages;
  /// The buffers that have become another's memory.
  DenseMap<Operation *, Operation *> merged;
  DenseMap<StringAttr, Operation *> variables;
  DenseMap<StringAttr, SmallVector<Operation *>> assignments;
  DenseSet<Operation *> swapped;
  DenseSet<Value> overwritten;
  mutable SymbolTableCollection symbols;
};

} // namespace headrace::codegen

#endif
