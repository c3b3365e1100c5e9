"""Random ops. Those that have no seed, of their own or from their graph, differ in each session."""

from typing import Any

from headrace._core import dtypes
from headrace._core.building import TensorLike, apply, convert_to_tensor
from headrace._core.scopes import get_default_graph, name_scope
from headrace._core.tensor import Tensor
from headrace._ops import arrays, elementwise

__all__ = ["categorical", "normal", "set_seed", "shuffle", "truncated_normal", "uniform"]

_DEFAULT_GRAPH_SEED = 87654321
_MAX_SEED = 2**31 - 1


def set_seed(seed: int | None) -> None:
    """Makes the later random ops repeat: in each session of the default graph, or after each such call."""
    get_default_graph()._outside._set_seed(seed)


def choose_seeds(op_seed: int | None) -> dict[str, int]:
    """A random node's attributes. Two zeros mean that it has no seed."""
    graph = get_default_graph()._root
    if graph.seed is None and op_seed is None:
        return {"seed": 0, "seed2": 0}
    if op_seed is None:
        op_seed = graph._state["random nodes"] = graph._state.get("random nodes", 0) + 1
    first, second = (
        int(seed) % _MAX_SEED for seed in (_DEFAULT_GRAPH_SEED if graph.seed is None else graph.seed, op_seed)
    )
    return {"seed": first, "seed2": second if first or second else _MAX_SEED}


def _draw(op_type: str, shape: Any, dtype: Any, seed: int | None) -> Tensor:
    return apply(op_type, [arrays.to_shape_tensor(shape)], dtype=dtypes.as_dtype(dtype), **choose_seeds(seed))


def uniform(
    shape: Any,
    minval: TensorLike = 0,
    maxval: TensorLike = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    is_integer = dtypes.as_dtype(dtype).is_integer
    if maxval is None and is_integer:
        raise ValueError("random integers need a maxval")
    with name_scope(name, "random_uniform", [shape, minval, maxval]) as scope:
        low = convert_to_tensor(minval, dtype, "min")
        high = convert_to_tensor(1 if maxval is None else maxval, dtype, "max")
        if is_integer:
            return apply("RandomUniformInt", [arrays.to_shape_tensor(shape), low, high], scope, **choose_seeds(seed))
        return elementwise.add(_draw("RandomUniform", shape, dtype, seed) * (high - low), low, scope)


def normal(
    shape: Any,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "random_normal", [shape, mean, stddev]) as scope:
        return elementwise.add(_draw("RandomStandardNormal", shape, dtype, seed) * stddev, mean, scope)


def truncated_normal(
    shape: Any,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """No value is more than two deviations from the mean."""
    with name_scope(name, "truncated_normal", [shape, mean, stddev]) as scope:
        return elementwise.add(_draw("TruncatedNormal", shape, dtype, seed) * stddev, mean, scope)


def categorical(
    logits: TensorLike, num_samples: Any, dtype: Any = None, seed: int | None = None, name: str | None = None
) -> Tensor:
    attrs = {"output_dtype": dtypes.as_dtype(dtype or dtypes.int64), **choose_seeds(seed)}
    return apply("Multinomial", [logits, num_samples], name or "categorical", **attrs)


def shuffle(value: TensorLike, seed: int | None = None, name: str | None = None) -> Tensor:
    with name_scope(name, "RandomShuffle", [value]) as scope:
        return apply("RandomShuffle", [value], scope, **choose_seeds(seed))
