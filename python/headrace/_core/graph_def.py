"""Importing, pruning, freezing and writing GraphDefs."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from headrace import errors
from headrace._core import files
from headrace._core.building import constant, convert_to_tensor
from headrace._core.graph import Graph
from headrace._core.scopes import get_session_graph
from headrace._core.session import Session
from headrace._core.tensor import Operation, Tensor

VARIABLE_OPS = ("Variable", "VariableV2", "VarHandleOp")


def import_graph_def(
    graph_def: Any,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Sequence[str] | None = None,
    name: str | None = None,
) -> list[Tensor | Operation] | None:
    """Adds the nodes to the default graph, under `name`. An op that Headrace lacks fails only a run that needs it."""
    if not hasattr(graph_def, "node"):
        raise TypeError(f"expected a GraphDef, got {type(graph_def).__name__}")
    graph = get_session_graph()
    graph._check_is_open()
    names = {node.name for node in graph_def.node} if return_elements else set()
    if unknown := [element for element in return_elements or () if element.partition(":")[0] not in names]:
        raise ValueError(f"return_elements: the GraphDef has no '{unknown[0]}'")
    if not graph_def.node:
        return None
    with graph.name_scope("import" if name is None else name or graph._scopes.name) as prefix, graph._lock:
        mapped = [(key, graph._adopt(convert_to_tensor(value))._id) for key, value in (input_map or {}).items()]
        first = len(graph._operations)
        try:
            positions = graph._native.import_graph_def(graph_def.SerializeToString(), prefix, mapped)
        finally:
            graph._wrap_new_nodes()
        imported = graph._operations[first:]
    for operation in imported if graph._scopes.device or graph._scopes.device_functions else ():
        graph._apply_devices(operation)
    if return_elements is None:
        return None
    parts = (element.partition(":") for element in return_elements)
    try:
        return [
            graph.as_graph_element(graph._operations[positions[node]].name + colon + port)
            for node, colon, port in parts
        ]
    except KeyError as error:
        raise ValueError(f"return_elements: {error.args[0]}") from None


def _name_node(edge: str) -> str:
    return edge.lstrip("^").partition(":")[0]


def extract_sub_graph(graph_def: Any, dest_nodes: Sequence[str]) -> Any:
    """A GraphDef of only the nodes that `dest_nodes` need."""
    if isinstance(dest_nodes, str):
        raise TypeError("expected a list of names")
    nodes = {node.name: node for node in graph_def.node}
    needed, pending = set(), list(dest_nodes)
    while pending:
        name = pending.pop()
        if name not in nodes:
            raise ValueError(f"the GraphDef has no node named '{name}'")
        if name not in needed:
            needed.add(name)
            pending += map(_name_node, nodes[name].input)
    result = type(graph_def)(node=[node for node in graph_def.node if node.name in needed], versions=graph_def.versions)
    result.library.MergeFrom(graph_def.library)
    _drop_unused_functions(result)
    return result


def _drop_unused_functions(graph_def: Any) -> None:
    unused = {function.signature.name: function for function in graph_def.library.function}
    pending = list(graph_def.node)
    while pending:
        node = pending.pop()
        for name in [node.op, *(f.name for value in node.attr.values() for f in [value.func, *value.list.func])]:
            pending += unused.pop(name).node_def if name in unused else ()
    for function in unused.values():
        graph_def.library.function.remove(function)


def convert_variables_to_constants(
    sess: Session,
    input_graph_def: Any,
    output_node_names: Sequence[str],
    variable_names_whitelist: Iterable[str] | None = None,
    variable_names_blacklist: Iterable[str] | None = None,
) -> Any:
    """A GraphDef of what the outputs need, with the session's values in place of its variables."""
    frozen = extract_sub_graph(input_graph_def, output_node_names)
    names = {node.name for node in frozen.node if node.op in VARIABLE_OPS} - set(variable_names_blacklist or ())
    names &= names if variable_names_whitelist is None else set(variable_names_whitelist)
    nodes = [node for node in frozen.node if node.name in names]
    if handles := [node.name for node in nodes if node.op == "VarHandleOp"]:
        message = f"variable '{handles[0]}' is an imported resource variable, which only headrace.export can freeze"
        raise errors.UnimplementedError(None, None, message)
    with Graph().as_default() as constants:
        for value in sess.run([node.name + ":0" for node in nodes]):
            constant(value)
    for node, replacement in zip(nodes, constants.as_graph_def().node, strict=True):
        node.op = "Const"
        node.attr.clear()
        for key, value in replacement.attr.items():
            node.attr[key].ParseFromString(value.SerializeToString())
    return frozen


def write_graph(graph_or_graph_def: Any, logdir: str | os.PathLike[str], name: str, as_text: bool = True) -> str:
    graph_def = graph_or_graph_def.as_graph_def() if isinstance(graph_or_graph_def, Graph) else graph_or_graph_def
    path = Path(logdir, name)
    files.write_message(path, graph_def, as_text)
    return str(path)
