"""The default graph of eager execution."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from headrace._core import scopes
from headrace._core.graph import Graph
from headrace._core.tensor import Operation, Tensor
from headrace._eager import kernels, recording, runtime
from headrace._eager.tensor import EagerTensor
from headrace._eager.variables import VariableInput

_GRAPH_OPS = {"Placeholder", "PlaceholderWithDefault", "HistogramSummary", "ImageSummary", "ScalarSummary"}


class _Executed(Operation):
    """An op that has run. All that is left of it is its outputs."""

    _is_eager = True

    def __init__(self, outputs: list[Tensor]) -> None:
        self.outputs = outputs

    def __repr__(self) -> str:
        return "<tf.Operation that has run eagerly>"


class _NameScope(AbstractContextManager[str]):
    """Only variables take their names from it, and those need not be unique."""

    def __init__(self, state: Any, name: str | None) -> None:
        self._state, self._name = state, name

    def __enter__(self) -> str:
        self._outer, name = self._state.name, self._name or ""
        scope = self._state.name = name if not name or name[-1] == "/" else f"{self._outer}{name}/"
        return scope

    def __exit__(self, *_: object) -> None:
        self._state.name = self._outer


class EagerGraph(Graph):
    is_eager = True

    def create_op(
        self,
        op_type: str,
        inputs: Sequence[Tensor] = (),
        attrs: Mapping[str, Any] | None = None,
        name: str | None = None,
        results: Any = None,
        after: Iterable[Operation] = (),
    ) -> Operation:
        if op_type == "Const" and attrs:
            return _Executed([EagerTensor(np.array(attrs["value"], order="C"), attrs["dtype"])])
        if op_type in _GRAPH_OPS:
            raise RuntimeError(f"{op_type} needs a graph; call tf.compat.v1.disable_eager_execution() first")
        if op_type == "NoOp":
            return _Executed([])
        if op_type == "StopGradient":
            # A tape must not watch the result, since the ops that use it need not have gradients.
            with recording.paused():
                return _Executed(kernels.execute(op_type, inputs, attrs or {}, results, self._scopes.device))
        return _Executed(kernels.execute(op_type, inputs, attrs or {}, results, self._scopes.device))

    def name_scope(self, name: str | None) -> AbstractContextManager[str]:
        return _NameScope(self._scopes, name)

    def control_dependencies(self, control_inputs: Iterable[Any] | None) -> AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def colocate_with(self, op: Any, ignore_existing: bool = False) -> AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def _adopt(self, tensor: Tensor) -> Tensor:
        return tensor if tensor._is_eager else super()._adopt(tensor)

    def _declare(self, variable: Any) -> Tensor:
        return VariableInput(variable)

    def _set_seed(self, seed: int | None) -> None:
        runtime.set_seed(seed)


scopes.outermost.eager = EagerGraph()
