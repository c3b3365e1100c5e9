"""Callables that give a variable's first value, from its shape and type."""

import math
from typing import Any

import numpy as np

from headrace._core import dtypes
from headrace._core.building import constant
from headrace._core.scopes import executing_eagerly_outside_functions, init_scope
from headrace._core.tensor import Tensor
from headrace._ops import arrays, random

__all__ = [
    "constant_initializer", "glorot_normal_initializer", "glorot_uniform_initializer", "ones_initializer",
    "orthogonal_initializer", "random_normal_initializer", "random_uniform_initializer", "truncated_normal_initializer",
    "variance_scaling_initializer", "zeros_initializer",
]  # fmt: skip

# The deviation of a standard normal distribution that is cut at two deviations.
_TRUNCATED_DEVIATION = 0.87962566103423978


class Initializer:
    def __init__(self, dtype: Any = dtypes.float32) -> None:
        self.dtype = dtypes.as_dtype(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        return self._make(shape, dtypes.as_dtype(dtype or self.dtype))

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        raise NotImplementedError


class zeros_initializer(Initializer):
    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        return arrays.zeros(shape, dtype)


class ones_initializer(Initializer):
    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        return arrays.ones(shape, dtype)


class constant_initializer(Initializer):
    def __init__(self, value: Any = 0, dtype: Any = dtypes.float32, verify_shape: bool = False) -> None:
        super().__init__(dtype)
        self.value, self.verify_shape = value, verify_shape

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        return constant(self.value, dtype, shape, verify_shape=self.verify_shape)


class random_uniform_initializer(Initializer):
    def __init__(
        self, minval: Any = 0, maxval: Any = None, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> None:
        super().__init__(dtype)
        self.minval, self.maxval, self.seed = minval, maxval, seed

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        return random.uniform(shape, self.minval, self.maxval, dtype, self.seed)


class random_normal_initializer(Initializer):
    def __init__(
        self, mean: Any = 0.0, stddev: Any = 1.0, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> None:
        super().__init__(dtype)
        self.mean, self.stddev, self.seed = mean, stddev, seed

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        return random.normal(shape, self.mean, self.stddev, dtype, self.seed)


class truncated_normal_initializer(random_normal_initializer):
    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        return random.truncated_normal(shape, self.mean, self.stddev, dtype, self.seed)


class variance_scaling_initializer(Initializer):
    """Draws with a variance of `scale` over the number of inputs, of outputs, or their mean."""

    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: int | None = None,
        dtype: Any = dtypes.float32,
    ) -> None:
        super().__init__(dtype)
        self.scale, self.mode, self.distribution, self.seed = scale, mode.lower(), distribution.lower(), seed
        if scale <= 0 or self.mode not in ("fan_in", "fan_out", "fan_avg"):
            raise ValueError(f"expected a positive scale and fan_in, fan_out or fan_avg, got {scale} and {mode!r}")
        if self.distribution not in ("normal", "truncated_normal", "untruncated_normal", "uniform"):
            raise ValueError(f"expected truncated_normal, untruncated_normal or uniform, got {distribution!r}")

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        sizes = [int(size) for size in shape] or [1]
        fan_in, fan_out = (size * math.prod(sizes[:-2]) for size in (sizes[-2:][0], sizes[-1]))
        fan = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[self.mode]
        deviation = math.sqrt(self.scale / max(fan, 1))
        if self.distribution == "uniform":
            return random.uniform(shape, -deviation * math.sqrt(3), deviation * math.sqrt(3), dtype, self.seed)
        if self.distribution == "untruncated_normal":
            return random.normal(shape, 0.0, deviation, dtype, self.seed)
        return random.truncated_normal(shape, 0.0, deviation / _TRUNCATED_DEVIATION, dtype, self.seed)


class glorot_uniform_initializer(variance_scaling_initializer):
    def __init__(self, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "uniform", seed, dtype)


class glorot_normal_initializer(variance_scaling_initializer):
    def __init__(self, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "truncated_normal", seed, dtype)


class orthogonal_initializer(Initializer):
    """The matrix is drawn when the graph is built, so each run of the initializer gives the same one."""

    def __init__(self, gain: float = 1.0, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(dtype)
        self.gain, self.seed = gain, seed

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        sizes = [int(size) for size in shape]
        if len(sizes) < 2:
            raise ValueError(f"an orthogonal matrix needs at least two dimensions, but the shape is {sizes}")
        rows, columns = math.prod(sizes[:-1]), sizes[-1]
        seeds = list(random.choose_seeds(self.seed).values())
        if executing_eagerly_outside_functions():
            with init_scope():
                seeds = np.asarray(random.uniform([2], 1, 2**31 - 1, dtypes.int32, self.seed)).tolist()
        generator = np.random.default_rng(seeds if any(seeds) else None)
        q, r = np.linalg.qr(generator.standard_normal((max(rows, columns), min(rows, columns))))
        q = q * np.sign(np.diag(r)) * self.gain
        return constant((q.T if rows < columns else q).reshape(sizes), dtype)
