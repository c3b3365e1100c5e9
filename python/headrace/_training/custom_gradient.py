"""`tf.custom_gradient`, in graphs and on tapes."""

import functools
from collections.abc import Sequence
from typing import Any

from headrace import nest
from headrace._core.building import convert_to_tensor
from headrace._core.function import find_variable
from headrace._core.scopes import choose_graph
from headrace._core.tensor import Operation, Tensor
from headrace._eager import recording
from headrace._eager.tensor import EagerTensor, get_array
from headrace._gradients.gradients import Rule, add_rule, check_gradient, find_ancestors
from headrace._ops import arrays
from headrace._variables.variables import Variable

__all__ = ["custom_gradient"]


def _differentiate(backward: Rule, upstream: Sequence[Any], variables: list[Variable], count: int) -> list[Any]:
    given = nest.flatten(backward(*upstream, variables=variables) if variables else backward(*upstream))
    if len(given) != count + len(variables):
        raise ValueError(f"the function has {count + len(variables)} inputs, but {len(given)} gradients")
    return given


def _override_on_tapes(
    arguments: list[Tensor], results: list[Tensor], variables: list[Variable], backward: Rule
) -> list[Tensor]:
    inputs = arguments + [variable.read_value() for variable in variables]
    outputs: list[Tensor] = [EagerTensor(get_array(result), result.dtype) for result in results]

    def rule(seeds: Sequence[Any], wanted: Sequence[bool]) -> list[Any]:
        pairs = zip(seeds, results, strict=True)
        upstream = [arrays.zeros_like(y) if seed is None else convert_to_tensor(seed) for seed, y in pairs]
        given = zip(_differentiate(backward, upstream, variables, len(arguments)), inputs, wanted, strict=True)
        return [check_gradient(g, x) if is_wanted and g is not None else None for g, x, is_wanted in given]

    recording.record(inputs, outputs, rule)
    return outputs


def _override_in_graph(arguments: list[Tensor], results: list[Tensor], backward: Rule) -> list[Tensor]:
    graph = choose_graph(results)
    known = graph._state.get("variables", {})
    read = (find_variable(x) for x in find_ancestors(results, arguments).difference(arguments))
    nodes = sorted((x for x in read if x in known and known[x].trainable), key=lambda x: known[x].name)

    def rule(_: Operation, *upstream: Tensor) -> list[Any]:
        own, variables = upstream[: len(results)], [known[node] for node in nodes]
        return [None] * len(results) + _differentiate(backward, own, variables, len(arguments))

    with graph.gradient_override_map({"IdentityN": add_rule(graph, rule)}):
        return arrays.identity_n([*results, *arguments, *nodes])[: len(results)]


def custom_gradient(f: Rule) -> Rule:
    """`f` returns its result, and a function from the result's gradients to those of its arguments.

    If `f` reads trainable variables, that function gets them as `variables`, and returns a pair: the
    gradients of the arguments, and those of the variables.
    """

    @functools.wraps(f)
    def call(*args: Any, **kwargs: Any) -> Any:
        leaves = nest.flatten(args)
        graph = choose_graph(leaves)
        # Anything else, like the object of a method, is passed as it is.
        values = [graph._adopt(convert_to_tensor(x)) if recording.is_numeric(x) else x for x in leaves]
        arguments = [value for value in values if isinstance(value, Tensor)]
        with recording.Recorder(watches_variables=True) as accesses:
            returned, backward = graph._root._convert(f)(*nest.pack_sequence_as(args, values), **kwargs)
        results = [convert_to_tensor(leaf) for leaf in nest.flatten(returned)]
        if choose_graph(results).is_eager:
            variables = sorted(accesses.list_variables(), key=lambda variable: variable.name)
            outputs = _override_on_tapes(arguments, results, variables, backward)
        else:
            outputs = _override_in_graph(arguments, [choose_graph(results)._adopt(y) for y in results], backward)
        return nest.pack_sequence_as(returned, outputs)

    return call
