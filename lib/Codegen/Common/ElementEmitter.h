#ifndef HEADRACE_LIB_CODEGEN_COMMON_ELEMENTEMITTER_H
#define HEADRACE_LIB_CODEGEN_COMMON_ELEMENTEMITTER_H

#include "headrace/Support/IndexExpr.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace headrace::codegen {

/// An index for each lane of a vector: lane `l` has `base + l * step + irregular[l]`.
struct Coordinate {
  Coordinate(IndexExpr base = 0, IndexExpr step = 0)
      : base(std::move(base)), step(std::move(step)) {}

  bool isUniform() const { return step == 0 && !irregular; }
  bool operator==(const Coordinate &) const = default;

  IndexExpr base, step;
  Value irregular;
};
using Coordinates = SmallVector<Coordinate, 6>;

/// Computes the elements of a kernel's tensors where they are asked for, through any chain of
/// elementwise ops down to loads. A result is a scalar if all lanes agree, and a vector otherwise.
/// Repeated requests are answered from a cache, which is what makes a register tile share its
/// loads.
class ElementEmitter {
public:
  /// `addresses` holds the kernel's tensor parameters.
  ElementEmitter(OpBuilder &ir, IndexBuilder &indices, Location loc,
                 const DenseMap<Value, Value> &addresses)
      : ir(ir), indices(indices), loc(loc), addresses(addresses) {}

  /// Vectors have `width` lanes, of which only the first `active` may touch memory.
  int64_t width = 1;
  IndexExpr active = 1;
  /// What every tensor's address is a multiple of. Zero means its element's size.
  int64_t baseAlignment = 0;
  /// Loads are remembered by their offset, so that the views of a tensor share them.
  bool sharesLoads = false;
  /// If set, memory is not touched; the offset of each access is appended here instead.
  SmallVector<std::pair<Value, IndexExpr>> *probe = nullptr;

  /// Asked before a strided load. If it answers `n`, the `n - 1` offsets that follow will be asked
  /// for too, so all are loaded along their contiguous direction and transposed in registers.
  std::function<int64_t(Value tensor, const IndexExpr &step)> countNeighbours;

  Value evaluate(Value tensor, ArrayRef<Coordinate> at);
  /// Runs the body of `op` at the indices `loops`.
  Value evaluateBody(linalg::GenericOp op, ArrayRef<Coordinate> loops, Value accumulator = {});
  /// Supplies an element that the caller has computed.
  void remember(Value tensor, ArrayRef<Coordinate> at, Value element);
  /// Supplies what a load from `tensor`, or from any view of it, would give.
  void supply(Value tensor, const Coordinate &offset, Value element);
  Value load(Value tensor, const Coordinate &offset);
  /// The elements of a tensor that has no address stay in registers.
  void store(Value tensor, ArrayRef<Coordinate> at, Value element);

  /// The loop indices of `op`, as coordinates of its operand `position`.
  Coordinates mapToOperand(linalg::GenericOp op, unsigned position, ArrayRef<Coordinate> loops);
  Value getAddress(Value tensor, const IndexExpr &offset);
  Coordinate linearize(Value tensor, ArrayRef<Coordinate> at);
  Value toVector(Value element);
  /// True in the active lanes.
  Value getMask();
  /// Applies the scalar `op` to operands that may be vectors.
  Value apply(Operation *op, ValueRange operands);

  /// What is computed while a scope lasts is forgotten when it ends.
  class Scope {
  public:
    explicit Scope(ElementEmitter &emitter) : emitter(emitter), saved(emitter.cache) {}
    ~Scope() { emitter.cache = std::move(saved); }
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;

  private:
    ElementEmitter &emitter;
    DenseMap<Value, SmallVector<std::pair<Coordinates, Value>, 0>> saved;
  };

private:
  class Body;

  Value find(Value key, ArrayRef<Coordinate> at) const;
  Coordinate evaluateAffine(AffineExpr expr, ArrayRef<Coordinate> loops);
  Coordinate add(const Coordinate &lhs, const Coordinate &rhs);
  Coordinate scale(const Coordinate &value, const IndexExpr &factor);
  Value materialize(const Coordinate &coordinate);
  Value getLaneNumbers(Type element);
  Value getLaneAddresses(Value tensor, const Coordinate &offset);
  unsigned getAlignment(Value tensor, const IndexExpr &offset, int64_t lanes) const;
  Value loadStored(Value tensor, const Coordinate &offset);
  Value loadTransposed(Value tensor, const Coordinate &offset);

  OpBuilder &ir;
  IndexBuilder &indices;
  Location loc;
  const DenseMap<Value, Value> &addresses;
  DenseMap<Value, SmallVector<std::pair<Coordinates, Value>, 0>> cache;
};

} // namespace headrace::codegen

#endif
