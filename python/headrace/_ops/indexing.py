"""Ops that pick or place elements by their positions."""

import builtins
from typing import Any, NamedTuple

import numpy as np

from headrace._core import dtypes
from headrace._core.building import TensorLike, apply, apply_op, convert_to_tensor, find_dtype
from headrace._core.scopes import name_scope
from headrace._core.shapes import Dimension
from headrace._core.tensor import Operand, Tensor, get_static_value
from headrace._ops import arrays, elementwise

__all__ = [
    "boolean_mask", "dynamic_partition", "dynamic_stitch", "gather", "gather_nd", "scatter_nd", "slice",
    "strided_slice", "tensor_scatter_nd_add", "tensor_scatter_nd_sub", "tensor_scatter_nd_update", "unique",
    "unique_with_counts",
]  # fmt: skip

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


class Unique(NamedTuple):
    y: Tensor
    idx: Tensor


class UniqueWithCounts(NamedTuple):
    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]


def _check_index(index: Any) -> Any:
    if isinstance(index, int | np.integer | Dimension) and not isinstance(index, bool):
        return int(index)
    if isinstance(index, Operand) and index.dtype.is_integer and not (tensor := index._as_tensor()).ndim:
        return tensor
    raise TypeError(f"expected an integer, a slice, '...', None or a scalar integer tensor as an index, got {index!r}")


def subscript(tensor: Tensor, key: Any) -> Tensor:
    """`tensor[key]`"""
    if find_dtype(key) is dtypes.bool or (isinstance(key, np.ndarray) and key.dtype == bool):
        return boolean_mask(tensor, key)
    rows: list[tuple[Any, ...]] = []
    masks = dict.fromkeys(_MASKS, 0)
    with name_scope("strided_slice", values=[tensor]) as scope:
        for position, item in enumerate(key if isinstance(key, tuple | list) else [key]):
            if isinstance(item, builtins.slice):
                marks = ["begin_mask"] * (item.start is None) + ["end_mask"] * (item.stop is None)
                bounds = zip((item.start, item.stop, item.step), (0, 0, 1), strict=True)
                rows.append(tuple(default if given is None else _check_index(given) for given, default in bounds))
            elif item is Ellipsis or item is None:
                marks = ["new_axis_mask" if item is None else "ellipsis_mask"]
                rows.append((0, 0, 1))
            else:
                marks = ["shrink_axis_mask"]
                rows.append((_check_index(item), _check_index(item) + 1, 1))
            for mark in marks:
                masks[mark] |= 1 << position
        indices = [index for row in rows for index in row]
        is_wide = any(abs(i) >= 2**31 if isinstance(i, int) else i.dtype is not dtypes.int32 for i in indices)
        dtype = dtypes.int64 if is_wide else dtypes.int32
        indices = [index if isinstance(index, int) else elementwise.cast(index, dtype) for index in indices]
        return apply("StridedSlice", [tensor, indices[0::3], indices[1::3], indices[2::3]], scope, Index=dtype, **masks)


def strided_slice(
    input_: TensorLike,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    *,
    name: str | None = None,
) -> Tensor:
    masks = dict(zip(_MASKS, (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask), strict=True))
    with name_scope(name, "StridedSlice", [input_]) as scope:
        steps = arrays.ones_like(begin) if strides is None else strides
        return apply("StridedSlice", [input_, begin, end, steps], scope, **masks)


def slice(input_: TensorLike, begin: Any, size: Any, name: str | None = None) -> Tensor:
    return apply("Slice", [input_, begin, size], name)


def gather(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: Any = None,
    axis: Any = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Tensor:
    return apply("GatherV2", [params, indices, batch_dims if axis is None else axis], name, batch_dims=batch_dims)


def gather_nd(params: TensorLike, indices: TensorLike, batch_dims: int = 0, name: str | None = None) -> Tensor:
    with name_scope(name, "GatherNd", [params, indices]) as scope:
        if batch_dims:
            indices = convert_to_tensor(indices)
            rank, sizes = len(indices.shape), arrays.shape(indices, indices.dtype)
            column = arrays.concat([sizes[:-1], [1]], 0)
            lines = (arrays.reshape(arrays.range(sizes[i]), [-1] + [1] * (rank - i - 1)) for i in range(batch_dims))
            indices = arrays.concat([*(arrays.broadcast_to(line, column) for line in lines), indices], -1)
        return apply("GatherNd", [params, indices], scope)


def boolean_mask(tensor: TensorLike, mask: TensorLike, axis: Any = None, name: str | None = "boolean_mask") -> Tensor:
    with name_scope(name, "boolean_mask", [tensor, mask]):
        x, mask = convert_to_tensor(tensor, name="tensor"), convert_to_tensor(mask, name="mask")
        if not mask.ndim:
            raise ValueError(f"the mask needs a known rank of at least 1, but has shape {mask.shape}")
        first = 0 if axis is None else int(get_static_value(axis))
        x.shape[first : first + mask.ndim].assert_is_compatible_with(mask.shape)
        sizes = arrays.shape(x)
        merged = arrays.reshape(x, arrays.concat([sizes[:first], [arrays.size(mask)], sizes[first + mask.ndim :]], 0))
        return gather(merged, arrays.squeeze(arrays.where(arrays.reshape(mask, [-1])), 1), axis=first)


def scatter_nd(indices: TensorLike, updates: TensorLike, shape: Any, name: str | None = None) -> Tensor:
    return apply("ScatterNd", [indices, updates, shape], name)


def tensor_scatter_nd_update(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Tensor:
    return apply("TensorScatterUpdate", [tensor, indices, updates], name)


def tensor_scatter_nd_add(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Tensor:
    return apply("TensorScatterAdd", [tensor, indices, updates], name)


def tensor_scatter_nd_sub(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Tensor:
    return apply("TensorScatterSub", [tensor, indices, updates], name)


def unique(x: TensorLike, out_idx: Any = dtypes.int32, name: str | None = None) -> Unique:
    return Unique(*apply_op("Unique", [x], name, out_idx=dtypes.as_dtype(out_idx)).outputs)


def unique_with_counts(x: TensorLike, out_idx: Any = dtypes.int32, name: str | None = None) -> UniqueWithCounts:
    return UniqueWithCounts(*apply_op("UniqueWithCounts", [x], name, out_idx=dtypes.as_dtype(out_idx)).outputs)


def dynamic_partition(
    data: TensorLike, partitions: TensorLike, num_partitions: int, name: str | None = None
) -> list[Tensor]:
    return list(apply_op("DynamicPartition", [data, partitions], name, num_partitions=num_partitions).outputs)


def dynamic_stitch(indices: list[TensorLike], data: list[TensorLike], name: str | None = None) -> Tensor:
    return apply("DynamicStitch", [indices, data], name)
