"""Tensors and operations: Python's handles on the edges and nodes of a native graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from headrace import _ops
from headrace._core import attributes, behavior, defaults, dtypes, messages
from headrace._core.dtypes import DType
from headrace._core.shapes import TensorShape
from headrace.errors import OperatorNotAllowedInGraphError

if TYPE_CHECKING:
    from headrace._core.graph import Graph
    from headrace._core.session import Session

Operator = Callable[["Operand", Any], "Tensor"]


def _operators(function: str, name: str) -> tuple[Operator, Operator]:
    def forward(self: Operand, other: Any) -> Tensor:
        return getattr(_ops.elementwise, function)(self, other, name=name)  # type: ignore[no-any-return]

    def reflected(self: Operand, other: Any) -> Tensor:
        return getattr(_ops.elementwise, function)(other, self, name=name)  # type: ignore[no-any-return]

    return forward, reflected


class Reference:
    """A key for a dictionary or a set, since `==` on tensors and variables may compare their elements."""

    __slots__ = ("_target",)

    def __init__(self, target: Operand) -> None:
        self._target = target

    def deref(self) -> Any:
        return self._target

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and other._target is self._target

    def __hash__(self) -> int:
        return id(self._target)

    def __repr__(self) -> str:
        return f"<Reference wrapping {self._target!r}>"


class Operand:
    """Whatever stands for a tensor, as a variable does. A subclass defines `_as_tensor`."""

    __slots__ = ()
    # Makes NumPy leave `array + tensor` to the tensor.
    __array_priority__ = 100
    # An eager operand holds its own value, and has no `graph`.
    _is_eager = False
    dtype: DType
    graph: Graph

    def _as_tensor(self) -> Tensor:
        raise NotImplementedError

    def _as_reference(self) -> Tensor:
        """What an op that updates this takes as its input."""
        return self._as_tensor()

    def ref(self) -> Reference:
        return Reference(self)

    __add__, __radd__ = _operators("add", "add")
    __sub__, __rsub__ = _operators("subtract", "sub")
    __mul__, __rmul__ = _operators("multiply", "mul")
    __truediv__, __rtruediv__ = _operators("truediv", "truediv")
    __floordiv__, __rfloordiv__ = _operators("floordiv", "floordiv")
    __mod__, __rmod__ = _operators("floormod", "mod")
    __pow__, __rpow__ = _operators("pow", "pow")
    __and__, __rand__ = _operators("logical_and", "and")
    __or__, __ror__ = _operators("logical_or", "or")
    __xor__, __rxor__ = _operators("logical_xor", "xor")
    __lt__ = _operators("less", "Less")[0]
    __le__ = _operators("less_equal", "LessEqual")[0]
    __gt__ = _operators("greater", "Greater")[0]
    __ge__ = _operators("greater_equal", "GreaterEqual")[0]

    def __matmul__(self, other: Any) -> Tensor:
        return _ops.linalg.matmul(self, other, name="matmul")

    def __rmatmul__(self, other: Any) -> Tensor:
        return _ops.linalg.matmul(other, self, name="matmul")

    def __neg__(self) -> Tensor:
        return _ops.elementwise.negative(self)

    def __abs__(self) -> Tensor:
        return _ops.elementwise.abs(self)

    def __invert__(self) -> Tensor:
        return _ops.elementwise.logical_not(self)

    def __getitem__(self, key: Any) -> Tensor:
        return _ops.indexing.subscript(self._as_tensor(), key)

    def __iter__(self) -> Iterator[Tensor]:
        sizes = self._as_tensor().shape.sizes
        if not sizes or sizes[0] is None:
            raise OperatorNotAllowedInGraphError(f"cannot iterate over {self}: its length is not known; use tf.map_fn")
        return (self[i] for i in range(sizes[0]))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        raise TypeError(f"{self} has no value until a session runs it, so it is not an array")


class Tensor(Operand):
    """An output of an operation."""

    __slots__ = ("__dict__", "__weakref__", "_id", "dtype", "graph", "op", "value_index")

    def __init__(self, op: Operation, value_index: int, dtype: DType) -> None:
        self.op = op
        self.graph = op.graph
        self.value_index = value_index
        self.dtype = dtype
        self._id = (op._id, value_index)

    def _as_tensor(self) -> Tensor:
        return self

    @property
    def name(self) -> str:
        return f"{self.op.name}:{self.value_index}"

    @property
    def device(self) -> str:
        return self.op.device

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.graph._native.shape(self._id))

    @property
    def ndim(self) -> int | None:
        return self.shape.rank

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        """States more about the shape than could be inferred. Only nodes made later learn of it."""
        sizes = TensorShape(shape).sizes
        if sizes is not None:
            self.graph._native.refine_shape(self._id, sizes)

    def _static_value(self) -> NDArray[Any] | None:
        return self.graph._native.constant(self._id)

    def consumers(self) -> list[Operation]:
        return [self.graph._operations[node] for node in self.graph._native.consumers(self._id)]

    def eval(self, feed_dict: Any = None, session: Session | None = None) -> Any:
        return defaults.choose_session(session, self.graph).run(self, feed_dict)

    def _describe(self, separator: str) -> str:
        return (f"shape={self.shape}{separator}" if self.shape else "") + f"dtype={self.dtype.name}"

    def __str__(self) -> str:
        device = f", device={self.device}" if self.device else ""
        return f'Tensor("{self.name}", {self._describe(", ")}{device})'

    def __repr__(self) -> str:
        return f"<tf.Tensor '{self.name}' shape={self.shape} dtype={self.dtype.name}>"

    def __bool__(self) -> bool:
        raise OperatorNotAllowedInGraphError(
            f"{self} is not a Python bool: it has no value until its graph runs. "
            "Use tf.cond, a tf.function with AutoGraph, or `is not None`."
        )

    def _compares_elements(self) -> bool:
        return behavior.tensor_equality and self.graph._root.building_function

    def __eq__(self, other: object) -> Any:
        return _ops.elementwise.compare(self, other, True) if self._compares_elements() else NotImplemented

    def __ne__(self, other: object) -> Any:
        return _ops.elementwise.compare(self, other, False) if self._compares_elements() else NotImplemented

    __hash__ = object.__hash__


class Operation:
    """A node. Graphs make these; see `Graph.create_op`."""

    _is_eager = False
    # Whether the op library found the outputs' types and shapes.
    _is_inferred = False

    def __init__(self, graph: Graph, position: int, defined_at: tuple[str, int] | None) -> None:
        self.graph = graph
        self._id = position
        # The user's file and line.
        self.defined_at = defined_at
        self.name, self.type, self.device, types = graph._native.describe_node(position)
        self.outputs = [Tensor(self, index, dtypes.by_name(name)) for index, name in enumerate(types)]

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(map(self.graph._get_tensor, self.graph._native.edges(self._id)[0]))

    @property
    def control_inputs(self) -> list[Operation]:
        return [self.graph._operations[node] for node in self.graph._native.edges(self._id)[1]]

    @property
    def node_def(self) -> Any:
        """A NodeDef with its name, op, inputs and device. `get_attr` gives the attributes."""
        edges = [x.name.removesuffix(":0") for x in self.inputs] + [f"^{x.name}" for x in self.control_inputs]
        return messages.message_class("Node")(name=self.name, op=self.type, input=edges, device=self.device)

    def _set_device(self, device: str) -> None:
        with self.graph._lock:
            self.graph._native.set_device(self._id, device)
        self.device = device

    def values(self) -> tuple[Tensor, ...]:
        return tuple(self.outputs)

    def get_attr(self, name: str) -> Any:
        value = self.graph._native.attribute(self._id, name)
        if value is None:
            raise ValueError(f"operation '{self.name}' has no attribute '{name}'")
        return attributes.decode(value)

    def _attributes(self) -> dict[str, Any]:
        return {name: self.get_attr(name) for name in self.graph._native.attribute_names(self._id)}

    def run(self, feed_dict: Any = None, session: Session | None = None) -> None:
        defaults.choose_session(session, self.graph).run(self, feed_dict)

    def __repr__(self) -> str:
        return f"<tf.Operation '{self.name}' type={self.type}>"


def is_tensor(x: object) -> bool:
    return isinstance(x, Operand)


def get_static_value(tensor: Any) -> Any:
    """The tensor's value if it is known without a run, or else None."""
    if not isinstance(tensor, Operand):
        return np.asarray(tensor)
    value = tensor._as_tensor()._static_value()
    return None if value is None else value[()]
