"""What Python's built-in functions do with the tensors of a graph."""

import functools
from collections.abc import Callable
from typing import Any

from headrace._core import dtypes
from headrace._core.building import convert_to_tensor
from headrace._core.tensor import Tensor
from headrace._ops import arrays, elementwise, reductions


def _measure(value: Any) -> Any:
    tensor = convert_to_tensor(value)
    sizes = tensor.shape.sizes
    if sizes == ():
        raise TypeError(f"{tensor} is a scalar, so it has no length")
    return sizes[0] if sizes and sizes[0] is not None else arrays.shape(tensor)[0]


def _select(pairwise: elementwise.Binary, reduce: Any, *operands: Any) -> Tensor:
    return functools.reduce(pairwise, operands) if len(operands) > 1 else reduce(operands[0], 0)  # type: ignore[no-any-return]


BUILTINS: dict[str, Callable[..., Any]] = {
    "bool": functools.partial(elementwise.cast, dtype=dtypes.bool),
    "float": functools.partial(elementwise.cast, dtype=dtypes.float32),
    "int": functools.partial(elementwise.cast, dtype=dtypes.int32),
    "len": _measure,
    "max": functools.partial(_select, elementwise.maximum, reductions.reduce_max),
    "min": functools.partial(_select, elementwise.minimum, reductions.reduce_min),
    "range": arrays.range,
}
