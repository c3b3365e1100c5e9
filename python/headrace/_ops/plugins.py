"""Python functions for the ops that a library adds."""

import collections
import inspect
import keyword
import os
import re
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import _headrace
from headrace._core import building, dtypes
from headrace._core.shapes import TensorShape
from headrace._core.tensor import Tensor

__all__ = ["load_op_library"]

_Ports = list[tuple[str, str]]


def _to_snake_case(op_type: str) -> str:
    """As TensorFlow does it: `ZeroOut` is `zero_out`, `Conv2D` is `conv2d` and `LSTMCell` is `lstm_cell`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])", "_", op_type).replace(".", "_").lower()


def _to_identifier(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) or name == "name" else name


def _to_attribute(value: Any) -> Any:
    if isinstance(value, type | np.dtype):
        return dtypes.as_dtype(value)
    if isinstance(value, TensorShape):
        return value.as_list()
    return value.tolist() if isinstance(value, np.ndarray) else value


def _group(tensors: list[Tensor], ports: _Ports) -> list[Any]:
    """A tensor or a list for each port. All the lists have one length."""
    lists = sum(bool(length) for _, length in ports)
    size = (len(tensors) - len(ports)) // lists + 1 if lists else 0
    rest = iter(tensors)
    return [[next(rest) for _ in range(size)] if length else next(rest) for _, length in ports]


def _make_function(
    op_type: str, inputs: _Ports, outputs: _Ports, required: list[str], optional: list[str]
) -> Callable[..., Any]:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature(
        [inspect.Parameter(_to_identifier(key), kind) for key in [*(key for key, _ in inputs), *required]]
        + [inspect.Parameter(key, kind, default=None) for key in [*map(_to_identifier, optional), "name"]]
    )
    result: Any = collections.namedtuple(op_type.replace(".", "_"), [key for key, _ in outputs], rename=True)  # type: ignore[misc]

    def function(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        values = [given[_to_identifier(key)] for key, _ in inputs]
        attrs = {key: _to_attribute(given.get(_to_identifier(key))) for key in (*required, *optional)}
        attrs |= {length: len(value) for (_, length), value in zip(inputs, values, strict=True) if length}
        grouped = _group(list(building.add_node(op_type, values, attrs, given.get("name")).outputs), outputs)
        return grouped[0] if len(grouped) == 1 else result(*grouped)

    function.__name__ = function.__qualname__ = _to_identifier(_to_snake_case(op_type))
    function.__doc__ = f"The op {op_type}. An attribute that is None takes its default."
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def load_op_library(library_filename: str | os.PathLike[str]) -> Any:
    """Adds a plugin's ops to this process, and returns a module that has a function for each.

    The function of `ZeroOut` is `zero_out`. It takes the op's inputs, its attributes and `name`.
    """
    path = os.fspath(library_filename)
    module = types.ModuleType(Path(path).stem)
    module.__file__ = path
    for summary in _headrace.load_plugin(path):
        function = _make_function(*summary)
        setattr(module, function.__name__, function)
    building.input_ports.cache_clear()
    return module
