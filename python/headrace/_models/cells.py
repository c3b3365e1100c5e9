"""The recurrent cells of `tf.nn.rnn_cell`, with TensorFlow's variables and order of gates."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from headrace import nest
from headrace._core.building import TensorLike, convert_to_tensor
from headrace._core.scopes import get_default_graph, name_scope
from headrace._core.shapes import TensorShape
from headrace._core.tensor import Tensor
from headrace._models.base import Layer, count_features
from headrace._ops import arrays, elementwise, initializers, linalg, nn
from headrace._ops.elementwise import sigmoid
from headrace._variables.variable_scope import variable_scope
from headrace._variables.variables import Variable

__all__ = [
    "BasicLSTMCell", "BasicRNNCell", "DeviceWrapper", "DropoutWrapper", "GRUCell", "LSTMCell", "LSTMStateTuple",
    "MultiRNNCell", "RNNCell", "ResidualWrapper",
]  # fmt: skip


class LSTMStateTuple(NamedTuple):
    c: Any
    h: Any


def make_zeros(sizes: Any, batch_size: TensorLike, dtype: Any) -> Any:
    return nest.map_structure(lambda size: arrays.zeros([batch_size, *TensorShape(size).as_list()], dtype), sizes)


class RNNCell(Layer):
    """Maps an input and a state to an output and the next state."""

    @property
    def state_size(self) -> Any:
        raise NotImplementedError

    @property
    def output_size(self) -> Any:
        raise NotImplementedError

    def zero_state(self, batch_size: TensorLike, dtype: Any) -> Any:
        with name_scope(type(self).__name__ + "ZeroState", values=[batch_size]):
            return make_zeros(self.state_size, batch_size, dtype)

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:  # type: ignore[override]
        return super().__call__(nest.map_structure(convert_to_tensor, inputs), state, scope=scope)


class _GatedCell(RNNCell):
    def __init__(self, num_units: int, activation: Any, reuse: Any, name: str | None, dtype: Any) -> None:
        super().__init__(name=name, dtype=dtype, _reuse=reuse)
        self._num_units = int(num_units)
        self._activation = activation or elementwise.tanh

    @property
    def state_size(self) -> Any:
        return self._num_units

    @property
    def output_size(self) -> int:
        return self._num_units

    def _add_gates(
        self, prefix: str, input_shape: TensorShape, count: int, kernel: Any = None, bias: Any = None
    ) -> tuple[Variable, Variable]:
        rows, columns = count_features(input_shape) + self.output_size, count * self._num_units
        return (
            self.add_weight(prefix + "kernel", [rows, columns], initializer=kernel),
            self.add_weight(prefix + "bias", [columns], initializer=bias or initializers.zeros_initializer),
        )


def _mix(inputs: Tensor, state: Tensor, gates: tuple[Variable, Variable]) -> Tensor:
    return nn.bias_add(linalg.matmul(arrays.concat([inputs, state], 1), gates[0]), gates[1])


class BasicRNNCell(_GatedCell):
    def __init__(
        self, num_units: int, activation: Any = None, reuse: Any = None, name: str | None = None, dtype: Any = None
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype)

    def build(self, input_shape: TensorShape) -> None:
        self._gates = self._add_gates("", input_shape, 1)

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        output = self._activation(_mix(inputs, state, self._gates))
        return output, output


class GRUCell(_GatedCell):
    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype)
        self._initializers = kernel_initializer, bias_initializer

    def build(self, input_shape: TensorShape) -> None:
        kernel, bias = self._initializers
        self._gates = self._add_gates("gates/", input_shape, 2, kernel, bias or initializers.ones_initializer)
        self._candidate = self._add_gates("candidate/", input_shape, 1, kernel, bias)

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        reset, keep = arrays.split(sigmoid(_mix(inputs, state, self._gates)), 2, 1)
        output = keep * state + (1 - keep) * self._activation(_mix(inputs, reset * state, self._candidate))
        return output, output


def _clip(x: Tensor, limit: Any) -> Tensor:
    return x if limit is None else elementwise.clip_by_value(x, -limit, limit)


class LSTMCell(_GatedCell):
    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: Any = None,
        initializer: Any = None,
        num_proj: int | None = None,
        proj_clip: Any = None,
        *,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype)
        self._use_peepholes, self._cell_clip, self._initializer = use_peepholes, cell_clip, initializer
        self._num_proj, self._proj_clip = num_proj, proj_clip
        self._forget_bias, self._state_is_tuple = forget_bias, state_is_tuple

    @property
    def state_size(self) -> Any:
        sizes = LSTMStateTuple(self._num_units, self.output_size)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> int:
        return self._num_proj or self._num_units

    def build(self, input_shape: TensorShape) -> None:
        self._gates = self._add_gates("", input_shape, 4, self._initializer)
        self._peepholes = {
            gate: self.add_weight(f"w_{gate}_diag", [self._num_units], initializer=self._initializer)
            for gate in "fio" * self._use_peepholes
        }
        if self._num_proj:
            shape = [self._num_units, self._num_proj]
            self._projection = self.add_weight("projection/kernel", shape, initializer=self._initializer)

    def call(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        def open_gate(gate: str, signal: Tensor, memory: Tensor) -> Tensor:
            return sigmoid(signal + self._peepholes[gate] * memory if self._peepholes else signal)

        memory, output = state if self._state_is_tuple else arrays.split(state, [self._num_units, -1], 1)
        admit, candidate, forget, emit = arrays.split(_mix(inputs, output, self._gates), 4, 1)
        kept = open_gate("f", forget + self._forget_bias, memory) * memory
        memory = _clip(kept + open_gate("i", admit, memory) * self._activation(candidate), self._cell_clip)
        output = open_gate("o", emit, memory) * self._activation(memory)
        if self._num_proj:
            output = _clip(linalg.matmul(output, self._projection), self._proj_clip)
        return output, LSTMStateTuple(memory, output) if self._state_is_tuple else arrays.concat([memory, output], 1)


class BasicLSTMCell(LSTMCell):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(
            num_units,
            forget_bias=forget_bias,
            state_is_tuple=state_is_tuple,
            activation=activation,
            reuse=reuse,
            name=name,
            dtype=dtype,
        )


class MultiRNNCell(RNNCell):
    """Each cell takes the output of the one before."""

    def __init__(self, cells: Sequence[RNNCell], state_is_tuple: bool = True) -> None:
        super().__init__()
        if not cells:
            raise ValueError("MultiRNNCell needs at least one cell")
        self._cells, self._state_is_tuple = list(cells), state_is_tuple

    @property
    def state_size(self) -> Any:
        sizes = tuple(cell.state_size for cell in self._cells)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> Any:
        return self._cells[-1].output_size

    @property
    def variables(self) -> list[Variable]:
        return [variable for cell in self._cells for variable in cell.variables]

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        parts = state if self._state_is_tuple else arrays.split(state, [cell.state_size for cell in self._cells], 1)
        states = []
        for position, (cell, part) in enumerate(zip(self._cells, parts, strict=True)):
            with variable_scope(f"cell_{position}"):
                inputs, updated = cell(inputs, part)
            states.append(updated)
        return inputs, tuple(states) if self._state_is_tuple else arrays.concat(states, 1)


class _Wrapper(RNNCell):
    def __init__(self, cell: RNNCell) -> None:
        super().__init__()
        self.wrapped_cell = cell

    @property
    def state_size(self) -> Any:
        return self.wrapped_cell.state_size

    @property
    def output_size(self) -> Any:
        return self.wrapped_cell.output_size

    @property
    def variables(self) -> list[Variable]:
        return self.wrapped_cell.variables


class ResidualWrapper(_Wrapper):
    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:  # type: ignore[override]
        outputs, state = self.wrapped_cell(inputs, state, scope)
        return nest.map_structure(elementwise.add, inputs, outputs), state


class DeviceWrapper(_Wrapper):
    def __init__(self, cell: RNNCell, device: Any) -> None:
        super().__init__(cell)
        self._device = device

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:  # type: ignore[override]
        with get_default_graph().device(self._device):
            return self.wrapped_cell(inputs, state, scope)


class DropoutWrapper(_Wrapper):
    """Draws a new mask at each step. An LSTM's memory is never dropped."""

    def __init__(
        self,
        cell: RNNCell,
        input_keep_prob: Any = 1.0,
        output_keep_prob: Any = 1.0,
        state_keep_prob: Any = 1.0,
        *,
        dtype: Any = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(cell)
        self._keep = {"input": input_keep_prob, "output": output_keep_prob, "state": state_keep_prob}
        self._seed = seed

    def _drop(self, role: str, value: Any) -> Any:
        if isinstance(value, LSTMStateTuple):
            return LSTMStateTuple(value.c, self._drop(role, value.h))
        if isinstance(value, list | tuple):
            parts = [self._drop(role, part) for part in value]
            return nest.pack_sequence_as(value, nest.flatten(parts))
        seed = None if self._seed is None else self._seed + list(self._keep).index(role)
        return nn.dropout(value, 1 - self._keep[role], seed=seed)

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:  # type: ignore[override]
        outputs, state = self.wrapped_cell(self._drop("input", inputs), state, scope)
        return self._drop("output", outputs), self._drop("state", state)
