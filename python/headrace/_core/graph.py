"""A graph under construction, with its scopes and collections."""

from __future__ import annotations

import contextlib
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import _headrace
from headrace._core import attributes, defaults, devices, dtypes, messages
from headrace._core.dtypes import DType
from headrace._core.shapes import TensorShape
from headrace._core.tensor import Operand, Operation, Tensor

if TYPE_CHECKING:
    from headrace._core.program_order import ProgramOrder

_PACKAGE = str(Path(__file__).parents[1]) + "/"
_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\\/>-]*")
_INNER_NAME = re.compile(r"[A-Za-z0-9_.\\/>-]*")


class GraphKeys:
    GLOBAL_VARIABLES = VARIABLES = "variables"
    LOCAL_VARIABLES = "local_variables"
    METRIC_VARIABLES = "metric_variables"
    MODEL_VARIABLES = "model_variables"
    TRAINABLE_VARIABLES = "trainable_variables"
    MOVING_AVERAGE_VARIABLES = "moving_average_variables"
    REGULARIZATION_LOSSES = "regularization_losses"
    LOSSES = "losses"
    UPDATE_OPS = "update_ops"
    SUMMARIES = "summaries"
    SAVERS = "savers"
    GLOBAL_STEP = "global_step"
    TRAIN_OP = "train_op"
    INIT_OP = "init_op"
    WEIGHTS = "weights"
    BIASES = "biases"
    ACTIVATIONS = "activations"


class _Scopes(threading.local):
    """What the enclosing `with` blocks of one thread say about new nodes."""

    name = ""
    device = ""
    # The functions that choose devices, from the innermost, each with the device that was named around it.
    device_functions: tuple[tuple[Callable[[Operation], Any], str], ...] = ()
    after: tuple[Operation, ...] = ()
    variable_scope: Any = None
    gradient_rules: Mapping[str, str] = MappingProxyType({})


def _find_caller() -> tuple[str, int] | None:
    frame: Any = sys._getframe(2)
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else None


def as_operation(value: Any) -> Operation:
    operation = value if isinstance(value, Operation) else getattr(value, "op", None)
    if not isinstance(operation, Operation):
        raise TypeError(f"expected an operation or a tensor, got {value!r}")
    return operation


def as_operations(values: Iterable[Any]) -> list[Operation]:
    """Leaves out what has already run. In a `tf.function`, None may stand for that."""
    may_be_none = bool(defaults.stacks.graphs) and defaults.stacks.graphs[-1]._order is not None
    return [as_operation(x) for x in values if not (may_be_none if x is None else getattr(x, "_is_eager", False))]


