"""The default graph, and the functions that act on it."""

import contextlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from headrace._core import behavior
from headrace._core.defaults import stacks
from headrace._core.graph import Graph
from headrace._core.tensor import Operand, Operation

__all__ = [
    "add_to_collection", "add_to_collections", "colocate_with", "control_dependencies", "device", "executing_eagerly",
    "executing_eagerly_outside_functions", "get_collection", "get_collection_ref", "init_scope", "name_scope",
    "reset_default_graph",
]  # fmt: skip


class _Outermost:
    """The defaults outside any `as_default`, with and without eager execution."""

    eager: Graph
    graph = Graph()


outermost = _Outermost()


def get_default_graph() -> Graph:
    """Where a new op goes."""
    if graphs := stacks.graphs:
        return graphs[-1]
    return outermost.eager if behavior.eager_execution else outermost.graph


def get_session_graph() -> Graph:
    """The graph that new ops go to, or the global one while they run eagerly."""
    graph = get_default_graph()
    return outermost.graph if graph.is_eager else graph


def reset_default_graph() -> None:
    if stacks.graphs:
        raise AssertionError("the default graph cannot be reset inside `with graph.as_default()` or `with Session()`")
    outermost.graph = Graph()
    outermost.eager._collections.clear()
    outermost.eager._state.clear()


def executing_eagerly() -> bool:
    return get_default_graph().is_eager


def executing_eagerly_outside_functions() -> bool:
    return get_default_graph()._outside.is_eager


def choose_graph(values: Iterable[Any]) -> Graph:
    """Where a node that reads `values` goes: in the function being built, or else in their graph."""
    default = get_default_graph()
    if default.building_function or default._stand_ins:
        return default
    for value in values:
        for item in value if isinstance(value, (list, tuple)) else (value,):
            if isinstance(item, (Operand, Operation)) and not item._is_eager:
                return item.graph._root
    return default


@contextlib.contextmanager
def _enter(graph: Graph, name: str | None) -> Iterator[str]:
    with graph.as_default(), graph.name_scope(name) as scope:
        yield scope


def name_scope(
    name: str | None, default_name: str | None = None, values: Iterable[Any] | None = None
) -> AbstractContextManager[str]:
    """Puts a prefix on the names of new nodes, and makes the graph of `values` the default."""
    graph, chosen = choose_graph(values or ()), default_name if name is None else name
    return graph.name_scope(chosen) if graph.is_eager else _enter(graph, chosen)


@contextlib.contextmanager
def init_scope() -> Iterator[None]:
    """Leaves all functions, branches, loops and control dependencies, as the making of a variable must."""
    graph = get_default_graph()
    outside = graph._outside
    with (
        outside.as_default(),
        outside.name_scope(graph._scopes.name),
        outside.control_dependencies(None),
        outside._on_device(graph._scopes.device, graph._scopes.device_functions)
        if graph._root is outside
        else contextlib.nullcontext(),
    ):
        yield


def control_dependencies(control_inputs: Iterable[Any] | None) -> AbstractContextManager[Any]:
    return get_default_graph().control_dependencies(control_inputs)


def device(device_name: Any) -> AbstractContextManager[Any]:
    return get_default_graph().device(device_name)


def colocate_with(op: Any, ignore_existing: bool = False) -> AbstractContextManager[Any]:
    return get_default_graph().colocate_with(op, ignore_existing)


def add_to_collection(name: Any, value: Any) -> None:
    get_default_graph().add_to_collection(name, value)


def add_to_collections(names: Any, value: Any) -> None:
    get_default_graph().add_to_collections(names, value)


def get_collection(key: Any, scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(key, scope)


def get_collection_ref(key: Any) -> list[Any]:
    return get_default_graph().get_collection_ref(key)
