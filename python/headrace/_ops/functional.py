"""Loops over the first axis of tensors."""

from collections.abc import Callable
from typing import Any

from headrace import nest
from headrace._core.building import convert_to_tensor
from headrace._core.scopes import get_default_graph, name_scope
from headrace._core.specs import TensorSpec
from headrace._core.tensor import Tensor
from headrace._ops import arrays
from headrace._ops.control_flow import while_loop
from headrace._ops.tensor_array import TensorArray

__all__ = ["foldl", "foldr", "map_fn", "scan"]


class _Rows:
    """The slices of some nested tensors along their first axis."""

    def __init__(self, elems: Any) -> None:
        self._structure = elems
        tensors = [convert_to_tensor(leaf, name="elems") for leaf in nest.flatten(elems)]
        if not tensors or any(tensor.ndim == 0 for tensor in tensors):
            raise ValueError("expected tensors that have a first axis to loop over")
        for tensor in tensors:
            tensor.shape[:1].assert_is_compatible_with(tensors[0].shape[:1])
        self.dtypes = nest.pack_sequence_as(elems, [tensor.dtype for tensor in tensors])
        self.count = arrays.shape(tensors[0])[0]
        self._arrays = [TensorArray(tensor.dtype, self.count).unstack(tensor) for tensor in tensors]

    def read(self, index: Any) -> Any:
        return nest.pack_sequence_as(self._structure, [array.read(index) for array in self._arrays])


def _write(lists: list[TensorArray], index: Any, structure: Any, values: Any) -> list[TensorArray]:
    nest.assert_same_structure(structure, values, check_types=False)
    return [array.write(index, value) for array, value in zip(lists, nest.flatten(values), strict=True)]


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    with name_scope(name, "map", nest.flatten(elems)):
        rows = _Rows(elems)
        types = next(given for given in (fn_output_signature, dtype, rows.dtypes) if given is not None)
        lists = [
            TensorArray(x.dtype if isinstance(x, TensorSpec) else x, rows.count, infer_shape=infer_shape)
            for x in nest.flatten(types)
        ]
        _, lists = while_loop(
            lambda i, _: i < rows.count,
            lambda i, lists: (i + 1, _write(lists, i, types, get_default_graph()._root._convert(fn)(rows.read(i)))),
            (0, lists),
        )
        return nest.pack_sequence_as(types, [_finish(array.stack(), back_prop) for array in lists])


def _finish(result: Tensor, back_prop: bool) -> Tensor:
    return result if back_prop else arrays.stop_gradient(result)


def _accumulate(fn: Any, elems: Any, initializer: Any, reverse: bool, keeps_all: bool, back_prop: bool) -> Any:
    rows = _Rows(elems)

    def place(step: Any) -> Any:
        return rows.count - 1 - step if reverse else step

    first = rows.read(place(0)) if initializer is None else nest.map_structure(convert_to_tensor, initializer)
    lists = [TensorArray(leaf.dtype, rows.count) for leaf in nest.flatten(first)] if keeps_all else []
    if lists and initializer is None:
        lists = _write(lists, place(0), first, first)

    def advance(step: Tensor, total: Any, lists: list[TensorArray]) -> Any:
        total = fn(total, rows.read(place(step)))
        return step + 1, total, lists and _write(lists, place(step), first, total)

    _, last, lists = while_loop(lambda step, *_: step < rows.count, advance, (int(initializer is None), first, lists))
    results = [array.stack() for array in lists] if keeps_all else nest.flatten(last)
    return nest.pack_sequence_as(first, [_finish(result, back_prop) for result in results])


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    with name_scope(name, "scan", nest.flatten(elems)):
        return _accumulate(fn, elems, initializer, reverse, True, back_prop)


def foldl(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    with name_scope(name, "foldl", nest.flatten(elems)):
        return _accumulate(fn, elems, initializer, False, False, back_prop)


def foldr(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    with name_scope(name, "foldr", nest.flatten(elems)):
        return _accumulate(fn, elems, initializer, True, False, back_prop)
