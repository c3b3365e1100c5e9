"""Ops that combine or order the elements along axes."""

from typing import Any, NamedTuple, Protocol

from headrace._core import dtypes
from headrace._core.building import TensorLike, apply, apply_op, convert_to_tensor, either
from headrace._core.scopes import name_scope
from headrace._core.tensor import Tensor
from headrace._ops import arrays, elementwise

__all__ = [
    "argmax", "argmin", "argsort", "count_nonzero", "cumprod", "cumsum", "reduce_all", "reduce_any", "reduce_logsumexp",
    "reduce_max", "reduce_mean", "reduce_min", "reduce_prod", "reduce_std", "reduce_sum", "reduce_variance",
    "segment_max", "segment_mean", "segment_min", "segment_prod", "segment_sum", "sort", "top_k",
    "unsorted_segment_max", "unsorted_segment_min", "unsorted_segment_sum",
]  # fmt: skip


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


class Reduction(Protocol):
    def __call__(
        self,
        input_tensor: TensorLike,
        axis: Any = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: Any = None,
        keep_dims: bool | None = None,
    ) -> Tensor: ...


class SegmentReduction(Protocol):
    def __call__(self, data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor: ...


def _reduction(default_name: str, compute: Any = None) -> Reduction:
    def reduce(
        input_tensor: TensorLike,
        axis: Any = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: Any = None,
        keep_dims: bool | None = None,
    ) -> Tensor:
        axis = either("axis", axis, "reduction_indices", reduction_indices)
        keeps = bool(either("keepdims", keepdims, "keep_dims", keep_dims))
        with name_scope(name, default_name, [input_tensor]) as scope:
            x = convert_to_tensor(input_tensor, name="input")
            if compute:
                return arrays.identity(compute(x, axis, keeps), scope)
            axes = axis if axis is not None else arrays.range(arrays.rank(x)) if x.ndim is None else [*range(x.ndim)]
            result = apply(default_name, [x, axes], scope, keep_dims=keeps)
            result.set_shape([] if axis is None and not keeps else None)
            return result

    return reduce


def _logsumexp(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    peak = reduce_max(x, axis, True)
    shift = arrays.stop_gradient(arrays.where(elementwise.is_finite(peak), peak, 0))
    total = elementwise.log(reduce_sum(elementwise.exp(x - shift), axis, keepdims))
    return total + reduce_max(shift, axis, keepdims)


def _variance(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    if not x.dtype.is_floating:
        raise TypeError(f"a variance needs floats, got {x.dtype.name}")
    return reduce_mean(elementwise.square(x - reduce_mean(x, axis, True)), axis, keepdims)


reduce_all = _reduction("All")
reduce_any = _reduction("Any")
reduce_max = _reduction("Max")
reduce_mean = _reduction("Mean")
reduce_min = _reduction("Min")
reduce_prod = _reduction("Prod")
reduce_sum = _reduction("Sum")
reduce_logsumexp = _reduction("ReduceLogSumExp", _logsumexp)
reduce_variance = _reduction("reduce_variance", _variance)
reduce_std = _reduction("reduce_std", lambda *args: elementwise.sqrt(_variance(*args)))


def count_nonzero(
    input: TensorLike,
    axis: Any = None,
    keepdims: bool | None = None,
    dtype: Any = dtypes.int64,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "count_nonzero", [input]):
        counted = elementwise.cast(elementwise.cast(input, dtypes.bool), dtypes.int64)
        return elementwise.cast(reduce_sum(counted, axis, keepdims), dtype)


def argmax(input: TensorLike, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None) -> Tensor:
    return apply("ArgMax", [input, 0 if axis is None else axis], name, output_type=dtypes.as_dtype(output_type))


def argmin(input: TensorLike, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None) -> Tensor:
    return apply("ArgMin", [input, 0 if axis is None else axis], name, output_type=dtypes.as_dtype(output_type))


def cumsum(
    x: TensorLike, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    return apply("Cumsum", [x, axis], name, exclusive=exclusive, reverse=reverse)


def cumprod(
    x: TensorLike, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    return apply("Cumprod", [x, axis], name, exclusive=exclusive, reverse=reverse)


def _segment_reduction(op_type: str) -> SegmentReduction:
    return lambda data, segment_ids, name=None: apply(op_type, [data, segment_ids], name)


segment_max = _segment_reduction("SegmentMax")
segment_mean = _segment_reduction("SegmentMean")
segment_min = _segment_reduction("SegmentMin")
segment_prod = _segment_reduction("SegmentProd")
segment_sum = _segment_reduction("SegmentSum")


def unsorted_segment_sum(
    data: TensorLike, segment_ids: TensorLike, num_segments: Any, name: str | None = None
) -> Tensor:
    return apply("UnsortedSegmentSum", [data, segment_ids, num_segments], name)


def unsorted_segment_max(
    data: TensorLike, segment_ids: TensorLike, num_segments: Any, name: str | None = None
) -> Tensor:
    return apply("UnsortedSegmentMax", [data, segment_ids, num_segments], name)


def unsorted_segment_min(
    data: TensorLike, segment_ids: TensorLike, num_segments: Any, name: str | None = None
) -> Tensor:
    return apply("UnsortedSegmentMin", [data, segment_ids, num_segments], name)


def top_k(
    input: TensorLike, k: Any = 1, sorted: bool = True, index_type: Any = dtypes.int32, name: str | None = None
) -> TopK:
    values, indices = apply_op("TopKV2", [input, k], name, sorted=sorted).outputs
    return TopK(values, indices if index_type is dtypes.int32 else elementwise.cast(indices, index_type))


def argsort(
    values: TensorLike, axis: int = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> Tensor:
    with name_scope(name, "argsort", [values]):
        return _sort(values, axis, direction).indices


def sort(values: TensorLike, axis: int = -1, direction: str = "ASCENDING", name: str | None = None) -> Tensor:
    with name_scope(name, "sort", [values]):
        return _sort(values, axis, direction).values


def _sort(values: TensorLike, axis: int, direction: str) -> TopK:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"expected 'ASCENDING' or 'DESCENDING', got {direction!r}")
    x = convert_to_tensor(values)

    def swap(tensor: Tensor) -> Tensor:
        if axis == -1:
            return tensor
        order = [*range(len(x.shape))]
        order[axis], order[-1] = order[-1], order[axis]
        return arrays.transpose(tensor, order)

    def mirror(tensor: Tensor) -> Tensor:
        # Unlike negation, inverting the bits reverses the order of all integers.
        return tensor if direction == "DESCENDING" else apply("Invert" if x.dtype.is_integer else "Neg", [tensor])

    found = top_k(mirror(swap(x)), arrays.shape(x)[axis])
    return TopK(swap(mirror(found.values)), swap(found.indices))
