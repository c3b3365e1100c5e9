#ifndef HEADRACE_LIB_CODEGEN_CPU_SCHEDULE_H
#define HEADRACE_LIB_CODEGEN_CPU_SCHEDULE_H

#include "Common/Kernel.h"
#include "headrace/Codegen/CPU/Target.h"

namespace headrace::cpu {

using namespace codegen;

/// How a kernel's loops are tiled and ordered. From the outside in:
///
///     batch loops, blocks of units, groups of panels, units   one task for each combination
///     tiles of the unit's rows, panels of the group           loops inside a task
///     reduced loops                                           with the tile in registers
///
/// A unit is a chunk of rows at one index of the outer loops. A panel is a tile's worth of columns.
struct Schedule {
  Schedule(const Kernel &kernel, const Target &target);

  std::optional<unsigned> rowLoop, columnLoop;
  SmallVector<unsigned> batchLoops, outerLoops, reducedLoops;

  int64_t lanes = 1;
  /// Vectors run along the last reduced loop, and a column of the tile is a single element.
  bool reducesVectors = false;
  /// Independent accumulators for each element, when vectors run along the reduction.
  int64_t ways = 1;
  /// The tile's greatest height, and its width in vectors.
  int64_t tileRows = 1, tileColumns = 1;
  /// All rows read the same right operand, and all columns the same left one.
  bool isOuterProduct = false;
  /// The tile is a square, which an operand that is contiguous along the rows fills by shuffles.
  bool transposesSquares = false;
  /// The size of the block that a tile covers in each loop, for an op that is computed in blocks.
  SmallVector<int64_t> block;

  int64_t tilesPerChunk = 1;
  /// Zero means all.
  int64_t panelsPerGroup = 0;
  int64_t unitsPerBlock = 1;
  /// The bytes of a panel of weights, if the next one is to be fetched while this one is used.
  int64_t prefetchedPanelBytes = 0;

  int64_t getColumnLanes() const { return reducesVectors ? 1 : lanes; }
  int64_t getPanelWidth() const { return tileColumns * getColumnLanes(); }

private:
  void chooseLoops(const Kernel &kernel);
  void chooseVectors(const Kernel &kernel, const Target &target);
  void chooseTile(const Kernel &kernel, const Target &target);
  void chooseTasks(const Kernel &kernel, const Target &target);
};

/// Rough cycles for the whole kernel, times its lanes.
IndexExpr estimateWork(const Kernel &kernel, const Schedule &schedule);

} // namespace headrace::cpu

#endif
