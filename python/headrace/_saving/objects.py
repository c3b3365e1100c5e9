"""The graph of Python objects through which variables are found."""

import collections
from collections.abc import Iterator, Mapping
from typing import Any

from headrace._eager.variables import pending_restores
from headrace._variables.variables import Variable


class Trackable:
    """An object whose attributes may hold variables, other such objects, and containers of those."""

    def _list_parts(self) -> dict[str, Any]:
        return vars(self)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if pending_restores and has_state(value):
            for restore in list(pending_restores):
                restore()


def _list_items(value: Any) -> list[tuple[str, Any]]:
    if hasattr(type(value), "_list_parts"):
        return sorted(value._list_parts().items(), key=lambda item: item[0])
    if isinstance(value, Mapping):
        return sorted(((str(key), item) for key, item in value.items()), key=lambda item: item[0])
    if isinstance(value, list | tuple):
        return list(zip(getattr(value, "_fields", None) or map(str, range(len(value))), value, strict=True))
    return []


def list_held(value: Any) -> Iterator[Any]:
    """The variables and objects that `value` is, or has in its containers."""
    pending, seen = [value], set()
    while pending:
        item = pending.pop()
        if isinstance(item, Variable) or hasattr(type(item), "_list_parts"):
            yield item
        elif isinstance(item, Mapping | list | tuple) and id(item) not in seen:
            seen.add(id(item))
            pending += [child for _, child in reversed(_list_items(item))]


def has_state(value: Any) -> bool:
    return any(True for _ in list_held(value))


def list_children(value: Any) -> dict[str, Any]:
    return {name: item for name, item in _list_items(value) if has_state(item)}


def walk(root: Any) -> Iterator[tuple[tuple[str, ...], Any, dict[str, Any]]]:
    """Each object once, nearest first, with the shortest path to it and its children."""
    pending: collections.deque[tuple[tuple[str, ...], Any]] = collections.deque([((), root)])
    # It holds the objects too, since the identity of one that has died may be used again.
    seen = {id(root): root}
    while pending:
        path, value = pending.popleft()
        children = list_children(value)
        yield path, value, children
        for name, child in children.items():
            if id(child) not in seen:
                seen[id(child)] = child
                pending.append(((*path, name), child))
