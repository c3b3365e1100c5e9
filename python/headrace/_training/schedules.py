"""Learning rates that follow from the count of steps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from headrace._core import dtypes
from headrace._core.building import TensorLike, convert_to_tensor
from headrace._core.scopes import name_scope
from headrace._core.tensor import Tensor
from headrace._ops import arrays, elementwise


class LearningRateSchedule:
    """A subclass defines `__call__`, which an optimizer calls with its count of steps."""

    def __call__(self, step: TensorLike) -> Tensor:
        raise NotImplementedError


def to_floats(rate: TensorLike, *others: TensorLike) -> list[Tensor]:
    first = convert_to_tensor(rate, name="learning_rate", dtype_hint=dtypes.float32)
    return [first, *(elementwise.cast(convert_to_tensor(x, dtype_hint=first.dtype), first.dtype) for x in others)]


@dataclass(eq=False)
class _PeriodicDecay(LearningRateSchedule):
    initial_learning_rate: TensorLike
    decay_steps: TensorLike
    decay_rate: TensorLike
    staircase: bool = False
    name: str | None = None

    def _get_terms(self, step: TensorLike) -> tuple[Tensor, Tensor, Tensor]:
        """The initial rate, the decay, and the periods that have passed."""
        rate, decay, count, period = to_floats(self.initial_learning_rate, self.decay_rate, step, self.decay_steps)
        return rate, decay, elementwise.floor(count / period) if self.staircase else count / period


class ExponentialDecay(_PeriodicDecay):
    def __call__(self, step: TensorLike) -> Tensor:
        with name_scope(self.name, "ExponentialDecay", [self.initial_learning_rate, step]) as scope:
            rate, decay, periods = self._get_terms(step)
            return elementwise.multiply(rate, decay**periods, scope)


class InverseTimeDecay(_PeriodicDecay):
    def __call__(self, step: TensorLike) -> Tensor:
        with name_scope(self.name, "InverseTimeDecay", [self.initial_learning_rate, step]) as scope:
            rate, decay, periods = self._get_terms(step)
            return elementwise.divide(rate, 1 + decay * periods, scope)


@dataclass(eq=False)
class PolynomialDecay(LearningRateSchedule):
    initial_learning_rate: TensorLike
    decay_steps: TensorLike
    end_learning_rate: TensorLike = 0.0001
    power: TensorLike = 1.0
    cycle: bool = False
    name: str | None = None

    def __call__(self, step: TensorLike) -> Tensor:
        with name_scope(self.name, "PolynomialDecay", [self.initial_learning_rate, step]) as scope:
            rate, count, period, end, power = to_floats(
                self.initial_learning_rate, step, self.decay_steps, self.end_learning_rate, self.power
            )
            if self.cycle:
                period *= elementwise.maximum(elementwise.ceil(count / period), 1)
            return elementwise.add(
                (rate - end) * (1 - elementwise.minimum(count, period) / period) ** power, end, scope
            )


@dataclass(eq=False)
class CosineDecay(LearningRateSchedule):
    """With a `warmup_target`, the rate first goes there in a straight line, and then decays from it."""

    initial_learning_rate: TensorLike
    decay_steps: TensorLike
    alpha: TensorLike = 0.0
    name: str | None = None
    warmup_target: TensorLike = None
    warmup_steps: TensorLike = 0

    def __call__(self, step: TensorLike) -> Tensor:
        with name_scope(self.name, "CosineDecay", [self.initial_learning_rate, step]) as scope:
            rate, count, period, least = to_floats(self.initial_learning_rate, step, self.decay_steps, self.alpha)
            if self.warmup_target is not None:
                _, target, warmup = to_floats(rate, self.warmup_target, self.warmup_steps)
                rate = arrays.where(count < warmup, rate + (target - rate) * (count / warmup), target)
                count = elementwise.maximum(count - warmup, 0)
            wave = 0.5 * (1 + elementwise.cos(math.pi * (elementwise.minimum(count, period) / period)))
            return elementwise.multiply(rate, (1 - least) * wave + least, scope)


@dataclass(eq=False)
class PiecewiseConstantDecay(LearningRateSchedule):
    """The first value holds up to and including the first boundary."""

    boundaries: Sequence[TensorLike]
    values: Sequence[TensorLike]
    name: str | None = None

    def __post_init__(self) -> None:
        count = len(self.boundaries)
        if len(self.values) != count + 1:
            raise ValueError(f"{count} boundaries need {count + 1} values, not {len(self.values)}")

    def __call__(self, step: TensorLike) -> Tensor:
        with name_scope(self.name, "PiecewiseConstant", [step]) as scope:
            count, result = convert_to_tensor(step), convert_to_tensor(self.values[0])
            for boundary, value in zip(self.boundaries, self.values[1:], strict=True):
                result = arrays.where(count > boundary, value, result)
            return arrays.identity(result, scope)
