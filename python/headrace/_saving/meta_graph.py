"""MetaGraphDefs: a GraphDef with the graph's collections and its saver."""

import numbers
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import _headrace
from headrace._core import files, messages
from headrace._core.graph import Graph, GraphKeys
from headrace._core.graph_def import VARIABLE_OPS, import_graph_def
from headrace._core.scopes import get_session_graph
from headrace._core.tensor import Operation, Tensor
from headrace._saving.checkpoints import PathLike
from headrace._variables.variables import Variable

__all__ = ["export_meta_graph"]

# These hold VariableDefs. In any other collection a variable is saved as its tensor's name.
_VARIABLE_KEYS = (
    GraphKeys.GLOBAL_VARIABLES,
    GraphKeys.LOCAL_VARIABLES,
    GraphKeys.METRIC_VARIABLES,
    GraphKeys.MODEL_VARIABLES,
    GraphKeys.TRAINABLE_VARIABLES,
    GraphKeys.MOVING_AVERAGE_VARIABLES,
    GraphKeys.GLOBAL_STEP,
)


class _ResourceVariable(Variable):
    """One that TensorFlow made with a handle. New nodes can read it, but only the imported ones can change it."""

    @classmethod
    def _from_handle(cls, handle: Operation, snapshot: Tensor, initializer: Operation, trainable: bool) -> Variable:
        snapshot.set_shape(handle.get_attr("shape"))
        variable = cls._from_nodes(snapshot, initializer, trainable)
        variable.op, variable.name = handle, handle.outputs[0].name
        variable.graph._state["variables"][handle.outputs[0]] = variable.graph._state["variables"].pop(snapshot)
        return variable


def _describe_variable(variable: Variable) -> bytes:
    initializer = variable.initializer
    described = messages.message_class("VariableDef")(
        variable_name=variable.name,
        initializer_name=initializer.name,
        snapshot_name=variable.value().name,
        is_resource=isinstance(variable, _ResourceVariable),
        initial_value_name=variable.initial_value.name,
        trainable=variable.trainable,
    )
    return bytes(described.SerializeToString())


def _describe_collection(graph: Graph, key: str, items: list[Any]) -> dict[str, Any] | None:
    def all_are(*kinds: type) -> bool:
        return all(isinstance(item, kinds) for item in items)

    if key in _VARIABLE_KEYS:
        return {"bytes_list": {"value": map(_describe_variable, items)}} if all_are(Variable) else None
    if all_are(Tensor, Operation, Variable):
        # What was made inside a branch or a loop has no name in the graph.
        return {"node_list": {"value": [item.name for item in items if item.graph is graph]}}
    if all_are(str, bytes):
        return {"bytes_list": {"value": [item.encode() if isinstance(item, str) else item for item in items]}}
    if all_are(numbers.Integral):
        return {"int64_list": {"value": map(int, items)}}
    return {"float_list": {"value": map(float, items)}} if all_are(numbers.Real) else None


def _list_nodes(graph_def: Any) -> list[Any]:
    return [*graph_def.node, *(node for function in graph_def.library.function for node in function.node_def)]


def export_meta_graph(
    filename: PathLike | None = None,
    *,
    saver_def: Any = None,
    collection_list: Iterable[str] | None = None,
    as_text: bool = False,
    graph: Graph | None = None,
    clear_devices: bool = False,
) -> Any:
    """Returns the graph's MetaGraphDef, and writes it if there is a `filename`."""
    graph = graph or get_session_graph()
    message = messages.message_class("MetaGraph")(saver_def=saver_def)
    message.graph_def.ParseFromString(graph._native.serialize())
    for node in _list_nodes(message.graph_def) if clear_devices else ():
        node.device = ""
    for key in graph.get_all_collection_keys() if collection_list is None else collection_list:
        if key == GraphKeys.SAVERS or not (items := graph.get_collection(key)):
            continue
        if described := _describe_collection(graph, key, items):
            message.collection_def[key].CopyFrom(type(message).Collection(**described))
        else:
            warnings.warn(f"the meta graph leaves out collection '{key}': its items cannot be saved", stacklevel=2)
    if filename is not None:
        files.write_message(filename, message, as_text)
    return message


def read(filename: PathLike) -> Any:
    return messages.message_class("MetaGraph").FromString(_headrace.read_meta_graph(os.fspath(filename)))


def _find_variable(graph: Graph, serialized: bytes, prefix: str, key: str) -> Variable:
    described = messages.message_class("VariableDef").FromString(serialized)
    tensor = graph.get_tensor_by_name(prefix + described.variable_name)
    known: Variable | None = graph._state.get("variables", {}).get(tensor)
    if known is None:
        initializer = graph.get_operation_by_name(prefix + described.initializer_name)
        if described.is_resource:
            snapshot = graph.get_tensor_by_name(prefix + described.snapshot_name)
            known = _ResourceVariable._from_handle(tensor.op, snapshot, initializer, described.trainable)
        else:
            known = Variable._from_nodes(tensor, initializer, described.trainable)
    # Older files say this only by the collection.
    known.trainable |= key == GraphKeys.TRAINABLE_VARIABLES
    return known


def add_to_default_graph(
    message: Any, clear_devices: bool, import_scope: str | None, input_map: Mapping[str, Any] | None
) -> str:
    """Returns the prefix of the new nodes' names."""
    if not hasattr(message, "collection_def"):
        raise TypeError(f"expected a MetaGraphDef or its file's name, got {type(message).__name__}")
    graph = get_session_graph()
    graph_def = type(message.graph_def)()
    graph_def.CopyFrom(message.graph_def)
    with graph.name_scope(import_scope or graph._scopes.name) as prefix:
        for node in _list_nodes(graph_def):
            node.device = "" if clear_devices else node.device
            # Otherwise two imports of one file would share their variables.
            if node.op in VARIABLE_OPS and "shared_name" in node.attr and node.attr["shared_name"].s:
                node.attr["shared_name"].s = prefix.encode() + node.attr["shared_name"].s
        import_graph_def(graph_def, input_map, name="")
    for key, collection in sorted(message.collection_def.items()):
        kind = collection.WhichOneof("kind")
        for item in getattr(collection, kind).value if kind and key != GraphKeys.SAVERS else ():
            if kind == "node_list":
                graph.add_to_collection(key, graph.as_graph_element(prefix + item))
            elif kind != "bytes_list" or key not in _VARIABLE_KEYS:
                graph.add_to_collection(key, item)
            elif (variable := _find_variable(graph, item, prefix, key)) not in graph.get_collection_ref(key):
                graph.add_to_collection(key, variable)
    return str(prefix)
