"""Variables. Each is one `VariableV2` node, which every consumer reads after its own control inputs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import numpy as np

from headrace._core import defaults
from headrace._core.building import TensorLike, apply, convert_to_tensor
from headrace._core.graph import GraphKeys
from headrace._core.scopes import choose_graph, get_collection, get_default_graph, init_scope, name_scope
from headrace._core.session import Session
from headrace._core.shapes import TensorShape
from headrace._core.tensor import Operand, Operation, Tensor
from headrace._ops import control_flow, state

__all__ = [
    "Variable", "all_variables", "global_variables", "global_variables_initializer", "initialize_all_variables",
    "initialize_local_variables", "initialize_variables",
    "local_variables", "local_variables_initializer", "model_variables", "moving_average_variables",
    "trainable_variables", "variables_initializer",
]  # fmt: skip


class Variable(Operand):
    """A tensor whose value a session keeps between runs. Its shape is fixed."""

    # What `Variable(...)` makes while ops run eagerly.
    _eager_class: ClassVar[type[Variable]]

    def __new__(cls, initial_value: Any = None, *args: Any, **kwargs: Any) -> Variable:
        if cls is Variable and choose_graph([initial_value])._outside.is_eager:
            return object.__new__(cls._eager_class)
        return object.__new__(cls)

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        collections: Iterable[Any] | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        *,
        dtype: Any = None,
        constraint: Any = None,
        use_resource: bool | None = None,
        shape: Any = None,
    ) -> None:
        if initial_value is None:
            raise ValueError("a variable needs an initial value")
        self.trainable = trainable is None or bool(trainable)
        self.constraint = constraint
        with name_scope(name, "Variable", [initial_value]) as scope, self._leave_functions(initial_value) as given:
            initial = convert_to_tensor(given() if callable(given) else given, dtype, name="initial_value")
            initial.set_shape(shape)
            if initial.graph.building_function:
                raise ValueError(f"variable '{scope[:-1]}' is made in a branch or a loop; give a callable as its value")
            if not initial.shape.is_fully_defined():
                raise ValueError(f"variable '{scope[:-1]}' needs a fixed shape, but its value has {initial.shape}")
            graph = get_default_graph()
            attrs = {"dtype": initial.dtype, "shape": initial.shape, "container": "", "shared_name": ""}
            node = graph.create_op("VariableV2", (), attrs, scope, [(initial.dtype, initial.shape)])
            self._bind(node.outputs[0], state.assign(node.outputs[0], _await_initializers(initial)).op)
            keys = [GraphKeys.GLOBAL_VARIABLES] if collections is None else list(collections)
            graph.add_to_collections(keys + [GraphKeys.TRAINABLE_VARIABLES] * self.trainable, self)

    @contextlib.contextmanager
    def _leave_functions(self, initial_value: Any) -> Iterator[Any]:
        """An `init_scope` that gives the initial value as it is known there."""
        value = get_default_graph()._root._admit_variable(initial_value)
        with init_scope():
            yield value

    def _bind(self, tensor: Tensor, initializer: Operation) -> None:
        self._tensor = tensor
        self.initializer = initializer
        self.initial_value = initializer.inputs[1]
        self.op = tensor.op
        self.graph = tensor.graph
        self.name = tensor.name
        self.device = tensor.device
        self.dtype = tensor.dtype
        self.shape = tensor.shape
        self.graph._state.setdefault("variables", {})[tensor] = self

    @classmethod
    def _from_nodes(cls, tensor: Tensor, initializer: Operation, trainable: bool) -> Variable:
        """The variable of nodes that were imported."""
        variable = object.__new__(cls)
        variable.trainable = trainable
        variable.constraint = None
        variable._bind(tensor, initializer)
        return variable

    def _as_tensor(self) -> Tensor:
        return self._tensor

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        self.shape.assert_is_compatible_with(shape)

    def value(self) -> Tensor:
        return self._tensor

    def read_value(self) -> Tensor:
        """The value after the current control dependencies, which later updates do not change."""
        return apply("Identity", [self], "read")

    def initialized_value(self) -> Tensor:
        """The value, or the initial one if there is none yet. It is for initializing other variables."""

        def read() -> Tensor:
            get_default_graph()._note_reference(self._tensor)
            return self.read_value()

        with self.graph.as_default(), init_scope():
            return control_flow.cond(state.is_variable_initialized(self), read, lambda: self.initial_value)  # type: ignore[no-any-return]

    def assign(self, value: TensorLike, use_locking: bool = False, name: str | None = None) -> Tensor:
        return state.assign(self, value, use_locking=use_locking, name=name)

    def assign_add(self, delta: TensorLike, use_locking: bool = False, name: str | None = None) -> Tensor:
        return state.assign_add(self, delta, use_locking, name)

    def assign_sub(self, delta: TensorLike, use_locking: bool = False, name: str | None = None) -> Tensor:
        return state.assign_sub(self, delta, use_locking, name)

    def scatter_update(self, sparse_delta: Any, use_locking: bool = False, name: str | None = None) -> Tensor:
        return state.scatter_update(self, sparse_delta.indices, sparse_delta.values, use_locking, name)

    def scatter_add(self, sparse_delta: Any, use_locking: bool = False, name: str | None = None) -> Tensor:
        return state.scatter_add(self, sparse_delta.indices, sparse_delta.values, use_locking, name)

    def scatter_sub(self, sparse_delta: Any, use_locking: bool = False, name: str | None = None) -> Tensor:
        return state.scatter_sub(self, sparse_delta.indices, sparse_delta.values, use_locking, name)

    def scatter_nd_update(self, indices: TensorLike, updates: TensorLike, name: str | None = None) -> Tensor:
        return state.scatter_nd_update(self, indices, updates, name=name)

    def scatter_nd_add(self, indices: TensorLike, updates: TensorLike, name: str | None = None) -> Tensor:
        return state.scatter_nd_add(self, indices, updates, name=name)

    def scatter_nd_sub(self, indices: TensorLike, updates: TensorLike, name: str | None = None) -> Tensor:
        return state.scatter_nd_sub(self, indices, updates, name=name)

    def eval(self, session: Session | None = None) -> Any:
        return self._tensor.eval(session=session)

    def load(self, value: Any, session: Session | None = None) -> None:
        """Sets the value without adding a node or compiling."""
        if self.shape != np.shape(value):
            raise ValueError(f"cannot load a value of shape {np.shape(value)} into {self!r}")
        session = defaults.choose_session(session, self.graph)
        session._check_is_open()
        session._native.write_variable(self.graph._native, self.op._id, self.dtype.name, value)

    def __repr__(self) -> str:
        return f"<tf.Variable '{self.name}' shape={self.shape} dtype={self.dtype.name}>"


def _await_initializers(value: Tensor) -> Tensor:
    """A copy of what computes `value` that reads each variable's `initialized_value`, so one run can set them all."""
    variables = value.graph._state.get("variables", {})
    copies: dict[Operation, list[Tensor]] = value.graph._state.setdefault("initializer copies", {})
    pending = [value.op]
    while pending:
        operation = pending.pop()
        if operation in copies:
            continue
        if operation.outputs[0] in variables:
            copies[operation] = [variables[operation.outputs[0]].initialized_value()]
            continue
        # These need the variable itself, and an imported loop has a cycle.
        is_kept = operation.type.startswith(("Assign", "Scatter", "IsVariable", "Merge", "RefMerge"))
        inputs = () if is_kept else operation.inputs
        if waiting := [tensor.op for tensor in inputs if tensor.op not in copies]:
            pending += [operation, *waiting]
            continue
        replaced = [copies[tensor.op][tensor.value_index] for tensor in inputs]
        copies[operation] = operation.outputs
        if any(new is not old for new, old in zip(replaced, inputs, strict=True)):
            results = [(output.dtype, output.shape) for output in operation.outputs]
            attrs = operation._attributes()
            copy = value.graph.create_op(operation.type, replaced, attrs, None, results, operation.control_inputs)
            copies[operation] = copy.outputs
    return copies[value.op][value.value_index]


def global_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def model_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.MODEL_VARIABLES, scope)


def moving_average_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, scope)


def variables_initializer(var_list: Iterable[Variable], name: str = "init") -> Operation:
    return control_flow.group(*(variable.initializer for variable in var_list if not variable._is_eager), name=name)


def global_variables_initializer() -> Operation:
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation:
    return variables_initializer(local_variables())


all_variables = global_variables
initialize_all_variables = global_variables_initializer
initialize_local_variables = local_variables_initializer
initialize_variables = variables_initializer
