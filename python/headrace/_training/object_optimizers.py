"""The optimizers of `tf.optimizers`, with Keras's arguments and arithmetic."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from headrace import nest
from headrace._core import dtypes
from headrace._core.building import convert_to_tensor
from headrace._core.scopes import executing_eagerly_outside_functions, init_scope, name_scope
from headrace._core.tensor import Operand, Reference, Tensor
from headrace._eager import recording
from headrace._eager.tape import GradientTape
from headrace._gradients.indexed_slices import IndexedSlices
from headrace._ops import arrays, elementwise
from headrace._saving.objects import Trackable
from headrace._training import clipping
from headrace._training.schedules import LearningRateSchedule
from headrace._variables.variables import Variable

__all__ = ["SGD", "Adam", "Optimizer"]


class Optimizer(Trackable):
    """`learning_rate` is a number, a variable, a schedule, or a function of no arguments."""

    def __init__(
        self,
        learning_rate: Any,
        slots: Sequence[str] = (),
        *,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        name: str | None = None,
    ) -> None:
        if not executing_eagerly_outside_functions():
            raise RuntimeError("tf.optimizers needs eager execution; a session needs those of tf.compat.v1.train")
        if sum(limit is not None for limit in (clipnorm, clipvalue, global_clipnorm)) > 1:
            raise ValueError("give at most one of clipnorm, clipvalue and global_clipnorm")
        self.name = name or type(self).__name__.lower()
        self.weight_decay = weight_decay
        self.clipnorm, self.clipvalue, self.global_clipnorm = clipnorm, clipvalue, global_clipnorm
        self._slot_names = slots
        self._slots: dict[Reference, list[Variable]] = {}
        self._slots_in_order: list[Variable] = []
        with name_scope(self.name + "/"):
            self.iterations = Variable(0, False, name="iteration", dtype=dtypes.int64)
            is_live = callable(learning_rate) or isinstance(learning_rate, Variable)
            self._learning_rate: Any = (
                learning_rate if is_live else Variable(float(learning_rate), False, name="learning_rate")
            )

    @property
    def learning_rate(self) -> Any:
        if isinstance(self._learning_rate, LearningRateSchedule):
            return self._learning_rate(self.iterations)
        return self._learning_rate() if callable(self._learning_rate) else self._learning_rate

    @learning_rate.setter
    def learning_rate(self, value: Any) -> None:
        if callable(self._learning_rate):
            raise TypeError("the learning rate comes from a function or a schedule, so it cannot be set")
        self._learning_rate.assign(value)

    @property
    def variables(self) -> list[Variable]:
        rate = [] if callable(self._learning_rate) else [self._learning_rate]
        return [self.iterations, *rate, *self._slots_in_order]

    def _list_parts(self) -> dict[str, Any]:
        """The names are those in Keras's checkpoints."""
        return {"_iterations": self.iterations, "_learning_rate": self._learning_rate, "_variables": self.variables}

    def build(self, variables: Iterable[Variable]) -> None:
        """Makes the state for these variables, as their first update would."""
        given = list(variables)
        if others := [variable for variable in given if not isinstance(variable, Variable)]:
            raise TypeError(f"only a variable can be optimized, not {others[0]!r:.100}")
        new = {
            key: self._make_slots(key.deref())
            for key in dict.fromkeys(x.ref() for x in given)
            if key not in self._slots
        }
        self._slots |= new
        # A checkpoint knows a slot by its position, and Keras puts the third ones after all the others.
        for part in slice(2), slice(2, None):
            self._slots_in_order += [slot for slots in new.values() for slot in slots[part]]

    def _make_slots(self, variable: Variable) -> list[Variable]:
        stem = f"{self.name}/{variable.name[:-2].replace('/', '_')}"
        with init_scope(), name_scope(None):
            zeros = arrays.zeros(variable.shape, variable.dtype) if self._slot_names else None
            return [Variable(zeros, False, name=f"{stem}_{x}") for x in self._slot_names]

    def _clip(self, gradients: list[Any]) -> list[Any]:
        """As in Keras, each repeat of a row in a sparse gradient counts by itself."""
        if self.global_clipnorm:
            # Only this one makes it dense.
            return [convert_to_tensor(x) for x in clipping.clip_by_global_norm(gradients, self.global_clipnorm)[0]]
        if self.clipnorm:
            return [clipping.clip_by_norm(x, self.clipnorm) for x in gradients]
        if self.clipvalue:
            return [clipping.clip_by_value(x, -self.clipvalue, self.clipvalue) for x in gradients]
        return gradients

    def _find_rate(self, dtype: dtypes.DType) -> Tensor:
        return elementwise.cast(convert_to_tensor(self.learning_rate, dtype_hint=dtype), dtype)

    def _find_step_size(self, dtype: dtypes.DType) -> Tensor:
        return self._find_rate(dtype)

    def _update(self, variable: Variable, gradient: Any, size: Tensor, *slots: Variable) -> None:
        raise NotImplementedError

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Any, Variable]]) -> Variable:
        """Skips the gradients that are None. Returns `iterations`."""
        given = list(grads_and_vars)
        self.build(variable for _, variable in given)
        pairs = [(_check_gradient(g, variable), variable) for g, variable in given if g is not None]
        if not pairs:
            raise ValueError(f"No gradients provided for any variable: {[variable.name for _, variable in given]}")
        with recording.paused(), name_scope(self.name):
            sizes = {dtype: self._find_step_size(dtype) for dtype in dict.fromkeys(x.dtype for _, x in pairs)}
            for gradient, (_, variable) in zip(self._clip([g for g, _ in pairs]), pairs, strict=True):
                if self.weight_decay:
                    variable.assign_sub(variable * self.weight_decay * self._find_rate(variable.dtype))
                self._update(variable, gradient, sizes[variable.dtype], *self._slots[variable.ref()])
                if variable.constraint:
                    variable.assign(variable.constraint(variable))
            self.iterations.assign_add(1)
        return self.iterations

    def apply(self, grads: Iterable[Any], trainable_variables: Iterable[Variable] | None = None) -> None:
        variables = [key.deref() for key in self._slots] if trainable_variables is None else trainable_variables
        self.apply_gradients(zip(grads, variables, strict=True))

    def minimize(self, loss: Tensor | Callable[[], Tensor], var_list: Any, tape: GradientTape | None = None) -> None:
        """`loss` is a function, or a tensor that `tape` has recorded."""
        if callable(loss):
            with tape or GradientTape() as tape:
                loss = loss()
        if tape is None:
            raise ValueError("a loss that is a tensor needs the tape that recorded it")
        variables = nest.flatten(var_list() if callable(var_list) else var_list)
        self.apply(tape.gradient(loss, variables), variables)


