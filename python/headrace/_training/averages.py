"""Moving averages of variables and tensors."""

from collections.abc import Iterable
from typing import Any

from headrace._core import dtypes
from headrace._core.building import TensorLike
from headrace._core.graph import GraphKeys
from headrace._core.scopes import name_scope
from headrace._core.tensor import Operation, Reference, Tensor
from headrace._ops import arrays, control_flow, elementwise
from headrace._training.optimizers import get_node_name, make_slot
from headrace._variables.variables import Variable, global_variables, moving_average_variables, trainable_variables

__all__ = ["ExponentialMovingAverage"]


def move_average(average: Variable, value: TensorLike, decay: TensorLike) -> Tensor:
    with name_scope(None, "AssignMovingAvg", [average]) as scope:
        return average.assign_sub((average - value) * elementwise.cast(1.0 - decay, average.dtype), name=scope)


class ExponentialMovingAverage:
    """The average of a variable starts at its initial value, and that of a tensor at zero."""

    def __init__(
        self,
        decay: TensorLike,
        num_updates: TensorLike = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        if zero_debias:
            raise NotImplementedError("Headrace's moving averages have no zero_debias")
        self._decay, self._num_updates = decay, num_updates
        self.name = name
        self._averages: dict[Reference, Variable] = {}

    def _make_average(self, value: Any) -> Variable:
        if not value.dtype.is_floating:
            raise TypeError(f"only floats can be averaged, not {value!r}")
        if not isinstance(value, Variable):
            return make_slot(value, self.name, lambda: arrays.zeros(value.shape, value.dtype))
        if not value._is_eager:
            value.graph.add_to_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, value)
        return make_slot(value, self.name, value)

    def apply(self, var_list: Iterable[Any] | None = None) -> Operation:
        """Returns the operation that moves the averages once. By default they are those of the trainable variables."""
        values = trainable_variables() if var_list is None else list(var_list)
        for value in values:
            if value.ref() not in self._averages:
                self._averages[value.ref()] = self._make_average(value)
        with name_scope(self.name, values=values) as scope:
            decay = self._decay
            if self._num_updates is not None:
                count = elementwise.cast(self._num_updates, dtypes.float32)
                decay = elementwise.minimum(decay, (1 + count) / (10 + count))
            return control_flow.group([move_average(self._averages[x.ref()], x, decay) for x in values], name=scope)

    def average(self, var: Any) -> Variable | None:
        return self._averages.get(var.ref())

    def average_name(self, var: Any) -> str:
        average = self.average(var)
        return f"{get_node_name(var)}/{self.name}" if average is None else get_node_name(average)

    def variables_to_restore(self, moving_avg_variables: Iterable[Variable] | None = None) -> dict[str, Variable]:
        """A `var_list` for a saver that loads each averaged variable from its average."""
        default = trainable_variables() + moving_average_variables()
        averaged = dict.fromkeys(default if moving_avg_variables is None else moving_avg_variables)
        others = {variable.op.name: variable for variable in global_variables() if variable not in averaged}
        return others | {self.average_name(variable): variable for variable in averaged}
