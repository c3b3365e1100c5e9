"""Nodes that call Python functions."""

import dataclasses
import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace import errors
from headrace._core import dtypes
from headrace._core.building import TensorLike, apply_op, constant, convert_to_tensor, to_array
from headrace._core.scopes import executing_eagerly, name_scope
from headrace._core.tensor import Operation, Tensor

_ERROR_CLASSES: dict[Any, type[errors.OpError]] = {
    (ValueError, TypeError): errors.InvalidArgumentError,
    StopIteration: errors.OutOfRangeError,
    MemoryError: errors.ResourceExhaustedError,
    NotImplementedError: errors.UnimplementedError,
    Exception: errors.UnknownError,
}


def _convert(result: Any, dtype: dtypes.DType, port: int) -> NDArray[Any]:
    array = to_array(result, dtype) if dtype is dtypes.string else np.asarray(result)
    if array.dtype != dtypes.numpy_dtype(dtype.name):
        raise TypeError(f"expected {dtype.name} for result {port}, got {array.dtype}")
    return array


def _run(function: Callable[..., Any], arguments: Sequence[Any], types: Sequence[dtypes.DType]) -> list[NDArray[Any]]:
    returned = function(*arguments)
    results = [] if returned is None else returned if isinstance(returned, list | tuple) else [returned]
    if len(results) != len(types):
        raise ValueError(f"expected {len(types)} results, got {len(results)}")
    return [_convert(results[port], dtype, port) for port, dtype in enumerate(types)]


def _translate(error: Exception, node: Operation | None) -> errors.OpError:
    kind = next(kind for caught, kind in _ERROR_CLASSES.items() if isinstance(error, caught))
    message = (f"node '{node.name}' (PyFunc): " if node else "") + f"{type(error).__name__}: {error}"
    return (type(error) if isinstance(error, errors.OpError) else kind)(None, node, message)


@dataclasses.dataclass
class _Callback:
    function: Callable[..., Any]
    node: Operation


# Tokens are unique in the process, so a copy of a graph finds its functions while the original lives.
_callbacks: weakref.WeakValueDictionary[str, _Callback] = weakref.WeakValueDictionary()
_numbers = itertools.count()


def call(token: str, arguments: list[Any], ranks: Sequence[int | None]) -> list[NDArray[Any]]:
    callback = _callbacks.get(token)
    if callback is None:
        raise errors.InvalidArgumentError(None, None, f"the Python function of '{token}' is not in this process")
    node = callback.node
    try:
        results = _run(callback.function, arguments, [output.dtype for output in node.outputs])
        for port, (array, rank, output) in enumerate(zip(results, ranks, node.outputs, strict=True)):
            if rank not in (None, array.ndim) or not output.shape.is_compatible_with(array.shape):
                raise ValueError(f"expected shape {output.shape} for result {port}, got {array.shape}")
        return results
    except Exception as error:
        raise _translate(error, node) from error


def _call_now(function: Callable[..., Any], inputs: Sequence[Tensor], types: list[dtypes.DType]) -> list[Tensor]:
    try:
        return [constant(result) for result in _run(function, [np.array(tensor)[()] for tensor in inputs], types)]
    except Exception as error:
        raise _translate(error, None) from error


def py_func(
    func: Callable[..., Any], inp: Sequence[TensorLike], Tout: Any, stateful: bool = True, name: str | None = None
) -> Any:
    """Calls `func` on NumPy values in each run that needs it. With no results, this gives an operation."""
    if not callable(func):
        raise TypeError(f"expected a callable, got {func!r}")
    is_list = isinstance(Tout, list | tuple)
    types = [dtypes.as_dtype(dtype) for dtype in (Tout if is_list else [] if Tout is None else [Tout])]
    token = f"pyfunc_{next(_numbers)}"
    with name_scope(name, "PyFunc", [inp]) as scope:
        inputs = [convert_to_tensor(value, name="input") for value in inp]
        if executing_eagerly():
            results = _call_now(func, inputs, types)
            return None if not types else results if is_list else results[0]
        attrs: dict[str, Any] = {"token": token, "Tin": [tensor.dtype for tensor in inputs], "Tout": types}
        node = apply_op("PyFunc", [inputs], scope, [(dtype, None) for dtype in types], **attrs)
    _callbacks[token] = node.graph._state[token] = _Callback(func, node)
    return node if not types else list(node.outputs) if is_list else node.outputs[0]


numpy_function = py_func
