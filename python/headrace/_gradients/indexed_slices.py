"""The gradient of a table of which only some rows were read."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from headrace._core.building import TensorLike, convert_to_tensor
from headrace._core.scopes import get_default_graph, name_scope
from headrace._core.shapes import TensorShape
from headrace._core.tensor import Operand, Tensor, get_static_value
from headrace._ops import reductions

__all__ = ["IndexedSlices"]


class IndexedSlicesValue(NamedTuple):
    values: Any
    indices: Any
    dense_shape: Any


class IndexedSlices(Operand):
    """Zeros of `dense_shape`, with each row of `values` added at its index. Other ops see the whole tensor."""

    def __init__(self, values: TensorLike, indices: TensorLike, dense_shape: TensorLike = None) -> None:
        with name_scope(None, "IndexedSlices", [values, indices]):
            self.values, self.indices = convert_to_tensor(values), convert_to_tensor(indices)
            self.dense_shape = None if dense_shape is None else convert_to_tensor(dense_shape)
        self.dtype, self.device, self._is_eager = self.values.dtype, self.values.device, self.values._is_eager
        if not self._is_eager:
            self.name, self.op, self.graph = self.values.name, self.values.op, self.values.graph
        self._dense: Tensor | None = None

    @property
    def shape(self) -> TensorShape:
        """That of the whole tensor."""
        known = None if self.dense_shape is None else get_static_value(self.dense_shape)
        return TensorShape([None]) + self.values.shape[1:] if known is None else TensorShape(known)

    def _with_values(self, values: Tensor) -> "IndexedSlices":
        return IndexedSlices(values, self.indices, self.dense_shape)

    def _as_tensor(self) -> Tensor:
        if self.dense_shape is None:
            raise ValueError(f"{self!r} has no dense shape, so it cannot be made into a tensor")
        if self._dense is None or self._is_eager:
            graph = get_default_graph() if self._is_eager else self.graph
            with graph.as_default(), graph.control_dependencies(None):
                known = get_static_value(self.dense_shape)
                rows = self.dense_shape[0] if known is None else known[0]
                self._dense = reductions.unsorted_segment_sum(self.values, self.indices, rows)
        return self._dense

    def _get_parts(self) -> list[Tensor]:
        return [self.values, self.indices] + ([] if self.dense_shape is None else [self.dense_shape])

    def _fetch_parts(self) -> tuple[list[Tensor], Callable[[list[Any]], IndexedSlicesValue]]:
        return self._get_parts(), lambda values: IndexedSlicesValue(*[*values, None][:3])

    def __neg__(self) -> Any:
        return self._with_values(-self.values)

    def __repr__(self) -> str:
        return f"IndexedSlices(indices={self.indices}, values={self.values}, dense_shape={self.dense_shape})"


def split_parts(values: Iterable[Any]) -> list[Tensor]:
    """The tensors among `values`, and those within the IndexedSlices among them."""
    parts = (x._get_parts() if isinstance(x, IndexedSlices) else [x] * isinstance(x, Tensor) for x in values)
    return [tensor for part in parts for tensor in part]


def join_parts(values: Iterable[Any], tensors: Iterable[Any]) -> list[Any]:
    """`values`, with `tensors` in the places of those that `split_parts` gives."""
    rest = iter(tensors)

    def join(value: Any) -> Any:
        if isinstance(value, IndexedSlices):
            return IndexedSlices(*(next(rest) for _ in value._get_parts()))
        return next(rest) if isinstance(value, Tensor) else value

    return [join(value) for value in values]
