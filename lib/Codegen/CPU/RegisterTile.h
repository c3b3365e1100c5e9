#ifndef HEADRACE_LIB_CODEGEN_CPU_REGISTERTILE_H
#define HEADRACE_LIB_CODEGEN_CPU_REGISTERTILE_H

#include "headrace/Codegen/CPU/Target.h"
#include "headrace/Support/IndexExpr.h"

namespace headrace::cpu {

/// The most rows that a contraction's tile of `vectors` vectors a row should have. `rowBytes` is
/// the distance between the left operand's rows.
int64_t getMaxTileRows(const Target &target, int64_t vectors, const IndexExpr &rowBytes);

/// The number of vectors in a row of the tile that makes a contraction fastest.
int64_t chooseTileVectors(const Target &target, const IndexExpr &rows, int64_t totalVectors,
                          const IndexExpr &rowBytes, int64_t vectorPanelBytes);

} // namespace headrace::cpu

#endif
