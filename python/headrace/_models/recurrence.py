"""Running a cell over sequences, in a loop or unrolled."""

from collections.abc import Sequence
from typing import Any

from headrace import nest
from headrace._core import dtypes
from headrace._core.building import TensorLike, convert_to_tensor
from headrace._core.tensor import Tensor
from headrace._models.cells import RNNCell
from headrace._ops import arrays, control_flow, elementwise
from headrace._ops.tensor_array import TensorArray
from headrace._variables.variable_scope import get_variable_scope, variable_scope

__all__ = ["bidirectional_dynamic_rnn", "dynamic_rnn", "static_bidirectional_rnn", "static_rnn"]


def _swap_leading_axes(x: Tensor) -> Tensor:
    return arrays.transpose(x, [1, 0, *range(2, len(x.shape.with_rank_at_least(2)))])


def _choose_state(cell: RNNCell, given: Any, batch_size: Tensor, dtype: Any) -> Any:
    if given is None and dtype is None:
        raise ValueError("a recurrent network needs an initial_state, or else its dtype")
    return cell.zero_state(batch_size, dtype) if given is None else nest.map_structure(convert_to_tensor, given)


def _step(cell: RNNCell, inputs: Any, state: Any, time: TensorLike, lengths: TensorLike) -> tuple[Any, Any]:
    """A sequence that has ended gives zeros and keeps its state."""
    output, updated = cell(inputs, state)
    if lengths is None:
        return output, updated
    is_running = time < elementwise.cast(lengths, dtypes.int32)

    def choose(new: Tensor, old: TensorLike) -> Tensor:
        return arrays.where(arrays.reshape(is_running, [-1] + [1] * (len(new.shape) - 1)), new, old)

    states = map(choose, nest.flatten(updated), nest.flatten(state))
    return nest.map_structure(lambda new: choose(new, 0), output), nest.pack_sequence_as(updated, list(states))


def dynamic_rnn(
    cell: RNNCell,
    inputs: Any,
    sequence_length: TensorLike = None,
    initial_state: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[Any, Any]:
    """`inputs` is [batch, time, ...], unless it is `time_major`. Returns the outputs and the last state."""
    with variable_scope(scope or "rnn", values=nest.flatten(inputs)):
        sequences = [convert_to_tensor(x) for x in nest.flatten(inputs)]
        sequences = sequences if time_major else [_swap_leading_axes(x) for x in sequences]
        sizes, known = arrays.shape(sequences[0]), sequences[0].shape[:2]
        state = _choose_state(cell, initial_state, sizes[1], dtype)
        output_type = dtype or nest.flatten(state)[0].dtype

        def advance(time: Tensor, written: list[TensorArray], state: Any) -> tuple[Any, ...]:
            frame = nest.pack_sequence_as(inputs, [x[time] for x in sequences])
            output, updated = _step(cell, frame, state, time, sequence_length)
            written = [array.write(time, x) for array, x in zip(written, nest.flatten(output), strict=True)]
            return time + 1, written, nest.pack_sequence_as(state, nest.flatten(updated))

        empty = [TensorArray(output_type, sizes[0]) for _ in nest.flatten(cell.output_size)]
        _, written, state = control_flow.while_loop(lambda time, *_: time < sizes[0], advance, (0, empty, state))
        outputs = [array.stack() for array in written]
        for output in outputs:
            output.set_shape(known + output.shape[2:])
        outputs = outputs if time_major else [_swap_leading_axes(x) for x in outputs]
        return nest.pack_sequence_as(cell.output_size, outputs), state


def _reverse(sequences: Any, lengths: TensorLike, time_axis: int) -> Any:
    def reverse(x: Tensor) -> Tensor:
        if lengths is None:
            return arrays.reverse(x, [time_axis])
        return arrays.reverse_sequence(x, lengths, time_axis, 1 - time_axis)

    return nest.map_structure(reverse, sequences)


def bidirectional_dynamic_rnn(
    cell_fw: RNNCell,
    cell_bw: RNNCell,
    inputs: Any,
    sequence_length: TensorLike = None,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[Any, Any]:
    def run(cell: RNNCell, sequences: Any, state: Any, name: str) -> tuple[Any, Any]:
        return dynamic_rnn(cell, sequences, sequence_length, state, dtype, time_major=time_major, scope=name)

    axis = 0 if time_major else 1
    with variable_scope(scope or "bidirectional_rnn", values=nest.flatten(inputs)):
        forward, state_fw = run(cell_fw, inputs, initial_state_fw, "fw")
        backward, state_bw = run(cell_bw, _reverse(inputs, sequence_length, axis), initial_state_bw, "bw")
        return (forward, _reverse(backward, sequence_length, axis)), (state_fw, state_bw)


def static_rnn(
    cell: RNNCell,
    inputs: Sequence[Any],
    initial_state: Any = None,
    dtype: Any = None,
    sequence_length: TensorLike = None,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    """`inputs` has an item for each step."""
    if not isinstance(inputs, list | tuple) or not inputs:
        raise TypeError(f"expected a list with an input for each step, got {inputs!r}")
    with variable_scope(scope or "rnn", values=nest.flatten(inputs)):
        state = _choose_state(cell, initial_state, arrays.shape(nest.flatten(inputs)[0])[0], dtype)
        outputs = []
        for time, frame in enumerate(inputs):
            output, state = _step(cell, frame, state, time, sequence_length)
            outputs.append(output)
            get_variable_scope().reuse_variables()
        return outputs, state


def static_bidirectional_rnn(
    cell_fw: RNNCell,
    cell_bw: RNNCell,
    inputs: Sequence[Tensor],
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    sequence_length: TensorLike = None,
    scope: Any = None,
) -> tuple[list[Tensor], Any, Any]:
    def reverse(frames: Sequence[Tensor]) -> list[Tensor]:
        if sequence_length is None:
            return list(reversed(frames))
        return arrays.unstack(_reverse(arrays.stack(frames), sequence_length, 0))

    with variable_scope(scope or "bidirectional_rnn", values=inputs):
        forward, state_fw = static_rnn(cell_fw, inputs, initial_state_fw, dtype, sequence_length, "fw")
        backward, state_bw = static_rnn(cell_bw, reverse(inputs), initial_state_bw, dtype, sequence_length, "bw")
        return [arrays.concat(pair, -1) for pair in zip(forward, reverse(backward), strict=True)], state_fw, state_bw
