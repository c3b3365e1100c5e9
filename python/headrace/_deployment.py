"""From model files to callables, and from graphs to object files."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import _headrace
from headrace import nest
from headrace._core import callbacks, defaults, devices, dtypes
from headrace._core.graph import Graph
from headrace._core.scopes import choose_graph
from headrace._core.session import Session
from headrace._core.shapes import dimension_value
from headrace._core.tensor import Operation, Tensor
from headrace._tracing.export import find_functions, join_functions

__all__ = ["DeviceArray", "Model", "compile", "export", "to_device"]

DeviceArray = _headrace.DeviceArray


def to_device(value: Any, gpu: int = 0) -> DeviceArray:
    """Copies an array of numbers or booleans into a GPU's memory."""
    array = np.asarray(value)
    dtype = dtypes.as_dtype(array.dtype)
    if not (dtype.is_floating or dtype.is_integer or dtype.is_bool):
        raise TypeError(f"a GPU cannot hold an array of {array.dtype}")
    return _headrace.copy_to_gpu(array, dtype.name, gpu)


class Model:
    """A compiled model. Call it with an array for each of `inputs`, from any number of threads.

    A model for a GPU also takes arrays in its memory, through DLPack. The results then stay there too.
    """

    def __init__(self, step: _headrace.Step, inputs: list[str], outputs: list[str]) -> None:
        self._step = step
        self.inputs, self.outputs = tuple(inputs), tuple(outputs)

    def __call__(self, *values: Any) -> list[Any]:
        return self._step.call(values, callbacks.call)

    def __repr__(self) -> str:
        return f"<headrace.Model ({', '.join(self.inputs)}) -> ({', '.join(self.outputs)})>"


def _to_names(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def compile(
    path: str | os.PathLike[str],
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    threads: int = 0,
    *,
    signature: str | None = None,
    device: str = "cpu",
    precision: str = "float32",
) -> Model:
    """Loads a model file. The arguments are those of `headrace-compile`, so an input may be "x:0=1x28x28".

    If the inputs' shapes are all known the model is compiled now, and otherwise as calls bring them.
    """
    if device == "cpu" and precision != "float32":
        raise ValueError(f"precision '{precision}' needs device 'cuda'")
    session = _headrace.Session(threads, device, precision, False, devices.ALL)
    return Model(*session.load(os.fspath(path), signature or "", _to_names(inputs), _to_names(outputs)))


def _spell(shape: Any) -> str | None:
    if shape is None:
        return None
    sizes = (size if isinstance(size, str) else dimension_value(size) for size in shape)
    return ",".join("?" if size is None else str(size) for size in sizes)


def _find_entry_points(
    inputs: Any, outputs: Any, entry_points: Mapping[str, Any] | None, session: Session | None
) -> tuple[Graph, Mapping[str, Any], _headrace.Session | None]:
    if functions := find_functions(entry_points or inputs):
        if outputs is not None or session or (entry_points and inputs):
            raise TypeError("a tf.function has its own inputs, outputs and variables")
        return join_functions(functions)
    if (outputs is None) != bool(entry_points) or (entry_points and inputs):
        raise TypeError("give either `inputs` and `outputs`, or `entry_points`, or a tf.function")
    pairs = entry_points or {"run": (inputs, outputs)}
    graph = session.graph if session else choose_graph(nest.flatten([given for _, given in pairs.values()]))
    default = defaults.get_default_session()
    session = session or (default if default and default.graph is graph else None)
    if session and session._closed:
        raise RuntimeError("the session is closed")
    return graph, pairs, session._native if session else None


def export(
    path: str | os.PathLike[str],
    inputs: Any = (),
    outputs: Any = None,
    *,
    entry_points: Mapping[str, Any] | None = None,
    session: Session | None = None,
    name: str | None = None,
    target: str | None = None,
    cpu: str | Sequence[str] | None = None,
    device: str = "cpu",
    precision: str = "float32",
    gpu_arch: str | Sequence[str] | None = None,
) -> None:
    """Compiles part of a graph into a .o, .a or .so file, and writes its C header beside it.

    `inputs` is a list of tensors, or a dictionary from each to a shape like `["batch", 784]`.
    `outputs` may hold operations, which run for their effects. `entry_points` instead maps names to
    such pairs, which share variables. Those start with their values in `session`, or in the default one.

    In place of `inputs` and `outputs`, it takes a `tf.function`, a dictionary of those, or a `Module`.
    """
    graph, pairs, native = _find_entry_points(inputs, outputs, entry_points, session)
    entries = []
    for entry_name, (fed, fetched) in pairs.items():
        shapes = list(fed.items()) if isinstance(fed, Mapping) else [(tensor, None) for tensor in nest.flatten(fed)]
        feeds = [graph.as_graph_element(tensor) for tensor, _ in shapes]
        if not all(isinstance(feed, Tensor) for feed in feeds):
            raise TypeError(f"the inputs of '{entry_name}' must be tensors, but are {feeds}")
        fetches = [graph.as_graph_element(element) for element in nest.flatten(fetched)]
        request = (
            [feed._id for feed in feeds if isinstance(feed, Tensor)],
            [fetch._id for fetch in fetches if isinstance(fetch, Tensor)],
            [fetch._id for fetch in fetches if isinstance(fetch, Operation)],
        )
        entries.append((entry_name, request, [_spell(shape) for _, shape in shapes]))
    machine = (target or "", _to_names(cpu), device, precision, _to_names(gpu_arch))
    _headrace.export(graph._native, entries, native, os.fspath(path), name or "", *machine)
