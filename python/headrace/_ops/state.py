"""Ops that update variables in place. Each gives the new value."""

from typing import Any, Protocol

from headrace._core import dtypes
from headrace._core.building import TensorLike, apply, apply_op, convert_to_tensor
from headrace._core.scopes import get_default_graph, name_scope
from headrace._core.tensor import Operand, Tensor

__all__ = [
    "assign", "assign_add", "assign_sub", "is_variable_initialized", "scatter_add", "scatter_max",
    "scatter_min", "scatter_mul", "scatter_nd_add", "scatter_nd_sub", "scatter_nd_update", "scatter_sub",
    "scatter_update",
]  # fmt: skip


class Scatter(Protocol):
    def __call__(
        self, ref: Operand, indices: TensorLike, updates: TensorLike, use_locking: bool = False, name: str | None = None
    ) -> Tensor: ...


def refer_to(ref: Any) -> Tensor:
    tensor = ref._as_reference() if isinstance(ref, Operand) else None
    if tensor is None or (not tensor._is_eager and tensor.op.type in ("Const", "Placeholder")):
        raise TypeError(f"expected a variable, got {ref!r}")
    graph = get_default_graph()
    if graph._root.building_function and tensor.graph._root is not graph._root:
        tensor = graph._root._adopt(tensor)
    graph._note_reference(tensor)
    return tensor


def update(op_type: str, ref: Operand, operands: list[Tensor], name: str | None, **attrs: Any) -> Tensor:
    """Adds a node whose first input is the variable itself, and whose result is its new value."""
    variable = refer_to(ref)
    results = [(variable.dtype, variable.shape)]
    return apply_op(op_type, [variable, *operands], name, results, T=variable.dtype, **attrs).outputs[0]


def to_operand(ref: Any, value: TensorLike, shape: Any) -> Tensor:
    operand = convert_to_tensor(value, None if isinstance(value, Operand) else ref.dtype, "value")
    if operand.dtype is not ref.dtype:
        kind = ValueError if ref._is_eager else TypeError
        raise kind(f"variable '{_get_name(ref)}' has type {ref.dtype.name}, but the value is {operand!s:.200}")
    if not operand.shape.is_compatible_with(shape):
        raise ValueError(
            f"expected shape {shape} to update variable '{_get_name(ref)}', but the value is {operand!s:.200}"
        )
    return operand


def _get_name(ref: Any) -> str:
    return str(ref.name).rpartition(":")[0]


def _assign(op_type: str, ref: Operand, value: TensorLike, name: str | None, **attrs: Any) -> Tensor:
    with name_scope(name, op_type, [ref, value]) as scope:
        shape = refer_to(ref).shape
        return update(op_type, ref, [to_operand(ref, value, shape)], scope, **attrs)


def assign(
    ref: Operand,
    value: TensorLike,
    validate_shape: bool | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> Tensor:
    return _assign("Assign", ref, value, name, validate_shape=True, use_locking=use_locking is not False)


def assign_add(ref: Operand, value: TensorLike, use_locking: bool | None = None, name: str | None = None) -> Tensor:
    return _assign("AssignAdd", ref, value, name, use_locking=bool(use_locking))


def assign_sub(ref: Operand, value: TensorLike, use_locking: bool | None = None, name: str | None = None) -> Tensor:
    return _assign("AssignSub", ref, value, name, use_locking=bool(use_locking))


def _scatter(op_type: str) -> Scatter:
    def scatter(
        ref: Operand, indices: TensorLike, updates: TensorLike, use_locking: bool = False, name: str | None = None
    ) -> Tensor:
        with name_scope(name, op_type, [ref, indices, updates]) as scope:
            rows = convert_to_tensor(indices, name="indices", dtype_hint=dtypes.int32)
            row_shape = refer_to(ref).shape[1:]
            values = to_operand(ref, updates, None)
            if values.ndim != 0:
                to_operand(ref, values, rows.shape + row_shape)
            return update(op_type, ref, [rows, values], scope, Tindices=rows.dtype, use_locking=use_locking)

    return scatter


def _scatter_nd(op_type: str) -> Scatter:
    def scatter(
        ref: Operand, indices: TensorLike, updates: TensorLike, use_locking: bool = False, name: str | None = None
    ) -> Tensor:
        with name_scope(name, op_type, [ref, indices, updates]) as scope:
            return assign(ref, apply(op_type, [ref, indices, updates]), name=scope)

    return scatter


scatter_add = _scatter("ScatterAdd")
scatter_max = _scatter("ScatterMax")
scatter_min = _scatter("ScatterMin")
scatter_mul = _scatter("ScatterMul")
scatter_sub = _scatter("ScatterSub")
scatter_update = _scatter("ScatterUpdate")
scatter_nd_add = _scatter_nd("TensorScatterAdd")
scatter_nd_sub = _scatter_nd("TensorScatterSub")
scatter_nd_update = _scatter_nd("TensorScatterUpdate")


def is_variable_initialized(variable: Operand, name: str | None = None) -> Tensor:
    if getattr(variable, "_is_eager", False):
        return convert_to_tensor(True)
    with name_scope(name, "IsVariableInitialized", [variable]) as scope:
        tensor = refer_to(variable)
        return apply_op("IsVariableInitialized", [tensor], scope, [(dtypes.bool, [])], dtype=tensor.dtype).outputs[0]
