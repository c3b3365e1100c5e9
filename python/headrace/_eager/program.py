"""Part of a graph as a function of eager tensors. An op's kernel is one, and so is a `tf.function`'s trace."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import _headrace
from headrace._core import callbacks, dtypes
from headrace._core.building import convert_to_tensor
from headrace._core.graph import Graph
from headrace._core.plans import Plan
from headrace._core.shapes import TensorShape
from headrace._core.tensor import Operation, Tensor
from headrace._eager import recording, runtime
from headrace._eager.tensor import EagerTensor, get_array
from headrace._gradients.gradients import gradients
from headrace._gradients.indexed_slices import join_parts, split_parts

Callback = Callable[[str, list[Any], Any], Any]


def add_placeholder(graph: Graph, name: str, dtype: dtypes.DType, shape: Any) -> Tensor:
    return graph._add_source("Placeholder", name, {"dtype": dtype, "shape": TensorShape(shape)})


class Program:
    """`results` may hold None and IndexedSlices. A call takes the `inputs`, and gives the tensors within those."""

    # Whether the evaluator may run it, for the shapes that make very little work.
    is_small = True

    def __init__(
        self, graph: Graph, inputs: list[Tensor], results: list[Any], effects: Sequence[Operation] = ()
    ) -> None:
        self.graph, self.inputs, self.results, self.effects = graph, inputs, results, effects
        self.outputs = split_parts(results)
        self._types = [output.dtype for output in self.outputs]
        self._derived: dict[Any, Program] = {}
        self._plans: dict[str, Plan] = {}
        self._run_step: Callable[..., list[Any]] | None = None

    def _list_feeds(self) -> list[Tensor]:
        return self.inputs

    def _get_plan(self, purpose: str) -> Plan:
        if purpose not in self._plans:
            fetches: list[Tensor | Operation] = [*self.outputs, *self.effects]
            plan = Plan(runtime.get_session(purpose), self.graph, fetches, self._list_feeds())
            if self.is_small and isinstance(plan.step, _headrace.Step):
                plan.step.allow_evaluation()
            self._plans[purpose] = plan
        return self._plans[purpose]

    def _bind(self, purpose: str) -> Callable[..., list[Any]]:
        """A function from the fed arrays and a callback to the outputs' arrays."""
        plan = self._get_plan(purpose)
        positions = plan.positions[: len(self.outputs)]
        is_computed = all(output.dtype is not dtypes.string for output in self.outputs)
        if isinstance(plan.step, _headrace.Step) and is_computed and positions == list(range(len(positions))):
            return plan.step.call

        def run(arrays: list[NDArray[Any]], callback: Callback) -> list[Any]:
            results = [*plan.step.run(arrays, 0, callback), *plan.extras]
            pairs = zip(positions, self._types, strict=True)
            return [np.asarray(results[position], dtype.as_numpy_dtype) for position, dtype in pairs]

        return run

    def run(self, arrays: list[NDArray[Any]], callback: Callback = callbacks.call) -> list[Tensor]:
        if self._run_step is None:
            self._run_step = self._bind("main")
        return list(map(EagerTensor, self._run_step(arrays, callback), self._types))

    def __call__(self, arguments: Sequence[Tensor]) -> list[Tensor]:
        outputs = self.run([get_array(argument) for argument in arguments])
        if recording.active.recorders:
            recording.record(arguments, outputs, functools.partial(self.backward, arguments))
        return outputs

    def _list_sources(self) -> list[Tensor]:
        return self.inputs

    def _make(self, inputs: list[Tensor], results: list[Any]) -> Program:
        return Program(self.graph, inputs, results)

    def _differentiate(self, seeded: tuple[bool, ...], wanted: tuple[bool, ...]) -> Program:
        ys = [y for y, is_seeded in zip(self.outputs, seeded, strict=True) if is_seeded]
        xs = [x for x, is_wanted in zip(self._list_sources(), wanted, strict=True) if is_wanted]
        seeds = [add_placeholder(self.graph, "upstream", y.dtype, y.shape) for y in ys]
        with self.graph.as_default():
            found = iter(gradients(ys, xs, seeds))
        return self._make(self.inputs + seeds, [next(found) if is_wanted else None for is_wanted in wanted])

    def _derive(self, seeds: Sequence[Any], wanted: Sequence[bool]) -> tuple[Program, list[Tensor]]:
        """The program that gives the wanted gradients, and the arguments that it takes after those of this one."""
        key = tuple(seed is not None for seed in seeds), tuple(wanted)
        if key not in self._derived:
            with self.graph._lock:
                self._derived[key] = self._differentiate(*key)
        return self._derived[key], [convert_to_tensor(seed) for seed in seeds if seed is not None]

    def backward(self, arguments: Sequence[Tensor], seeds: Sequence[Any], wanted: Sequence[bool]) -> list[Any]:
        derived, upstream = self._derive(seeds, wanted)
        return join_parts(derived.results, derived([*arguments, *upstream]) if derived.outputs else ())
