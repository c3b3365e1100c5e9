"""Losses that compare the true class with a sample of the others."""

import math
from typing import Any, NamedTuple

from headrace._core import dtypes
from headrace._core.building import TensorLike
from headrace._core.scopes import name_scope
from headrace._core.tensor import Tensor
from headrace._ops import arrays, control_flow, elementwise, linalg, nn, random, reductions

__all__ = ["log_uniform_candidate_sampler", "nce_loss", "sampled_softmax_loss"]


class Candidates(NamedTuple):
    sampled_candidates: Tensor
    true_expected_count: Tensor
    sampled_expected_count: Tensor


def log_uniform_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """Draws class `c` in proportion to log((c + 2) / (c + 1)). With `unique`, repeats are drawn again."""
    if unique and num_sampled > range_max:
        raise ValueError(f"cannot draw {num_sampled} different classes from {range_max}")
    span = math.log(range_max + 1)

    def draw(shape: list[int]) -> Tensor:
        position = elementwise.exp(random.uniform(shape, dtype=dtypes.float64, seed=seed) * span)
        return elementwise.minimum(elementwise.cast(position, dtypes.int64) - 1, range_max - 1)

    def add_one(count: Tensor, tries: Tensor, chosen: Tensor) -> tuple[Tensor, ...]:
        drawn = draw([])
        is_new = ~reductions.reduce_any(elementwise.equal(chosen, drawn))
        chosen = arrays.where(is_new & elementwise.equal(arrays.range(num_sampled), count), drawn, chosen)
        return count + elementwise.cast(is_new, dtypes.int32), tries + 1, chosen

    def expect(classes: TensorLike) -> Tensor:
        chance = elementwise.log1p(1 / (elementwise.cast(classes, dtypes.float64) + 1)) / span
        at_least_once = -elementwise.expm1(elementwise.cast(tries, dtypes.float64) * elementwise.log1p(-chance))
        count = arrays.where(elementwise.equal(tries, num_sampled), chance * num_sampled, at_least_once)
        return elementwise.cast(count, dtypes.float32)

    with name_scope(name, "LogUniformCandidateSampler", [true_classes]):
        if unique:
            start = (0, 0, -arrays.ones([num_sampled], dtypes.int64))
            _, tries, sampled = control_flow.while_loop(lambda count, *_: count < num_sampled, add_one, start)
        else:
            tries, sampled = num_sampled, draw([num_sampled])
        return Candidates(sampled, expect(true_classes), expect(sampled))


def _score(
    weights: Any,
    biases: Any,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int,
    sampled_values: Any,
    remove_accidental_hits: bool,
    seed: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The targets and the logits for the true classes, followed by those for the sampled ones."""
    classes = arrays.reshape(elementwise.cast(labels, dtypes.int64), [-1, num_true])
    if sampled_values is None:
        sampled_values = log_uniform_candidate_sampler(classes, num_true, num_sampled, True, num_classes, seed)
    sampled, true_counts, sampled_counts = map(arrays.stop_gradient, sampled_values)
    sampled = elementwise.cast(sampled, dtypes.int64)
    true_scores = reductions.reduce_sum(nn.embedding_lookup(weights, classes) * arrays.expand_dims(inputs, 1), -1)
    true_scores += nn.embedding_lookup(biases, classes) - elementwise.log(
        elementwise.cast(true_counts, true_scores.dtype)
    )
    scores = linalg.matmul(inputs, nn.embedding_lookup(weights, sampled), transpose_b=True)
    scores += nn.embedding_lookup(biases, sampled) - elementwise.log(elementwise.cast(sampled_counts, scores.dtype))
    if remove_accidental_hits:
        is_hit = reductions.reduce_any(elementwise.equal(arrays.expand_dims(classes, -1), sampled), 1)
        scores = arrays.where(is_hit, dtypes.float32.min, scores)
    targets = arrays.concat([arrays.ones_like(true_scores) / num_true, arrays.zeros_like(scores)], 1)
    return targets, arrays.concat([true_scores, scores], 1)


def nce_loss(
    weights: Any,
    biases: Any,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
    *,
    partition_strategy: str = "mod",
    name: str | None = "nce_loss",
) -> Tensor:
    with name_scope(name, "nce_loss", [inputs, labels]):
        scored = _score(
            weights, biases, labels, inputs, num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits
        )
        return reductions.reduce_sum(nn.sigmoid_cross_entropy_with_logits(*scored), 1)


def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    *,
    partition_strategy: str = "mod",
    name: str | None = "sampled_softmax_loss",
    seed: int | None = None,
) -> Tensor:
    with name_scope(name, "sampled_softmax_loss", [inputs, labels]):
        sampling = num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits, seed
        return nn.softmax_cross_entropy_with_logits(*_score(weights, biases, labels, inputs, *sampling))
