"""`if`, conditional expressions, `and`, `or` and `not`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from headrace import nest
from headrace._autograph import values
from headrace._autograph.values import Guarded, Undefined, is_staged
from headrace._core import dtypes
from headrace._core.building import find_dtype
from headrace._core.function import FunctionGraph
from headrace._core.scopes import name_scope
from headrace._core.tensor import Tensor
from headrace._ops import control_flow, elementwise
from headrace._ops.tensor_array import TensorArray

Block = Callable[[], Any]
Setter = Callable[[Sequence[Any]], None]


def _check_defined(names: Sequence[str], own: list[Any], other: list[Any], outputs: int) -> None:
    if any(values.is_exit_flag(name) and value is True for name, value in zip(names, own, strict=True)):
        return
    for name, a, b in zip(names[:outputs], own, other, strict=False):
        if type(a) is Undefined and not isinstance(b, Undefined | Guarded):
            raise ValueError(f"'{name}' is used after an `if` on a tensor, so both branches must give it a value")


def _to_edges(name: str, branches: list[FunctionGraph], pair: tuple[Any, Any]) -> list[Any]:
    hint = find_dtype(pair) or (dtypes.float32 if any(isinstance(leaf, float) for leaf in pair) else None)
    edges: list[Any] = []
    for branch, leaf in zip(branches, pair, strict=True):
        with branch.as_default():
            edges.append(leaf if isinstance(leaf, TensorArray) else control_flow.to_edge(leaf, hint))
    if edges[0].dtype is not edges[1].dtype:
        types = f"{edges[0].dtype.name} in one branch and {edges[1].dtype.name} in the other"
        raise TypeError(f"{values.describe(name)} has type {types}")
    return edges


def _reconcile(name: str, branches: list[FunctionGraph], own: Any, other: Any) -> tuple[Any, dict[int, list[Any]]]:
    """One branch's value, and the two edges for each of its leaves that the choice decides."""
    with branches[0].as_default():
        first = values.define_like(name, own, other)
    with branches[1].as_default():
        second = first if isinstance(first, Undefined) else values.define_like(name, other, own)
    return first, {
        position: _to_edges(name, branches, (a, b))
        for position, (a, b) in enumerate(values.pair_leaves(name, first, second, "in both branches"))
        if values.is_carried(a) and not (a is b and isinstance(a, bool | Tensor | TensorArray))
    }


def _choose(predicate: Tensor, names: Sequence[str], first: Block, second: Block, outputs: int = 1) -> list[Any]:
    """Each block gives a value for each name. Those after the first `outputs` need not fit together."""
    with name_scope("cond"):
        branches, (own, other) = control_flow.trace_branches(first, second)
        _check_defined(names, own, other, outputs)
        _check_defined(names, other, own, outputs)
        parts = []
        for position, (name, a, b) in enumerate(zip(names, own, other, strict=True)):
            try:
                parts.append(_reconcile(name, branches, a, b))
            except (TypeError, ValueError):
                if position < outputs:
                    raise
                parts.append((Undefined(name), {}))
        sides = [[{at: pair[side] for at, pair in edges.items()} for _, edges in parts] for side in (0, 1)]
        return [
            nest.pack_sequence_as(value, [joined.get(*entry) for entry in enumerate(nest.flatten(value))])
            for (value, _), joined in zip(parts, control_flow.join_branches(predicate, branches, sides), strict=True)
        ]


def if_stmt(
    cond: Any, body: Block, orelse: Block, get_state: Block, set_state: Setter, names: Sequence[str], outputs: int
) -> None:
    """The function itself reads only the first `outputs` variables afterwards, but an outer one may read the rest."""
    if not is_staged(cond):
        (body if cond else orelse)()
        return
    predicate, before = values.to_condition(cond, "an `if`"), list(get_state())
    # malt guards what follows an exit with `if not flag`, so each branch knows that flag.
    is_negation = not predicate._is_eager and predicate.op.type == "LogicalNot"
    negated = predicate.op.inputs[0] if is_negation else object()

    def trace(block: Block, flag: bool) -> list[Any]:
        named = zip(names, before, strict=True)
        set_state([flag if value is negated and values.is_exit_flag(name) else value for name, value in named])
        block()
        return list(get_state())

    blocks = functools.partial(trace, body, False), functools.partial(trace, orelse, True)
    set_state(_choose(predicate, names, *blocks, outputs))


def if_exp(cond: Any, if_true: Block, if_false: Block, text: str) -> Any:
    if not is_staged(cond):
        return if_true() if cond else if_false()
    predicate = values.to_condition(cond, f"`{text}`")
    return _choose(predicate, [text], lambda: [if_true()], lambda: [if_false()])[0]


def _go_on(first: Any, second: Block, decisive: bool, operator: str) -> Any:
    """`second` runs only if `first` is not `decisive`."""
    if not is_staged(first):
        return first if bool(first) is decisive else second()
    blocks: list[Block] = [lambda: [decisive], lambda: [values.to_condition(second(), operator)]]
    return _choose(values.to_condition(first, operator), [operator], blocks[not decisive], blocks[decisive])[0]


def and_(first: Block, second: Block) -> Any:
    return _go_on(first(), second, False, "`and`")


def or_(first: Block, second: Block) -> Any:
    return _go_on(first(), second, True, "`or`")


def not_(value: Any) -> Any:
    return elementwise.logical_not(value) if is_staged(value) else not value
