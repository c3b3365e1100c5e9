"""`tf.gradients`, and the rules that programs supply for it. The walk through the graph is native."""

import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any

from headrace import errors
from headrace._core import dtypes
from headrace._core.building import TensorLike, convert_to_tensor
from headrace._core.function import FunctionGraph
from headrace._core.graph import Graph
from headrace._core.scopes import get_default_graph, name_scope
from headrace._core.tensor import Operand, Tensor
from headrace._gradients.indexed_slices import IndexedSlices
from headrace._ops import arrays, elementwise
from headrace._variables.variables import Variable

__all__ = [
    "AggregationMethod",
    "NoGradient", "NotDifferentiable", "RegisterGradient", "UnconnectedGradients", "gradients",
    "hessians",
]  # fmt: skip

Rule = Callable[..., Any]
TensorId = tuple[int, int]

_rules: dict[str, Rule] = {}


class AggregationMethod:
    """Accepted and ignored: the compiler decides how a sum is made."""

    ADD_N, EXPERIMENTAL_TREE, EXPERIMENTAL_ACCUMULATE_N = range(3)
    DEFAULT = ADD_N


class UnconnectedGradients(enum.Enum):
    NONE = "none"
    ZERO = "zero"


def RegisterGradient(op_type: str) -> Callable[[Rule], Rule]:
    """A decorator for a function from an operation and its outputs' gradients to those of its inputs."""

    def register(rule: Rule) -> Rule:
        if op_type in _rules:
            raise KeyError(f"a gradient named '{op_type}' is already registered")
        _rules[op_type] = rule
        return rule

    return register


def NotDifferentiable(op_type: str) -> None:
    RegisterGradient(op_type)(lambda op, *_: [None] * len(op.inputs))


NoGradient = NotDifferentiable


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def check_gradient(gradient: TensorLike, tensor: Tensor) -> Tensor:
    given = convert_to_tensor(gradient, dtype_hint=tensor.dtype)
    if given.dtype is not tensor.dtype:
        raise TypeError(f"the gradient for {tensor} must have its type, but is {given}")
    return get_default_graph()._adopt(given)


def make_seed(given: TensorLike, y: Tensor) -> Tensor:
    if given is None:
        return arrays.ones_like(y)
    seed = check_gradient(given, y)
    is_same = seed.shape.is_fully_defined() and seed.shape == y.shape
    return seed if is_same else arrays.broadcast_to(seed, arrays.shape(y))


def find_rule(graph: Graph, name: str) -> Rule | None:
    return graph._state.get("gradient rules", {}).get(name) or _rules.get(name)


def add_rule(graph: Graph, rule: Rule) -> str:
    """Returns the name by which nodes of this graph can ask for the rule."""
    rules = graph._state.setdefault("gradient rules", {})
    rules[name := f"CustomGradient-{len(rules)}"] = rule
    return name


def _apply_rule(graph: Graph, position: int, given: list[TensorId | None]) -> list[TensorId | None]:
    graph._wrap_new_nodes()
    node = graph._operations[position]
    name = (graph._native.attribute(position, "_gradient_op_type") or node.type.encode()).decode()
    rule = find_rule(graph, name)
    if rule is None:
        raise LookupError(f"node '{node.name}' ({node.type}) needs the gradient '{name}', which is not registered")
    with name_scope(node.name + "_grad"):
        upstream = [
            graph._get_tensor(gradient) if gradient else arrays.zeros_like(output) if output.dtype.is_floating else None
            for gradient, output in zip(given, node.outputs, strict=True)
        ]
        results = _as_list(rule(node, *upstream))
        if len(results) != len(node.inputs):
            raise ValueError(f"node '{node.name}' has {len(node.inputs)} inputs, but {len(results)} gradients")
        pairs = zip(results, node.inputs, strict=True)
        return [None if g is None or not x.dtype.is_floating else check_gradient(g, x)._id for g, x in pairs]


def _join(x: Tensor, dense: Tensor | None, rows: Sequence[tuple[Tensor, Tensor]]) -> Any:
    if not rows:
        return dense
    shape = arrays.shape(x)
    wide = dtypes.int32 if all(indices.dtype is dtypes.int32 for _, indices in rows) else dtypes.int64
    indices = [arrays.reshape(elementwise.cast(indices, wide), [-1]) for _, indices in rows]
    values = [
        arrays.reshape(part, arrays.concat([arrays.shape(flat), shape[1:]], 0))
        for (part, _), flat in zip(rows, indices, strict=True)
    ]
    slices = IndexedSlices(arrays.concat(values, 0), arrays.concat(indices, 0), shape)
    return slices if dense is None else dense + slices


