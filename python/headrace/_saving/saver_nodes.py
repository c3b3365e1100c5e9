"""A saver's nodes. Headrace never runs them: they say in a meta graph which key belongs to which variable."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace._core import dtypes, messages
from headrace._core.building import constant
from headrace._core.graph import Graph
from headrace._core.graph_def import VARIABLE_OPS
from headrace._core.scopes import init_scope, name_scope
from headrace._core.shapes import TensorShape
from headrace._core.tensor import Operation, Tensor, get_static_value


class Slot(NamedTuple):
    """A variable's node, and where a checkpoint has its value. `part` is empty unless that is a slice."""

    node: Operation
    key: str
    part: str = ""

    @property
    def dtype(self) -> dtypes.DType:
        return dtypes.as_dtype(self.node.get_attr("dtype"))

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.node.get_attr("shape"))


def add_nodes(slots: Sequence[Slot], name: str | None, filename: str) -> Any:
    """Returns the SaverDef that names them."""
    with name_scope(name, "save", [slot.node for slot in slots]), init_scope():
        path = constant(filename)
        graph = path.graph
        types = [slot.dtype for slot in slots]
        keys = constant([slot.key for slot in slots], name="tensor_names")
        parts = constant([slot.part for slot in slots], name="shape_and_slices")

        def add(op_type: str, inputs: list[Tensor], results: Any, **attrs: Any) -> Operation:
            return graph.create_op(op_type, inputs, attrs, None, results)

        restore = add("RestoreV2", [path, keys, parts], [(slot.dtype, slot.shape) for slot in slots], dtypes=types)
        values, assignments = [], []
        for slot, saved in zip(slots, restore.outputs, strict=True):
            variable, result = slot.node.outputs[0], [(slot.dtype, slot.shape)]
            if slot.node.type == "VarHandleOp":
                values += add("ReadVariableOp", [variable], result, dtype=slot.dtype).outputs
                assignments.append(add("AssignVariableOp", [variable, saved], [], dtype=slot.dtype))
            else:
                values.append(variable)
                assignments.append(add("Assign", [variable, saved], result, T=slot.dtype))
        save = add("SaveV2", [path, keys, parts, *values], [], dtypes=types)
        saved_path = graph.create_op(
            "Identity", [path], {"T": dtypes.string}, "control_dependency", [(dtypes.string, [])], [save]
        )
        return messages.message_class("SaverDef")(
            filename_tensor_name=path.name,
            save_tensor_name=saved_path.outputs[0].name,
            restore_op_name=graph.create_op("NoOp", (), None, "restore_all", [], assignments).name,
        )


def _find_source(tensor: Tensor) -> Tensor:
    while tensor.op.type in ("Identity", "Reshape"):
        tensor = tensor.op.inputs[0]
    return tensor


def find_slots(graph: Graph, saver_def: Any) -> list[Slot]:
    """Follows a restore op, ours or TensorFlow's, back to the keys that it reads."""
    slots = []
    pending = [graph.get_operation_by_name(saver_def.restore_op_name)]
    strings: dict[Operation, list[Any]] = {}
    while pending:
        node = pending.pop()
        if node.type == "NoOp":
            pending += node.control_inputs
            continue
        sources = [_find_source(tensor) for tensor in node.inputs] if node.type.startswith("Assign") else []
        if len(sources) != 2 or sources[0].op.type not in VARIABLE_OPS or "Restore" not in sources[1].op.type:
            raise ValueError(f"the saver's node '{node.name}' ({node.type}) does not just assign a saved value")
        variable, saved = sources
        if saved.op not in strings:
            strings[saved.op] = [np.ravel(get_static_value(tensor)) for tensor in saved.op.inputs[1:]]
        slots.append(Slot(variable.op, *(items[saved.value_index].decode() for items in strings[saved.op])))
    return slots
