"""Variables that hold their values."""

from __future__ import annotations

import functools
import re
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace._core import dtypes
from headrace._core.building import TensorLike, convert_to_tensor
from headrace._core.graph import GraphKeys
from headrace._core.scopes import executing_eagerly, get_default_graph
from headrace._core.tensor import Tensor
from headrace._eager import recording, runtime
from headrace._eager.tensor import EagerTensor, HasValue, get_array
from headrace._ops import arrays, elementwise, indexing, state
from headrace._variables.variables import Variable

# Each gives values to the variables that a checkpoint was waiting for. They are called at a variable's first use.
pending_restores: weakref.WeakSet[Callable[[], None]] = weakref.WeakSet()


class EagerVariable(HasValue, Variable):
    """Eager ops use its array, and compiled code uses its storage. Each is brought up to date when it is needed."""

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
        graph = get_default_graph()
        self.name = f"{graph._scopes.name}{name or 'Variable'}:0"
        self.trainable = trainable is None or bool(trainable)
        self.constraint = constraint
        with recording.paused(), self._leave_functions(initial_value) as given:
            initial = convert_to_tensor(given() if callable(given) else given, dtype)
        initial.set_shape(shape)
        self.dtype, self.shape, self.device = initial.dtype, initial.shape, initial.device
        self._array: NDArray[Any] | None = get_array(initial)
        self._is_stored = False
        self._is_new = bool(pending_restores)
        self._lock = threading.RLock()
        # Collections would keep every variable alive, so only those that are asked for get this one.
        default = [GraphKeys.GLOBAL_VARIABLES, *[GraphKeys.TRAINABLE_VARIABLES] * self.trainable]
        graph.add_to_collections(collections or (default if graph.building_function else ()), self)

    @functools.cached_property
    def _storage(self) -> runtime.Storage:
        stem = re.sub(r"[^\w./-]", "_", self.name[:-2], flags=re.ASCII).lstrip("_/-") or "Variable"
        storage = runtime.take_storage(stem, self.dtype, tuple(self.shape.as_list()))
        weakref.finalize(self, storage.release)
        return storage

    def _restore_if_new(self) -> None:
        if self._is_new:
            self._is_new = False
            for restore in list(pending_restores):
                restore()

    def _get_array(self) -> NDArray[Any]:
        self._restore_if_new()
        with self._lock:
            if self._array is None:
                self._array = self._storage.read()
            return self._array

    def _set_array(self, array: NDArray[Any]) -> None:
        self._restore_if_new()
        with self._lock:
            self._array, self._is_stored = array, False

    def _store(self) -> None:
        """Must come before compiled code uses the variable."""
        self._restore_if_new()
        with self._lock:
            if not self._is_stored:
                self._storage.write(self._get_array())
                self._is_stored = True

    def _forget_array(self) -> None:
        """Must follow compiled code that may have changed the variable."""
        with self._lock:
            if self._is_stored:
                self._array = None

    def _as_tensor(self) -> Tensor:
        graph = get_default_graph()
        if not graph.is_eager:
            return graph.create_op("Identity", [self._as_reference()], name="ReadVariableOp").outputs[0]
        value = EagerTensor(self._get_array(), self.dtype)
        if recording.active.recorders:
            recording.record_read(self, value)
        return value

    def _as_reference(self) -> Tensor:
        return get_default_graph()._root._declare(self)

    def _check_is_eager(self) -> None:
        if not executing_eagerly():
            raise NotImplementedError(f"variable '{self.name}' has no value while a graph is being built")

    def numpy(self) -> Any:
        self._check_is_eager()
        return super().numpy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        self._check_is_eager()
        return super().__array__(dtype, copy)

    def _get_item(self) -> Any:
        self._check_is_eager()
        return super()._get_item()

    def __bool__(self) -> bool:
        return bool(self._as_tensor())

    def __index__(self) -> int:
        self._check_is_eager()
        return super().__index__()

    def __format__(self, spec: str) -> str:
        return format(self.numpy(), spec) if spec else repr(self)

    def value(self) -> Tensor:
        return self._as_tensor()

    read_value = initialized_value = value

    def _update(self, op: Any, combine: elementwise.Binary | None, value: TensorLike, name: str | None) -> Any:
        if not executing_eagerly():
            op(self, value, name=name)
            return self
        operand = state.to_operand(self, value, self.shape)
        with self._lock, recording.paused():
            self._set_array(get_array(combine(self, operand) if combine else operand))
        return self

    def assign(self, value: TensorLike, use_locking: bool = False, name: str | None = None) -> Any:
        return self._update(state.assign, None, value, name)

    def assign_add(self, delta: TensorLike, use_locking: bool = False, name: str | None = None) -> Any:
        return self._update(state.assign_add, elementwise.add, delta, name)

    def assign_sub(self, delta: TensorLike, use_locking: bool = False, name: str | None = None) -> Any:
        return self._update(state.assign_sub, elementwise.subtract, delta, name)

    def load(self, value: Any, session: Any = None) -> None:
        self.assign(value)

    def eval(self, session: Any = None) -> Any:
        raise NotImplementedError("an eager variable needs no session; use its numpy()")

    def __getitem__(self, key: Any) -> Tensor:
        part = super().__getitem__(key)
        vars(part)["assign"] = functools.partial(self._assign_part, key)
        return part

    def _assign_part(self, key: Any, value: TensorLike) -> Any:
        positions = arrays.reshape(arrays.range(self.shape.num_elements(), dtype=dtypes.int64), self.shape)[key]
        updates = arrays.broadcast_to(state.to_operand(self, value, None), arrays.shape(positions))
        flat = indexing.tensor_scatter_nd_update(
            arrays.reshape(self, [-1]), arrays.reshape(positions, [-1, 1]), arrays.reshape(updates, [-1])
        )
        return self.assign(arrays.reshape(flat, self.shape))

    def __reduce__(self) -> tuple[Any, ...]:
        make = functools.partial(Variable, name=self.name[:-2], constraint=self.constraint)
        return make, (self._get_array(), self.trainable)

    def __repr__(self) -> str:
        value = f", numpy={self._show(True)}" if executing_eagerly() else ""
        return f"<tf.Variable '{self.name}' shape={self.shape} dtype={self.dtype.name}{value}>"


class VariableInput(EagerTensor):
    """A variable itself, as the input of an eager op that updates it."""

    __slots__ = ("variable",)

    def __init__(self, variable: EagerVariable) -> None:
        super().__init__(np.broadcast_to(0, variable.shape.as_list()), variable.dtype)
        self.variable = variable


Variable._eager_class = EagerVariable
