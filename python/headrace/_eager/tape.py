"""`tf.GradientTape`. In a graph it marks the nodes that `tf.gradients` may go through."""

import contextlib
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from headrace import nest
from headrace._core.building import convert_to_tensor
from headrace._core.graph import Graph
from headrace._core.scopes import get_default_graph
from headrace._core.tensor import Operand, Tensor
from headrace._eager.recording import Recorder
from headrace._gradients.gradients import UnconnectedGradients, gradients, make_seed
from headrace._ops import arrays
from headrace._variables.variables import Variable

__all__ = ["GradientTape"]


class _GraphRecorder(Recorder):
    def __init__(self, watches_variables: bool, graph: Graph) -> None:
        super().__init__(watches_variables)
        self._graph = graph
        self._tensors: dict[Tensor, None] = {}
        # The positions of the nodes at which recording started and stopped, in turn.
        self._marks: list[int] = []

    def __enter__(self) -> Self:
        self._marks.append(self._graph.version)
        return self

    def __exit__(self, *_: object) -> None:
        self._marks.append(self._graph.version)

    def _find_node(self, value: Operand) -> Tensor:
        return self._graph._adopt(value._as_reference() if isinstance(value, Variable) else value._as_tensor())

    def _find_variable(self, tensor: Tensor) -> Variable | None:
        found: Variable | None = self._graph._state.get("variables", {}).get(self._graph._find_variable(tensor))
        return found

    def watch(self, value: Operand) -> None:
        self._tensors[self._find_node(value)] = None

    def _follow(self) -> tuple[dict[Tensor, None], list[Tensor]]:
        """The tensors that depend on a watched one through recorded nodes, and those at which such paths end."""
        reached, made = dict(self._tensors), set()
        read: list[Tensor] = []
        for start, end in zip(self._marks[::2], [*self._marks[1::2], None], strict=False):
            for node in self._graph._operations[start:end]:
                inputs = node.inputs
                for x in inputs if self.watches_variables else ():
                    if (variable := self._find_variable(x)) is not None and variable.trainable:
                        reached[x] = None
                if any(x in reached for x in inputs):
                    reached.update(dict.fromkeys(node.outputs))
                    made.update(node.outputs)
                    read += inputs
        return reached, [x for x in dict.fromkeys([*read, *self._tensors]) if x not in made]

    def list_variables(self) -> list[Variable]:
        return [variable for x in self._follow()[0] if (variable := self._find_variable(x)) is not None]

    def differentiate(self, targets: list[Tensor], seeds: list[Tensor], sources: list[Operand]) -> list[Any]:
        reached, stops = self._follow()
        pairs = [(y, seed) for x, seed in zip(targets, seeds, strict=True) if (y := self._graph._adopt(x)) in reached]
        xs = [self._find_node(source) for source in sources]
        found = gradients([y for y, _ in pairs], xs, [seed for _, seed in pairs], stop_gradients=stops)
        return [gradient if x in reached else None for x, gradient in zip(xs, found, strict=True)]


