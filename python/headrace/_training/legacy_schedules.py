"""TensorFlow 1's learning rates. Each is a tensor, or under eager execution a function that gives the current one."""

import functools
from collections.abc import Sequence
from typing import Any

from headrace._core.building import TensorLike
from headrace._core.scopes import choose_graph
from headrace._ops import elementwise
from headrace._training import schedules

__all__ = [
    "cosine_decay", "exponential_decay", "inverse_time_decay", "natural_exp_decay", "piecewise_constant",
    "piecewise_constant_decay", "polynomial_decay",
]  # fmt: skip


def _follow(schedule: schedules.LearningRateSchedule, step: TensorLike, *others: TensorLike) -> Any:
    if step is None:
        raise ValueError("a schedule needs the global step")
    return functools.partial(schedule, step) if choose_graph([step, *others]).is_eager else schedule(step)


def exponential_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Any:
    schedule = schedules.ExponentialDecay(learning_rate, decay_steps, decay_rate, staircase, name)
    return _follow(schedule, global_step, learning_rate)


def natural_exp_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Any:
    factor = elementwise.exp(-schedules.to_floats(learning_rate, decay_rate)[1])
    return exponential_decay(learning_rate, global_step, decay_steps, factor, staircase, name or "NaturalExpDecay")


def inverse_time_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Any:
    schedule = schedules.InverseTimeDecay(learning_rate, decay_steps, decay_rate, staircase, name)
    return _follow(schedule, global_step, learning_rate)


def polynomial_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    end_learning_rate: TensorLike = 0.0001,
    power: TensorLike = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Any:
    schedule = schedules.PolynomialDecay(learning_rate, decay_steps, end_learning_rate, power, cycle, name)
    return _follow(schedule, global_step, learning_rate)


def cosine_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    alpha: TensorLike = 0.0,
    name: str | None = None,
) -> Any:
    return _follow(schedules.CosineDecay(learning_rate, decay_steps, alpha, name), global_step, learning_rate)


def piecewise_constant(x: TensorLike, boundaries: Sequence[Any], values: Sequence[Any], name: str | None = None) -> Any:
    return _follow(schedules.PiecewiseConstantDecay(boundaries, values, name), x)


piecewise_constant_decay = piecewise_constant
