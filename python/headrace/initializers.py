"""The initializers under Keras's names, and with its defaults."""

from typing import Any as _Any

from headrace._core import building as _building
from headrace._core import missing as _missing
from headrace._core.graph import Graph as _Graph
from headrace._core.session import Session as _Session
from headrace._core.tensor import Tensor as _Tensor
from headrace._ops import initializers as _all


class _Stateless(_all.Initializer):
    """With a seed, each call gives the same values: the first that a new session draws."""

    seed: int | None

    def __call__(self, shape: _Any, dtype: _Any = None, partition_info: _Any = None) -> _Tensor:
        if self.seed is None:
            return super().__call__(shape, dtype)
        with _Session(graph=_Graph()) as session:
            values = session.run(super().__call__(shape, dtype))
        return _building.constant(values)


class RandomNormal(_Stateless, _all.random_normal_initializer):
    def __init__(self, mean: _Any = 0.0, stddev: _Any = 0.05, seed: int | None = None) -> None:
        super().__init__(mean, stddev, seed)


class TruncatedNormal(RandomNormal, _all.truncated_normal_initializer):
    pass


class RandomUniform(_Stateless, _all.random_uniform_initializer):
    def __init__(self, minval: _Any = -0.05, maxval: _Any = 0.05, seed: int | None = None) -> None:
        super().__init__(minval, maxval, seed)


class VarianceScaling(_Stateless, _all.variance_scaling_initializer):
    pass


class GlorotNormal(_Stateless, _all.glorot_normal_initializer):
    pass


class GlorotUniform(_Stateless, _all.glorot_uniform_initializer):
    pass


class HeNormal(VarianceScaling):
    def __init__(self, seed: int | None = None) -> None:
        super().__init__(2.0, "fan_in", "truncated_normal", seed)


class HeUniform(VarianceScaling):
    def __init__(self, seed: int | None = None) -> None:
        super().__init__(2.0, "fan_in", "uniform", seed)


class Orthogonal(_Stateless, _all.orthogonal_initializer):
    pass


Constant = constant = _all.constant_initializer
Ones = ones = _all.ones_initializer
Zeros = zeros = _all.zeros_initializer
glorot_normal, glorot_uniform, he_normal, he_uniform = GlorotNormal, GlorotUniform, HeNormal, HeUniform
orthogonal, variance_scaling = Orthogonal, VarianceScaling
random_normal, random_uniform, truncated_normal = RandomNormal, RandomUniform, TruncatedNormal

__getattr__ = _missing.reporter(__name__)
