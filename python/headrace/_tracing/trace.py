"""The graph that one call of a Python function builds."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from headrace import errors, nest
from headrace._core import dtypes
from headrace._core.building import convert_to_tensor, find_dtype
from headrace._core.graph import Graph
from headrace._core.program_order import ProgramOrder, writes_variables
from headrace._core.scopes import get_default_graph
from headrace._core.tensor import Operation, Reference, Tensor
from headrace._eager.program import add_placeholder
from headrace._eager.tensor import get_array
from headrace._tracing.copying import copy_node

# An eager tensor of up to this many elements becomes a constant. A larger one is fed in each call.
_MAX_CONSTANT_ELEMENTS = 2**20


class Trace(Graph):
    """It captures whatever it reads from outside: eager tensors, variables, and the tensors of other graphs."""

    building_function = True

    def __init__(self, name: str, convert: Callable[[Any], Any] | None = None, may_make_variables: bool = True) -> None:
        super().__init__()
        caller = get_default_graph()
        self.name = name
        self._outside = caller._outside
        self._scopes.device = caller._scopes.device
        self._order = ProgramOrder(self)
        self._converter = convert
        # From each captured value to the node that stands for it: a constant, a placeholder or a variable.
        self.captures: dict[Reference, Tensor] = {}
        self.written: set[Tensor] = set()
        self.max_constant_elements: float = _MAX_CONSTANT_ELEMENTS
        self.may_make_variables, self.has_made_variables = may_make_variables, False
        # The eager values of its tensors, and those in `_outside`, as far as initial values have needed them.
        self.lifted: dict[Tensor, Tensor] = {}
        self._depth = 0

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        self._depth += 1
        try:
            with self.as_default():
                yield
        finally:
            self._depth -= 1

    def take_effects(self) -> list[Operation]:
        """What a call must run besides the results. Later nodes do not wait for it."""
        last = self._order and self._order.last_effect
        self._order = ProgramOrder(self)
        return [last] if last else []

    def _refuse(self, subject: str) -> TypeError:
        return TypeError(f"{subject} was made inside tf.function '{self.name}', so it has no value outside; return it")

    def _check_is_open(self) -> None:
        if not self._depth:
            raise self._refuse("an operand")

    def _check_is_in_scope(self, tensor: Tensor) -> None:
        if not self._depth:
            raise self._refuse(f"tensor '{tensor.name}'")

    def _adopt(self, tensor: Tensor) -> Tensor:
        if not tensor._is_eager and (tensor.graph._root is self or tensor in self._stand_ins):
            return super()._adopt(tensor)
        if tensor.ref() not in self.captures:
            self.captures[tensor.ref()] = self._capture(tensor)
        return self.captures[tensor.ref()]

    def _capture(self, tensor: Tensor) -> Tensor:
        if tensor._is_eager:
            if get_array(tensor).size <= self.max_constant_elements or tensor.dtype is dtypes.string:
                return self._add_constant(get_array(tensor), "captured")
            return add_placeholder(self, "captured", tensor.dtype, tensor.shape)
        tensor.graph._root._check_is_in_scope(tensor)
        if tensor.op.type != "VariableV2":
            return add_placeholder(self, "captured", tensor.dtype, tensor.shape)
        attrs = tensor.op._attributes()
        attrs["shared_name"] = attrs.get("shared_name") or tensor.op.name
        node = self._add_source("VariableV2", tensor.op.name, attrs, [(tensor.dtype, tensor.shape)])
        if (variable := tensor.graph._state.get("variables", {}).get(tensor)) is not None:
            self._state.setdefault("variables", {})[node] = variable
        return node

    def _declare(self, variable: Any) -> Tensor:
        if variable.ref() not in self.captures:
            node = self.captures[variable.ref()] = variable._storage.declare(self)
            self._state.setdefault("variables", {})[node] = variable
        return self.captures[variable.ref()]

    def _note_reference(self, variable: Tensor) -> None:
        self.written.add(variable)

    def _convert(self, function: Any) -> Any:
        return self._converter(function) if self._converter else function

    def _admit_variable(self, initial_value: Any) -> Any:
        if not self.may_make_variables:
            raise ValueError(
                f"tf.function '{self.name}' makes a variable each time that it runs, but may do so only in its "
                "first call; make the variable outside, or keep it for the later calls"
            )
        self.has_made_variables = True
        if find_dtype(initial_value) is None:
            return initial_value
        return nest.map_structure(lambda x: self._lift(x) if isinstance(x, Tensor) else x, initial_value)

    def _lift(self, tensor: Tensor) -> Tensor:
        """Computes `tensor` again in `_outside`, one node at a time."""
        if tensor._is_eager or tensor.graph._root is not self:
            return tensor
        known = self.lifted | {node: value.deref() for value, node in self.captures.items()}
        pending = [tensor]
        with self._outside.as_default():
            while pending:
                node = pending[-1].op
                if pending[-1] in known:
                    pending.pop()
                elif node.type in ("Placeholder", "_Arg", "If", "While", "PyFunc") or writes_variables(node.type):
                    message = f"a variable's initial value cannot depend on node '{node.name}' ({node.type})"
                    raise errors.UnimplementedError(None, node, f"{message} of tf.function '{self.name}'")
                elif waiting := [x for x in node.inputs if x not in known]:
                    pending += waiting
                else:
                    copy = copy_node(node, self._outside, [convert_to_tensor(known[x]) for x in node.inputs])
                    for values in known, self.lifted:
                        values.update(zip(node.outputs, copy.outputs, strict=True))
        return known[tensor]
