"""`while` and `for`."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence, Sized
from typing import Any

from headrace import nest
from headrace._autograph import values
from headrace._autograph.branches import Block, Setter, if_stmt
from headrace._autograph.values import Undefined, is_carried, is_staged
from headrace._core.building import convert_to_tensor
from headrace._core.function import FunctionGraph
from headrace._core.scopes import get_default_graph
from headrace._core.shapes import TensorShape
from headrace._core.tensor import Operand, Tensor, get_static_value
from headrace._ops import arrays, checks, control_flow
from headrace._ops.tensor_array import TensorArray

# How far an iterator of unknown length is followed, once a tensor may have ended its loop.
_MAX_UNROLLED = 1000


@dataclasses.dataclass
class _Loop:
    """A graph's loop over the variables of a Python block."""

    get_state: Block
    set_state: Setter
    names: Sequence[str]
    options: Mapping[str, Any]
    # From the identity of an initial value to the shape that it must keep.
    _shapes: dict[int, TensorShape] = dataclasses.field(default_factory=dict)

    def _define(self, step: Block) -> list[Any]:
        """A variable that the body assigns first gets a filler, whose type a trial of the body shows."""
        state = list(self.get_state())
        undefined = [position for position, value in enumerate(state) if isinstance(value, Undefined)]
        if not undefined:
            return state
        with FunctionGraph("trial", get_default_graph()).as_default():
            step()
            examples = self.get_state()
        self.set_state(state)
        for position in undefined:
            name, before = self.names[position], state[position]
            state[position] = values.define_like(name, before, examples[position])
            shaped = values.define_like(name, examples[position], before)
            for filler, example in zip(nest.flatten(state[position]), nest.flatten(shaped), strict=True):
                if isinstance(filler, Tensor) and filler is not example:
                    self._shapes[id(filler)] = example.shape
        return state

    def _check(self, name: str, initial: Any, invariant: TensorShape, value: Any) -> Any:
        if isinstance(value, TensorArray):
            return value
        tensor, subject = control_flow.to_edge(value, initial.dtype), values.describe(name)
        if tensor.dtype is not initial.dtype:
            raise TypeError(f"{subject} has type {initial.dtype.name} before the loop, but {tensor.dtype.name} in it")
        if not invariant.is_compatible_with(tensor.shape):
            raise ValueError(
                f"{subject} has shape {invariant} before the loop, but {tensor.shape} after one iteration; state what "
                "may change with tf.autograph.experimental.set_loop_options(shape_invariants=...)"
            )
        return tensor

    def run(self, first: Tensor, proceeds: Callable[[Tensor], Any], step: Callable[[Tensor], Any]) -> None:
        """The loop has one more variable of its own, which starts as `first` and which `step` gives anew."""
        self._shapes = {id(value): TensorShape(shape) for value, shape in self.options.get("shape_invariants", ())}
        state = self._define(lambda: step(first))
        leaves = nest.flatten(state)
        initial = {
            position: leaf if isinstance(leaf, TensorArray) else convert_to_tensor(leaf)
            for position, leaf in enumerate(leaves)
            if is_carried(leaf)
        }
        shapes = {
            position: self._shapes.get(id(leaves[position]), control_flow.to_edge(value).shape)
            for position, value in initial.items()
        }

        def enter(current: Mapping[int, Any]) -> None:
            self.set_state(nest.pack_sequence_as(state, [current.get(*entry) for entry in enumerate(leaves)]))

        def test(own: Tensor, current: Mapping[int, Any]) -> Any:
            enter(current)
            return proceeds(own)

        def advance(own: Tensor, current: Mapping[int, Any]) -> Any:
            enter(current)
            following = step(own)
            pairs = [
                (name, new)
                for name, a, b in zip(self.names, state, self.get_state(), strict=True)
                for _, new in values.pair_leaves(
                    name, a, a if isinstance(a, Undefined) else values.define_like(name, b, a), "before and in a loop"
                )
            ]
            return following, {at: self._check(pairs[at][0], initial[at], shapes[at], pairs[at][1]) for at in initial}

        limit = self.options.get("maximum_iterations")
        final = control_flow.while_loop(
            test, advance, (first, initial), (first.shape, shapes), maximum_iterations=limit, return_same_structure=True
        )
        enter(final[1])


def while_stmt(
    test: Block, body: Block, get_state: Block, set_state: Setter, names: Sequence[str], options: Mapping[str, Any]
) -> None:
    """Python runs it until its condition is a tensor."""
    while not is_staged(proceeds := test()):
        if not proceeds:
            return
        body()

    def step(_: Tensor) -> Tensor:
        body()
        return values.to_condition(test(), "a `while`")

    _Loop(get_state, set_state, names, options).run(values.to_condition(proceeds, "a `while`"), lambda own: own, step)


def _count(loop: _Loop, bounds: Sequence[Any], goes_on: Block | None, body: Callable[[Any], None]) -> None:
    start, limit, delta = bounds
    known = get_static_value(delta)
    if not known:
        checks.assert_none_equal(delta, 0, message="the step of a range cannot be zero")

    def proceeds(index: Tensor) -> Any:
        if known is None:
            is_inside = arrays.where(delta > 0, index < limit, index > limit)
        else:
            is_inside = index < limit if known > 0 else index > limit
        return is_inside & values.to_condition(goes_on(), "a `for`") if goes_on else is_inside

    def step(index: Tensor) -> Any:
        body(index)
        return index + delta

    loop.run(convert_to_tensor(start), proceeds, step)


def _iterate_in_graph(loop: _Loop, iterated: Operand, goes_on: Block | None, body: Callable[[Any], None]) -> None:
    tensor = (
        get_default_graph()._root._adopt(convert_to_tensor(iterated)) if iterated._is_eager else iterated._as_tensor()
    )
    if tensor.ndim == 0:
        raise TypeError(f"cannot iterate over the scalar {tensor}")
    if tensor.op.type == "Range" and tensor.dtype.is_integer:
        _count(loop, tensor.op.inputs, goes_on, body)
        return
    length = arrays.shape(tensor)[0]
    rows = TensorArray(tensor.dtype, length).unstack(tensor)
    _count(loop, (0, length, 1), goes_on, lambda index: body(rows.read(index)))


def for_stmt(
    iterated: Any,
    goes_on: Block | None,
    body: Callable[[Any], None],
    get_state: Block,
    set_state: Setter,
    names: Sequence[str],
    options: Mapping[str, Any],
) -> None:
    """A loop over a Python iterable is unrolled. `goes_on` is false after a `break` or a `return`."""
    if is_staged(iterated):
        _iterate_in_graph(_Loop(get_state, set_state, names, options), iterated, goes_on, body)
        return
    proceeds = True
    for count, item in enumerate(iterated):
        if is_staged(proceeds) and count > _MAX_UNROLLED and not isinstance(iterated, Sized):
            raise ValueError(
                f"a loop that a tensor ends may never finish unrolling {iterated!r}; use `while` or tf.range"
            )
        if_stmt(proceeds, functools.partial(body, item), lambda: None, get_state, set_state, names, len(names))
        proceeds = goes_on() if goes_on else True
        if not is_staged(proceeds) and not proceeds:
            return