class Graph:
    """Nodes are only ever added, so a session that is open sees them too."""

    building_function = False
    # An eager graph runs each op at once, and keeps no nodes.
    is_eager = False
    # Only in a `tf.function` do stateful nodes wait for each other.
    _order: ProgramOrder | None = None
    # The copies to read for the tensors of a `tf.function`, while one of its gradient rules runs.
    _stand_ins: Mapping[Tensor, Tensor] = MappingProxyType({})

    def __init__(self, *, _native: _headrace.Graph | None = None) -> None:
        self._native = _headrace.Graph() if _native is None else _native
        self._operations: list[Operation] = []
        self._lock = threading.RLock()
        self._scopes = _Scopes()
        self._collections: dict[Any, list[Any]] = {}
        # What other modules keep for this graph and its functions, each under a key of its own.
        self._state: dict[str, Any] = {}
        self._root = self
        # Where variables are made. For a `tf.function`, that is where it was called.
        self._outside = self
        self.finalized = False
        self.seed: int | None = None

    def as_default(self) -> AbstractContextManager[Graph]:
        return defaults.pushed(defaults.stacks.graphs, self)

    def finalize(self) -> None:
        self.finalized = True

    def _check_is_open(self) -> None:
        if self._root.finalized:
            raise RuntimeError("the graph is finalized, so it cannot be changed")

    @property
    def version(self) -> int:
        return len(self._operations)

    def as_graph_def(self, *, add_shapes: bool = False) -> Any:
        graph_def = messages.message_class("Graph").FromString(self._native.serialize())
        for node, operation in zip(graph_def.node, self._operations, strict=True) if add_shapes else ():
            shapes = node.attr["_output_shapes"].list.shape
            del shapes[:]
            shapes.extend(messages.shape_message(output.shape) for output in operation.outputs)
        return graph_def

    def as_dot(self) -> str:
        """The graph in Graphviz's language, as `headrace-translate --export-dot` draws it."""
        with self._lock:
            return self._native.draw(False)

    def _repr_svg_(self) -> str:
        """What a notebook shows."""
        with self._lock:
            return self._native.draw(True)

    # Adding nodes

    def create_op(
        self,
        op_type: str,
        inputs: Sequence[Tensor] = (),
        attrs: Mapping[str, Any] | None = None,
        name: str | None = None,
        results: Sequence[tuple[DType, Any]] | None = None,
        after: Iterable[Operation] = (),
    ) -> Operation:
        """Adds one node within the current scopes. A name that ends in "/" is taken as it is.

        The op library checks the node and infers its outputs, unless `results` states the type and
        shape of each. Ops on variables, lists and functions need that.
        """
        self._check_is_open()
        scopes = self._scopes
        name = name or op_type
        inputs = [self._adopt(tensor) for tensor in inputs]
        if self._order:
            inputs, after = self._order.arrange(op_type, inputs, attrs or {}, after)
        tensors = [tensor._id for tensor in inputs]
        controls = [operation._id for operation in dict.fromkeys((*after, *scopes.after)) if self._awaits(operation)]
        encoded = {key: attributes.encode(value) for key, value in (attrs or {}).items() if value is not None}
        if rule := self._root._scopes.gradient_rules.get(op_type):
            encoded["_gradient_op_type"] = rule.encode()
        stated = None if results is None else [(dtype.name, TensorShape(shape).sizes) for dtype, shape in results]
        with self._lock:
            name = name[:-1] if name.endswith("/") else self.unique_name(name)
            if not _NAME.fullmatch(name):
                raise ValueError(f"'{name}' is not a valid name for a node")
            position = self._native.add_node(op_type, name, tensors, controls, encoded, scopes.device, stated)
            self._wrap_new_nodes()
        operation = self._operations[position]
        operation._is_inferred = results is None
        if scopes.device_functions:
            self._apply_devices(operation)
        if self._order:
            self._order.note(operation, inputs, attrs or {})
        return operation

    def _apply_devices(self, operation: Operation) -> None:
        """An inner scope comes first, and each outer one sees what it has chosen."""
        scopes = self._scopes
        operation._set_device(devices.merge(scopes.device, operation.device))
        for function, outer in scopes.device_functions:
            operation._set_device(devices.merge(outer, devices.to_name(function(operation))))

    def _add_source(self, op_type: str, name: str, attrs: dict[str, Any], results: Any = None) -> Tensor:
        with self.control_dependencies(None), self.name_scope(None):
            return self.create_op(op_type, (), attrs, name, results).outputs[0]

    def _add_constant(self, array: NDArray[Any], name: str = "Const") -> Tensor:
        return self._add_source("Const", name, {"value": array, "dtype": dtypes.as_dtype(array.dtype)})

    def _wrap_new_nodes(self) -> None:
        """Must follow each native call that adds nodes, under the lock."""
        caller = _find_caller()
        for position in range(len(self._operations), len(self._native)):
            self._operations.append(Operation(self, position, caller))

    def _adopt(self, tensor: Tensor) -> Tensor:
        """The tensor of this graph that a new node reads for `tensor`."""
        if tensor._is_eager:
            return self._add_constant(np.asarray(tensor))
        if tensor.graph is self:
            return tensor
        if tensor in self._stand_ins:
            return self._adopt(self._stand_ins[tensor])
        tensor.graph._root._check_is_in_scope(tensor)
        raise ValueError(_describe_stranger(tensor.name, tensor.graph))

    def _check_is_in_scope(self, tensor: Tensor) -> None:
        """Raises if `tensor`, of this graph, has outlived the `tf.function` that made it."""

    def _awaits(self, operation: Operation) -> bool:
        """Whether a new node that must follow `operation` needs a control edge from it."""
        if operation.graph is not self:
            raise ValueError(_describe_stranger(operation.name, operation.graph))
        return True

    def _find_variable(self, tensor: Tensor) -> Tensor | None:
        """The variable of the outermost graph that `tensor`, of this graph, is or stands for."""
        return tensor if tensor.op.type in ("VariableV2", "Variable") else None

    def _note_reference(self, variable: Tensor) -> None:
        """Records that a node needs `variable` itself, not just its value."""

    def _declare(self, variable: Any) -> Tensor:
        """This graph's node for an eager variable."""
        raise RuntimeError(
            f"variable '{variable.name}' was made eagerly, so only a tf.function can use it in a graph; "
            "call tf.compat.v1.disable_eager_execution() first, or make it inside the graph"
        )

    def _admit_variable(self, initial_value: Any) -> Any:
        """Called before a variable is made. Returns its initial value as `_outside` can use it."""
        return initial_value

    def _set_seed(self, seed: int | None) -> None:
        self.seed = seed

    def _convert(self, function: Any) -> Any:
        """`function` as AutoGraph rewrites it, if this graph is being traced with that."""
        return function

    # Scopes

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        return self._native.unique_name(self._scopes.name + name, mark_as_used)

    def get_name_scope(self) -> str:
        return self._scopes.name[:-1]

    @contextlib.contextmanager
    def _scoped(self, key: str, value: Any) -> Iterator[Any]:
        before = getattr(self._scopes, key)
        setattr(self._scopes, key, value)
        try:
            yield value
        finally:
            setattr(self._scopes, key, before)

    def name_scope(self, name: str | None) -> AbstractContextManager[str]:
        """Gives a scope that ends in "/", which can be entered again or be a node's name."""
        if name and not (_INNER_NAME if self._scopes.name else _NAME).fullmatch(name):
            raise ValueError(f"'{name}' is not a valid name for a scope")
        return self._scoped("name", name or "" if not name or name.endswith("/") else self.unique_name(name) + "/")

    def control_dependencies(self, control_inputs: Iterable[Any] | None) -> AbstractContextManager[Any]:
        """Makes new nodes wait for these too. None makes them wait for nothing."""
        if control_inputs is None:
            return self._scoped("after", ())
        return self._scoped("after", (*self._scopes.after, *as_operations(control_inputs)))

    @contextlib.contextmanager
    def _on_device(self, name: str, functions: Any = ()) -> Iterator[None]:
        with self._scoped("device", name), self._scoped("device_functions", functions):
            yield

    def device(self, device_name: Any) -> AbstractContextManager[Any]:
        """Takes a name, a `DeviceSpec`, a function from an operation to either, or None, which ends the outer ones."""
        scopes = self._scopes
        if device_name is None:
            return self._on_device("")
        if not callable(device_name):
            return self._scoped("device", devices.merge(scopes.device, devices.to_name(device_name)))
        if self.is_eager:
            raise RuntimeError("a function can choose devices only in a graph")
        return self._on_device("", ((device_name, scopes.device), *scopes.device_functions))

    def colocate_with(self, op: Any, ignore_existing: bool = False) -> AbstractContextManager[Any]:
        return self._on_device("" if op is None else as_operation(op).device)

    def gradient_override_map(self, op_type_map: Mapping[str, str]) -> AbstractContextManager[Any]:
        """Gives new nodes of these types the gradients that `RegisterGradient` has under these names."""
        if not all(isinstance(name, str) for pair in op_type_map.items() for name in pair):
            raise TypeError(f"expected a dictionary from names to names, got {op_type_map!r}")
        return self._root._scoped("gradient_rules", {**self._root._scopes.gradient_rules, **op_type_map})

    # Finding nodes

    def _get_tensor(self, native_id: tuple[int, int]) -> Tensor:
        return self._operations[native_id[0]].outputs[native_id[1]]

    def get_operations(self) -> list[Operation]:
        return list(self._operations)

    def as_graph_element(self, obj: Any) -> Tensor | Operation:
        """Accepts a tensor, an operation, a variable, or the name of one."""
        if isinstance(obj, str | bytes):
            name, colon, port = (obj.decode() if isinstance(obj, bytes) else obj).partition(":")
            if colon and not port.isdecimal():
                raise ValueError(f"{obj!r} is not a tensor's name, which is like 'node:0'")
            position = self._native.find_node(name)
            if position is None:
                raise KeyError(f"the graph has no operation named '{name}'")
            operation = self._operations[position]
            if colon and int(port) >= len(operation.outputs):
                raise KeyError(f"{obj!r} does not exist: the operation has {len(operation.outputs)} outputs")
            return operation.outputs[int(port)] if colon else operation
        if not isinstance(obj, Operand | Operation):
            raise TypeError(f"expected a tensor, an operation or the name of one, got {obj!r}")
        if obj._is_eager:
            raise TypeError(f"{obj!r:.100} is eager, so it is in no graph; call tf.compat.v1.disable_eager_execution()")
        element = obj._as_tensor() if isinstance(obj, Operand) else obj
        if element.graph is not self:
            raise ValueError(_describe_stranger(element.name, element.graph))
        return element

    def get_operation_by_name(self, name: str) -> Operation:
        element = self.as_graph_element(name)
        if not isinstance(element, Operation):
            raise ValueError(f"'{name}' names a tensor, not an operation")
        return element

    def get_tensor_by_name(self, name: str) -> Tensor:
        element = self.as_graph_element(name)
        if not isinstance(element, Tensor):
            raise ValueError(f"'{name}' names an operation; its first tensor is '{name}:0'")
        return element

    # Collections

    def add_to_collection(self, name: Any, value: Any) -> None:
        self._check_is_open()
        self.get_collection_ref(name).append(value)

    def add_to_collections(self, names: Any, value: Any) -> None:
        for name in dict.fromkeys([names] if isinstance(names, str) else names):
            self.add_to_collection(name, value)

    def get_collection_ref(self, name: Any) -> list[Any]:
        return self._collections.setdefault(name, [])

    def get_collection(self, name: Any, scope: str | None = None) -> list[Any]:
        """A copy, of only the items whose names start with the regular expression `scope`."""
        items = self._collections.get(name, [])
        return [item for item in items if scope is None or (hasattr(item, "name") and re.match(scope, item.name))]

    def clear_collection(self, name: Any) -> None:
        self._check_is_open()
        self._collections.pop(name, None)

    def get_all_collection_keys(self) -> list[str]:
        return [key for key in self._collections if isinstance(key, str)]

    collections = property(get_all_collection_keys)


def _describe_stranger(name: str, graph: Graph) -> str:
    if graph is not graph._root:
        return f"'{name}' was made inside a branch or a loop, so it cannot be used outside; return it from there"
    return f"'{name}' belongs to another graph"
