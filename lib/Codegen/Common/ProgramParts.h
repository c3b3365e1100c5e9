#ifndef HEADRACE_LIB_CODEGEN_COMMON_PROGRAMPARTS_H
#define HEADRACE_LIB_CODEGEN_COMMON_PROGRAMPARTS_H

#include "headrace/Dialect/Host/IR/Host.h"

namespace headrace::codegen {

/// Divides a planned program among functions, and says how values pass between them.
///
/// Each task is a part. So is each piece of a very long stretch of ops, at any depth, because
/// LLVM's register allocation is quadratic in a function's calls. An address or a constant is
/// computed again where it is needed. Any other value gets a word of a frame that all parts share.
class ProgramParts {
public:
  explicit ProgramParts(func::FuncOp function);

  /// Whether one function holds the whole program.
  bool empty() const { return partCount == 0; }
  /// The op after the piece that `first` begins, or null if it begins none.
  Operation *findPieceEnd(Operation *first) const { return pieceEnds.lookup(first); }
  /// Whether the op is emitted at each use of its result, and not in its own place.
  bool isRepeated(Operation *op) const;
  /// The value whose address `value` has, which may be itself.
  Value getAddressSource(Value value) const { return addressSources.lookup_or(value, value); }
  /// Nothing if the value is not passed through the frame.
  std::optional<int64_t> findWord(Value value) const;
  int64_t countWords() const { return words.size(); }

private:
  size_t weigh(Operation *op);
  size_t cut(Operation *first, Operation *end);
  void addPart(Operation *first, Operation *end);
  void noteAddresses(Operation *op);
  void noteUse(Value value, size_t part);

  size_t partCount = 0;
  /// Zero stands for the entry function.
  DenseMap<Operation *, size_t> owners;
  DenseMap<Operation *, Operation *> pieceEnds;
  DenseMap<Value, Value> addressSources;
  DenseMap<Value, int64_t> words;
};

} // namespace headrace::codegen

#endif
