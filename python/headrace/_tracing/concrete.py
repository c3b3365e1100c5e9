"""One trace of a function, with the nesting of its arguments and results."""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

from headrace import nest
from headrace._core import dtypes
from headrace._core.building import convert_to_tensor
from headrace._core.scopes import choose_graph
from headrace._core.specs import TensorSpec
from headrace._core.tensor import Operation, Tensor
from headrace._eager.program import add_placeholder
from headrace._gradients.indexed_slices import IndexedSlices, join_parts
from headrace._ops import arrays, control_flow
from headrace._tracing import arguments
from headrace._tracing.arguments import Sizes
from headrace._tracing.program import TracedProgram
from headrace._tracing.trace import Trace
from headrace._variables.variables import Variable


def to_node_name(name: str) -> str:
    return re.sub(r"[^\w.]", "_", name, flags=re.ASCII).strip("_") or "unnamed"


class ConcreteFunction:
    """It takes only what it was traced for: tensors that fit their specs, and the same Python values."""

    def __init__(
        self, graph: Trace, function: Callable[..., Any], bound: inspect.BoundArguments, shapes: Sequence[Sizes]
    ) -> None:
        self.graph, self.name, self.shapes = graph, graph.name, shapes
        self.inputs: list[Tensor] = []
        self._signature = bound.signature
        self._expected: dict[str, Any] = {}
        traced = inspect.BoundArguments(bound.signature, bound.arguments.copy())
        with graph.opened():
            for name, value in bound.arguments.items():
                pairs = [self._add_input(name, leaf) for leaf in nest.flatten(value)]
                self._expected[name] = nest.pack_sequence_as(value, [spec for spec, _ in pairs])
                traced.arguments[name] = nest.pack_sequence_as(value, [leaf for _, leaf in pairs])
            returned = graph._convert(function)(*traced.args, **traced.kwargs)
            leaves = nest.flatten(returned)
            results = [self._to_result(leaf) for leaf in leaves]
        graph.lifted.clear()
        effects = graph.take_effects() + [leaf for leaf in leaves if isinstance(leaf, Operation) and not leaf._is_eager]
        self._program = TracedProgram(graph, self.inputs, results, effects)
        self.outputs = self._program.outputs
        self.structured_outputs = nest.pack_sequence_as(returned, results)
        self._returns_one_tensor = isinstance(self.structured_outputs, Tensor)

    def _add_input(self, name: str, leaf: Any) -> tuple[Any, Any]:
        """What a call must give for the leaf, and what the Python function gets."""
        fed = arguments.list_fed(leaf)
        if isinstance(leaf, TensorSpec) and not fed:
            raise TypeError(f"argument '{name}' cannot be {leaf}: compiled code takes no strings")
        nodes = []
        for given in fed:
            label = given.name if isinstance(given, TensorSpec) and given.name else name
            nodes.append(add_placeholder(self.graph, to_node_name(label), given.dtype, self.shapes[len(self.inputs)]))
            self.inputs.append(nodes[-1])
            if isinstance(given, Tensor) and given._is_eager:
                self.graph.lifted[nodes[-1]] = given
        if isinstance(leaf, IndexedSlices):
            return (slices := IndexedSlices(*nodes)), slices
        return (TensorSpec.from_tensor(nodes[0], nodes[0].op.name), nodes[0]) if nodes else (leaf, leaf)

    def _to_result(self, leaf: Any) -> Any:
        if leaf is None or isinstance(leaf, Operation):
            return None
        if isinstance(leaf, IndexedSlices):
            return IndexedSlices(*map(self.graph._adopt, leaf._get_parts()))
        try:
            tensor = self.graph._adopt(convert_to_tensor(leaf))
        except TypeError as error:
            raise TypeError(f"tf.function '{self.name}' can return only tensors, not {leaf!r:.100}: {error}") from None
        return tensor if tensor.dtype is dtypes.string else arrays.identity(tensor)

    @property
    def structured_input_signature(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        bound = inspect.BoundArguments(self._signature, self._expected)
        return bound.args, bound.kwargs

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(self.graph._state.get("variables", {}).values())

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    def _conform(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Tensor]:
        """Python values may be left out."""
        given, tensors = self._signature.bind_partial(*args, **kwargs).arguments, []
        for name, expected in self._expected.items():
            default = self._signature.parameters[name].default
            if name in given:
                tensors += arguments.conform(expected, given[name], name)
            elif any(map(arguments.list_fed, nest.flatten(expected))):
                if default is inspect.Parameter.empty:
                    raise TypeError(f"{self.name}() needs the argument '{name}'")
                tensors += arguments.conform(expected, default, name)
        return tensors

    def _pack(self, outputs: list[Tensor]) -> Any:
        if self._returns_one_tensor:
            return outputs[0]
        return nest.pack_sequence_as(self.structured_outputs, join_parts(self._program.results, outputs))

    def _call(self, tensors: Sequence[Tensor]) -> Any:
        graph = choose_graph(tensors)
        if graph.is_eager:
            return self._pack(self._program(tensors))
        outputs, effects = self._program.copy_into(graph, tensors)
        # Something has to be there for a session to run.
        return control_flow.group(effects) if effects and not outputs and not graph._order else self._pack(outputs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(self._conform(args, kwargs))

    def _repr_svg_(self) -> str:
        return self.graph._repr_svg_()

    def __repr__(self) -> str:
        return f"<ConcreteFunction {self.name}({', '.join(f'{name}={x!r}' for name, x in self._expected.items())})>"
