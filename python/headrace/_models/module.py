"""`tf.Module`."""

import functools
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from headrace._core.scopes import get_default_graph, name_scope
from headrace._saving import objects
from headrace._variables.variables import Variable

__all__ = ["Module"]


def _to_snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", name).lower()


class Module(objects.Trackable):
    """A named holder of variables and other modules, which may be in lists, tuples and dictionaries."""

    def __init__(self, name: str | None = None) -> None:
        if name is not None and not name.isidentifier():
            raise ValueError(f"a module's name must be a Python identifier, unlike {name!r}")
        self._name = name or _to_snake_case(type(self).__name__)
        self._scope = f"{get_default_graph()._scopes.name}{self._name}/"

    @property
    def name(self) -> str:
        return self._name

    @property
    def name_scope(self) -> AbstractContextManager[str]:
        return name_scope(self._scope)

    @classmethod
    def with_name_scope(cls, method: Callable[..., Any]) -> Callable[..., Any]:
        """A decorator that names what a method makes after its module."""

        @functools.wraps(method)
        def call(self: Module, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return get_default_graph()._root._convert(method)(self, *args, **kwargs)

        return call

    def _list_contents(self) -> list[Any]:
        """In TensorFlow's order: a module's own attributes by name, and then those of each submodule."""
        found: dict[int, Any] = {id(self): self}
        pending = [self]
        while pending:
            held = {id(x): x for x in objects.list_held(vars(pending.pop())) if id(x) not in found}
            found |= held
            pending += [x for x in reversed(held.values()) if isinstance(x, Module)]
        return list(found.values())[1:]

    @property
    def submodules(self) -> tuple["Module", ...]:
        return tuple(x for x in self._list_contents() if isinstance(x, Module))

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(x for x in self._list_contents() if isinstance(x, Variable))

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def non_trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if not variable.trainable)