class GradientTape:
    """Records the ops in its `with` block that read a trainable variable, or a tensor given to `watch`."""

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._is_persistent, self._watches_variables = persistent, watch_accessed_variables
        self._recorder: Recorder | None = None
        self._is_recording = False
        self._variables: list[Variable] = []

    def __enter__(self) -> Self:
        if self._is_recording:
            raise ValueError("the tape is already recording")
        if self._recorder is None:
            graph, watches = get_default_graph(), self._watches_variables
            self._recorder = Recorder(watches) if graph.is_eager else _GraphRecorder(watches, graph)
        self._recorder.__enter__()
        self._is_recording = True
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_recording and self._recorder:
            self._recorder.__exit__()
        self._is_recording = False

    def _get_recorder(self) -> Recorder:
        if self._recorder is None:
            raise RuntimeError(
                "the tape has recorded nothing, or has been used; only a persistent one can be used twice"
            )
        return self._recorder

    def watch(self, tensor: Any) -> None:
        for value in nest.flatten(tensor):
            if not isinstance(value, Operand):
                raise ValueError(f"a tape can watch only tensors and variables, not {value!r:.100}")
            self._get_recorder().watch(value)

    def watched_variables(self) -> tuple[Variable, ...]:
        return tuple(self._recorder.list_variables() if self._recorder else self._variables)

    @contextlib.contextmanager
    def stop_recording(self) -> Iterator[None]:
        if not self._is_recording:
            raise RuntimeError("the tape is not recording")
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def reset(self) -> None:
        self.__exit__()
        self._recorder = None
        self.__enter__()

    def _use(self) -> Recorder:
        recorder = self._get_recorder()
        if not self._is_persistent:
            self.__exit__()
            self._recorder, self._variables = None, recorder.list_variables()
        return recorder

    def _to_target(self, value: Any) -> Tensor:
        if not isinstance(value, Variable) or self._is_recording:
            return convert_to_tensor(value)
        with self:
            return value.read_value()

    def gradient(
        self, target: Any, sources: Any, output_gradients: Any = None, unconnected_gradients: Any = "none"
    ) -> Any:
        """For each of `sources`, in their nesting, the derivative of the sum of `target`, or None."""
        self._get_recorder()
        wants_zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
        xs, ys = _list_sources(sources), [self._to_target(y) for y in nest.flatten(target)]
        given = [None] * len(ys) if output_gradients is None else nest.flatten_up_to(target, output_gradients)
        pairs = [(y, make_seed(seed, y)) for y, seed in zip(ys, given, strict=True) if y.dtype.is_floating]
        found = self._use().differentiate([y for y, _ in pairs], [seed for _, seed in pairs], xs)
        results = [arrays.zeros_like(x) if g is None and wants_zeros else g for x, g in zip(xs, found, strict=True)]
        return nest.pack_sequence_as(sources, results)

    def _find_jacobians(self, target: Any, sources: Any, batch_axes: int, unconnected: Any) -> Any:
        self._get_recorder()
        wants_zeros = UnconnectedGradients(unconnected) is UnconnectedGradients.ZERO
        xs, y = _list_sources(sources), self._to_target(target)
        sizes = y.shape[batch_axes:]
        if not sizes.is_fully_defined() or not sizes.num_elements():
            raise ValueError(f"a Jacobian needs a target with elements and a known shape, not {y.shape}")
        recorder, rows = self._use(), []
        for position in np.ndindex(*sizes.as_list()):
            unit = np.zeros(sizes.as_list(), y.dtype.as_numpy_dtype)
            unit[position] = 1
            rows.append(recorder.differentiate([y], [make_seed(unit, y)], xs))

        def join(x: Operand, parts: tuple[Any, ...]) -> Tensor | None:
            if parts[0] is None and not wants_zeros:
                return None
            stacked = arrays.stack([arrays.zeros_like(x) if part is None else part for part in parts], batch_axes)
            return arrays.reshape(stacked, arrays.concat([arrays.shape(y), arrays.shape(x)[batch_axes:]], 0))

        return nest.pack_sequence_as(sources, list(map(join, xs, zip(*rows, strict=True))))

    def jacobian(
        self,
        target: Any,
        sources: Any,
        unconnected_gradients: Any = "none",
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """Takes one backward pass for each element of `target`."""
        return self._find_jacobians(target, sources, 0, unconnected_gradients)

    def batch_jacobian(
        self,
        target: Any,
        source: Any,
        unconnected_gradients: Any = "none",
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """The Jacobian of each row of `target` by the same row of `source`. The rows must not affect each other."""
        return self._find_jacobians(target, source, 1, unconnected_gradients)


def _list_sources(sources: Any) -> list[Operand]:
    leaves = nest.flatten(sources)
    if others := [leaf for leaf in leaves if not isinstance(leaf, Operand)]:
        raise TypeError(f"a gradient can be taken only for tensors and variables, not {others[0]!r:.100}")
    return leaves
