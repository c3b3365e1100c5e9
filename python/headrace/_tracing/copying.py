"""Copies a trace's nodes into another graph, which is how a function is called there."""

from collections.abc import Mapping, Sequence
from typing import Any

from headrace._core.attributes import FunctionName
from headrace._core.function import FunctionGraph
from headrace._core.graph import Graph
from headrace._core.scopes import get_default_graph
from headrace._core.tensor import Operation, Tensor
from headrace._gradients.gradients import Rule, add_rule
from headrace._ops import random


def _copy_function(source: FunctionGraph, caller: Graph) -> FunctionName:
    copy = FunctionGraph(source.name.name, caller)
    # The nodes have their control edges and their whole names already.
    copy._order, copy._scopes.name, copy.has_effects = None, "", source.has_effects
    with copy.as_default():
        copy_nodes(source._operations, copy, {})
    return copy.name


def _move_rule(rule: Rule, copies: Mapping[Tensor, Tensor]) -> Rule:
    """A rule's closure holds the original tensors, so their copies stand in for them while it runs."""

    def moved(*arguments: Any) -> Any:
        root = get_default_graph()._root
        before = root._stand_ins
        root._stand_ins = {**before, **copies}
        try:
            graph, results = get_default_graph(), rule(*arguments)
            return [graph._adopt(result) if isinstance(result, Tensor) else result for result in results]
        finally:
            root._stand_ins = before

    return moved


def copy_node(
    node: Operation,
    graph: Graph,
    inputs: Sequence[Tensor],
    after: Sequence[Operation] = (),
    copies: Mapping[Tensor, Tensor] | None = None,
) -> Operation:
    attrs = node._attributes()
    for key, value in attrs.items():
        if isinstance(value, FunctionName):
            attrs[key] = _copy_function(node.graph._state["functions"][value], graph)
    if attrs.get("seed") == 0 == attrs.get("seed2"):
        attrs |= random.choose_seeds(None)
    if node.type == "PyFunc":
        token = attrs["token"].decode()
        graph._state[token] = node.graph._state[token]
    rule = node.graph._state.get("gradient rules", {}).get(attrs.get("_gradient_op_type", b"").decode())
    if rule and copies is not None:
        attrs["_gradient_op_type"] = add_rule(graph, _move_rule(rule, copies))
    results = None if node._is_inferred else [(output.dtype, output.shape) for output in node.outputs]
    with graph.device(node.device):
        copy = graph.create_op(node.type, inputs, attrs, node.name, results, after)
    for original, output in zip(node.outputs, copy.outputs, strict=True):
        if original.shape.is_compatible_with(output.shape):
            output.set_shape(original.shape)
    copy.defined_at = node.defined_at
    return copy


def copy_nodes(nodes: Sequence[Operation], graph: Graph, copies: dict[Tensor, Tensor]) -> dict[Operation, Operation]:
    """Leaves out the nodes whose outputs are in `copies`, and adds the outputs of the others to it."""
    copied: dict[Operation, Operation] = {}
    for node in nodes:
        if not node.outputs or node.outputs[0] not in copies:
            after = [copied[earlier] for earlier in node.control_inputs if earlier in copied]
            copied[node] = copy_node(node, graph, [copies[x] for x in node.inputs], after, copies)
            copies.update(zip(node.outputs, copied[node].outputs, strict=True))
    return copied
