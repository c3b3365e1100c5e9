#ifndef HEADRACE_LIB_CODEGEN_CPU_TASKEMITTER_H
#define HEADRACE_LIB_CODEGEN_CPU_TASKEMITTER_H

#include "TileEmitter.h"

namespace headrace::cpu {

/// Emits the loops that divide a kernel into tasks, and a task into tiles.
class TaskEmitter {
public:
  /// Computes the number of tasks at the insertion point.
  TaskEmitter(const Kernel &kernel, const Schedule &schedule, TileEmitter &tiles, OpBuilder &ir,
              IndexBuilder &indices, Location loc);

  const IndexExpr &getTaskCount() const { return taskCount; }
  void emit(const IndexExpr &begin, const IndexExpr &end);

private:
  /// Consecutive tiles of one height, which share their code.
  struct Run {
    int64_t firstTile, count, firstRow, rows;
    bool isInterior;
  };

  void planRuns();
  IndexExpr getExtent(unsigned loop);
  /// Removes the digit with base `size` from `number`, and returns it.
  IndexExpr takeDigit(IndexExpr &number, const IndexExpr &size, bool isLast = false);
  void forEach(const IndexExpr &begin, const IndexExpr &end,
               function_ref<void(const IndexExpr &)> body);
  void emitTask(IndexExpr task);
  void emitStaticRows(const IndexExpr &chunk, const IndexExpr &turn);
  void emitDynamicRows(const IndexExpr &chunk, const IndexExpr &turn);
  void emitProductRows(IndexExpr begin, const IndexExpr &end, const IndexExpr &turn);
  void emitRows(const IndexExpr &first, int64_t count, bool isInterior);

  const Kernel &kernel;
  const Schedule &schedule;
  TileEmitter &tiles;
  OpBuilder &ir;
  IndexBuilder &indices;
  Location loc;

  const PaddedAxis *rowPadding = nullptr;
  IndexExpr rows = 1, columns = 1;
  /// Empty if the rows are only known at run time.
  SmallVector<Run> runs;
  IndexExpr chunks, units, blockUnits, blocks, groups, taskCount;

  Tile tile;
  IndexExpr group;
};

} // namespace headrace::cpu

#endif
