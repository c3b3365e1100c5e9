"""The control edges that keep the stateful nodes of a `tf.function` in the order in which it made them."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import _headrace
from headrace._core.attributes import FunctionName
from headrace._core.graph import Graph
from headrace._core.tensor import Operation, Tensor

writes_variables = functools.cache(_headrace.writes_variables)


class ProgramOrder:
    """Each effect waits for the one before it. A read of a variable is an `Identity` between two effects."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.last_effect: Operation | None = None
        self._reads: list[Operation] = []

    def _is_effect(self, op_type: str, attrs: Mapping[str, Any]) -> bool:
        if op_type in ("PyFunc", "Assert") or writes_variables(op_type):
            return True
        called = (self._graph._state["functions"][x] for x in attrs.values() if isinstance(x, FunctionName))
        return any(function.has_effects for function in called)

    def _is_read(self, op_type: str, inputs: Sequence[Tensor]) -> bool:
        return op_type == "Identity" and self._graph._find_variable(inputs[0]) is not None

    def _read(self, tensor: Tensor) -> Tensor:
        if self._graph._find_variable(tensor) is None:
            return tensor
        return self._graph.create_op("Identity", [tensor], name="ReadVariableOp").outputs[0]

    def arrange(
        self, op_type: str, inputs: list[Tensor], attrs: Mapping[str, Any], after: Iterable[Operation]
    ) -> tuple[list[Tensor], list[Operation]]:
        """The inputs and the control inputs for a new node."""
        last = [self.last_effect] if self.last_effect else []
        if self._is_read(op_type, inputs):
            return inputs, [*after, *last]
        if not (op_type in ("_Retval", "IsVariableInitialized", "HeadraceGradient") or writes_variables(op_type)):
            inputs = [self._read(tensor) for tensor in inputs]
        return inputs, [*after, *last, *self._reads] if self._is_effect(op_type, attrs) else [*after]

    def note(self, operation: Operation, inputs: Sequence[Tensor], attrs: Mapping[str, Any]) -> None:
        if self._is_read(operation.type, inputs):
            self._reads.append(operation)
        elif self._is_effect(operation.type, attrs):
            self.last_effect, self._reads = operation, []
