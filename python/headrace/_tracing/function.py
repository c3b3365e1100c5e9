"""`tf.function`, which keeps a trace for each kind of arguments."""

import dataclasses
import functools
import inspect
import threading
import types
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

from headrace import nest
from headrace._autograph import conversion
from headrace._core.scopes import get_default_graph
from headrace._core.shapes import TensorShape
from headrace._core.specs import TensorSpec
from headrace._core.tensor import Tensor
from headrace._eager.tensor import EagerTensor
from headrace._tracing import arguments
from headrace._tracing.arguments import Sizes
from headrace._tracing.concrete import ConcreteFunction, to_node_name
from headrace._tracing.trace import Trace

_MAX_SHORTCUTS = 256


@dataclasses.dataclass
class Settings:
    runs_eagerly: bool = False


settings = Settings()


class _Traces:
    """Those of a function, or of a method for one object."""

    def __init__(self) -> None:
        self.by_kind: dict[Hashable, list[ConcreteFunction]] = {}
        # By the types and shapes of a call whose arguments are all eager tensors.
        self.shortcuts: dict[Hashable, ConcreteFunction] = {}
        self.signature: inspect.Signature | None = None
        self.count = 0
        self.lock = threading.RLock()


def _get_name(function: Any) -> str:
    return to_node_name(getattr(function, "__name__", type(function).__name__))


class Function:
    def __init__(
        self, python_function: Callable[..., Any], input_signature: Any, autograph: bool, relaxes: bool
    ) -> None:
        if not callable(python_function):
            raise TypeError(f"expected a callable, got {python_function!r}")
        is_valid = isinstance(input_signature, list | tuple) and all(
            isinstance(leaf, TensorSpec) for leaf in nest.flatten(input_signature)
        )
        if input_signature is not None and not is_valid:
            raise TypeError(
                f"input_signature must be a list of TensorSpecs, which may be nested, not {input_signature!r}"
            )
        functools.update_wrapper(self, python_function, updated=())
        self.python_function = python_function
        self.input_signature = None if input_signature is None else tuple(input_signature)
        self._autograph, self._relaxes = autograph, relaxes
        self._traces = _Traces()
        self._traces_by_object: dict[int, _Traces] = {}

    def __get__(self, instance: Any, owner: type | None = None) -> Self:
        if instance is None:
            return self
        if id(instance) not in self._traces_by_object:
            weakref.finalize(instance, self._traces_by_object.pop, id(instance), None)
            self._traces_by_object.setdefault(id(instance), _Traces())
        method = object.__new__(type(self))
        vars(method).update(vars(self), _traces=self._traces_by_object[id(instance)])
        method.python_function = vars(method)["__wrapped__"] = types.MethodType(self.python_function, instance)
        return method

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if settings.runs_eagerly:
            return self.python_function(*args, **kwargs)
        graph, traces = get_default_graph(), self._traces
        key: list[Any] = [graph._scopes.device]
        for argument in args:
            if type(argument) is not EagerTensor:
                break
            key += argument.dtype.name, argument._array.shape
        is_plain = graph.is_eager and not kwargs and len(key) > 2 * len(args)
        if is_plain and (known := traces.shortcuts.get(tuple(key))):
            return known._pack(known._program(args))

        if self.input_signature is None:
            concrete, tensors = self._find(args, kwargs)
            if specs := [x for x in tensors if isinstance(x, TensorSpec)]:
                raise TypeError(f"a call needs tensors, not {specs[0]}; get_concrete_function takes those")
        else:
            concrete = self._find(self.input_signature, {})[0]
            tensors = concrete._conform(args, kwargs)
        takes_args = len(tensors) == len(args) and all(a is b for a, b in zip(args, tensors, strict=True))
        if is_plain and takes_args and len(traces.shortcuts) < _MAX_SHORTCUTS:
            traces.shortcuts[tuple(key)] = concrete
        return concrete._call(tensors)

    def get_concrete_function(self, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """Takes TensorSpecs as well as values."""
        if self.input_signature is None:
            return self._find(args, kwargs, is_exact=True)[0]
        return self._find(self.input_signature, {})[0]

    def _list_traces(self) -> list[ConcreteFunction]:
        return [trace for traces in self._traces.by_kind.values() for trace in traces]

    def experimental_get_tracing_count(self) -> int:
        return self._traces.count

    def _find(
        self, args: Sequence[Any], kwargs: dict[str, Any], is_exact: bool = False
    ) -> tuple[ConcreteFunction, list[Any]]:
        graph, traces = get_default_graph(), self._traces
        traces.signature = traces.signature or inspect.signature(self.python_function)
        bound = arguments.bind(traces.signature, args, kwargs)
        values = list(bound.arguments.values())
        tensors = [x for leaf in nest.flatten(values) for x in arguments.list_fed(leaf)]
        shapes: list[Sizes] = [x.shape.sizes for x in tensors]
        with traces.lock:
            known = traces.by_kind.setdefault((graph._outside, graph._scopes.device, arguments.describe(values)), [])
            fitting = [x for x in known if (x.shapes == shapes if is_exact else arguments.covers(x.shapes, shapes))]
            if fitting:
                return functools.reduce(lambda a, b: b if arguments.covers(a.shapes, b.shapes) else a, fitting), tensors
            for earlier in known if self._relaxes and not is_exact else ():
                pairs = zip(shapes, earlier.shapes, strict=True)
                shapes = [TensorShape(a).most_specific_compatible_shape(b).sizes for a, b in pairs]
            known.append(self._trace(bound, shapes))
            return known[-1], tensors

    def _trace(self, bound: inspect.BoundArguments, shapes: list[Sizes]) -> ConcreteFunction:
        """The first trace may make variables. It is then thrown away, since later calls must not."""
        name, convert = _get_name(self.python_function), conversion.convert if self._autograph else None
        trace = Trace(name, convert, may_make_variables=not self._traces.count)
        concrete = ConcreteFunction(trace, self.python_function, bound, shapes)
        self._traces.count += 1
        return self._trace(bound, shapes) if trace.has_made_variables else concrete


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Any = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    *,
    experimental_relax_shapes: bool | None = None,
    experimental_compile: bool | None = None,
) -> Any:
    """Makes a function that traces `func` into a graph, compiles that, and runs it. Every trace is compiled."""
    relaxes = reduce_retracing or bool(experimental_relax_shapes)
    wrap = functools.partial(Function, input_signature=input_signature, autograph=autograph, relaxes=relaxes)
    return wrap if func is None else wrap(func)


def wrap_function(fn: Callable[..., Tensor], signature: Sequence[Any], name: str | None = None) -> ConcreteFunction:
    """Traces a TensorFlow 1 function once. The variables that it makes belong to the result."""
    bound = arguments.bind(inspect.signature(fn), signature, {})
    shapes = [x.shape.sizes for leaf in nest.flatten(list(bound.arguments.values())) for x in arguments.list_fed(leaf)]
    return ConcreteFunction(Trace(name or _get_name(fn)), fn, bound, shapes)