def find_ancestors(tensors: Sequence[Tensor], stops: Sequence[Tensor] = ()) -> set[Tensor]:
    """These and the floats that they are computed from, without going past `stops`."""
    found, pending = set(stops), list(tensors)
    while pending:
        if (tensor := pending.pop()) not in found and tensor.dtype.is_floating:
            found.add(tensor)
            pending += () if tensor.op.type == "StopGradient" else tensor.op.inputs
    return found


def _check_inputs(graph: Graph, xs: list[Any], inputs: list[Tensor]) -> None:
    for x, tensor in zip(xs, inputs, strict=True):
        if isinstance(x, Variable) and not x._is_eager and x.op is not tensor.op:
            message = f"variable '{x.op.name}' is an imported resource variable, for which there are no gradients"
            raise errors.UnimplementedError(None, x.op, message)
    while isinstance(graph, FunctionGraph):
        sources = find_ancestors([source for captured in graph.captures for source in captured.op.inputs])
        if reached := sources.intersection(inputs):
            message = f"a gradient inside a branch or a loop cannot follow the nodes outside it to {reached.pop()}"
            raise errors.UnimplementedError(None, None, message)
        graph = graph.outer


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str | None = "gradients",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: Any = False,
    aggregation_method: Any = None,
    stop_gradients: Any = None,
    unconnected_gradients: Any = "none",
) -> list[Any]:
    """For each of `xs`, the derivative of the sum of `ys`, or None if that does not depend on it."""
    wants_zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    ys, xs = _as_list(ys), _as_list(xs)
    seeds = [None] * len(ys) if grad_ys is None else _as_list(grad_ys)
    if len(seeds) != len(ys):
        raise ValueError(f"there are {len(ys)} ys, but {len(seeds)} grad_ys")
    homes = [y.graph for y in ys if isinstance(y, Operand) and not y._is_eager]
    graph = next((home for home in homes if home.building_function), homes[0] if homes else get_default_graph())
    if graph.is_eager:
        raise RuntimeError("tf.gradients needs a graph; with eager execution, use tf.GradientTape")
    graph._check_is_open()
    with graph.as_default(), graph.name_scope(name or "gradients") as scope, graph._lock:
        outputs = [graph._adopt(convert_to_tensor(y)) for y in ys]
        pairs = [(y._id, make_seed(seed, y)._id) for y, seed in zip(outputs, seeds, strict=True) if y.dtype.is_floating]
        originals = [x._as_reference() if isinstance(x, Variable) else convert_to_tensor(x) for x in xs]
        _check_inputs(graph, xs, originals)
        inputs = [graph._adopt(x) for x in originals]
        stops = [] if stop_gradients is None else _as_list(stop_gradients)
        try:
            found = graph._native.add_gradients(
                [y for y, _ in pairs],
                [seed for _, seed in pairs],
                [x._id for x in inputs],
                [graph._adopt(convert_to_tensor(stop))._id for stop in stops],
                scope,
                list(_rules),
                functools.partial(_apply_rule, graph),
            )
        finally:
            graph._wrap_new_nodes()
        results = [
            _join(
                x, dense and graph._get_tensor(dense), [(graph._get_tensor(v), graph._get_tensor(i)) for v, i in rows]
            )
            for x, (dense, rows) in zip(inputs, found, strict=True)
        ]
        return [arrays.zeros_like(x) if g is None and wants_zeros else g for x, g in zip(inputs, results, strict=True)]


def hessians(ys: Any, xs: Any, *, name: str = "hessians") -> list[Tensor]:
    """For each of `xs`, the second derivatives of the sum of `ys`, with that shape twice."""
    results = []
    with name_scope(name, values=_as_list(ys)):
        for x, slope in zip(_as_list(xs), gradients(ys, xs, unconnected_gradients="zero"), strict=True):
            entries = arrays.unstack(arrays.reshape(slope, [x.shape.num_elements() or -1]))
            rows = [gradients(entry, x, unconnected_gradients="zero")[0] for entry in entries]
            results.append(arrays.reshape(arrays.stack(rows), arrays.concat([arrays.shape(x)] * 2, 0)))
    return results
