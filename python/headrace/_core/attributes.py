"""Between the Python values of attributes and the forms that `_headrace` takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from headrace._core import dtypes
from headrace._core.shapes import Dimension, TensorShape


@dataclass(frozen=True)
class FunctionName:
    """An attribute that names a function of the graph's library."""

    name: str


def encode(value: Any) -> Any:
    if isinstance(value, bool | int | float | bytes):
        return value
    if isinstance(value, str):
        return value.encode()
    if isinstance(value, dtypes.DType):
        return "type", value.name
    if isinstance(value, np.ndarray):
        return "tensor", dtypes.as_dtype(value.dtype).name, value
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, TensorShape):
        return "shape", value.sizes
    if isinstance(value, FunctionName):
        return "function", value.name
    if isinstance(value, np.generic | Dimension):
        return encode(value.item()) if isinstance(value, np.generic) else int(value)
    if getattr(value, "_is_eager", False):
        return encode(np.asarray(value).tolist())
    raise TypeError(f"an attribute must be known while the graph is built, so it cannot be {value!r}")


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, tuple):
        return value
    if value[0] == "tensor":
        return value[2]
    return {"type": dtypes.by_name, "shape": TensorShape, "function": FunctionName}[value[0]](value[1])
