"""The layers of `tf.layers`. Each is a class, and a function that makes one and applies it."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

from headrace._core import dtypes
from headrace._core.building import TensorLike, convert_to_tensor
from headrace._core.graph import GraphKeys
from headrace._core.scopes import add_to_collection
from headrace._core.shapes import TensorShape
from headrace._core.tensor import Operand, Tensor
from headrace._models.base import Layer, count_features
from headrace._ops import arrays, control_flow, elementwise, initializers, linalg, nn
from headrace._training.averages import move_average

__all__ = [
    "AveragePooling1D", "AveragePooling2D", "AveragePooling3D", "BatchNormalization", "Conv1D", "Conv2D",
    "Conv2DTranspose", "Conv3D", "Dense", "Dropout", "Flatten", "Layer", "MaxPooling1D", "MaxPooling2D", "MaxPooling3D",
    "average_pooling1d", "average_pooling2d", "average_pooling3d", "batch_normalization", "conv1d", "conv2d",
    "conv2d_transpose", "conv3d", "dense", "dropout", "flatten", "max_pooling1d", "max_pooling2d", "max_pooling3d",
]  # fmt: skip


def _as_function(layer: Callable[..., Layer]) -> Callable[..., Tensor]:
    def apply(inputs: TensorLike, *args: Any, name: str | None = None, reuse: Any = None, **kwargs: Any) -> Tensor:
        given = {"training": kwargs.pop("training")} if "training" in kwargs else {}
        return layer(*args, _reuse=reuse, **kwargs)(convert_to_tensor(inputs), scope=name, **given)  # type: ignore[no-any-return]

    return apply


def _choose(training: Any, if_training: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    if isinstance(training, Operand):
        return control_flow.cond(elementwise.cast(training, dtypes.bool), if_training, otherwise)
    return if_training() if training else otherwise()


def _get_layout(data_format: str, rank: int) -> str:
    if data_format not in ("channels_last", "channels_first"):
        raise ValueError(f"data_format must be 'channels_last' or 'channels_first', not {data_format!r}")
    spatial = "DHW"[3 - rank :]
    return f"N{spatial}C" if data_format == "channels_last" else f"NC{spatial}"


def _spread(value: Any, rank: int, role: str) -> list[int]:
    numbers = [int(n) for n in value] if hasattr(value, "__len__") else [int(value)] * rank
    if len(numbers) != rank:
        raise ValueError(f"expected one number or {rank} for {role}, got {value}")
    return numbers


class _Affine(Layer):
    """A product with a kernel, a bias and an activation."""

    _layout = "NC"

    def __init__(
        self,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = initializers.zeros_initializer,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable, name, **kwargs)
        self.activation = getattr(nn, activation, None) if isinstance(activation, str) else activation
        if isinstance(activation, str) and not self.activation and activation != "linear":
            self.activation = getattr(elementwise, activation)
        self.use_bias, self.activity_regularizer = use_bias, activity_regularizer
        self._kernel_options = {
            "initializer": kernel_initializer, "regularizer": kernel_regularizer, "constraint": kernel_constraint
        }  # fmt: skip
        self._bias_options = {
            "initializer": bias_initializer, "regularizer": bias_regularizer, "constraint": bias_constraint
        }  # fmt: skip

    def _add_variables(self, kernel_shape: list[int], units: int) -> None:
        self.kernel = self.add_weight("kernel", kernel_shape, **self._kernel_options)
        self.bias = self.add_weight("bias", [units], **self._bias_options) if self.use_bias else None

    def _finish(self, y: Tensor) -> Tensor:
        if self.bias is not None:
            y = nn.bias_add(y, self.bias, None if self._layout.endswith("C") else self._layout)
        if self.activation:
            y = self.activation(y)
        if self.activity_regularizer:
            penalty = convert_to_tensor(self.activity_regularizer(y))
            batch = elementwise.cast(arrays.shape(y)[0], penalty.dtype)
            add_to_collection(GraphKeys.REGULARIZATION_LOSSES, penalty / batch)
        return y


class Dense(_Affine):
    def __init__(self, units: int, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.units = int(units)

    def build(self, input_shape: TensorShape) -> None:
        self._add_variables([count_features(input_shape.with_rank_at_least(2)), self.units], self.units)

    def call(self, inputs: Tensor) -> Tensor:
        is_matrix = len(inputs.shape) == 2
        return self._finish(
            linalg.matmul(inputs, self.kernel) if is_matrix else linalg.tensordot(inputs, self.kernel, 1)
        )


class _Convolution(_Affine):
    _RANK: ClassVar[int]

    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.filters, self.padding = int(filters), padding
        self.kernel_size = _spread(kernel_size, self._RANK, "kernel_size")
        self.strides = _spread(strides, self._RANK, "strides")
        self.dilation_rate = _spread(dilation_rate, self._RANK, "dilation_rate")
        self._layout = _get_layout(data_format, self._RANK)

    def _count_channels(self, input_shape: TensorShape) -> int:
        return count_features(input_shape.with_rank(self._RANK + 2), self._layout.index("C"))

    def build(self, input_shape: TensorShape) -> None:
        self._add_variables([*self.kernel_size, self._count_channels(input_shape), self.filters], self.filters)

    def call(self, inputs: Tensor) -> Tensor:
        convolve: Any = (nn.conv1d, nn.conv2d, nn.conv3d)[self._RANK - 1]
        return self._finish(convolve(inputs, self.kernel, self.strides, self.padding, self._layout, self.dilation_rate))


class Conv1D(_Convolution):
    _RANK = 1


class Conv2D(_Convolution):
    _RANK = 2


class Conv3D(_Convolution):
    _RANK = 3


class Conv2DTranspose(_Convolution):
    _RANK = 2

    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        kwargs["name"] = kwargs.get("name") or "conv2d_transpose"
        super().__init__(filters, kernel_size, strides, padding, data_format, 1, *args, **kwargs)

    def build(self, input_shape: TensorShape) -> None:
        self._add_variables([*self.kernel_size, self.filters, self._count_channels(input_shape)], self.filters)

    def call(self, inputs: Tensor) -> Tensor:
        sizes: list[Any] = arrays.unstack(arrays.shape(inputs))
        sizes[self._layout.index("C")] = self.filters
        for axis, window, stride in zip("HW", self.kernel_size, self.strides, strict=True):
            margin = max(window - stride, 0) if self.padding.lower() == "valid" else 0
            sizes[self._layout.index(axis)] = sizes[self._layout.index(axis)] * stride + margin
        return self._finish(nn.conv2d_transpose(inputs, self.kernel, sizes, self.strides, self.padding, self._layout))


class _Pooling(Layer):
    _RANK: ClassVar[int]
    _IS_MAXIMUM: ClassVar[bool]

    def __init__(
        self,
        pool_size: Any,
        strides: Any,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.pool_size, self.padding = _spread(pool_size, self._RANK, "pool_size"), padding
        self.strides = _spread(pool_size if strides is None else strides, self._RANK, "strides")
        self._layout = _get_layout(data_format, self._RANK)

    def call(self, inputs: Tensor) -> Tensor:
        pool = nn.max_pool if self._IS_MAXIMUM else nn.avg_pool
        return pool(inputs, self.pool_size, self.strides, self.padding, self._layout)


class MaxPooling1D(_Pooling):
    _RANK, _IS_MAXIMUM = 1, True


class MaxPooling2D(_Pooling):
    _RANK, _IS_MAXIMUM = 2, True


class MaxPooling3D(_Pooling):
    _RANK, _IS_MAXIMUM = 3, True


class AveragePooling1D(_Pooling):
    _RANK, _IS_MAXIMUM = 1, False


class AveragePooling2D(_Pooling):
    _RANK, _IS_MAXIMUM = 2, False


class AveragePooling3D(_Pooling):
    _RANK, _IS_MAXIMUM = 3, False


class Flatten(Layer):
    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._moves_channels = _get_layout(data_format or "channels_last", 1).startswith("NC")

    def call(self, inputs: Tensor) -> Tensor:
        if self._moves_channels and len(inputs.shape) > 2:
            inputs = arrays.transpose(inputs, [0, *range(2, len(inputs.shape)), 1])
        features = inputs.shape[1:].num_elements()
        return arrays.reshape(inputs, [arrays.shape(inputs)[0], -1 if features is None else features])


class Dropout(Layer):
    def __init__(
        self, rate: Any = 0.5, noise_shape: Any = None, seed: int | None = None, name: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.rate, self.noise_shape, self.seed = rate, noise_shape, seed

    def call(self, inputs: Tensor, training: Any = False) -> Any:
        return _choose(
            training,
            lambda: nn.dropout(inputs, self.rate, self.noise_shape, self.seed),
            lambda: arrays.identity(inputs),
        )


class BatchNormalization(Layer):
    """The updates of the moving statistics go to the collection UPDATE_OPS. Only a trainable layer has any."""

    def __init__(
        self,
        axis: int = -1,
        momentum: Any = 0.99,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = initializers.zeros_initializer,
        gamma_initializer: Any = initializers.ones_initializer,
        moving_mean_initializer: Any = initializers.zeros_initializer,
        moving_variance_initializer: Any = initializers.ones_initializer,
        beta_regularizer: Any = None,
        gamma_regularizer: Any = None,
        *,
        fused: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.axis, self.momentum, self.epsilon, self.fused = axis, momentum, epsilon, fused
        self._gamma_options = (None, gamma_initializer, gamma_regularizer) if scale else None
        self._beta_options = (None, beta_initializer, beta_regularizer) if center else None
        self._moving_initializers = moving_mean_initializer, moving_variance_initializer
        self.updates: list[Tensor] = []

    def build(self, input_shape: TensorShape) -> None:
        shape = [count_features(input_shape, self.axis)]
        self.gamma = self._gamma_options and self.add_weight("gamma", shape, *self._gamma_options)
        self.beta = self._beta_options and self.add_weight("beta", shape, *self._beta_options)
        self.moving_mean, self.moving_variance = (
            self.add_weight(name, shape, initializer=initializer, trainable=False)
            for name, initializer in zip(("moving_mean", "moving_variance"), self._moving_initializers, strict=True)
        )

    def call(self, inputs: Tensor, training: Any = False) -> Tensor:
        rank = len(inputs.shape)
        others = [axis for axis in range(rank) if axis != self.axis % rank]
        # TensorFlow's fused kernel, its default for images, averages the unbiased variance.
        is_fused = rank == 4 and self.fused is not False and self.axis % rank in (1, 3)

        def measure() -> tuple[Tensor, ...]:
            mean, variance = nn.moments(inputs, others)
            count = elementwise.cast(math.prod(arrays.shape(inputs)[axis] for axis in others), inputs.dtype)
            return mean, variance, variance * (count / elementwise.maximum(count - 1, 1)) if is_fused else variance

        def recall() -> tuple[Tensor, ...]:
            return self.moving_mean.read_value(), *[self.moving_variance.read_value()] * 2

        mean, variance, averaged = _choose(training, measure, recall)
        if self.trainable and (isinstance(training, Operand) or training):
            for average, value in (self.moving_mean, mean), (self.moving_variance, averaged):
                self.updates.append(move_average(average, value, self.momentum))
                if not average._is_eager:
                    add_to_collection(GraphKeys.UPDATE_OPS, self.updates[-1].op)
        sizes = [-1] + [1] * (rank - 1 - self.axis % rank)
        mean, variance, offset, scale = (
            x if x is None else arrays.reshape(x, sizes) for x in (mean, variance, self.beta, self.gamma)
        )
        epsilon = max(self.epsilon, 1.001e-5) if is_fused else self.epsilon
        return nn.batch_normalization(inputs, mean, variance, offset, scale, epsilon)


def dropout(
    inputs: TensorLike,
    rate: Any = 0.5,
    noise_shape: Any = None,
    seed: int | None = None,
    training: Any = False,
    name: str | None = None,
) -> Any:
    return Dropout(rate, noise_shape, seed, name)(convert_to_tensor(inputs), training)


def flatten(inputs: TensorLike, name: str | None = None, data_format: str = "channels_last") -> Any:
    return Flatten(data_format)(convert_to_tensor(inputs), scope=name)


average_pooling1d = _as_function(AveragePooling1D)
average_pooling2d = _as_function(AveragePooling2D)
average_pooling3d = _as_function(AveragePooling3D)
batch_normalization = _as_function(BatchNormalization)
conv1d = _as_function(Conv1D)
conv2d = _as_function(Conv2D)
conv2d_transpose = _as_function(Conv2DTranspose)
conv3d = _as_function(Conv3D)
dense = _as_function(Dense)
max_pooling1d = _as_function(MaxPooling1D)
max_pooling2d = _as_function(MaxPooling2D)
max_pooling3d = _as_function(MaxPooling3D)
