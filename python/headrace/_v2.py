"""TensorFlow 2's signatures for the functions that the package itself calls with those of TensorFlow 1."""

from collections.abc import Callable
from typing import Any

from headrace._core import building
from headrace._core.building import TensorLike
from headrace._core.tensor import Tensor
from headrace._gradients import gradients as graph_gradients
from headrace._ops import control_flow

__all__ = ["cond", "convert_to_tensor", "gradients", "while_loop"]


def convert_to_tensor(value: Any, dtype: Any = None, dtype_hint: Any = None, name: str | None = None) -> Tensor:
    """A tensor must already have `dtype`. `dtype_hint` is used only if the value can take it."""
    return building.convert_to_tensor(value, dtype, name, dtype_hint)


def cond(
    pred: TensorLike,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    name: str | None = None,
    *,
    strict: bool = True,
) -> Any:
    return control_flow.cond(pred, true_fn, false_fn, strict, name)


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: TensorLike = None,
    name: str | None = None,
    *,
    return_same_structure: bool = True,
) -> Any:
    options = shape_invariants, parallel_iterations, back_prop, swap_memory
    return control_flow.while_loop(cond, body, loop_vars, *options, name, maximum_iterations, return_same_structure)


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str | None = "gradients",
    gate_gradients: Any = False,
    aggregation_method: Any = None,
    stop_gradients: Any = None,
    unconnected_gradients: Any = "none",
    *,
    colocate_gradients_with_ops: bool = False,
) -> list[Any]:
    """For each of `xs`, the derivative of the sum of `ys`, or None if that does not depend on it."""
    return graph_gradients.gradients(
        ys, xs, grad_ys, name, stop_gradients=stop_gradients, unconnected_gradients=unconnected_gradients
    )
