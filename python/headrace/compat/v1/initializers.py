"""The initializers under their short names."""

from headrace._core import missing as _missing
from headrace._ops import initializers as _all
from headrace._variables import variables as _variables

constant = _all.constant_initializer
glorot_normal = _all.glorot_normal_initializer
glorot_uniform = _all.glorot_uniform_initializer
ones = _all.ones_initializer
orthogonal = _all.orthogonal_initializer
random_normal = _all.random_normal_initializer
random_uniform = _all.random_uniform_initializer
truncated_normal = _all.truncated_normal_initializer
variance_scaling = _all.variance_scaling_initializer
zeros = _all.zeros_initializer

global_variables = _variables.global_variables_initializer
local_variables = _variables.local_variables_initializer
variables = _variables.variables_initializer


def he_normal(seed: int | None = None) -> _all.Initializer:
    return variance_scaling(2.0, seed=seed)


def he_uniform(seed: int | None = None) -> _all.Initializer:
    return variance_scaling(2.0, distribution="uniform", seed=seed)


def lecun_normal(seed: int | None = None) -> _all.Initializer:
    return variance_scaling(seed=seed)


def lecun_uniform(seed: int | None = None) -> _all.Initializer:
    return variance_scaling(distribution="uniform", seed=seed)


__getattr__ = _missing.reporter(__name__)
