"""The body of a branch or a loop, as a function of the graph's library."""

from collections.abc import Sequence
from typing import Any

from headrace._core import attributes
from headrace._core.attributes import FunctionName
from headrace._core.dtypes import DType
from headrace._core.graph import Graph
from headrace._core.program_order import ProgramOrder
from headrace._core.tensor import Operation, Tensor

# Constants up to this size are copied into a function, where they can decide shapes. Floats are
# not, since a gradient may have to reach them.
_MAX_COPIED_ELEMENTS = 128


class FunctionGraph(Graph):
    """A graph whose nodes may use the tensors of the graphs around it.

    Those become extra arguments. Outer operations that its nodes wait for become control inputs of
    the node that calls it. It shares its collections and variables with the outermost graph.
    """

    building_function = True

    def __init__(self, name: str, outer: Graph) -> None:
        super().__init__(_native=outer._native.add_function(name))
        self.outer = outer
        self.name = FunctionName(self._native.name)
        self.arguments: list[Tensor] = []
        self.outputs: list[Tensor] = []
        # From a tensor of `outer` to the argument that stands for it.
        self.captures: dict[Tensor, Tensor] = {}
        self.outer_controls: dict[Operation, None] = {}
        self._constants: dict[Tensor, Tensor] = {}
        self._referenced: set[Tensor] = set()
        # From an argument to the variable of the outermost graph that it stands for.
        self._variables: dict[Tensor, Tensor] = {}
        self.has_effects = False
        self._order = outer._order and ProgramOrder(self)
        self._root = outer._root
        self._outside = outer._outside
        self._collections = outer._collections
        self._state = outer._state
        self._scopes.name = outer._scopes.name
        self._scopes.device, self._scopes.device_functions = outer._scopes.device, outer._scopes.device_functions
        self._state.setdefault("functions", {})[self.name] = self

    def add_argument(self, dtype: DType, shape: Any) -> Tensor:
        attrs = {"T": dtype, "index": len(self.arguments)}
        self.arguments.append(self._add_source("_Arg", "argument", attrs, [(dtype, shape)]))
        return self.arguments[-1]

    def _adopt(self, tensor: Tensor) -> Tensor:
        if not tensor._is_eager and tensor.graph is self:
            return tensor
        if not tensor._is_eager and tensor in self._root._stand_ins:
            return self._adopt(self._root._stand_ins[tensor])
        tensor = self.outer._adopt(tensor)
        if (known := self._constants.get(tensor)) is not None:
            return known
        count = tensor.shape.num_elements()
        is_plain = tensor.op.type == "Const" and not tensor.op.control_inputs and not tensor.dtype.is_floating
        if is_plain and count is not None and count <= _MAX_COPIED_ELEMENTS:
            return self._constants.setdefault(tensor, self._add_source("Const", "constant", tensor.op._attributes()))
        return self._capture(tensor)

    def _capture(self, tensor: Tensor) -> Tensor:
        if tensor not in self.captures:
            self.captures[tensor] = self._add_source("_Arg", "captured", {}, [(tensor.dtype, tensor.shape)])
            if (variable := find_variable(tensor)) is not None:
                self._variables[self.captures[tensor]] = variable
        return self.captures[tensor]

    def _awaits(self, operation: Operation) -> bool:
        if operation.graph is not self and self.outer._awaits(operation):
            self.outer_controls[operation] = None
        return operation.graph is self

    def _find_variable(self, tensor: Tensor) -> Tensor | None:
        return self._variables.get(tensor)

    def _note_reference(self, variable: Tensor) -> None:
        found = find_variable(variable)
        if found is None:
            raise ValueError(f"inside a branch or a loop, only a variable itself can be updated, not {variable}")
        self._referenced.add(found)
        self.outer._note_reference(found)

    def _redefine(self, tensor: Tensor, op_type: str, attrs: dict[str, Any]) -> None:
        self._native.redefine(tensor.op._id, op_type, {key: attributes.encode(value) for key, value in attrs.items()})
        tensor.op.type = op_type

    def set_outputs(self, outputs: Sequence[Tensor]) -> None:
        with self.control_dependencies(None), self.name_scope(None):
            for output in outputs:
                attrs = {"T": output.dtype, "index": len(self.outputs)}
                self.outputs.append(self.create_op("_Retval", [output], attrs, "result", []).inputs[0])

    def keep_effects(self) -> None:
        """Makes a call run the stateful nodes that are in program order, even if no result needs them."""
        if self._order and self._order.last_effect:
            self.has_effects = True
            self.create_op("_ControlRetval", name="effects", results=[], after=[self._order.last_effect])


def find_variable(tensor: Tensor) -> Tensor | None:
    return tensor.graph._find_variable(tensor)


def share_captures(functions: Sequence[FunctionGraph]) -> list[Tensor]:
    """Gives the functions the same extra arguments, and returns the outer tensors to pass for them.

    A variable that none of them changes is passed by value, which keeps them pure. Any other is not
    passed: each function gets a node of its own for it, which the shared name ties to the original.
    """
    referenced = set().union(*(function._referenced for function in functions))
    passed = []
    for tensor in dict.fromkeys(tensor for function in functions for tensor in function.captures):
        variable = find_variable(tensor)
        if variable is None or variable not in referenced:
            passed.append(tensor)
            continue
        attrs = variable.op._attributes()
        attrs["shared_name"] = attrs.get("shared_name") or variable.op.name
        attrs.setdefault("_variable_device", variable.op.device)
        for function in functions:
            if tensor in function.captures:
                function._redefine(function.captures[tensor], "VariableV2", attrs)
    for function in functions:
        for tensor in passed:
            argument = function._capture(tensor)
            function._redefine(argument, "_Arg", {"T": tensor.dtype, "index": len(function.arguments)})
            function.arguments.append(argument)
    return passed