def _check_gradient(gradient: Any, variable: Variable) -> Any:
    if isinstance(gradient, IndexedSlices):
        return gradient
    dense = convert_to_tensor(gradient, None if isinstance(gradient, Operand) else variable.dtype)
    if not dense.shape.is_compatible_with(variable.shape):
        raise ValueError(f"a gradient of shape {dense.shape} does not fit '{variable.name}', of shape {variable.shape}")
    return elementwise.cast(dense, variable.dtype)


class SGD(Optimizer):
    def __init__(
        self, learning_rate: Any = 0.01, momentum: float = 0.0, nesterov: bool = False, **options: Any
    ) -> None:
        if not 0 <= momentum <= 1:
            raise ValueError(f"momentum must be from 0 to 1, not {momentum}")
        super().__init__(learning_rate, ["momentum"] * bool(momentum), **options)
        self.momentum, self.nesterov = momentum, nesterov

    def _update(self, variable: Variable, gradient: Any, size: Tensor, *slots: Variable) -> None:
        if slots:
            step = gradient * size
            velocity = slots[0] * self.momentum - step
            slots[0].assign(velocity)
            variable.assign_add(velocity * self.momentum - step if self.nesterov else velocity)
        elif isinstance(gradient, IndexedSlices):
            variable.scatter_sub(gradient._with_values(gradient.values * size))
        else:
            variable.assign_sub(gradient * size)


class Adam(Optimizer):
    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        amsgrad: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, ["momentum", "velocity", *["velocity_hat"] * amsgrad], **options)
        self.beta_1, self.beta_2, self.epsilon, self.amsgrad = beta_1, beta_2, epsilon, amsgrad

    def _find_step_size(self, dtype: dtypes.DType) -> Tensor:
        count = elementwise.cast(self.iterations + 1, dtype)
        return self._find_rate(dtype) * elementwise.sqrt(1 - self.beta_2**count) / (1 - self.beta_1**count)

    def _update(self, variable: Variable, gradient: Any, size: Tensor, *slots: Variable) -> None:
        mean, squares = slots[:2]
        # Keras squares the repeats of a row before it sums them.
        is_sparse = isinstance(gradient, IndexedSlices)
        squared = gradient._with_values(gradient.values * gradient.values) if is_sparse else gradient * gradient
        mean.assign_add((gradient - mean) * (1 - self.beta_1))
        squares.assign_add((squared - squares) * (1 - self.beta_2))
        scale = slots[2].assign(elementwise.maximum(slots[2], squares)) if self.amsgrad else squares
        variable.assign_sub(mean * size / (elementwise.sqrt(scale) + self.epsilon))
