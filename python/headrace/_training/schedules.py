"""The count of training steps, and the learning rates that follow from it."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from headrace._core import dtypes
from headrace._core.building import TensorLike, convert_to_tensor
from headrace._core.graph import Graph, GraphKeys
from headrace._core.scopes import get_default_graph, name_scope
from headrace._core.session import Session
from headrace._core.tensor import Tensor
from headrace._ops import arrays, elementwise
from headrace._variables.variable_scope import get_variable
from headrace._variables.variables import Variable

__all__ = [
    "cosine_decay", "create_global_step", "exponential_decay", "get_global_step", "get_or_create_global_step",
    "global_step", "inverse_time_decay", "natural_exp_decay", "piecewise_constant", "piecewise_constant_decay",
    "polynomial_decay",
]  # fmt: skip


def get_global_step(graph: Graph | None = None) -> Any:
    graph = graph or get_default_graph()
    named = graph.get_collection(GraphKeys.GLOBAL_VARIABLES, "global_step:0$")
    return next(iter(graph.get_collection(GraphKeys.GLOBAL_STEP) + named), None)


def create_global_step(graph: Graph | None = None) -> Variable:
    graph = graph or get_default_graph()
    if get_global_step(graph) is not None:
        raise ValueError("the graph already has a global step")
    keys = [GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP]
    with graph.as_default():
        return get_variable("global_step", dtype=dtypes.int64, initializer=0, trainable=False, collections=keys)


def get_or_create_global_step(graph: Graph | None = None) -> Any:
    step = get_global_step(graph)
    return create_global_step(graph) if step is None else step


def global_step(sess: Session, global_step_tensor: Any) -> int:
    return operator.index(sess.run(global_step_tensor))


def _to_floats(rate: TensorLike, step: TensorLike, *others: TensorLike) -> list[Tensor]:
    if step is None:
        raise ValueError("a schedule needs the global step")
    first = convert_to_tensor(rate, name="learning_rate", dtype_hint=dtypes.float32)
    return [
        first,
        *(elementwise.cast(convert_to_tensor(x, dtype_hint=first.dtype), first.dtype) for x in (step, *others)),
    ]


def _count_periods(step: Tensor, period: Tensor, staircase: bool) -> Tensor:
    return elementwise.floor(step / period) if staircase else step / period


def exponential_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "ExponentialDecay", [learning_rate, global_step]) as scope:
        rate, step, period, decay = _to_floats(learning_rate, global_step, decay_steps, decay_rate)
        return elementwise.multiply(rate, decay ** _count_periods(step, period, staircase), scope)


def natural_exp_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "NaturalExpDecay", [learning_rate, global_step]) as scope:
        rate, step, period, decay = _to_floats(learning_rate, global_step, decay_steps, decay_rate)
        return elementwise.multiply(rate, elementwise.exp(-decay * _count_periods(step, period, staircase)), scope)


def inverse_time_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "InverseTimeDecay", [learning_rate, global_step]) as scope:
        rate, step, period, decay = _to_floats(learning_rate, global_step, decay_steps, decay_rate)
        return elementwise.divide(rate, 1 + decay * _count_periods(step, period, staircase), scope)


def polynomial_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    end_learning_rate: TensorLike = 0.0001,
    power: TensorLike = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "PolynomialDecay", [learning_rate, global_step]) as scope:
        rate, step, period, end, exponent = _to_floats(
            learning_rate, global_step, decay_steps, end_learning_rate, power
        )
        if cycle:
            period *= elementwise.maximum(elementwise.ceil(step / period), 1)
        return elementwise.add((rate - end) * (1 - elementwise.minimum(step, period) / period) ** exponent, end, scope)


def cosine_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    alpha: TensorLike = 0.0,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "CosineDecay", [learning_rate, global_step]) as scope:
        rate, step, period, least = _to_floats(learning_rate, global_step, decay_steps, alpha)
        wave = 0.5 * (1 + elementwise.cos(math.pi * (elementwise.minimum(step, period) / period)))
        return elementwise.multiply(rate, (1 - least) * wave + least, scope)


def piecewise_constant(
    x: TensorLike, boundaries: Sequence[Any], values: Sequence[Any], name: str | None = None
) -> Tensor:
    """The first value holds up to and including the first boundary."""
    if len(values) != len(boundaries) + 1:
        raise ValueError(f"{len(boundaries)} boundaries need {len(boundaries) + 1} values, not {len(values)}")
    with name_scope(name, "PiecewiseConstant", [x]) as scope:
        step, result = convert_to_tensor(x), convert_to_tensor(values[0])
        for boundary, value in zip(boundaries, values[1:], strict=True):
            result = arrays.where(step > boundary, value, result)
        return arrays.identity(result, scope)


piecewise_constant_decay = piecewise_constant
