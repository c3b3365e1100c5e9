#ifndef HEADRACE_LIB_CODEGEN_CPU_TILEEMITTER_H
#define HEADRACE_LIB_CODEGEN_CPU_TILEEMITTER_H

#include "Schedule.h"

namespace headrace::cpu {

/// The elements that are computed together, in registers.
struct Tile {
  /// The first index of each parallel loop.
  Shape origin;
  int64_t rows = 1;
  /// The active lanes of each vector in a row.
  Shape columns;
  /// No window of these rows reaches the padding along the row loop.
  bool isInterior = false;
  /// This is number `turn` of the `turns` tiles that read the same panel one after another.
  IndexExpr turn = 0;
  IndexExpr turns = 1;
};

/// Emits a tile: its reduction with the accumulators in registers, what follows, and the stores.
class TileEmitter {
public:
  TileEmitter(const Kernel &kernel, const Schedule &schedule, const Target &target, OpBuilder &ir,
              IndexBuilder &indices, Location loc, const DenseMap<Value, Value> &addresses)
      : kernel(kernel), schedule(schedule), target(target), root(kernel.root), ir(ir),
        indices(indices), loc(loc), elements(ir, indices, loc, addresses) {}

  void emit(const Tile &tile);

  using Values = SmallVector<Value>;
  /// A loop over `[begin, end)` that carries `values`. A single iteration needs no loop.
  void emitLoop(const IndexExpr &begin, const IndexExpr &end, Values &values,
                function_ref<void(const IndexExpr &)> body);
  void emitIf(Value condition, function_ref<void()> body);

private:
  /// One index of the innermost reduced loop, and the rows and accumulator that it adds to.
  struct Step {
    IndexExpr index;
    int64_t firstRow, endRow;
    IndexExpr active = 1;
    int64_t way = 0;
  };

  Coordinates locate(int64_t row, int64_t column);
  void useColumn(int64_t column);
  Value &getSum(int64_t row, int64_t column, int64_t way);
  void reduce(size_t level, int64_t firstRow, int64_t endRow);
  void reduceRange(size_t level, const IndexExpr &begin, const IndexExpr &end, int64_t firstRow,
                   int64_t endRow);
  void reduceBorder(size_t level, const PaddedAxis &axis);
  void reduceVectors(int64_t firstRow, int64_t endRow);
  bool shouldUnroll(size_t level, const IndexExpr &count) const;
  void accumulate(ArrayRef<Step> steps);
  void prefetch();
  Value combineLanes(int64_t row, int64_t column);
  void emitBlock();

  const Kernel &kernel;
  const Schedule &schedule;
  const Target &target;
  linalg::GenericOp root;
  OpBuilder &ir;
  IndexBuilder &indices;
  Location loc;
  ElementEmitter elements;

  Tile tile;
  /// The current index of every loop, for the tile's first element.
  Shape position;
  Values sums;
};

} // namespace headrace::cpu

#endif
