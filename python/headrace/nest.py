"""Nested lists, tuples, named tuples and dictionaries. Anything else is a leaf."""

from collections import defaultdict as _defaultdict
from collections.abc import Callable as _Callable
from collections.abc import Iterator as _Iterator
from collections.abc import Mapping as _Mapping
from collections.abc import Sequence as _Sequence
from typing import Any as _Any

from headrace._core import missing as _missing


def is_nested(structure: _Any) -> bool:
    return isinstance(structure, list | tuple | _Mapping)


def _children(structure: _Any) -> _Sequence[_Any]:
    return [structure[key] for key in sorted(structure)] if isinstance(structure, _Mapping) else structure


def flatten(structure: _Any) -> list[_Any]:
    """The leaves from left to right, with a dictionary's in the order of their keys."""
    if not is_nested(structure):
        return [structure]
    return [leaf for child in _children(structure) for leaf in flatten(child)]


def _rebuild(structure: _Any, leaves: _Iterator[_Any]) -> _Any:
    if not is_nested(structure):
        return next(leaves)
    children = [_rebuild(child, leaves) for child in _children(structure)]
    kind = type(structure)
    if isinstance(structure, _Mapping):
        by_key = dict(zip(sorted(structure), children, strict=True))
        items = {key: by_key[key] for key in structure}
        return kind(structure.default_factory, items) if isinstance(structure, _defaultdict) else kind(items)
    return kind(*children) if hasattr(structure, "_fields") else kind(children)


def pack_sequence_as(structure: _Any, flat_sequence: _Sequence[_Any]) -> _Any:
    expected = len(flatten(structure))
    if expected != len(flat_sequence):
        raise ValueError(f"the structure has {expected} leaves, but {len(flat_sequence)} values are given")
    return _rebuild(structure, iter(flat_sequence))


def flatten_up_to(shallow: _Any, structure: _Any) -> list[_Any]:
    """The parts of `structure` that lie where `shallow` has its leaves."""
    if not is_nested(shallow):
        return [structure]
    if not hasattr(structure, "__len__") or len(shallow) != len(structure):
        raise ValueError(f"expected a structure of {len(shallow)} parts, got {structure!r}")
    pairs = zip(_children(shallow), _children(structure), strict=True)
    return [part for child, other in pairs for part in flatten_up_to(child, other)]


def assert_same_structure(nest1: _Any, nest2: _Any, check_types: bool = True) -> None:
    if not is_nested(nest1) and not is_nested(nest2):
        return
    keys = [sorted(nest) if isinstance(nest, _Mapping) else None for nest in (nest1, nest2)]
    if not is_nested(nest1) or not is_nested(nest2) or len(nest1) != len(nest2) or keys[0] != keys[1]:
        raise ValueError(f"the structures differ: {nest1!r} and {nest2!r}")
    if check_types and type(nest1) is not type(nest2):
        raise TypeError(f"the structures differ: {type(nest1).__name__} and {type(nest2).__name__}")
    for first, second in zip(_children(nest1), _children(nest2), strict=True):
        assert_same_structure(first, second, check_types)


def map_structure(func: _Callable[..., _Any], *structure: _Any, check_types: bool = True) -> _Any:
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types)
    return _rebuild(structure[0], iter([func(*leaves) for leaves in zip(*map(flatten, structure), strict=True)]))


__getattr__ = _missing.reporter(__name__)
