"""The one way from Python values to tensors, and from op functions to nodes."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import _headrace
from headrace._core import dtypes
from headrace._core.dtypes import DType
from headrace._core.scopes import choose_graph, get_default_graph, name_scope
from headrace._core.shapes import Dimension, TensorShape
from headrace._core.tensor import Operand, Operation, Tensor

# A tensor, a variable, an array, a number, or nested lists of those.
TensorLike = Any
Results = Sequence[tuple[DType, Any]]

# The conversions that need no check.
_PLAIN_NUMBERS = {"float32": (int, float), "float64": (int, float), "int32": (int,), "int64": (int,)}

input_ports = functools.cache(_headrace.input_ports)


def _to_plain(value: Any) -> Any:
    if isinstance(value, TensorShape):
        value.assert_is_fully_defined()
        return value.as_list()
    if isinstance(value, list | tuple):
        return [_to_plain(item) for item in value]
    if value is None:
        raise ValueError("None cannot be made into a tensor")
    return int(value) if isinstance(value, Dimension) else value


def _to_strings(array: NDArray[Any]) -> NDArray[Any]:
    strings = np.empty(array.shape, object)
    for index, item in np.ndenumerate(array):
        if not isinstance(item, str | bytes):
            raise TypeError(f"{item!r} cannot be an element of a tensor")
        strings[index] = item.encode() if isinstance(item, str) else bytes(item)
    return strings


def _choose_dtype(value: Any, array: NDArray[Any]) -> DType:
    """Python's numbers are 32 bits wide if they can be; NumPy's keep their type."""
    while isinstance(value, list | tuple) and value:
        value = value[0]
    if isinstance(value, np.ndarray | np.generic):
        # NumPy widens a list in which Python's numbers follow its own.
        return dtypes.as_dtype(value.dtype if value.dtype.kind == array.dtype.kind else array.dtype)
    if array.dtype == np.float64:
        return dtypes.float32
    if array.dtype == np.int64 and np.array_equal(array, array.astype(np.int32)):
        return dtypes.int32
    return dtypes.as_dtype(array.dtype)


def to_array(value: Any, dtype: DType | None = None) -> NDArray[Any]:
    """Converts as TensorFlow does: a number may become wider in kind, but a fraction no integer."""
    if dtype and type(value) in _PLAIN_NUMBERS.get(dtype.name, ()) and -(2**31) <= value < 2**31:
        return np.array(value, dtypes.numpy_dtype(dtype.name))
    if isinstance(value, Operand):
        value = np.asarray(value)
    array = np.asarray(_to_plain(value) if isinstance(value, TensorShape) else value)
    if array.dtype == object:
        value = _to_plain(array.tolist())
        array = np.asarray(value)
    if array.dtype.kind in "SUO":
        array = _to_strings(np.asarray(value, object))
    source = dtypes.as_dtype(array.dtype)
    dtype = dtype or _choose_dtype(value, array)
    if dtype is source:
        return array if array.dtype.isnative else array.astype(dtype.as_numpy_dtype)
    is_numpy = isinstance(value, np.ndarray | np.generic)
    widens = (dtype.is_floating and source is not dtypes.string) or (dtype.is_integer and source.is_integer)
    if array.size and not (widens and (is_numpy or not source.is_bool)):
        raise TypeError(f"expected {dtype.name}, got {value!r:.100} of type {_choose_dtype(value, array).name}")
    with np.errstate(over="ignore"):
        converted = array.astype(dtype.as_numpy_dtype)
    if dtype.is_integer and not is_numpy and not np.array_equal(converted, array):
        raise TypeError(f"{value!r:.100} does not fit in {dtype.name}")
    return converted


def constant(
    value: Any, dtype: Any = None, shape: Any = None, name: str | None = "Const", verify_shape: bool = False
) -> Tensor:
    """If `value` has too few elements for `shape`, its last one fills the rest."""
    array = to_array(value, None if dtype is None else dtypes.as_dtype(dtype))
    if shape is not None:
        wanted = TensorShape(shape)
        wanted.assert_is_fully_defined()
        missing = math.prod(wanted.as_list()) - array.size
        if (verify_shape and wanted != array.shape) or (missing < 0 and array.size > 1) or (missing and not array.size):
            raise ValueError(f"a value of shape {array.shape} does not fit shape {wanted}")
        if array.size == 1:
            array = np.broadcast_to(array.reshape(()), wanted.as_list())
        else:
            array = np.concatenate([array.ravel(), array.ravel()[-1:].repeat(missing)]).reshape(wanted.as_list())
    attrs = {"value": array, "dtype": dtypes.as_dtype(array.dtype)}
    return get_default_graph().create_op("Const", (), attrs, name or "Const").outputs[0]


def find_dtype(value: Any) -> DType | None:
    """The type of the first tensor in nested lists."""
    if isinstance(value, Operand):
        return value.dtype
    if isinstance(value, list | tuple):
        for item in value:
            if type(item) not in (int, float) and (found := find_dtype(item)):
                return found
    return None


def convert_to_tensor(value: Any, dtype: Any = None, name: str | None = None, dtype_hint: Any = None) -> Tensor:
    """A tensor must already have `dtype`. `dtype_hint` is used only if the value can take it."""
    wanted = None if dtype is None else dtypes.as_dtype(dtype)
    if isinstance(value, Operand):
        tensor = value._as_tensor()
    elif isinstance(value, Operation):
        raise TypeError(f"{value!r} is not a tensor; use one of its outputs")
    elif found := find_dtype(value):
        tensor = apply("Pack", [value], name or "packed", T=wanted or found, axis=0)
    else:
        if wanted is None and dtype_hint is not None:
            try:
                value = to_array(value, dtypes.as_dtype(dtype_hint))
            except TypeError:
                value = to_array(value)
        return constant(value, wanted, name=name)
    if wanted not in (None, tensor.dtype):
        raise ValueError(f"expected a tensor of type {dtypes.as_dtype(dtype).name}, got {tensor}")
    return tensor


def convert_alike(*values: Any) -> list[Tensor]:
    """Gives the values that are not tensors the type of the first that is, or else of the first of all."""
    dtype = find_dtype(values)
    tensors: list[Tensor] = []
    for value in values:
        tensors.append(convert_to_tensor(value, None if isinstance(value, Operand) else dtype))
        dtype = dtype or tensors[0].dtype
    return tensors


def _convert_inputs(op_type: str, inputs: Sequence[Any], attrs: dict[str, Any]) -> list[Tensor]:
    ports = input_ports(op_type) or [("", False)] * len(inputs)
    if len(ports) != len(inputs):
        raise TypeError(f"{op_type} takes {len(ports)} inputs, not {len(inputs)}")
    for (_, is_list), value in zip(ports, inputs, strict=True):
        if is_list or not isinstance(value, Tensor):
            break
    else:
        return list(inputs)
    values = [
        (key, item)
        for (key, is_list), value in zip(ports, inputs, strict=True)
        for item in (value if is_list else [value])
    ]
    types: dict[str, DType | None] = {"": None}
    for key, value in values:
        if key and not types.get(key):
            types[key] = attrs.get(key) or dtypes.find(key) or find_dtype(value)
    tensors = []
    for position, (key, value) in enumerate(values):
        if isinstance(value, Operand):
            tensors.append(value._as_tensor())
            continue
        # An empty shape or list of axes has no element to take a type from.
        is_empty = key != "T" and isinstance(value, list | tuple | TensorShape) and len(value) == 0
        dtype = types[key] or (dtypes.int32 if is_empty else None)
        tensors.append(convert_to_tensor(value, dtype, "xyz"[position] if position < 3 else f"input_{position}"))
        types[key] = tensors[-1].dtype if key else None
    return tensors


def apply_op(
    op_type: str, inputs: Sequence[Any], name: str | None = None, results: Results | None = None, **attrs: Any
) -> Operation:
    """Adds a node. Every op function comes through here.

    `inputs` has an item for each input of the op's schema, which is a list where that takes several
    tensors. Values become constants of the types that the schema and the other inputs ask for.
    Attributes that are None, or that follow from the inputs, may be left out. `results` is as in
    `Graph.create_op`.
    """
    return add_node(op_type, inputs, attrs, name, results)


def add_node(
    op_type: str, inputs: Sequence[Any], attrs: dict[str, Any], name: str | None, results: Results | None = None
) -> Operation:
    """Like `apply_op`, for attributes that may have any name."""
    graph = choose_graph(inputs)
    if graph.is_eager:
        return graph.create_op(op_type, _convert_inputs(op_type, inputs, attrs), attrs, None, results)
    with name_scope(name or op_type, values=inputs) as scope:
        return get_default_graph().create_op(op_type, _convert_inputs(op_type, inputs, attrs), attrs, scope, results)


def apply(op_type: str, inputs: Sequence[Any], name: str | None = None, /, **attrs: Any) -> Tensor:
    """Like `apply_op`, but gives the first output."""
    return add_node(op_type, inputs, attrs, name).outputs[0]


def either(name: str, value: Any, old_name: str, old_value: Any) -> Any:
    """The value of an argument that also has an older name."""
    if value is not None and old_value is not None:
        raise ValueError(f"give either '{name}' or '{old_name}', not both")
    return old_value if value is None else value
