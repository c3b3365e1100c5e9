"""Limits on the size of gradients. Sparse ones stay sparse."""

from collections.abc import Callable, Iterable
from typing import Any

from headrace._core.building import TensorLike, convert_to_tensor
from headrace._core.scopes import name_scope
from headrace._core.tensor import Tensor
from headrace._gradients.indexed_slices import IndexedSlices
from headrace._ops import arrays, elementwise, reductions

__all__ = ["clip_by_global_norm", "clip_by_norm", "clip_by_value", "global_norm"]


def _get_values(t: Any) -> Tensor:
    return t.values if isinstance(t, IndexedSlices) else convert_to_tensor(t)


def _change(t: Any, function: Callable[[Tensor], Tensor]) -> Any:
    values = function(_get_values(t))
    return t._with_values(values) if isinstance(t, IndexedSlices) else values


def clip_by_value(t: Any, clip_value_min: TensorLike, clip_value_max: TensorLike, name: str | None = None) -> Any:
    return _change(t, lambda x: elementwise.clip_by_value(x, clip_value_min, clip_value_max, name))


def clip_by_norm(t: Any, clip_norm: TensorLike, axes: Any = None, name: str | None = None) -> Any:
    def clip(x: Tensor) -> Tensor:
        squares = reductions.reduce_sum(x * x, axes, keepdims=True)
        # The square root of zero has no finite gradient.
        is_positive = squares > 0
        norm = arrays.where(is_positive, elementwise.sqrt(arrays.where(is_positive, squares, 1)), squares)
        return elementwise.divide(x * clip_norm, elementwise.maximum(norm, clip_norm), scope)

    with name_scope(name, "clip_by_norm", [_get_values(t)]) as scope:
        return _change(t, clip)


def global_norm(t_list: Iterable[Any], name: str | None = None) -> Tensor:
    """The length of all the elements together. None counts for nothing."""
    values = [_get_values(t) for t in t_list if t is not None]
    with name_scope(name, "global_norm", values):
        return elementwise.sqrt(elementwise.add_n([reductions.reduce_sum(x * x) for x in values]), "global_norm")


def clip_by_global_norm(
    t_list: Iterable[Any], clip_norm: TensorLike, use_norm: Any = None, name: str | None = None
) -> tuple[list[Any], Tensor]:
    """Also returns the norm. If that is not finite, every element becomes NaN."""
    tensors = list(t_list)
    norm = global_norm(tensors, name) if use_norm is None else convert_to_tensor(use_norm)
    with name_scope(name, "clip_by_global_norm", [norm]):
        limit = convert_to_tensor(clip_norm, norm.dtype)
        scale = limit * elementwise.minimum(1 / norm, 1 / limit) + (norm - norm)
        return [None if t is None else _change(t, lambda x: x * scale) for t in tensors], norm
