"""Running a finished trace: compiled, under eager execution, or copied into the graph that calls it."""

from __future__ import annotations

import collections
import dataclasses
import functools
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import _headrace
from headrace import errors
from headrace._core import callbacks
from headrace._core.graph import Graph
from headrace._core.plans import blame
from headrace._core.scopes import name_scope
from headrace._core.tensor import Operation, Tensor
from headrace._eager import recording, runtime
from headrace._eager.program import Callback, Program
from headrace._eager.tensor import EagerTensor, get_array
from headrace._eager.variables import EagerVariable
from headrace._gradients.indexed_slices import join_parts
from headrace._ops import arrays, state
from headrace._tracing.copying import copy_nodes
from headrace._tracing.trace import Trace

# Gradients run in a session of their own, on the values that the variables had in the call.
_gradients_lock = threading.RLock()


@dataclasses.dataclass
class _History:
    """What a run took from outside besides its inputs, so that a gradient can compute the same values again."""

    random_state: tuple[int, int]
    results: dict[str, list[Any]] = dataclasses.field(default_factory=lambda: collections.defaultdict(list))

    def record(self, callback: Callback) -> Callback:
        def call(token: str, arguments: list[Any], ranks: Any) -> Any:
            self.results[token].append([np.array(result) for result in callback(token, arguments, ranks)])
            return self.results[token][-1]

        return call

    def repeat(self) -> Callback:
        queues = {token: iter(results) for token, results in self.results.items()}
        return lambda token, *rest: next(queues[token]) if token in queues else callbacks.call(token, *rest)


class TracedProgram(Program):
    """A gradient is a program too. It computes again whatever it needs of the call's own values."""

    is_small = False
    graph: Trace

    def __init__(
        self, graph: Trace, inputs: list[Tensor], results: list[Any], effects: Sequence[Operation] = ()
    ) -> None:
        super().__init__(graph, inputs, results, effects)
        self._node_count = graph.version
        self.captures: list[tuple[Any, Tensor]] = [(value.deref(), node) for value, node in graph.captures.items()]
        self._fed = [(value, node) for value, node in self.captures if node.op.type == "Placeholder"]
        self.variables = [value for value, _ in self.captures if isinstance(value, EagerVariable)]
        self._written = [value for value, node in self.captures if node in graph.written and value._is_eager]

    def _list_feeds(self) -> list[Tensor]:
        return self.inputs + [node for _, node in self._fed]

    def _list_sources(self) -> list[Tensor]:
        return self.inputs + [node for _, node in self.captures]

    def _make(self, inputs: list[Tensor], results: list[Any]) -> Program:
        return TracedProgram(self.graph, inputs, results, self.graph.take_effects())

    def _differentiate(self, seeded: tuple[bool, ...], wanted: tuple[bool, ...]) -> Program:
        with self.graph.opened():
            return super()._differentiate(seeded, wanted)

    def _store_variables(self) -> None:
        for variable in self.variables:
            if not variable._is_stored:
                variable._store()

    def _forget_arrays(self) -> None:
        for variable in self._written:
            variable._forget_array()

    def _call_back(self, token: str, arguments: list[Any], ranks: Any) -> Any:
        """The function may read and change the variables eagerly."""
        self._forget_arrays()
        try:
            with recording.paused():
                return callbacks.call(token, arguments, ranks)
        finally:
            self._store_variables()

    def run(self, arrays: list[NDArray[Any]], callback: Callback | None = None) -> list[Tensor]:
        if self._fed:
            arrays = arrays + [get_array(value) for value, _ in self._fed]
        if self.variables:
            self._store_variables()
        try:
            return super().run(arrays, callback or self._call_back)
        except errors.OpError as error:
            blame(error, self.graph)
            raise
        finally:
            if self._written:
                self._forget_arrays()

    def __call__(self, arguments: Sequence[Tensor]) -> list[Tensor]:
        arrays = [get_array(argument) for argument in arguments]
        if not recording.active.recorders:
            return self.run(arrays)
        sources = [*arguments, *(value._as_tensor() for value, _ in self.captures)]
        history = _History(runtime.get_session().random_state)
        outputs = self.run(arrays, history.record(self._call_back))
        recording.record(sources, outputs, functools.partial(self._go_back, sources, history))
        return outputs

    def _go_back(self, sources: list[Tensor], history: _History, seeds: Sequence[Any], wanted: Sequence[bool]) -> Any:
        derived, upstream = self._derive(seeds, wanted)
        assert isinstance(derived, TracedProgram)
        count = len(self.inputs)
        # A gradient rule may have captured more.
        later = [value._as_tensor() for value, _ in derived.captures[len(self.captures) :]]
        given = [*sources[:count], *upstream, *sources[count:], *later]
        outputs = derived._repeat(given, history) if derived.outputs else []
        recording.record(given, outputs, functools.partial(derived._go_back, given, history))
        return join_parts(derived.results, outputs)

    def _repeat(self, sources: list[Tensor], history: _History) -> list[Tensor]:
        session, count = runtime.get_session("gradients"), len(self.inputs)
        arrays = [get_array(x) for x in sources[:count]] + [get_array(value) for value, _ in self._fed]
        try:
            with _gradients_lock:
                if not isinstance(self._get_plan("gradients").step, _headrace.Step) and self._draws():
                    message = "random ops and a py_function whose results have no rank; state each with set_shape"
                    raise errors.UnimplementedError(
                        None, None, f"cannot differentiate '{self.graph.name}': it has {message}"
                    )
                for (value, _), read in zip(self.captures, sources[count:], strict=True):
                    if isinstance(value, EagerVariable):
                        value._storage.write(get_array(read), session)
                session.random_state = history.random_state
                return list(map(EagerTensor, self._bind("gradients")(arrays, history.repeat()), self._types))
        except errors.OpError as error:
            blame(error, self.graph)
            raise

    def _draws(self) -> bool:
        graphs = [self.graph, *self.graph._state.get("functions", {}).values()]
        return any("seed2" in g._native.attribute_names(node._id) for g in graphs for node in g._operations)

    def copy_into(self, graph: Graph, arguments: Sequence[Tensor]) -> tuple[list[Tensor], list[Operation]]:
        """The outputs and the effects, as nodes of `graph`."""
        with graph.as_default(), name_scope(self.graph.name):
            copies = {node: graph._adopt(x) for node, x in zip(self.inputs, arguments, strict=True)}
            for value, node in self.captures:
                if node.op.type != "VariableV2":
                    copies[node] = graph._adopt(value)
                else:
                    copies[node] = state.refer_to(value) if node in self.graph.written else value._as_reference()
            copied = copy_nodes(self.graph._operations[: self._node_count], graph, copies)
            outputs, effects = [copies[output] for output in self.outputs], [copied[node] for node in self.effects]
            if effects and not graph._order:
                # A session runs only what its fetches need.
                with graph.control_dependencies(effects):
                    outputs = [arrays.identity(output) for output in outputs]
            return outputs, effects
