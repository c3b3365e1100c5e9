#ifndef HEADRACE_LIB_CODEGEN_COMMON_WORKSPACELAYOUT_H
#define HEADRACE_LIB_CODEGEN_COMMON_WORKSPACELAYOUT_H

#include "headrace/Support/IndexExpr.h"

namespace headrace::codegen {

/// Memory that is in use from step `first` to step `last`, both included.
struct Lifetime {
  IndexExpr bytes;
  size_t first, last;
  /// Set if one task alone uses the memory, and others may run meanwhile. The steps then only
  /// compare with those of the same task.
  std::optional<size_t> task;
};

/// The steps from a task's start until every task that may run during it has ended.
using Span = std::pair<size_t, size_t>;

/// Gives each lifetime a slot that no overlapping one has, and prefers a slot of a similar size.
/// The lifetimes must be sorted by `first`. Slots are numbered from zero.
SmallVector<size_t> assignSlots(ArrayRef<Lifetime> lifetimes);

struct WorkspaceLayout {
  SmallVector<IndexExpr, 0> offsets;
  IndexExpr bytes;
  /// The most that the tensors of static size need at one time.
  int64_t liveBytes = 0;
};

/// Places static sizes at exact offsets, and symbolic ones in slots behind them. The lifetimes must
/// be sorted by `first`. What a task has to itself is laid out apart, and kept for the task's span.
WorkspaceLayout layOutWorkspace(ArrayRef<Lifetime> lifetimes, ArrayRef<Span> tasks,
                                IndexBuilder &indices);

} // namespace headrace::codegen

#endif
