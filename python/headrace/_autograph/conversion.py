"""Which functions are rewritten, and what their new code calls."""

import builtins
import contextlib
import functools
import inspect
import sys
import types
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from headrace._autograph import branches, loops, overloads, values
from headrace._core.scopes import executing_eagerly
from headrace._core.tensor import Tensor
from headrace._ops import checks

# Their functions never branch on a tensor.
_PLAIN_PACKAGES = {*sys.stdlib_module_names, "google", "headrace", "malt", "matplotlib", "numpy", "pandas", "scipy"}
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

_rewritten: dict[tuple[types.CodeType, str], types.CodeType | None] = {}


def do_not_convert(func: Callable[..., Any] | None = None) -> Any:
    """A decorator that keeps AutoGraph from a function, and from those that it calls."""
    if func is None:
        return do_not_convert

    @functools.wraps(func)
    def call(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **kwargs)

    return call


def _rewrite(function: types.FunctionType) -> types.CodeType | None:
    # Importing malt takes time that most programs need not spend.
    from headrace._autograph.rewriting import rewrite

    code = function.__code__
    try:
        return rewrite(function)
    except Exception as error:
        message = f"AutoGraph cannot rewrite {code.co_qualname}, so its `if` and loops cannot depend on tensors"
        warnings.warn_explicit(f"{message}: {error!s:.300}", UserWarning, code.co_filename, code.co_firstlineno)
        return None


def _convert_function(function: types.FunctionType) -> types.FunctionType:
    code, package = function.__code__, function.__globals__.get("__name__", "").partition(".")[0]
    if package in _PLAIN_PACKAGES or values.OPERATORS in code.co_freevars or code.co_flags & _SUSPENDS:
        return function
    key = code, code.co_filename
    if key not in _rewritten:
        _rewritten[key] = _rewrite(function)
    if (new_code := _rewritten[key]) is None:
        return function
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True)) | {values.OPERATORS: _operators}
    closure = tuple(cells[name] for name in new_code.co_freevars)
    converted = types.FunctionType(new_code, function.__globals__, function.__name__, function.__defaults__, closure)
    converted.__kwdefaults__ = function.__kwdefaults__
    return converted


def convert(function: Any) -> Any:
    """A callable that does the same, but whose control flow may depend on tensors."""
    if isinstance(function, types.FunctionType):
        return _convert_function(function)
    if isinstance(function, types.MethodType):
        return types.MethodType(convert(function.__func__), function.__self__)
    if isinstance(function, functools.partial):
        return functools.partial(convert(function.func), *function.args, **function.keywords)
    method = inspect.getattr_static(type(function), "__call__", None)
    return types.MethodType(convert(method), function) if isinstance(method, types.FunctionType) else function


def _call(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any] | None, scope: Any) -> Any:
    if executing_eagerly():
        return function(*args, **kwargs or {})
    if not kwargs and any(map(values.is_staged, args)):
        for name, overload in overloads.BUILTINS.items():
            if function is getattr(builtins, name):
                return overload(*args)
    return convert(function)(*args, **kwargs or {})


class _FunctionScope(contextlib.nullcontext[Any]):
    def __init__(self, name: str, *_: Any) -> None:
        super().__init__(self)
        self._name = name

    def ret(self, value: Any, has_returned: Any) -> Any:
        if isinstance(value, values.Undefined):
            return None
        if value is not None and isinstance(has_returned, Tensor):
            message = f"{self._name} returns a value on some paths, so it must do so on all"
            if has_returned.op.type == "If":
                raise ValueError(message)
            # Only a run shows whether a loop can end without returning.
            checks.Assert(has_returned, [message])
        return value


def _load(value: Any) -> Any:
    if isinstance(value, values.Undefined):
        raise UnboundLocalError(f"'{value.name}' is used before it has a value")
    if isinstance(value, values.Guarded):
        checks.Assert(value.is_defined, [f"'{value.name}' is used before it has a value"])
        return value.value
    return value


def _load_if_defined(load: Callable[[], Any], name: str) -> Any:
    try:
        return load()
    except (AttributeError, KeyError, NameError):
        return values.Undefined(name)


_operators = types.CellType(
    types.SimpleNamespace(
        FunctionScope=_FunctionScope,
        STD=None,
        Undefined=values.Undefined,
        UndefinedReturnValue=values.UndefinedReturnValue,
        and_=branches.and_,
        autograph_artifact=lambda function: function,
        converted_call=_call,
        for_stmt=loops.for_stmt,
        if_exp=branches.if_exp,
        if_stmt=branches.if_stmt,
        ld=_load,
        ldu=_load_if_defined,
        not_=branches.not_,
        or_=branches.or_,
        while_stmt=loops.while_stmt,
        with_function_scope=lambda body, name, _: body(_FunctionScope(name)),
    )
)
