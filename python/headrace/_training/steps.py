"""The count of training steps."""

import operator
from typing import Any

from headrace._core import dtypes
from headrace._core.graph import Graph, GraphKeys
from headrace._core.scopes import get_default_graph
from headrace._core.session import Session
from headrace._variables.variable_scope import get_variable
from headrace._variables.variables import Variable

__all__ = ["create_global_step", "get_global_step", "get_or_create_global_step", "global_step"]


def get_global_step(graph: Graph | None = None) -> Any:
    graph = graph or get_default_graph()
    named = graph.get_collection(GraphKeys.GLOBAL_VARIABLES, "global_step:0$")
    return next(iter(graph.get_collection(GraphKeys.GLOBAL_STEP) + named), None)


def create_global_step(graph: Graph | None = None) -> Variable:
    graph = graph or get_default_graph()
    if get_global_step(graph) is not None:
        raise ValueError("the graph already has a global step")
    keys = [GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP]
    with graph.as_default():
        return get_variable("global_step", dtype=dtypes.int64, initializer=0, trainable=False, collections=keys)


def get_or_create_global_step(graph: Graph | None = None) -> Any:
    step = get_global_step(graph)
    return create_global_step(graph) if step is None else step


def global_step(sess: Session, global_step_tensor: Any) -> int:
    return operator.index(sess.run(global_step_tensor))
