"""The entry points that `headrace.export` makes of `tf.function`s."""

import inspect
import math
from collections.abc import Mapping
from typing import Any

from headrace._core.tensor import Tensor
from headrace._eager import runtime
from headrace._eager.program import add_placeholder
from headrace._eager.variables import EagerVariable
from headrace._models.module import Module
from headrace._ops import arrays
from headrace._tracing.concrete import ConcreteFunction, to_node_name
from headrace._tracing.function import Function
from headrace._tracing.trace import Trace


def _choose_trace(name: str, function: Any) -> ConcreteFunction:
    if isinstance(function, ConcreteFunction):
        return function
    if not isinstance(function, Function):
        raise TypeError(f"entry point '{name}' must be a tf.function like the others, not {function!r:.100}")
    traces = function._list_traces()
    if function.input_signature is not None or not (traces or inspect.signature(function.python_function).parameters):
        return function.get_concrete_function()
    if len(traces) != 1:
        raise ValueError(
            f"the function for entry point '{name}' has {len(traces)} traces; give it an input_signature, "
            "or export the result of its get_concrete_function"
        )
    return traces[0]


def find_functions(source: Any) -> dict[str, Any] | None:
    """By the names of their entry points, if `source` is a function, a module or a dictionary of functions."""
    if isinstance(source, Function | ConcreteFunction):
        return {"run": source}
    if isinstance(source, Mapping) and any(isinstance(x, Function | ConcreteFunction) for x in source.values()):
        return dict(source)
    if not isinstance(source, Module):
        return None
    names = [name for name in dir(source) if name == "__call__" or not name.startswith("_")]
    found = [name for name in names if isinstance(inspect.getattr_static(source, name), Function | ConcreteFunction)]
    if not found:
        raise ValueError(f"module '{type(source).__name__}' has no tf.function to export")
    if {"__call__", "run"} <= set(found):
        raise ValueError("both __call__ and run would be the entry point 'run'; name them in a dictionary")
    return {"run" if name == "__call__" else name: getattr(source, name) for name in found}


def join_functions(functions: Mapping[str, Any]) -> tuple[Trace, dict[str, tuple[Any, Any]], Any]:
    """One graph, the inputs and outputs of each function in it, and the session that has its variables."""
    traces = {name: _choose_trace(name, function) for name, function in functions.items()}
    graph, pairs = Trace("export"), {}
    graph.max_constant_elements = math.inf
    with graph.opened():
        for name, trace in traces.items():
            inputs = [add_placeholder(graph, x.op.name, x.dtype, x.shape) for x in trace.inputs]
            outputs, _ = trace._program.copy_into(graph, inputs)
            results: list[Tensor] = [arrays.identity(x, label) for x, label in zip(outputs, _name(trace), strict=True)]
            pairs[name] = inputs, [*results, *graph.take_effects()]
    for reference, node in graph.captures.items():
        if isinstance(value := reference.deref(), EagerVariable):
            value._store()
        elif not value._is_eager:
            raise ValueError(f"a function reads '{node.op.name}' from a graph; export its call in that graph instead")
    return graph, pairs, runtime.get_session()


def _name(trace: ConcreteFunction) -> list[str]:
    """The results are named after their keys, if they are a flat dictionary."""
    results = trace.structured_outputs
    if isinstance(results, Mapping) and all(isinstance(result, Tensor) for result in results.values()):
        return [to_node_name(str(key)) for key in sorted(results)]
    return ["output"] * len(trace.outputs)
