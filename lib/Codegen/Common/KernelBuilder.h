#ifndef HEADRACE_LIB_CODEGEN_COMMON_KERNELBUILDER_H
#define HEADRACE_LIB_CODEGEN_COMMON_KERNELBUILDER_H

#include "ElementEmitter.h"
#include "Number.h"

namespace headrace::codegen {

/// The values that a loop or a branch carries.
using State = SmallVector<Value>;

/// Loops and branches, and loads and stores on flat tensors. What is computed inside a loop or a
/// branch is forgotten after it.
struct KernelBuilder {
  KernelBuilder(OpBuilder &outer, Location loc, const DenseMap<Value, Value> &addresses)
      : ir(loc, outer), indices(ir, loc), elements(ir, indices, loc, addresses) {}

  Number wrap(Value value) { return {ir, value}; }
  Number toNumber(const IndexExpr &index, unsigned bits);
  IndexExpr toIndex(Number number);
  /// Gives every lane the same number.
  Number spread(Number scalar);

  /// A routine reads what it has written, so no such load is reused.
  Number load(Value tensor, const IndexExpr &offset);
  void store(Value tensor, const IndexExpr &offset, Number element);
  Number combine(arith::AtomicRMWKind kind, Number x, Number y);

  using LoopBody = function_ref<void(const IndexExpr &)>;
  /// The body may change `state`.
  void forEach(const IndexExpr &begin, const IndexExpr &end, const IndexExpr &step, State &state,
               LoopBody body);
  void forEach(const IndexExpr &begin, const IndexExpr &end, State &state, LoopBody body) {
    forEach(begin, end, 1, state, body);
  }
  void forEach(const IndexExpr &begin, const IndexExpr &end, LoopBody body);
  /// A null condition holds.
  void when(Value condition, State &state, function_ref<void()> body);
  void when(Value condition, function_ref<void()> body);
  /// Runs `test`, which may change `state`, and then `body` for as long as `test` holds.
  void repeat(State &state, function_ref<Number()> test, function_ref<void()> body);

  ImplicitLocOpBuilder ir;
  IndexBuilder indices;
  ElementEmitter elements;
};

} // namespace headrace::codegen

#endif
