"""The values that a rewritten function's variables may hold."""

import re
from typing import Any, NamedTuple

from headrace import nest
from headrace._core import dtypes
from headrace._core.building import convert_to_tensor
from headrace._core.scopes import choose_graph
from headrace._core.tensor import Operand, Tensor
from headrace._eager.recording import is_numeric
from headrace._ops import arrays, control_flow
from headrace._ops.tensor_array import TensorArray

# The free variable through which rewritten code finds its operators.
OPERATORS = "ag__"


class Undefined:
    """What a variable holds before its first assignment."""

    def __init__(self, name: str = "") -> None:
        self.name = name


class UndefinedReturnValue(Undefined):
    """The result, before any `return`."""


class Guarded(NamedTuple):
    """What a variable holds if only a run can tell whether it has been assigned."""

    name: str
    value: Any
    is_defined: Any


def is_exit_flag(name: str) -> bool:
    """Whether it is one of the variables with which malt replaces `return`, `break` and `continue`."""
    return bool(re.fullmatch(r"(do_return|break_|continue_)(_\d+)?", name))


def describe(name: str) -> str:
    return "the returned value" if re.fullmatch(r"retval_(_\d+)?", name) else f"'{name}'"


def is_staged(value: Any) -> bool:
    """Whether a statement that depends on it must become part of a graph."""
    return isinstance(value, Operand) and not choose_graph([value]).is_eager


def is_carried(leaf: Any) -> bool:
    """Whether it can enter and leave a graph's branch or loop."""
    if isinstance(leaf, Operand):
        return leaf.dtype is not dtypes.string
    return is_numeric(leaf) or isinstance(leaf, TensorArray)


def is_same(first: Any, second: Any) -> bool:
    return first is second or (isinstance(first, str | bytes) and type(first) is type(second) and first == second)


def to_condition(value: Any, statement: str) -> Tensor:
    tensor = convert_to_tensor(value if isinstance(value, Operand) else bool(value))
    if tensor.dtype is not dtypes.bool or any(size not in (1, None) for size in tensor.shape.sizes or ()):
        raise ValueError(f"the condition of {statement} must be a single bool, but is {tensor!s:.200}")
    return control_flow.to_predicate(tensor)


def _make_filler(example: Any) -> Any:
    """A value like `example`, for a path on which nothing reads it."""

    def fill(leaf: Any) -> Any:
        if isinstance(leaf, TensorArray):
            return TensorArray(leaf.dtype, 0, leaf.dynamic_size, element_shape=leaf.element_shape)
        if isinstance(leaf, Operand) and is_carried(leaf):
            sizes = leaf.shape.sizes  # type: ignore[attr-defined]
            return arrays.zeros([size or 0 for size in sizes or ()], leaf.dtype)
        return leaf

    return nest.map_structure(fill, example)


def define_like(name: str, value: Any, other: Any) -> Any:
    """`value` in a form that can be joined with `other`, if either is not sure to be defined."""
    if isinstance(other, Undefined) or not isinstance(value, Undefined):
        is_unsure = isinstance(other, Guarded) or type(other) is Undefined
        return Guarded(name, value, True) if is_unsure and not isinstance(value, Guarded | Undefined) else value
    if isinstance(value, UndefinedReturnValue):
        return _make_filler(other)
    if not name.isidentifier():
        raise ValueError(f"'{name}' must have a value before a branch or a loop on a tensor can change it")
    return Guarded(name, _make_filler(other.value if isinstance(other, Guarded) else other), False)


def pair_leaves(name: str, first: Any, second: Any, where: str) -> list[tuple[Any, Any]]:
    """Each pair is either carried, or one and the same Python object."""
    try:
        nest.assert_same_structure(first, second, check_types=False)
    except ValueError as error:
        raise ValueError(f"{describe(name)} must have the same structure {where}, but {error!s:.400}") from None
    pairs = list(zip(nest.flatten(first), nest.flatten(second), strict=True))
    for a, b in pairs:
        if not (is_carried(a) and is_carried(b)) and not is_same(a, b):
            kind = ValueError if a is None or b is None else TypeError
            raise kind(
                f"{describe(name)} must be a numeric tensor, or the same object, {where}; got {a!r:.100} and {b!r:.100}"
            )
    return pairs
