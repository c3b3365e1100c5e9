"""`tf.py_function` and `tf.print`, which run Python in each call of a `tf.function`."""

import builtins
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace import nest
from headrace._core import dtypes, scopes
from headrace._core.building import TensorLike, constant, convert_to_tensor
from headrace._core.callbacks import py_func
from headrace._core.tensor import Operand, Operation, Tensor, get_static_value
from headrace._eager.tape import GradientTape
from headrace._gradients.gradients import add_rule

__all__ = ["print", "py_function"]


def py_function(func: Callable[..., Any], inp: Sequence[TensorLike], Tout: Any, name: str | None = None) -> Any:
    """Calls `func` eagerly. In a graph, its gradient calls it once more."""
    types = [] if Tout is None else nest.flatten(Tout)

    def call(tensors: list[Any]) -> list[Any]:
        returned = func(*tensors)
        results = [] if not types else returned if isinstance(returned, list | tuple) else [returned]
        if len(results) != len(types):
            raise ValueError(f"expected {len(types)} results, got {len(results)}")
        return [convert_to_tensor(result, dtype) for result, dtype in zip(results, types, strict=True)]

    def call_from_graph(*values: Any) -> list[Any]:
        with scopes.outermost.eager.as_default():
            return [np.asarray(result) for result in call([constant(value) for value in values])]

    def differentiate(*values: Tensor) -> list[Any]:
        sources, upstream = list(values[: len(inp)]), values[len(inp) :]
        with GradientTape() as tape:
            tape.watch(sources)
            targets = call(sources)
        return list(tape.gradient(targets, [x for x in sources if x.dtype.is_floating], list(upstream), "zero"))

    def backward(node: Operation, *upstream: Tensor) -> list[Tensor | None]:
        floats = [x for x in node.inputs if x.dtype.is_floating]
        found = py_function(differentiate, [*node.inputs, *upstream], [x.dtype for x in floats])
        for x, gradient in zip(floats, found, strict=True):
            gradient.set_shape(x.shape)
        return [found.pop(0) if x.dtype.is_floating else None for x in node.inputs]

    graph = scopes.choose_graph(inp)
    if not graph.is_eager:
        has_gradient = any(dtypes.as_dtype(dtype).is_floating for dtype in types)
        with graph.gradient_override_map({"PyFunc": add_rule(graph, backward)} if has_gradient else {}):
            return py_func(call_from_graph, inp, Tout, name=name or "EagerPyFunc")
    results = call([convert_to_tensor(value) for value in inp])
    return results if nest.is_nested(Tout) else results[0] if results else None


class _Text(str):
    __repr__ = str.__str__


def _format_element(value: Any) -> str:
    if isinstance(value, bytes):
        return f'"{value.decode(errors="backslashreplace")}"'
    if value.dtype.kind in "biu":
        return str(int(value))
    # TensorFlow tries few digits, and takes all of them if those do not give the value back.
    few, enough = (15, 17) if value.dtype == np.float64 else (6, 9)
    text = f"{float(value):.{few}g}"
    return text if value.dtype.type(float(text)) == value else f"{float(value):.{enough}g}"


def _format(value: Any, edge: int) -> _Text:
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    if array.dtype == object and not array.ndim:
        return _Text(array.item().decode(errors="backslashreplace"))
    threshold = sys.maxsize if edge < 0 else 0
    formatter: Any = {"all": _format_element}
    return _Text(np.array2string(array, sys.maxsize, formatter=formatter, threshold=threshold, edgeitems=max(edge, 0)))


def print(
    *inputs: Any, output_stream: Any = None, summarize: int = 3, sep: str = " ", end: str = "\n", name: str = "Print"
) -> Any:
    """Writes to `sys.stderr` by default. It shows `summarize` elements at each end of an axis, or all for -1."""
    if output_stream is not None and not hasattr(output_stream, "write"):
        raise ValueError(f"expected a stream like sys.stdout, got {output_stream!r}")
    leaves = nest.flatten(inputs)
    # Compiled code has no strings, so those are shown as they are now.
    is_fed = [isinstance(leaf, Operand) and leaf.dtype is not dtypes.string for leaf in leaves]
    fixed = [
        _format(get_static_value(leaf), summarize) if isinstance(leaf, Operand) and not fed else None if fed else leaf
        for leaf, fed in zip(leaves, is_fed, strict=True)
    ]
    structure = nest.map_structure(lambda _: None, inputs)

    def write(*values: Any) -> None:
        shown = (_format(value, summarize) for value in values)
        filled = [next(shown) if fed else leaf for leaf, fed in zip(fixed, is_fed, strict=True)]
        stream = output_stream or sys.stderr
        builtins.print(*nest.pack_sequence_as(structure, filled), sep=sep, end=end, file=stream, flush=True)

    return py_func(write, [leaf for leaf, fed in zip(leaves, is_fed, strict=True) if fed], [], name=name)
