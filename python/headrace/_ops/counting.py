"""Ops that count, repeat and search."""

from typing import Any

from headrace._core import dtypes
from headrace._core.building import TensorLike, apply, convert_to_tensor
from headrace._core.scopes import name_scope
from headrace._core.tensor import Tensor
from headrace._ops import arrays, elementwise, indexing, reductions

__all__ = ["confusion_matrix", "invert_permutation", "repeat", "searchsorted", "zero_fraction"]


def confusion_matrix(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: TensorLike = None,
    weights: TensorLike = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """A row for each label and a column for each prediction."""
    with name_scope(name, "confusion_matrix", [labels, predictions]):
        pairs = arrays.stack(
            [arrays.reshape(elementwise.cast(x, dtypes.int64), [-1]) for x in (labels, predictions)], 1
        )
        size = reductions.reduce_max(pairs) + 1 if num_classes is None else elementwise.cast(num_classes, dtypes.int64)
        counts = arrays.ones_like(pairs[:, 0], dtype) if weights is None else elementwise.cast(weights, dtype)
        return indexing.scatter_nd(pairs, counts, arrays.stack([size, size]))


def invert_permutation(x: TensorLike, name: str | None = None) -> Tensor:
    return apply("InvertPermutation", [x], name)


def searchsorted(
    sorted_sequence: TensorLike,
    values: TensorLike,
    side: str = "left",
    out_type: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    with name_scope(name, "searchsorted", [sorted_sequence, values]):
        rows = [arrays.reshape(x, [-1, arrays.shape(x)[-1]]) for x in (sorted_sequence, values)]
        found = apply("LowerBound" if side == "left" else "UpperBound", rows, out_type=dtypes.as_dtype(out_type))
        return arrays.reshape(found, arrays.shape(values))


def repeat(input: TensorLike, repeats: TensorLike, axis: int | None = None, name: str | None = None) -> Tensor:
    with name_scope(name, "Repeat", [input, repeats]):
        x = arrays.reshape(input, [-1]) if axis is None else convert_to_tensor(input)
        counts = arrays.broadcast_to(elementwise.cast(repeats, dtypes.int32), [arrays.shape(x)[axis or 0]])
        sources = searchsorted(reductions.cumsum(counts), arrays.range(reductions.reduce_sum(counts)), "right")
        return indexing.gather(x, sources, axis=axis or 0)


def zero_fraction(value: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "zero_fraction", [value]):
        return reductions.reduce_mean(elementwise.cast(elementwise.equal(value, 0), dtypes.float32))
