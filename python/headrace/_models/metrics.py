"""The running metrics of `tf.metrics`. Each gives its value, and a tensor that counts a batch and gives the new one."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

from headrace._core import dtypes
from headrace._core.building import TensorLike, convert_to_tensor
from headrace._core.graph import GraphKeys
from headrace._core.scopes import add_to_collections
from headrace._core.tensor import Tensor
from headrace._models.losses import drop_last_axis, spread_weights
from headrace._ops import elementwise, reductions
from headrace._variables.variable_scope import variable_scope
from headrace._variables.variables import Variable

__all__ = ["accuracy", "mean", "mean_absolute_error", "mean_squared_error", "precision", "recall"]

Collections = Iterable[Any] | None


class Metric(Protocol):
    def __call__(
        self,
        labels: TensorLike,
        predictions: TensorLike,
        weights: TensorLike = None,
        metrics_collections: Collections = None,
        updates_collections: Collections = None,
        name: str | None = None,
    ) -> tuple[Tensor, Tensor]: ...


def _accumulate(
    values: TensorLike, weights: TensorLike, metrics_collections: Collections, updates_collections: Collections
) -> tuple[Tensor, Tensor]:
    numbers = elementwise.cast(values, dtypes.float32)
    factors = spread_weights(1.0 if weights is None else weights, numbers)
    keys = [GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES]
    total, count = (Variable(0.0, False, keys, name=role) for role in ("total", "count"))
    value = elementwise.divide_no_nan(total, count, "value")
    new_total = total.assign_add(reductions.reduce_sum(numbers * factors))
    update = elementwise.divide_no_nan(new_total, count.assign_add(reductions.reduce_sum(factors)), "update_op")
    add_to_collections(metrics_collections or (), value)
    add_to_collections(updates_collections or (), update)
    return value, update


def mean(
    values: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    with variable_scope(name, "mean", [values, weights]):
        return _accumulate(values, weights, metrics_collections, updates_collections)


def _define(default_name: str, score: Callable[[Tensor, Tensor], tuple[Tensor, Tensor | None]]) -> Metric:
    """`score` gives a number for each label and prediction, and which of them count, if not all."""

    def metric(
        labels: TensorLike,
        predictions: TensorLike,
        weights: TensorLike = None,
        metrics_collections: Collections = None,
        updates_collections: Collections = None,
        name: str | None = None,
    ) -> tuple[Tensor, Tensor]:
        with variable_scope(name, default_name, [labels, predictions]):
            targets = convert_to_tensor(labels)
            guesses = drop_last_axis(convert_to_tensor(predictions), targets.ndim)
            targets = drop_last_axis(targets, guesses.ndim)
            guesses.shape.assert_is_compatible_with(targets.shape)
            values, counts = score(targets, guesses)
            if weights is not None:
                weights = elementwise.cast(drop_last_axis(convert_to_tensor(weights), targets.ndim), dtypes.float32)
            if counts is not None:
                weights = elementwise.cast(counts, dtypes.float32) * (1.0 if weights is None else weights)
            return _accumulate(values, weights, metrics_collections, updates_collections)

    return metric


def _is_true(x: Tensor) -> Tensor:
    return elementwise.cast(x, dtypes.bool)


def _subtract(labels: Tensor, guesses: Tensor) -> Tensor:
    dtype = guesses.dtype if guesses.dtype.is_floating else dtypes.float32
    return elementwise.cast(guesses, dtype) - elementwise.cast(labels, dtype)


accuracy = _define(
    "accuracy", lambda labels, guesses: (elementwise.equal(labels, elementwise.cast(guesses, labels.dtype)), None)
)
mean_absolute_error = _define("mean_absolute_error", lambda *pair: (abs(_subtract(*pair)), None))
mean_squared_error = _define("mean_squared_error", lambda *pair: (elementwise.square(_subtract(*pair)), None))
precision = _define("precision", lambda labels, guesses: (_is_true(labels), _is_true(guesses)))
recall = _define("recall", lambda labels, guesses: (_is_true(guesses), _is_true(labels)))
