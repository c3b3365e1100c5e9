"""Keeps the variables of all ranks equal, while each rank trains on its own part of the batch."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from headrace._core.building import convert_to_tensor
from headrace._core.graph import GraphKeys
from headrace._core.scopes import get_default_graph, name_scope
from headrace._core.tensor import Operation, Tensor
from headrace._eager import recording
from headrace._gradients.indexed_slices import IndexedSlices
from headrace._ops import arrays, collectives, control_flow
from headrace._variables.variables import Variable

__all__ = ["DistributedOptimizer", "average_gradients", "broadcast_variables"]

BUCKET_BYTES = 1 << 20
# What these give may differ between ranks even if their inputs do not.
_LOCAL_OPS = ("HeadraceGradient", "PyFunc", "If", "While")
# The key under which a graph keeps the nodes that give averaged gradients.
_MEANS = "averaged gradients"


def broadcast_variables(variables: Iterable[Variable] | None = None, root: int = 0) -> Any:
    """Gives the variables the values that they have on rank `root`. In a graph, they default to all of them."""
    if variables is None:
        if get_default_graph()._outside.is_eager:
            raise ValueError("with eager execution, name the variables to broadcast")
        variables = get_default_graph().get_collection(GraphKeys.GLOBAL_VARIABLES)
    with name_scope("broadcast_variables"):
        return control_flow.group([variable.assign(collectives.broadcast(variable, root)) for variable in variables])


def _fill_buckets(dense: dict[int, Tensor], bucket_bytes: int) -> Iterator[list[int]]:
    """The backward pass reaches the last variables first, so their bucket can leave while it goes on."""
    bucket: list[int] = []
    filled = 0
    for position, gradient in reversed(dense.items()):
        count = gradient.shape.num_elements()
        size = bucket_bytes if count is None else count * gradient.dtype.size
        if bucket and (filled + size > bucket_bytes or count is None or gradient.dtype is not dense[bucket[0]].dtype):
            yield bucket
            bucket, filled = [], 0
        bucket.append(position)
        filled += bucket_bytes + 1 if count is None else size
    if bucket:
        yield bucket


def _average_bucket(gradients: list[Tensor]) -> list[Tensor]:
    if len(gradients) == 1:
        return [collectives.all_reduce(gradients[0], "mean")]
    joined = arrays.concat([arrays.reshape(gradient, [-1]) for gradient in gradients], 0)
    parts = arrays.split(collectives.all_reduce(joined, "mean"), [x.shape.num_elements() for x in gradients])
    return [arrays.reshape(part, gradient.shape) for part, gradient in zip(parts, gradients, strict=True)]


def average_gradients(gradients: Sequence[Any], bucket_bytes: int = BUCKET_BYTES) -> list[Any]:
    """The mean of each gradient over the ranks. None stays None, and a sparse gradient stays sparse."""
    results = list(gradients)
    if collectives.size() == 1:
        return results
    dense = {i: convert_to_tensor(x) for i, x in enumerate(results) if not isinstance(x, IndexedSlices | None)}
    with recording.paused(), name_scope("average_gradients"):
        for bucket in _fill_buckets(dense, bucket_bytes):
            for position, mean in zip(bucket, _average_bucket([dense[i] for i in bucket]), strict=True):
                results[position] = mean
        for position, rows in enumerate(gradients):
            if isinstance(rows, IndexedSlices):
                values = collectives.all_gather(rows.values / collectives.size())
                results[position] = IndexedSlices(values, collectives.all_gather(rows.indices), rows.dense_shape)
    for tensor in (tensor for mean in results if mean is not None for tensor in _list_tensors(mean)):
        if not tensor._is_eager:
            tensor.graph._state.setdefault(_MEANS, set()).add(tensor.op)
    return results


def _list_tensors(gradient: Any) -> list[Any]:
    return [gradient.values, gradient.indices] if isinstance(gradient, IndexedSlices) else [gradient]


def _is_averaged(gradient: Any, trained: set[Operation]) -> bool:
    """Whether it is computed from means over the ranks, and otherwise only from constants and `trained` variables."""
    pending, seen, has_mean = _list_tensors(gradient), set(), False
    while pending:
        tensor = pending.pop()
        if not isinstance(tensor, Tensor) or tensor._is_eager:
            return False
        op = tensor.op
        if op in op.graph._state.get(_MEANS, ()):
            has_mean = True
        elif op not in seen and op not in trained and op.type != "Const":
            if not op.inputs or op.type in _LOCAL_OPS or "seed" in op._attributes():
                return False
            seen.add(op)
            pending += op.inputs
    return has_mean


class DistributedOptimizer:
    """Any optimizer, whose gradients are first averaged over the ranks.

    The result is an instance of the optimizer's class too, and the two share their attributes.
    """

    __slots__ = ()
    # Each instance has a class of its own, which holds these apart from the optimizer's attributes.
    _bucket_bytes: int
    _exchange_count = 0

    def __new__(cls, optimizer: Any, bucket_bytes: int = BUCKET_BYTES) -> Any:
        if not hasattr(optimizer, "apply_gradients"):
            raise TypeError(f"expected an optimizer, got {optimizer!r}")
        if isinstance(optimizer, DistributedOptimizer):
            return optimizer
        # Being a subclass, it also sees the calls that the optimizer's own methods make.
        base = type(optimizer)
        members = {"_bucket_bytes": bucket_bytes, "__new__": object.__new__}
        wrapper: Any = object.__new__(type(f"Distributed{base.__name__}", (cls, base), members))
        object.__setattr__(wrapper, "__dict__", vars(optimizer))
        return wrapper

    def __init__(self, optimizer: Any, bucket_bytes: int = BUCKET_BYTES) -> None:
        """The optimizer has run its own."""

    def _average(self, grads_and_vars: Iterable[tuple[Any, Variable]]) -> list[tuple[Any, Variable]]:
        type(self)._exchange_count += 1
        pairs = list(grads_and_vars)
        trained = {variable.op for _, variable in pairs if not variable._is_eager}
        local = [None if _is_averaged(gradient, trained) else gradient for gradient, _ in pairs]
        for position, (gradient, variable) in enumerate(pairs):
            if isinstance(local[position], Tensor) and not gradient._is_eager:
                gradient.set_shape(variable.shape)
        means = average_gradients(local, self._bucket_bytes)
        return [(given if mean is None else mean, x) for mean, (given, x) in zip(means, pairs, strict=True)]

    def compute_gradients(self, *args: Any, **kwargs: Any) -> list[tuple[Any, Variable]]:
        """They are averaged already, so clipping them clips the gradient of the whole batch."""
        return self._average(super().compute_gradients(*args, **kwargs))  # type: ignore[misc]

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Any, Variable]], *args: Any, **kwargs: Any) -> Any:
        return super().apply_gradients(self._average(grads_and_vars), *args, **kwargs)  # type: ignore[misc]

    def minimize(self, *args: Any, **kwargs: Any) -> Any:
        before = self._exchange_count
        result = super().minimize(*args, **kwargs)  # type: ignore[misc]
        if self._exchange_count == before:
            raise TypeError("the optimizer's minimize skips its apply_gradients, so nothing was averaged")
        return result
