"""The losses of `tf.losses`, with Keras's arguments and arithmetic. Each function gives one value per example."""

import functools
from collections.abc import Callable
from typing import Any

from headrace._core import dtypes
from headrace._core.building import TensorLike, convert_to_tensor
from headrace._core.tensor import Tensor
from headrace._ops import arrays, elementwise, nn, reductions

__all__ = [
    "MAE", "MSE", "BinaryCrossentropy", "CategoricalCrossentropy", "Loss", "MeanAbsoluteError", "MeanSquaredError",
    "Reduction", "SparseCategoricalCrossentropy", "binary_crossentropy", "categorical_crossentropy", "mae",
    "mean_absolute_error", "mean_squared_error", "mse", "sparse_categorical_crossentropy",
]  # fmt: skip

_EPSILON = 1e-7


def _align(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Gives the same rank to two tensors of which one has a further last axis of size 1."""
    if x.ndim is None or y.ndim is None or abs(x.ndim - y.ndim) != 1:
        return x, y
    if x.ndim < y.ndim:
        return _align(y, x)[::-1]
    if x.shape.as_list()[-1] != 1:
        return x, y
    return (x, arrays.expand_dims(y, -1)) if y.ndim == 1 else (arrays.squeeze(x, -1), y)


def _to_floats(value: TensorLike) -> Tensor:
    tensor = convert_to_tensor(value)
    return tensor if tensor.dtype.is_floating else elementwise.cast(tensor, dtypes.float32)


def _convert(y_true: TensorLike, y_pred: TensorLike) -> tuple[Tensor, Tensor]:
    predicted = _to_floats(y_pred)
    return _align(elementwise.cast(convert_to_tensor(y_true, dtype_hint=predicted.dtype), predicted.dtype), predicted)


def _check_shapes(labels: Tensor, predicted: Tensor) -> None:
    if not labels.shape.is_compatible_with(predicted.shape):
        raise ValueError(f"the labels have shape {labels.shape}, but the predictions have shape {predicted.shape}")


def _clip(probabilities: Tensor) -> Tensor:
    return elementwise.clip_by_value(probabilities, _EPSILON, 1 - _EPSILON)


def _find_logits(predicted: Tensor, from_logits: bool, op_type: str) -> Tensor | None:
    """In a graph, Keras looks through the activation, so a saturated one keeps its loss and its gradient."""
    if from_logits:
        return predicted
    return predicted.op.inputs[0] if not predicted._is_eager and predicted.op.type == op_type else None


def mean_squared_error(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    return reductions.reduce_mean(elementwise.square(elementwise.subtract(*_convert(y_true, y_pred))), -1)


def mean_absolute_error(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    return reductions.reduce_mean(elementwise.abs(elementwise.subtract(*_convert(y_true, y_pred))), -1)


def categorical_crossentropy(
    y_true: TensorLike, y_pred: TensorLike, from_logits: bool = False, label_smoothing: float = 0.0, axis: int = -1
) -> Tensor:
    labels, predicted = _convert(y_true, y_pred)
    _check_shapes(labels, predicted)
    if label_smoothing:
        classes = elementwise.cast(arrays.shape(labels)[axis], labels.dtype)
        labels = labels * (1 - label_smoothing) + label_smoothing / classes
    if (logits := _find_logits(predicted, from_logits, "Softmax")) is not None:
        logarithms = nn.log_softmax(logits, axis)
    else:
        logarithms = elementwise.log(_clip(predicted / reductions.reduce_sum(predicted, axis, keepdims=True)))
    return -reductions.reduce_sum(labels * logarithms, axis)


def sparse_categorical_crossentropy(y_true: TensorLike, y_pred: TensorLike, from_logits: bool = False) -> Tensor:
    labels, predicted = elementwise.cast(y_true, dtypes.int64), _to_floats(y_pred)
    if labels.ndim and labels.ndim == predicted.ndim:
        labels = arrays.squeeze(labels, -1)
    if (logits := _find_logits(predicted, from_logits, "Softmax")) is None:
        logits = elementwise.log(_clip(predicted))
    return nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)


def binary_crossentropy(
    y_true: TensorLike, y_pred: TensorLike, from_logits: bool = False, label_smoothing: float = 0.0, axis: int = -1
) -> Tensor:
    labels, predicted = _convert(y_true, y_pred)
    _check_shapes(labels, predicted)
    if label_smoothing:
        labels = labels * (1 - label_smoothing) + 0.5 * label_smoothing
    if (logits := _find_logits(predicted, from_logits, "Sigmoid")) is not None:
        return reductions.reduce_mean(nn.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits), axis)
    clipped = _clip(predicted)
    return -reductions.reduce_mean(
        labels * elementwise.log(clipped) + (1 - labels) * elementwise.log(1 - clipped), axis
    )


MSE = mse = mean_squared_error
MAE = mae = mean_absolute_error


class Reduction:
    NONE, SUM = "none", "sum"
    AUTO = SUM_OVER_BATCH_SIZE = "sum_over_batch_size"


class Loss:
    """A subclass defines `call`, whose values are weighted and then reduced."""

    def __init__(self, name: str | None = None, reduction: str | None = Reduction.AUTO) -> None:
        if reduction not in (None, "mean", Reduction.NONE, Reduction.SUM, Reduction.SUM_OVER_BATCH_SIZE):
            raise ValueError(f"expected 'sum_over_batch_size', 'sum' or 'none' as the reduction, got {reduction!r}")
        self.name, self.reduction = name, reduction

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        raise NotImplementedError

    def __call__(self, y_true: TensorLike, y_pred: TensorLike, sample_weight: TensorLike = None) -> Tensor:
        losses = self.call(*(elementwise.cast(value, dtypes.float32) for value in (y_true, y_pred)))
        if sample_weight is not None:
            losses = elementwise.multiply(*_align(losses, elementwise.cast(sample_weight, losses.dtype)))
        if self.reduction in (None, Reduction.NONE):
            return losses
        return (reductions.reduce_sum if self.reduction == Reduction.SUM else reductions.reduce_mean)(losses)


class _FunctionLoss(Loss):
    _function: Callable[..., Tensor]

    def __init__(self, reduction: str | None = Reduction.AUTO, name: str | None = None, **options: Any) -> None:
        super().__init__(name or self._function.__name__, reduction)
        self._compute = functools.partial(self._function, **options)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return self._compute(y_true, y_pred)


class MeanSquaredError(_FunctionLoss):
    _function = staticmethod(mean_squared_error)


class MeanAbsoluteError(_FunctionLoss):
    _function = staticmethod(mean_absolute_error)


class SparseCategoricalCrossentropy(_FunctionLoss):
    _function = staticmethod(sparse_categorical_crossentropy)

    def __init__(self, from_logits: bool = False, **options: Any) -> None:
        super().__init__(from_logits=from_logits, **options)


class CategoricalCrossentropy(_FunctionLoss):
    _function = staticmethod(categorical_crossentropy)

    def __init__(self, from_logits: bool = False, label_smoothing: float = 0.0, axis: int = -1, **options: Any) -> None:
        super().__init__(from_logits=from_logits, label_smoothing=label_smoothing, axis=axis, **options)


class BinaryCrossentropy(_FunctionLoss):
    _function = staticmethod(binary_crossentropy)

    def __init__(self, from_logits: bool = False, label_smoothing: float = 0.0, axis: int = -1, **options: Any) -> None:
        super().__init__(from_logits=from_logits, label_smoothing=label_smoothing, axis=axis, **options)
