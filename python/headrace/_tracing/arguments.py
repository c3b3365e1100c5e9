"""What decides whether a call can use an earlier trace."""

import inspect
import weakref
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from headrace import nest
from headrace._core import dtypes
from headrace._core.building import convert_to_tensor
from headrace._core.specs import TensorSpec
from headrace._core.tensor import Operand, Tensor, get_static_value
from headrace._gradients.indexed_slices import IndexedSlices

Sizes = tuple[int | None, ...] | None


class _Identity:
    """An object that has no hash, or whose `==` is not Python's."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other._value is self._value

    def __hash__(self) -> int:
        return id(self._value)


def list_fed(leaf: Any) -> list[Any]:
    """The tensors or specs that a trace takes as inputs for a leaf. Compiled code has no strings."""
    if isinstance(leaf, IndexedSlices):
        return list(leaf._get_parts())
    return [leaf] if isinstance(leaf, Tensor | TensorSpec) and leaf.dtype is not dtypes.string else []


def describe(value: Any) -> Hashable:
    """All that a trace depends on, except for the shapes of tensors."""
    if isinstance(value, Mapping):
        return type(value), *((key, describe(value[key])) for key in sorted(value))
    if isinstance(value, list | tuple):
        return type(value), *map(describe, value)
    if fed := list_fed(value):
        return Tensor, *(x.dtype.name for x in fed)
    if isinstance(value, Tensor) and (text := get_static_value(value)) is not None:
        return Tensor, repr(np.asarray(text, object).tolist())
    if isinstance(value, float):
        # This makes NaN equal itself, and tells the zeros apart.
        return float, value.hex()
    if isinstance(value, Operand) or not isinstance(value, Hashable):
        return _Identity(value)
    is_plain_object = type(value).__hash__ is object.__hash__ and hasattr(value, "__weakref__")
    return weakref.ref(value) if is_plain_object else (type(value), value)


def covers(general: Sequence[Sizes], given: Sequence[Sizes]) -> bool:
    """Whether every tensor that has the `given` shapes has the `general` ones."""
    return all(
        wide is None
        or (own is not None and len(own) == len(wide) and all(a in (None, b) for a, b in zip(wide, own, strict=True)))
        for wide, own in zip(general, given, strict=True)
    )


def bind(signature: inspect.Signature, args: Sequence[Any], kwargs: Mapping[str, Any]) -> inspect.BoundArguments:
    """Fills in the defaults, and makes tensors of NumPy's values."""
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    for name, value in bound.arguments.items():
        bound.arguments[name] = nest.map_structure(
            lambda x: convert_to_tensor(x) if isinstance(x, np.ndarray | np.generic) else x, value
        )
    return bound


def conform(expected: Any, given: Any, name: str) -> list[Tensor]:
    """The tensors for the specs in `expected`. Its other leaves must be the same in `given`."""
    try:
        if isinstance(expected, Mapping) and (not isinstance(given, Mapping) or given.keys() != expected.keys()):
            raise ValueError(f"expected the keys {sorted(expected)}")
        tensors = []
        for spec, value in zip(nest.flatten(expected), nest.flatten_up_to(expected, given), strict=True):
            if not isinstance(spec, TensorSpec):
                if describe(spec) != describe(value):
                    raise ValueError(f"it was traced with {spec!r:.100}")
                tensors += list_fed(value)
                continue
            tensors.append(convert_to_tensor(value, spec.dtype))
            if not spec.shape.is_compatible_with(tensors[-1].shape):
                raise ValueError(f"expected {spec}, got shape {tensors[-1].shape}")
        return tensors
    except (TypeError, ValueError) as error:
        raise TypeError(f"argument '{name}' does not fit the function's signature: {error!s:.400}") from None
