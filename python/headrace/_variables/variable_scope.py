"""Variables that are shared by name."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import enum
import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from headrace._core import dtypes
from headrace._core.building import convert_to_tensor, to_array
from headrace._core.graph import GraphKeys
from headrace._core.scopes import choose_graph, executing_eagerly, get_default_graph, init_scope, name_scope
from headrace._core.shapes import TensorShape
from headrace._core.tensor import Operand
from headrace._ops import initializers
from headrace._variables.variables import Variable

__all__ = [
    "AUTO_REUSE", "VariableScope", "get_local_variable", "get_variable", "get_variable_scope", "make_template",
    "variable_scope",
]  # fmt: skip


class _Reuse(enum.Enum):
    AUTO_REUSE = 1


AUTO_REUSE = _Reuse.AUTO_REUSE


@dataclasses.dataclass(eq=False)
class VariableScope:
    """A prefix for `get_variable`, and its defaults."""

    reuse: Any = False
    name: str = ""
    initializer: Any = None
    regularizer: Any = None
    custom_getter: Any = None
    dtype: Any = dtypes.float32
    constraint: Any = None
    original_name_scope: str = ""

    def reuse_variables(self) -> None:
        self.reuse = True

    def set_initializer(self, initializer: Any) -> None:
        self.initializer = initializer

    def set_regularizer(self, regularizer: Any) -> None:
        self.regularizer = regularizer

    def get_collection(self, name: Any) -> list[Any]:
        return get_default_graph().get_collection(name, self.name + "/" if self.name else None)

    def trainable_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.TRAINABLE_VARIABLES)

    def global_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.GLOBAL_VARIABLES)

    def _qualify(self, name: str) -> str:
        return f"{self.name}/{name}" if self.name else name


def get_variable_scope() -> VariableScope:
    scopes = get_default_graph()._root._scopes
    scopes.variable_scope = scopes.variable_scope or VariableScope()
    return scopes.variable_scope  # type: ignore[no-any-return]


def _get_entered(parent: str) -> Counter[str]:
    """How often each scope directly within `parent` has been entered since `parent` was."""
    entered: dict[str, Counter[str]] = get_default_graph()._state.setdefault("entered scopes", {})
    return entered.setdefault(parent, Counter())


def _choose_unused(parent: VariableScope, prefix: str) -> str:
    entered = _get_entered(parent.name)
    name, number = prefix, 0
    while entered[name]:
        number += 1
        name = f"{prefix}_{number}"
    return name


def _chain(getter: Callable[..., Any], outer: Callable[..., Any] | None) -> Callable[..., Any]:
    if outer is None:
        return getter
    return lambda base, *args, **kwargs: getter(functools.partial(outer, base), *args, **kwargs)


@contextlib.contextmanager
def variable_scope(
    name_or_scope: str | VariableScope | None,
    default_name: str | None = None,
    values: Iterable[Any] | None = None,
    initializer: Any = None,
    regularizer: Any = None,
    *,
    custom_getter: Any = None,
    reuse: Any = None,
    dtype: Any = None,
    use_resource: bool | None = None,
    constraint: Any = None,
    auxiliary_name_scope: bool = True,
) -> Iterator[VariableScope]:
    """Opens a scope within the current one, or goes back to a given one. Reuse is inherited."""
    if name_or_scope is None and (default_name is None or reuse):
        raise (ValueError if reuse else TypeError)("a variable scope needs a name, or else a default name and no reuse")
    graph = choose_graph(values or ())
    with contextlib.ExitStack() as stack:
        stack.enter_context(graph.as_default())
        outer = get_variable_scope()
        if isinstance(name_or_scope, VariableScope):
            scope, leaf = copy.copy(name_or_scope), name_or_scope.name.rpartition("/")[2]
        else:
            name = _choose_unused(outer, default_name or "") if name_or_scope is None else name_or_scope
            scope, leaf = dataclasses.replace(outer, name=outer._qualify(name)), name_or_scope or default_name or ""
        if leaf and auxiliary_name_scope:
            stack.enter_context(graph.name_scope(leaf))
        if not isinstance(name_or_scope, VariableScope):
            scope.original_name_scope = graph._scopes.name
        scope.reuse = reuse or scope.reuse
        settings = {"initializer": initializer, "regularizer": regularizer, "dtype": dtype, "constraint": constraint}
        vars(scope).update({key: value for key, value in settings.items() if value is not None})
        if custom_getter is not None:
            scope.custom_getter = _chain(custom_getter, scope.custom_getter)

        # Default names within the scope start again at its next visit, so that reuse finds them.
        parent, _, own_name = scope.name.rpartition("/")
        _get_entered(parent)[own_name] += 1
        entered = _get_entered(scope.name)
        stack.callback(entered.update, entered.copy())
        stack.callback(entered.clear)
        yield stack.enter_context(graph._root._scoped("variable_scope", scope))


def _find_shared(name: str, shape: TensorShape, dtype: dtypes.DType | None, reuse: Any) -> Variable | None:
    found: Variable | None = get_default_graph()._state.setdefault("shared variables", {}).get(name)
    if found is None:
        if reuse is True:
            raise ValueError(f"variable {name} does not exist, or get_variable did not make it; use reuse=AUTO_REUSE")
        return None
    if not reuse and executing_eagerly():
        return None
    if not reuse:
        raise ValueError(f"variable {name} already exists; to share it, give the scope reuse=True or reuse=AUTO_REUSE")
    if not shape.is_compatible_with(found.shape):
        raise ValueError(f"variable {name} is shared with shape {shape}, but has shape {found.shape}")
    if dtype not in (None, found.dtype):
        raise ValueError(f"variable {name} is shared with type {dtype!r}, but has type {found.dtype!r}")
    return found


def _make_initial_value(name: str, shape: TensorShape, dtype: dtypes.DType, initializer: Any) -> Any:
    if initializer is None:
        initializer = initializers.glorot_uniform_initializer if dtype.is_floating else initializers.zeros_initializer
    if isinstance(initializer, type):
        initializer = initializer()
    if not shape.is_fully_defined():
        if shape or isinstance(initializer, initializers.Initializer):
            raise ValueError(f"the shape of a new variable must be fully defined, but {name} has {shape}")
        return initializer()
    with name_scope("Initializer"):
        return initializer(shape.as_list(), dtype=dtype)


def _get_or_make(
    name: str,
    shape: Any = None,
    dtype: Any = dtypes.float32,
    initializer: Any = None,
    regularizer: Any = None,
    reuse: Any = None,
    trainable: bool | None = None,
    collections: Iterable[Any] | None = None,
    constraint: Any = None,
) -> Variable:
    sizes, element = TensorShape(shape), dtypes.as_dtype(dtype)
    is_value = initializer is not None and not callable(initializer)
    if is_value and shape is not None:
        raise ValueError(f"variable {name} takes its shape from its initial value, so it must not be given one")
    found = _find_shared(name, sizes, None if is_value else element, reuse)
    if found is not None:
        return found
    graph = get_default_graph()
    with name_scope(None):
        value = initializer if is_value else functools.partial(_make_initial_value, name, sizes, element, initializer)
        variable = Variable(value, trainable, collections, name=name, constraint=constraint)
    graph._state["shared variables"][name] = variable
    with init_scope(), name_scope(name + "/Regularizer/"):
        penalty = regularizer(variable) if regularizer else None
        if penalty is not None:
            graph.add_to_collection(GraphKeys.REGULARIZATION_LOSSES, convert_to_tensor(penalty))
    return variable


def get_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool | None = None,
    collections: Iterable[Any] | None = None,
    *,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Any = None,
    constraint: Any = None,
) -> Variable:
    """Makes the variable of this name in the current variable scope, or finds it if the scope reuses."""
    scope = get_variable_scope()
    if initializer is not None and not callable(initializer) and dtype is not None:
        is_tensor = isinstance(initializer, Operand)
        initializer = (
            convert_to_tensor(initializer, dtype) if is_tensor else to_array(initializer, dtypes.as_dtype(dtype))
        )
    getter = custom_getter or scope.custom_getter
    get: Callable[..., Variable] = functools.partial(getter, _get_or_make) if getter else _get_or_make
    return get(
        scope._qualify(name),
        shape=shape,
        dtype=dtype or scope.dtype,
        initializer=scope.initializer if initializer is None else initializer,
        regularizer=regularizer or scope.regularizer,
        reuse=scope.reuse,
        trainable=trainable,
        collections=collections,
        constraint=constraint or scope.constraint,
    )


def get_local_variable(name: str, *args: Any, collections: Iterable[Any] = (), **kwargs: Any) -> Variable:
    kwargs.update(trainable=False, collections=[*collections, GraphKeys.LOCAL_VARIABLES])
    return get_variable(name, *args, **kwargs)


def make_template(name_: str, func_: Callable[..., Any], **bound: Any) -> Callable[..., Any]:
    """A function whose first call makes the variables of `func_`, and whose later calls share them."""
    first: VariableScope | None = None

    def call(*args: Any, **kwargs: Any) -> Any:
        nonlocal first
        with variable_scope(first, name_, reuse=first and True) as scope:
            first = first or scope
            return func_(*args, **bound, **kwargs)

    return call
