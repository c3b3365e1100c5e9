"""TensorFlow 1's optimizers. The op library has their arithmetic."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

from headrace import nest
from headrace._core.building import TensorLike, convert_to_tensor
from headrace._core.graph import GraphKeys
from headrace._core.scopes import choose_graph, control_dependencies, get_default_graph, init_scope, name_scope
from headrace._core.tensor import Operand, Operation, Reference, Tensor
from headrace._eager.tape import GradientTape
from headrace._gradients.gradients import gradients
from headrace._gradients.indexed_slices import IndexedSlices
from headrace._ops import arrays, control_flow, elementwise, indexing, reductions, state
from headrace._variables.variable_scope import get_variable_scope
from headrace._variables.variables import Variable

__all__ = [
    "AdadeltaOptimizer", "AdagradOptimizer", "AdamOptimizer", "GradientDescentOptimizer", "MomentumOptimizer",
    "Optimizer", "RMSPropOptimizer",
]  # fmt: skip


def make_slot(primary: Any, name: str, initial_value: Any) -> Variable:
    """A variable that belongs to `primary`, and is named after it."""
    with choose_graph([primary]).as_default(), init_scope(), name_scope(None):
        qualified = get_variable_scope()._qualify(f"{get_node_name(primary)}/{name}")
        with get_default_graph().colocate_with(None if primary._is_eager else primary.op):
            return Variable(initial_value, trainable=False, name=qualified)


def get_node_name(value: Any) -> str:
    return str(value.name).rpartition(":")[0]


class Optimizer:
    """A subclass defines `_apply_dense`, and may define `_create_slots`, `_prepare`, `_apply_sparse` and `_finish`."""

    GATE_NONE, GATE_OP, GATE_GRAPH = range(3)

    def __init__(self, use_locking: bool, name: str) -> None:
        if not name:
            raise ValueError("an optimizer needs a name")
        self._use_locking = use_locking
        self._name = name
        self._slots: dict[str, dict[Reference, Variable]] = {}

    def get_name(self) -> str:
        return self._name

    def get_slot(self, var: Variable, name: str) -> Variable | None:
        return self._slots.get(name, {}).get(var.ref())

    def get_slot_names(self) -> list[str]:
        return sorted(self._slots)

    def _list_variables(self) -> list[Variable]:
        return [slot for slots in self._slots.values() for slot in slots.values()]

    def _list_parts(self) -> dict[str, Any]:
        """What `train.Checkpoint` saves."""
        return {"slots": {name: list(slots.values()) for name, slots in self._slots.items()}}

    def variables(self) -> list[Variable]:
        """Its state in the default graph."""
        outside = get_default_graph()._outside
        own = [x for x in self._list_variables() if (outside.is_eager if x._is_eager else x.graph is outside)]
        return sorted(own, key=lambda variable: variable.name)

    def minimize(
        self,
        loss: Any,
        global_step: Variable | None = None,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: TensorLike = None,
    ) -> Operation:
        return self.apply_gradients(self.compute_gradients(loss, var_list, grad_loss=grad_loss), global_step, name)

    def compute_gradients(
        self,
        loss: Any,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: TensorLike = None,
    ) -> list[tuple[Any, Variable]]:
        if callable(loss) and get_default_graph()._outside.is_eager:
            with GradientTape() as tape:
                tape.watch(nest.flatten(var_list or []))
                value = loss()
            variables = list(tape.watched_variables()) if var_list is None else nest.flatten(var_list)
            return list(zip(tape.gradient(value, variables, grad_loss), variables, strict=True))
        loss = convert_to_tensor(loss() if callable(loss) else loss)
        if loss._is_eager:
            raise RuntimeError("with eager execution, the loss must be a function that computes it")
        trainable = loss.graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)
        variables = trainable if var_list is None else nest.flatten(var_list)
        if not variables:
            raise ValueError("No variables to optimize.")
        if not loss.dtype.is_floating:
            raise ValueError(f"the loss must be a float, but is {loss}")
        return list(zip(gradients(loss, variables, grad_loss), variables, strict=True))

    def apply_gradients(
        self, grads_and_vars: Iterable[tuple[Any, Any]], global_step: Variable | None = None, name: str | None = None
    ) -> Operation:
        given = list(grads_and_vars)
        pairs = [(gradient, variable) for gradient, variable in given if gradient is not None]
        if not pairs:
            raise ValueError(f"No gradients provided for any variable: {[variable for _, variable in given]}")
        if others := [variable for _, variable in pairs if not isinstance(variable, Variable)]:
            raise TypeError(f"only a variable can be optimized, not {others[0]!r}")
        variables = [variable for _, variable in pairs]
        with choose_graph(variables).as_default(), init_scope():
            self._create_slots(variables)
        with name_scope(name, self._name, variables) as scope:
            self._prepare()
            updates = [self._update(gradient, variable) for gradient, variable in pairs]
            if global_step is None:
                done = self._finish(updates, scope)
            else:
                with control_dependencies([self._finish(updates, "update")]):
                    counted = state.assign_add(global_step, 1, name=scope)
                done = control_flow.no_op() if counted._is_eager else counted.op
            if not done._is_eager:
                done.graph.add_to_collection(GraphKeys.TRAIN_OP, done)
            return done

    def _update(self, gradient: Any, variable: Variable) -> Any:
        # Anywhere else, the variable and its slots would travel both ways.
        is_placed = not variable._is_eager and variable.device
        home = get_default_graph().colocate_with(variable) if is_placed else contextlib.nullcontext()
        with name_scope("update_" + get_node_name(variable)), home:
            if isinstance(gradient, IndexedSlices):
                update = self._apply_sparse_duplicate_indices(gradient, variable)
            else:
                dense = convert_to_tensor(gradient, None if isinstance(gradient, Operand) else variable.dtype)
                if not dense.shape.is_compatible_with(variable.shape):
                    raise ValueError(f"{dense} cannot be the gradient of {variable!r}")
                update = self._apply_dense(dense, variable)
            if variable.constraint is None:
                return update
            with control_dependencies([update]):
                return variable.assign(variable.constraint(variable))

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        pass

    def _prepare(self) -> None:
        pass

    def _apply_dense(self, grad: Tensor, var: Variable) -> Any:
        raise NotImplementedError

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Any:
        """A program's own `_apply_sparse` gets each row once. Those of this file sum the repeats themselves."""
        if self._apply_sparse.__module__ != __name__:
            rows, positions = indexing.unique(grad.indices)
            sums = reductions.unsorted_segment_sum(grad.values, positions, arrays.size(rows))
            grad = IndexedSlices(sums, rows, grad.dense_shape)
        return self._apply_sparse(grad, var)

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Any:
        return self._apply_dense(convert_to_tensor(grad), var)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Operation:
        return control_flow.group(*update_ops, name=name_scope)

    def _get_or_make_slot(self, var: Variable, val: Any, slot_name: str, op_name: str) -> Variable:
        slots = self._slots.setdefault(slot_name, {})
        if var.ref() not in slots:
            slots[var.ref()] = make_slot(var, op_name, val)
        return slots[var.ref()]

    def _zeros_slot(self, var: Variable, slot_name: str, op_name: str) -> Variable:
        return self._get_or_make_slot(var, lambda: arrays.zeros(var.shape, var.dtype), slot_name, op_name)


