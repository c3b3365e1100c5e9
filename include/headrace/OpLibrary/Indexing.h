// The part of the op library's vocabulary that scatters, scans, sorts and searches.
#ifndef HEADRACE_OPLIBRARY_INDEXING_H
#define HEADRACE_OPLIBRARY_INDEXING_H

#include "headrace/OpLibrary/Ops.h"

namespace headrace::ops {

Tensor full(CoreBuilder &builder, Type type, ArrayRef<IndexExpr> shape, double value);
/// The scalar that `kind` leaves others unchanged by.
Tensor identityOf(CoreBuilder &builder, BinaryKind kind, Type type);
/// A size as a scalar of the type of `like`.
Tensor sizeLike(Tensor like, const IndexExpr &size);
/// int32 if that is known to count up to `limit`, or else int64.
Type getPositionType(CoreBuilder &builder, const IndexExpr &limit);
inline Tensor toFloat32(Tensor x) { return convert(x, x.builder().ir.getF32Type()); }
/// Returns `x`, or throws unless it holds floats.
Tensor expectFloats(Tensor x);
/// Returns `x`, or throws if its rank is below `least`.
Tensor expectRankFrom(Tensor x, int64_t least, const Twine &role);
/// Returns `x` with exactly this shape, which is checked at run time if need be.
Tensor expectShape(Tensor x, ArrayRef<IndexExpr> shape, const Twine &role);
/// Merges the dimensions from `begin` up to `end` into one.
Tensor collapse(Tensor x, int64_t begin, int64_t end);
Tensor reverse(Tensor x, ArrayRef<int64_t> axes);

/// The reverse of `gather`, and with `Add` into zeros its gradient. No `kind` replaces, and the
/// last update wins. An index out of range is skipped; see assertInRange.
Tensor scatter(std::optional<BinaryKind> kind, Tensor x, Tensor indices, Tensor updates,
               int64_t axis = 0, int64_t batchDims = 0);
Tensor scan(BinaryKind kind, Tensor x, int64_t axis, bool exclusive = false, bool reverse = false);

/// The int64 positions of the `k` largest elements along the last dimension, from the largest down.
/// Equal elements keep their order, and NaN is the largest.
Tensor findTop(Tensor x, const IndexExpr &k);
/// The same for the `k` smallest, from the smallest up.
Tensor findBottom(Tensor x, const IndexExpr &k);
/// The int64 positions of the true elements of a vector. Their number depends on the data.
Tensor findTrue(Tensor mask);
/// For each row of a matrix, the int64 position of the first row that equals it.
Tensor findFirstEqual(Tensor rows);
/// For each of `values`, `[batch, m]`, the number of elements below it in its row of `sorted`,
/// `[batch, n]`. With `countsEqual`, those equal to it count too.
Tensor searchSorted(Tensor sorted, Tensor values, bool countsEqual);
/// Gives minus infinity for each box that is not chosen. `boxes` is `[batch..., n, 4]`, with any
/// two opposite corners. A positive `sigma` lowers the scores of overlapping boxes instead.
Tensor suppress(Tensor boxes, Tensor scores, const IndexExpr &limit, Tensor threshold,
                Tensor minScore, Tensor sigma = {});

} // namespace headrace::ops

#endif
