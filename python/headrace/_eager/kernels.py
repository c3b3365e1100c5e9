"""The programs that run single ops, kept for each op, attributes, types and ranks."""

import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

import _headrace
from headrace import errors
from headrace._core import dtypes
from headrace._core.tensor import Tensor
from headrace._eager import recording, runtime
from headrace._eager.program import Program, add_placeholder
from headrace._eager.tensor import EagerTensor, get_array
from headrace._eager.variables import VariableInput

# Integers may be axes or sizes, which the op library needs as constants. Up to this many count as such.
_MAX_CONSTANT_ELEMENTS = 64
# An input that has had this many values is fed from then on, if the op allows it.
_MAX_SMALL_VALUES, _MAX_LARGE_VALUES = 8, 2
# Above about this many elements, each kernel has to be compiled.
_SMALL_ELEMENTS = 8192


def _freeze(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_freeze, value))
    return _freeze(np.asarray(value).tolist()) if isinstance(value, np.ndarray | EagerTensor) else value


def _identify(tensor: Tensor) -> Hashable:
    if isinstance(tensor, VariableInput):
        return tensor.variable._storage.name
    array = get_array(tensor)
    if tensor.dtype is dtypes.string:
        return array.shape, *array.flat
    return (array.shape, array.tobytes()) if array.size <= _MAX_CONSTANT_ELEMENTS else None


class _Family:
    """The kernels of an op for one set of types and ranks. They differ in the inputs that they hold as constants."""

    def __init__(
        self, op_type: str, inputs: Sequence[Tensor], attrs: Mapping[str, Any], results: Any, device: str
    ) -> None:
        self._op_type, self._attrs, self._results, self._device = op_type, dict(attrs), results, device
        self.writes_variables = _headrace.writes_variables(op_type)
        ports = _headrace.input_ports(op_type) or []
        # "T" is the type of an op's data, except in the random ops, where it is that of the shape.
        is_data = [key == "T" and "seed" not in attrs for key, _ in ports]
        if lists := [position for position, (_, is_list) in enumerate(ports) if is_list]:
            is_data[lists[0] : lists[0] + 1] *= len(inputs) - len(ports) + 1
        # For each input that may be held, the values that it has had.
        self._held: dict[int, set[Hashable]] = {
            position: set()
            for position, x in enumerate(inputs)
            if isinstance(x, VariableInput)
            or x.dtype is dtypes.string
            or (x.dtype.is_integer and not any(is_data[position : position + 1]))
        }
        self._must_be_held = {position for position in self._held if not inputs[position].dtype.is_integer}
        self._must_be_held.update(position for position, x in enumerate(inputs) if isinstance(x, VariableInput))
        self._kernels: dict[Hashable, Program] = {}

    def _build(self, inputs: Sequence[Tensor], held: Sequence[int]) -> Program:
        graph = runtime.make_graph()
        nodes, feeds = [], []
        for position, x in enumerate(inputs):
            # A held input is fed too, and left unused, so that every kernel takes the same arguments.
            feeds.append(add_placeholder(graph, "input", x.dtype, [None] * get_array(x).ndim))
            if isinstance(x, VariableInput):
                nodes.append(x.variable._storage.declare(graph))
            else:
                nodes.append(graph._add_constant(get_array(x)) if position in held else feeds[-1])
        try:
            with graph.device(self._device):
                node = graph.create_op(self._op_type, nodes, self._attrs, None, self._results)
        except (TypeError, ValueError) as error:
            raise errors.InvalidArgumentError(None, None, str(error)) from None
        is_effect = self.writes_variables or not node.outputs
        return Program(graph, feeds, [] if is_effect else node.outputs, [node] * is_effect)

    def _find(self, inputs: Sequence[Tensor], positions: Sequence[int]) -> Program:
        key = tuple((position, value) for position in positions if (value := _identify(inputs[position])) is not None)
        if key not in self._kernels:
            self._kernels[key] = self._build(inputs, [position for position, _ in key])
        return self._kernels[key]

    def _list_varying(self, inputs: Sequence[Tensor]) -> list[int]:
        is_small = all(get_array(x).size <= _SMALL_ELEMENTS for x in inputs)
        limit, varying = _MAX_SMALL_VALUES if is_small else _MAX_LARGE_VALUES, []
        for position, values in self._held.items():
            if position not in self._must_be_held:
                if len(values) <= _MAX_SMALL_VALUES:
                    values.add(_identify(inputs[position]))
                varying += [position] * (len(values) > limit)
        return varying

    def run(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        if not self._held:
            return (self._kernels.get(()) or self._find(inputs, ()))(inputs)
        varying = self._list_varying(inputs)
        if varying:
            try:
                kernel = self._find(inputs, [position for position in self._held if position not in varying])
                outputs = kernel.run([get_array(x) for x in inputs])
            except (errors.InvalidArgumentError, errors.UnimplementedError):
                pass
            else:
                recording.record(inputs, outputs, functools.partial(self._go_back, kernel, inputs))
                return outputs
        # If the fault was in the values, this raises it again.
        outputs = self._find(inputs, list(self._held))(inputs)
        self._must_be_held.update(varying)
        return outputs

    def _go_back(self, kernel: Program, inputs: Sequence[Tensor], *request: Any) -> list[Any]:
        """A gradient may need a constant where the op itself did not."""
        try:
            return kernel.backward(inputs, *request)
        except (errors.InvalidArgumentError, errors.UnimplementedError):
            found = self._find(inputs, list(self._held)).backward(inputs, *request)
            self._must_be_held.update(self._held)
            return found


_families: dict[Hashable, _Family] = {}


def execute(op_type: str, inputs: Sequence[Tensor], attrs: Mapping[str, Any], results: Any, device: str) -> list[Any]:
    """An op that updates a variable gives that variable."""
    key: list[Any] = [op_type, device]
    for x in inputs:
        key += x.dtype.name, get_array(x).ndim
    if attrs:
        key += [(name, _freeze(value)) for name, value in attrs.items()]
    if results:
        key.append(results[0][1].sizes)
    family = _families.get(frozen := tuple(key))
    if family is None:
        family = _families[frozen] = _Family(op_type, inputs, attrs, results, device)
    if not family.writes_variables:
        return family.run(inputs)
    variables = [x.variable for x in inputs if isinstance(x, VariableInput)]
    for variable in variables:
        variable._store()
    try:
        family.run(inputs)
    finally:
        for variable in variables:
            variable._forget_array()
    return variables[:1]
