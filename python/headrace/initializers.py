"""The initializers under Keras's names, and with its defaults."""

from functools import partial as _partial
from typing import Any as _Any

from headrace._core import missing as _missing
from headrace._ops import initializers as _all


class RandomNormal(_all.random_normal_initializer):
    def __init__(self, mean: _Any = 0.0, stddev: _Any = 0.05, seed: int | None = None) -> None:
        super().__init__(mean, stddev, seed)


class TruncatedNormal(RandomNormal, _all.truncated_normal_initializer):
    pass


class RandomUniform(_all.random_uniform_initializer):
    def __init__(self, minval: _Any = -0.05, maxval: _Any = 0.05, seed: int | None = None) -> None:
        super().__init__(minval, maxval, seed)


Constant = constant = _all.constant_initializer
GlorotNormal = glorot_normal = _all.glorot_normal_initializer
GlorotUniform = glorot_uniform = _all.glorot_uniform_initializer
HeNormal = he_normal = _partial(_all.variance_scaling_initializer, 2.0, "fan_in", "truncated_normal")
HeUniform = he_uniform = _partial(_all.variance_scaling_initializer, 2.0, "fan_in", "uniform")
Ones = ones = _all.ones_initializer
Orthogonal = orthogonal = _all.orthogonal_initializer
VarianceScaling = variance_scaling = _all.variance_scaling_initializer
Zeros = zeros = _all.zeros_initializer
random_normal, random_uniform, truncated_normal = RandomNormal, RandomUniform, TruncatedNormal

__getattr__ = _missing.reporter(__name__)
