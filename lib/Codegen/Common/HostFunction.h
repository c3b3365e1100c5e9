#ifndef HEADRACE_LIB_CODEGEN_COMMON_HOSTFUNCTION_H
#define HEADRACE_LIB_CODEGEN_COMMON_HOSTFUNCTION_H

#include "Globals.h"
#include "ProgramParts.h"
#include "mlir/IR/IRMapping.h"

namespace headrace::codegen {

/// What the functions that are made of one planned program have in common.
struct PlannedProgram {
  PlannedProgram(func::FuncOp source, Globals &globals);

  func::FuncOp source;
  Globals &globals;
  ProgramParts parts;
  int64_t inputCount = 0, slotCount = 1, scratchWords = 1;
  /// The positions of the results that the program allocates, in order.
  SmallVector<uint64_t> givenResults;
  /// Numbers each host.draw.
  DenseMap<Operation *, int64_t> draws;
  bool usesVariables = false;
  /// How many have been emitted so far.
  int64_t launchCount = 0, partCount = 0;
};

/// One function of a host program, under construction. It returns a status, and its tensors are
/// addresses.
class HostFunction {
public:
  HostFunction(PlannedProgram &program, const Twine &suffix, TypeRange parameters);

  Value call(StringRef name, Type result, ValueRange arguments);
  Value word(int64_t value) { return arith::ConstantIntOp::create(ir, loc, value, 64); }
  Value status(int64_t value) { return arith::ConstantIntOp::create(ir, loc, value, 32); }
  Value allocate(int64_t words);
  /// A block whose arguments stand for `originals`.
  Block *addBlock(ValueRange originals = {});
  void leaveUnless(Value condition, Value code);
  /// Leaves with `code` itself, or with `failure` if there is one.
  void leaveUnlessOk(Value code, Value failure = {});
  void leave(Value code);

  /// What stands for a value of the program here, wherever that is computed.
  Value lookUp(Value original);
  SmallVector<Value> lookUp(ValueRange originals);
  /// The same, with an index as a word.
  Value get(Value original) { return toWord(ir, loc, lookUp(original)); }
  void storeWords(ValueRange originals, Value array);

  /// For an entry function. The frame's first word is the flag that stops the tasks.
  void allocateFrame();
  /// Puts into the frame those of the values that other parts use.
  void exportValues(ValueRange originals);
  /// Passes the context, the workspace and the others of getShared on to the parts.
  void exportShared();
  /// For a part, whose first parameter is the frame.
  void importShared(HostFunction &caller);
  /// The address of the word that counts the runs of a host.draw.
  Value getDrawCount(Operation *draw);

  void allocateSlots();
  Value getSlot(uint64_t slot);

  PlannedProgram &program;
  OpBuilder ir;
  Location loc;
  Type pointer;
  func::FuncOp function;
  /// Takes the status, and returns it.
  Block *exit = nullptr;
  IRMapping mapping;
  Value frame, scratch, context, buffers, slots, workspace, variables, randomRun;

private:
  static constexpr int64_t kSharedWords = 6;
  std::array<Value *, kSharedWords> getShared() {
    return {&context, &buffers, &slots, &workspace, &variables, &randomRun};
  }
  int64_t getFirstValueWord() const { return 1 + kSharedWords + program.draws.size(); }
};

/// The scratch words that an op needs.
int64_t countScratchWords(Operation *op);

/// Emits an op that has no regions.
LogicalResult emitHostOp(HostFunction &f, Operation *op);

} // namespace headrace::codegen

#endif