class _BuiltIn(Optimizer):
    """One node updates a variable and its slots."""

    def __init__(
        self, use_locking: bool, name: str, op_type: str, slots: dict[str, float], settings: list[Any], **attrs: Any
    ) -> None:
        super().__init__(use_locking, name)
        self._op_type, self._initial_slots, self._settings, self._attrs = op_type, slots, settings, attrs

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        for var in var_list:
            for slot, number in self._initial_slots.items():

                def fill(var: Variable = var, number: float = number) -> Tensor:
                    return arrays.fill(var.shape, convert_to_tensor(number, var.dtype))

                self._get_or_make_slot(var, fill, slot, self._name)

    def _get_settings(self, var: Variable) -> list[Tensor]:
        values = (setting() if callable(setting) else setting for setting in self._settings)
        return [elementwise.cast(convert_to_tensor(value, dtype_hint=var.dtype), var.dtype) for value in values]

    def _arrange(self, slots: list[Tensor], settings: list[Tensor], gradient: list[Tensor]) -> list[Tensor]:
        """The op's inputs after the variable."""
        return slots + settings + gradient

    def _add_node(self, prefix: str, var: Variable, gradient: list[Tensor], **attrs: Any) -> Tensor:
        slots = [state.refer_to(self._slots[slot][var.ref()]) for slot in self._initial_slots]
        operands = self._arrange(slots, self._get_settings(var), gradient)
        return state.update(prefix + self._op_type, var, operands, None, **self._attrs, **attrs)

    def _apply_dense(self, grad: Tensor, var: Variable) -> Any:
        return self._add_node("Apply", var, [grad])

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Any:
        return self._add_node("SparseApply", var, [grad.values, grad.indices], Tindices=grad.indices.dtype)


