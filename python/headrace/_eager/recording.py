"""What tapes record of eager ops, and the walk back through it."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from headrace._core.tensor import Operand, Tensor
from headrace._gradients.indexed_slices import IndexedSlices
from headrace._ops import arrays, elementwise
from headrace._variables.variables import Variable

# From the gradient of each output, and whether that of each input is wanted, to those. None is zero.
Backward = Callable[[Sequence[Any], Sequence[bool]], Sequence[Any]]


class _Entry(NamedTuple):
    inputs: Sequence[Operand]
    outputs: Sequence[Tensor]
    backward: Backward


class _Active(threading.local):
    def __init__(self) -> None:
        self.recorders: list[Recorder] = []


active = _Active()


def is_numeric(value: Any) -> bool:
    return isinstance(value, Operand | np.ndarray | np.generic | int | float)


def _add_up(terms: list[Any]) -> Any:
    if len(terms) > 1 and all(isinstance(term, IndexedSlices) for term in terms):
        indices = [elementwise.cast(term.indices, terms[0].indices.dtype) for term in terms]
        values = arrays.concat([term.values for term in terms], 0)
        return IndexedSlices(values, arrays.concat(indices, 0), terms[0].dense_shape)
    return sum(terms[1:], terms[0]) if terms else None


class Recorder:
    """Keeps the ops that read a watched value, and watches their results."""

    def __init__(self, watches_variables: bool) -> None:
        self.watches_variables = watches_variables
        self._watched: dict[int, Operand] = {}
        self._entries: list[_Entry] = []

    def __enter__(self) -> Self:
        active.recorders.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        active.recorders.remove(self)

    def watch(self, value: Operand) -> None:
        if value.dtype.is_floating:
            self._watched[id(value)] = value

    def wants(self, inputs: Sequence[Operand]) -> bool:
        return not self._watched.keys().isdisjoint(map(id, inputs))

    def list_variables(self) -> list[Variable]:
        return [value for value in self._watched.values() if isinstance(value, Variable)]

    def _add(self, entry: _Entry) -> None:
        self._entries.append(entry)
        for output in entry.outputs:
            self.watch(output)

    def differentiate(self, targets: list[Tensor], seeds: list[Tensor], sources: list[Operand]) -> list[Any]:
        asked = {id(source) for source in sources if id(source) in self._watched}
        reached, path = set(asked), []
        for entry in self._entries:
            if any(wanted := tuple(id(x) in reached for x in entry.inputs)):
                reached.update(id(output) for output in entry.outputs if output.dtype.is_floating)
                path.append((entry, wanted))
        terms: dict[int, list[Any]] = {}
        for target, seed in zip(targets, seeds, strict=True):
            terms.setdefault(id(target), []).append(seed)
        for entry, wanted in reversed(path):
            parts = [(terms.get if id(y) in asked else terms.pop)(id(y), []) for y in entry.outputs]
            if any(parts):
                for x, term in zip(entry.inputs, entry.backward([*map(_add_up, parts)], wanted), strict=True):
                    if term is not None:
                        terms.setdefault(id(x), []).append(term)
        return [_add_up(terms.get(id(source), [])) if id(source) in asked else None for source in sources]


def is_wanted(inputs: Sequence[Operand]) -> bool:
    return any(recorder.wants(inputs) for recorder in active.recorders)


def record(inputs: Sequence[Operand], outputs: Sequence[Tensor], backward: Backward) -> None:
    for recorder in active.recorders:
        if recorder.wants(inputs):
            recorder._add(_Entry(inputs, outputs, backward))


def record_read(variable: Variable, value: Tensor) -> None:
    for recorder in active.recorders:
        if variable.trainable and recorder.watches_variables:
            recorder.watch(variable)
    record([variable], [value], lambda seeds, _: seeds)


@contextlib.contextmanager
def paused() -> Iterator[None]:
    recorders, active.recorders = active.recorders, []
    try:
        yield
    finally:
        active.recorders = recorders
