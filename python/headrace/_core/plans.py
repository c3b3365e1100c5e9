"""What a session keeps for one choice of fetches and feeds."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

import _headrace
from headrace._core import dtypes, messages
from headrace._core.building import to_array
from headrace._core.graph import Graph
from headrace._core.summary_step import SummaryStep, is_summary
from headrace._core.tensor import Operation, Tensor, get_static_value
from headrace.errors import OpError


def blame(error: OpError, root: Graph) -> None:
    """Gives the error the node that its message names, and so the line that made it."""
    match = re.search("node '([^']+)'", error.message)
    for graph in [root, *root._state.get("functions", {}).values()] if match else ():
        if error.op is None and match and (position := graph._native.find_node(match[1])) is not None:
            error.op = graph._operations[position]


class _StagedStep:
    """Takes the place of a native step when Python must run some nodes between several of them."""

    def __init__(
        self,
        session: _headrace.Session,
        graph: Graph,
        stages: Sequence[Any],
        feeds: list[Tensor],
        fetches: list[Tensor],
    ) -> None:
        self._session, self._graph, self._stages, self._feeds, self._fetches = session, graph, stages, feeds, fetches
        # The last stage has no node.
        self._after = [after for stage in stages for after in stage[4:]][:-1]
        self._last_inputs: list[list[Any]] = []

    def run(self, values: Iterable[Any], timeout_ms: int, callback: Any) -> list[Any]:
        known = {tensor._id: _convert_feed(tensor, value) for tensor, value in zip(self._feeds, values, strict=True)}

        def read(tensor: Tensor) -> Any:
            return known[tensor._id] if tensor._id in known else get_static_value(tensor)

        inputs: list[list[Any]] = [[] for _ in self._stages]

        def run_task(task: int) -> None:
            step, feeds, fetches, position, *_ = self._stages[task // 2]
            if task % 2 == 0:
                arguments = [known[feed] for feed in feeds]
                inputs[task // 2] = [np.broadcast_to(0, np.shape(argument)) for argument in arguments]
                known.update(zip(fetches, step.run(arguments, timeout_ms, callback), strict=True))
                return
            node = self._graph._operations[position]
            token, ranks = node.get_attr("token").decode(), [output.ndim for output in node.outputs]
            results = _headrace.record_callback(token, lambda: callback(token, [read(x) for x in node.inputs], ranks))
            for output, result in zip(node.outputs, results, strict=True):
                known.setdefault(output._id, result.copy()[()])

        self._session.run_tasks(self._after, run_task)
        self._last_inputs = inputs
        return [read(tensor) for tensor in self._fetches]

    def summarize_stages(self) -> list[Any]:
        return [stage[0].summarize(inputs) for stage, inputs in zip(self._stages, self._last_inputs, strict=False)]


def _convert_feed(tensor: Tensor, value: Any) -> Any:
    if value is None:
        raise TypeError(f"the value for tensor '{tensor.name}' is None")
    is_text = tensor.dtype is dtypes.string
    array = to_array(value, tensor.dtype) if is_text else np.array(value, tensor.dtype.as_numpy_dtype)
    if not tensor.shape.is_compatible_with(array.shape):
        raise ValueError(f"cannot feed a value of shape {array.shape} for {tensor}")
    return array[()]


class Plan:
    """A step, and where each fetch is among its results and the `extras` that follow them."""

    __slots__ = ("extras", "is_direct", "positions", "step")

    def __init__(
        self,
        session: _headrace.Session,
        graph: Graph,
        fetches: Sequence[Tensor | Operation],
        feeds: Sequence[Tensor | Operation],
    ) -> None:
        if operations := [element for element in feeds if isinstance(element, Operation)]:
            raise TypeError(f"cannot feed {operations[0]!r}: only tensors can be fed")
        fed = [tensor for tensor in feeds if isinstance(tensor, Tensor)]
        is_fed = set(fed)
        # What needs no computing: None for an operation, and the value of a constant string.
        known: dict[Tensor | Operation, Any] = {}
        for element in fetches:
            if isinstance(element, Operation):
                known[element] = None
            elif element.dtype is dtypes.string and element.op.type == "Const" and element not in is_fed:
                known[element] = get_static_value(element)
        computed = [x for x in dict.fromkeys(fetches) if isinstance(x, Tensor) and x not in known]
        targets = [element if isinstance(element, Operation) else element.op for element in known]
        awaited = [target._id for target in targets if target.type != "Const" or target.control_inputs]

        self.step: Any
        if any(map(is_summary, [*targets, *(x.op for x in computed if x not in is_fed)])):
            self.step = SummaryStep(computed, [graph._operations[node] for node in awaited], is_fed)
            self.step.plan = Plan(session, graph, self.step.operands, feeds)
        else:
            stages = session.prepare(graph._native, ([x._id for x in fed], [x._id for x in computed], awaited))
            self.step = stages[0][0] if len(stages) == 1 else _StagedStep(session, graph, stages, fed, computed)
        self.extras = list(known.values())
        order = {element: position for position, element in enumerate([*computed, *known])}
        self.positions = [order[element] for element in fetches]
        self.is_direct = len(computed) == len(fetches)

    def describe(self, values: Iterable[Any]) -> list[Any]:
        """A GraphDef for each stage, whose nodes are the core ops that optimization leaves."""
        step, graphs = self.step, []
        if isinstance(step, SummaryStep):
            return list(step.plan.describe(values))
        for summaries in step.summarize_stages() if isinstance(step, _StagedStep) else [step.summarize(values)]:
            names = [f"{node or kind}/_{position}" for position, (kind, node, _) in enumerate(summaries)]
            nodes = [
                {"name": name, "op": kind, "input": [names[position] for position in inputs]}
                for name, (kind, _, inputs) in zip(names, summaries, strict=True)
            ]
            graphs.append(messages.message_class("Graph")(node=nodes))
        return graphs