class GradientDescentOptimizer(_BuiltIn):
    def __init__(self, learning_rate: Any, use_locking: bool = False, name: str = "GradientDescent") -> None:
        super().__init__(use_locking, name, "GradientDescent", {}, [learning_rate])
        self._learning_rate = learning_rate

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Any:
        return state.scatter_sub(var, grad.indices, grad.values * self._get_settings(var)[0])


class MomentumOptimizer(_BuiltIn):
    def __init__(
        self,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        settings = [learning_rate, momentum]
        super().__init__(use_locking, name, "Momentum", {"momentum": 0}, settings, use_nesterov=use_nesterov)
        self._learning_rate = learning_rate

    def _arrange(self, slots: list[Tensor], settings: list[Tensor], gradient: list[Tensor]) -> list[Tensor]:
        return [*slots, settings[0], *gradient, settings[1]]


class AdagradOptimizer(_BuiltIn):
    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        if initial_accumulator_value <= 0:
            raise ValueError(f"initial_accumulator_value must be positive, not {initial_accumulator_value}")
        super().__init__(use_locking, name, "Adagrad", {"accumulator": initial_accumulator_value}, [learning_rate])
        self._learning_rate = learning_rate


class AdadeltaOptimizer(_BuiltIn):
    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: Any = 0.95,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(use_locking, name, "Adadelta", {"accum": 0, "accum_update": 0}, [learning_rate, rho, epsilon])
        self._lr = learning_rate


class RMSPropOptimizer(_BuiltIn):
    def __init__(
        self,
        learning_rate: Any,
        decay: Any = 0.9,
        momentum: Any = 0.0,
        epsilon: Any = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        slots = {"rms": 1.0, "mg": 0.0, "momentum": 0.0} if centered else {"rms": 1.0, "momentum": 0.0}
        op_type = "CenteredRMSProp" if centered else "RMSProp"
        super().__init__(use_locking, name, op_type, slots, [learning_rate, decay, momentum, epsilon])
        self._learning_rate = learning_rate

    def _arrange(self, slots: list[Tensor], settings: list[Tensor], gradient: list[Tensor]) -> list[Tensor]:
        # TensorFlow names "rms" first, but its op takes "mg" first.
        squares, *mean, momentum = slots
        return [*mean, squares, momentum, *settings, *gradient]


class AdamOptimizer(_BuiltIn):
    """As in TensorFlow, a sparse gradient decays the moments of every row."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(use_locking, name, "Adam", {"m": 0, "v": 0}, [learning_rate, beta1, beta2, epsilon])
        self._lr, self._betas = learning_rate, (beta1, beta2)
        self._powers: dict[Any, list[Variable]] = {}

    def _list_variables(self) -> list[Variable]:
        return super()._list_variables() + [power for powers in self._powers.values() for power in powers]

    def _list_parts(self) -> dict[str, Any]:
        powers = self._powers.get(get_default_graph()._outside, ())
        return super()._list_parts() | dict(zip(("beta1_power", "beta2_power"), powers, strict=False))

    def _get_beta_accumulators(self) -> list[Variable]:
        return self._powers[get_default_graph()._outside]

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        if get_default_graph() not in self._powers:
            named = zip(self._betas, ("beta1_power", "beta2_power"), strict=True)
            self._powers[get_default_graph()] = [Variable(beta, trainable=False, name=name) for beta, name in named]
        super()._create_slots(var_list)

    def _get_settings(self, var: Variable) -> list[Tensor]:
        powers = [elementwise.cast(power, var.dtype) for power in self._get_beta_accumulators()]
        return powers + super()._get_settings(var)

    _apply_sparse = Optimizer._apply_sparse

    def _finish(self, update_ops: list[Any], name_scope: str) -> Operation:
        pairs = zip(self._get_beta_accumulators(), self._betas, strict=True)
        with control_dependencies(update_ops):
            decayed = [power.assign(power * (beta() if callable(beta) else beta)) for power, beta in pairs]
        return super()._finish(update_ops + decayed, name_scope)
