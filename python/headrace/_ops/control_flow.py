"""Branches and loops, as `If` and `While` nodes that call function graphs."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from headrace import nest
from headrace._core import dtypes
from headrace._core.building import TensorLike, apply_op, convert_to_tensor
from headrace._core.function import FunctionGraph, share_captures
from headrace._core.graph import as_operations
from headrace._core.scopes import choose_graph, control_dependencies, executing_eagerly, get_default_graph, name_scope
from headrace._core.shapes import TensorShape
from headrace._core.tensor import Operation, Tensor
from headrace._ops import arrays, checks, elementwise
from headrace._ops.tensor_array import TensorArray

__all__ = ["case", "cond", "group", "no_op", "switch_case", "while_loop"]


def no_op(name: str | None = None) -> Operation:
    return apply_op("NoOp", [], name)


def group(*inputs: Any, name: str | None = None) -> Operation:
    """An operation that runs all of `inputs`."""
    operations = as_operations(x for x in nest.flatten(inputs) if x is not None or not executing_eagerly())
    return choose_graph(operations).create_op("NoOp", name=name or "group_deps", after=operations)


def to_edge(value: Any, dtype: dtypes.DType | None = None) -> Tensor:
    """The tensor that carries a value into or out of a function."""
    if isinstance(value, TensorArray):
        return value.flow
    if isinstance(value, Operation):
        with control_dependencies([value]):
            return arrays.identity(True)
    return convert_to_tensor(value, dtype_hint=dtype)


def _from_edges(examples: Sequence[Any], edges: Sequence[Tensor]) -> list[Any]:
    pairs = zip(examples, edges, strict=True)
    return [example._with_flow(edge) if isinstance(example, TensorArray) else edge for example, edge in pairs]


def _call(op_type: str, inputs: list[Tensor], functions: list[FunctionGraph], results: Any, **attrs: Any) -> Operation:
    for function in functions:
        function.keep_effects()
    after = [operation for function in functions for operation in function.outer_controls]
    attrs["output_shapes"] = [shape for _, shape in results]
    graph = get_default_graph()
    return graph.create_op(op_type, inputs, attrs, graph._scopes.name, results, after)


def to_predicate(value: TensorLike) -> Tensor:
    predicate = convert_to_tensor(value, name="predicate")
    if predicate.dtype is not dtypes.bool:
        raise TypeError(f"expected a bool as the condition, got {predicate}")
    return predicate if predicate.ndim == 0 else arrays.reshape(predicate, [])


def _unwrap(result: Any) -> Any:
    return result[0] if type(result) in (list, tuple) and len(result) == 1 else result


def cond(
    pred: TensorLike,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    strict: bool = False,
    name: str | None = None,
) -> Any:
    """In a graph this calls both functions now, and a run executes only the nodes that the chosen one made."""
    if not callable(true_fn) or not callable(false_fn):
        raise TypeError("cond needs a callable for each branch")
    with name_scope(name, "cond", [pred]):
        predicate = to_predicate(pred)
        if executing_eagerly():
            result = true_fn() if predicate else false_fn()
            return result if strict else _unwrap(result)
        branches, returned = trace_branches(true_fn, false_fn)
        return join_branches(predicate, branches, returned if strict else [_unwrap(result) for result in returned])


def trace_branches(true_fn: Callable[[], Any], false_fn: Callable[[], Any]) -> tuple[list[FunctionGraph], list[Any]]:
    branches = [FunctionGraph(role, get_default_graph()) for role in ("cond_true", "cond_false")]
    returned = []
    for branch, build in zip(branches, (true_fn, false_fn), strict=True):
        # Sharing the names keeps those of the two branches apart in messages.
        branch._scopes.name += branch.name.name + "/"
        with branch.as_default():
            returned.append(build())
    return branches, returned


def join_branches(predicate: Tensor, branches: list[FunctionGraph], returned: list[Any]) -> Any:
    nest.assert_same_structure(returned[0], returned[1], check_types=False)
    leaves, others = map(nest.flatten, returned)
    if [leaf is None for leaf in leaves] != [leaf is None for leaf in others]:
        raise ValueError(f"the branches must return None in the same places, but return {returned}")
    for branch, given in zip(branches, (leaves, others), strict=True):
        with branch.as_default():
            branch.set_outputs([to_edge(leaf) for leaf in given if leaf is not None])
    results = []
    for first, second in zip(branches[0].outputs, branches[1].outputs, strict=True):
        if first.dtype is not second.dtype:
            raise ValueError(f"the branches return different types: {first.dtype.name} and {second.dtype.name}")
        results.append((first.dtype, first.shape.most_specific_compatible_shape(second.shape)))

    captured = share_captures(branches)
    types = {"Tcond": dtypes.bool, "Tin": [x.dtype for x in captured], "Tout": [dtype for dtype, _ in results]}
    functions = {"then_branch": branches[0].name, "else_branch": branches[1].name}
    node = _call("If", [predicate, *captured], branches, results, **types, **functions)
    values = iter(_from_edges([leaf for leaf in leaves if leaf is not None], node.outputs))
    return nest.pack_sequence_as(returned[0], [None if leaf is None else next(values) for leaf in leaves])


def case(
    pred_fn_pairs: Any,
    default: Callable[[], Any] | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str | None = "case",
) -> Any:
    """Runs the function of the first true predicate. Without a default, one must be true."""
    pairs = list(pred_fn_pairs.items() if isinstance(pred_fn_pairs, Mapping) else pred_fn_pairs)
    if not pairs and default is None:
        raise ValueError("case needs at least one branch")
    with name_scope(name, "case", [pred for pred, _ in pairs]):
        pairs = [(to_predicate(pred), function) for pred, function in pairs]
        count = sum(elementwise.cast(pred, dtypes.int32) for pred, _ in pairs if exclusive or default is None)
        guards = [checks.assert_less_equal(count, 1, message="several predicates are true")] if exclusive else []
        if default is None:
            guards.append(checks.assert_positive(count, message="no predicate is true"))
        chain = default or pairs.pop()[1]
        for pred, function in reversed(pairs):
            chain = functools.partial(cond, pred, function, chain, strict)
        with control_dependencies(guards):
            return chain()


def switch_case(
    branch_index: TensorLike, branch_fns: Any, default: Any = None, name: str | None = "switch_case"
) -> Any:
    """An index that has no branch takes the default, or else the last branch."""
    given = branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns
    branches: dict[int, Any] = dict(
        item if isinstance(item, tuple) else (index, item) for index, item in enumerate(given)
    )
    with name_scope(name, "switch_case", [branch_index]):
        default = default or branches.pop(max(branches))
        return case(
            [(elementwise.equal(branch_index, index), branches[index]) for index in branches], default, strict=True
        )


def _check_carried(initial: Tensor, invariant: TensorShape, value: Any) -> Tensor:
    tensor = to_edge(value, initial.dtype)
    if tensor.dtype is not initial.dtype:
        raise TypeError(f"loop variable {initial} has type {tensor.dtype.name} after one iteration")
    if not invariant.is_compatible_with(tensor.shape):
        raise ValueError(
            f"loop variable '{initial.name}' must keep shape {invariant}, but has {tensor.shape} after one iteration; "
            "state what may change in `shape_invariants`"
        )
    is_proven = invariant.merge_with(tensor.shape) == tensor.shape
    return tensor if is_proven else arrays.ensure_shape(tensor, invariant)


def _choose_invariants(loop_vars: Any, initial: list[Tensor], given: Any) -> list[TensorShape]:
    if given is None:
        return [tensor.shape for tensor in initial]
    invariants = []
    for tensor, shape in zip(initial, nest.flatten_up_to(loop_vars, given), strict=True):
        invariants.append(tensor.shape if tensor.dtype is dtypes.variant else TensorShape(shape))
        if (
            not invariants[-1].is_compatible_with(tensor.shape)
            or tensor.shape.merge_with(invariants[-1]) != tensor.shape
        ):
            raise ValueError(f"loop variable {tensor} does not have its invariant shape {invariants[-1]}")
    return invariants


def _to_tensors(leaves: list[Any]) -> list[Any]:
    return [leaf if isinstance(leaf, TensorArray) else convert_to_tensor(leaf) for leaf in leaves]


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: TensorLike = None,
    return_same_structure: bool = False,
) -> Any:
    """In a graph this calls `cond` and `body` once, now, and a run repeats the nodes that they made."""
    if not callable(cond) or not callable(body):
        raise TypeError("while_loop needs a callable for the condition and for the body")
    leaves = nest.flatten(loop_vars)
    if not leaves:
        raise ValueError("a loop needs at least one variable")
    is_spread = isinstance(loop_vars, list | tuple)

    def advance(*values: Any) -> list[Any]:
        returned = body(*values)
        if is_spread and len(loop_vars) == 1 and not (isinstance(returned, list | tuple) and len(returned) == 1):
            returned = [returned]
        return nest.flatten_up_to(loop_vars, returned)

    def spread(function: Callable[..., Any], current: list[Any]) -> Any:
        values = nest.pack_sequence_as(loop_vars, current)
        return function(*values) if is_spread else function(values)

    def finish(final: list[Any]) -> Any:
        if not back_prop:
            final = [x if isinstance(x, TensorArray) else arrays.stop_gradient(x) for x in final]
        result = nest.pack_sequence_as(loop_vars, final)
        return result if return_same_structure or len(leaves) > 1 else _unwrap(result)

    with name_scope(name, "while", leaves):
        if executing_eagerly():
            for _ in itertools.count() if maximum_iterations is None else range(maximum_iterations):
                if not _unwrap(spread(cond, leaves := _to_tensors(leaves))):
                    break
                leaves = spread(advance, leaves)
            return finish(_to_tensors(leaves))
        initial = [get_default_graph()._adopt(to_edge(leaf)) for leaf in leaves]
        invariants = _choose_invariants(loop_vars, initial, shape_invariants)
        if maximum_iterations is not None:
            limit = convert_to_tensor(maximum_iterations, name="maximum_iterations")
            initial.append(arrays.zeros([], limit.dtype, "iteration"))
            invariants.append(TensorShape([]))

        def trace(function: FunctionGraph, build: Callable[..., Any]) -> Any:
            for tensor, invariant in zip(initial, invariants, strict=True):
                function.add_argument(tensor.dtype, invariant)
            return spread(build, _from_edges(leaves, function.arguments[: len(leaves)]))

        test, step = functions = [FunctionGraph(role, get_default_graph()) for role in ("while_cond", "while_body")]
        with test.as_default(), name_scope("cond"):
            proceeds = to_predicate(_unwrap(trace(test, cond)))
            test.set_outputs([proceeds if maximum_iterations is None else proceeds & (test.arguments[-1] < limit)])
        with step.as_default():
            updated = trace(step, advance)
            counter = [] if maximum_iterations is None else [step.arguments[-1] + 1]
            step.set_outputs(
                [_check_carried(*each) for each in zip(initial, invariants, updated + counter, strict=True)]
            )

        captured = share_captures(functions)
        step.set_outputs(step.arguments[len(initial) :])
        results = [(argument.dtype, shape) for argument, shape in zip(initial, invariants, strict=True)]
        results += [(tensor.dtype, tensor.shape) for tensor in captured]
        attrs = {"T": [dtype for dtype, _ in results], "cond": test.name, "body": step.name}
        final = _call("While", initial + captured, functions, results, **attrs).outputs[: len(leaves)]
        return finish(_from_edges(leaves, final))
