"""Sessions. A run that has been seen before costs one dictionary look-up and one native call."""

from __future__ import annotations

import contextlib
import copy
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self

import _headrace
from headrace import nest
from headrace._core import callbacks, defaults, devices, timelines
from headrace._core.config import ConfigProto, RunMetadata, RunOptions
from headrace._core.graph import Graph
from headrace._core.plans import Plan, blame
from headrace._core.scopes import get_session_graph
from headrace._core.tensor import Operation, Tensor
from headrace.errors import OpError

_NO_FEEDS: dict[Any, Any] = {}


class Session:
    """Runs parts of a graph, and holds the values of its variables. Threads may share one."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: ConfigProto | None = None) -> None:
        if target:
            raise ValueError(f"a session runs in this process, so its target must be empty, not {target!r}")
        if not isinstance(graph, Graph | None):
            raise TypeError(f"expected a Graph, got {graph!r}")
        self.graph = graph or get_session_graph()
        self._config = config or ConfigProto()
        self._timeout = self._config.operation_timeout_in_ms
        self._native = _headrace.Session(
            max(self._config.intra_op_parallelism_threads, 0),
            devices.settings.default_device,
            devices.settings.precision,
            bool(self._config.allow_soft_placement),
            self._config.device_count.get("GPU", devices.ALL),
            cpu_count=max(self._config.device_count.get("CPU", 1), 1),
            # TensorFlow runs the ops on the calling thread if the number is negative.
            task_threads=1 if (count := self._config.inter_op_parallelism_threads) < 0 else count,
            may_span=True,
            logs=bool(self._config.log_device_placement or devices.settings.logs),
        )
        if self._config.log_device_placement:
            print("Device mapping:", *self._native.list_devices(), sep="\n", file=sys.stderr)
        self._plans: dict[Any, Plan] = {}
        self._closed = False
        self._contexts: list[contextlib.ExitStack] = []

    @property
    def graph_def(self) -> Any:
        return self.graph.as_graph_def()

    def list_devices(self) -> list[devices.DeviceAttributes]:
        """Under `mpirun`, those of every rank, which are taken to be alike."""
        self._check_is_open()
        return [devices.DeviceAttributes(name, devices.parse(name)["type"]) for name in self._native.list_devices()]

    def run(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: RunOptions | None = None,
        run_metadata: RunMetadata | None = None,
    ) -> Any:
        """Computes `fetches`: tensors, operations or their names, in any nesting. The result has that nesting."""
        if options and options.trace_level and run_metadata is not None:
            untraced = copy.copy(options)
            untraced.trace_level = RunOptions.NO_TRACE
            with timelines.record() as run_metadata.step_stats:
                return self.run(fetches, feed_dict, untraced, run_metadata)
        feeds = feed_dict or _NO_FEEDS
        is_list = type(fetches) is list
        try:
            plan = self._plans[(tuple(fetches) if is_list else fetches, is_list, *feeds)]
        except (KeyError, TypeError):
            plan = None
        if plan is None:
            return self._run_new(fetches, feeds, options, run_metadata)
        try:
            results = plan.step.run(
                feeds.values(), (options and options.timeout_in_ms) or self._timeout, callbacks.call
            )
        except OpError as error:
            blame(error, self.graph)
            raise
        if run_metadata is not None and options and options.output_partition_graphs:
            run_metadata.partition_graphs = plan.describe(feeds.values())
        if not plan.is_direct:
            results += plan.extras
            results = [results[position] for position in plan.positions]
        return results if is_list else results[0]

    def _check_is_open(self) -> None:
        if self._closed:
            raise RuntimeError("the session is closed")

    def _run_new(self, fetches: Any, feeds: Mapping[Any, Any], *extras: Any) -> Any:
        """Plans are kept for one fetch or a flat list, with single tensors as the feeds' keys."""
        self._check_is_open()
        if any(isinstance(key, tuple) for key in feeds):
            pairs = (zip(nest.flatten(key), nest.flatten_up_to(key, feeds[key]), strict=True) for key in feeds)
            return self.run(fetches, {key: value for pair in pairs for key, value in pair}, *extras)
        leaves = nest.flatten(fetches)
        if any(hasattr(leaf, "_fetch_parts") for leaf in leaves):
            # Such an object, as a sparse gradient is, gives its tensors and a function that joins their values.
            split = [leaf._fetch_parts() if hasattr(leaf, "_fetch_parts") else (leaf, None) for leaf in leaves]
            values = zip(split, self.run([parts for parts, _ in split], feeds, *extras), strict=True)
            return nest.pack_sequence_as(fetches, [join(value) if join else value for (_, join), value in values])
        is_list = type(fetches) is list and not any(map(nest.is_nested, fetches))
        if nest.is_nested(fetches) and not is_list:
            return nest.pack_sequence_as(fetches, self.run(leaves, feeds, *extras))
        fed = [self._find(key, "feed") for key in feeds]
        try:
            plan = Plan(self._native, self.graph, [self._find(leaf, "fetch") for leaf in leaves], fed)
        except OpError as error:
            blame(error, self.graph)
            raise
        self._plans.setdefault((tuple(fetches) if is_list else fetches, is_list, *feeds), plan)
        return self.run(fetches, feeds, *extras)

    def _find(self, element: Any, role: str) -> Tensor | Operation:
        try:
            return self.graph.as_graph_element(element)
        except (KeyError, TypeError, ValueError) as error:
            kind = TypeError if role == "feed" or isinstance(error, TypeError) else ValueError
            raise kind(f"cannot {role} {element!r}: {error.args[0]}") from None

    def make_callable(self, fetches: Any, feed_list: Sequence[Any] | None = None) -> Callable[..., Any]:
        return lambda *values: self.run(fetches, dict(zip(feed_list or (), values, strict=True)))

    def close(self) -> None:
        """Frees the variables, threads and compiled code, and cancels loops that other threads are running."""
        self._closed = True
        self._plans.clear()
        self._native.close()

    def as_default(self) -> AbstractContextManager[Session]:
        return defaults.pushed(defaults.stacks.sessions, self)

    def _become_default(self, with_graph: bool) -> None:
        context = contextlib.ExitStack()
        context.enter_context(self.as_default())
        if with_graph:
            context.enter_context(self.graph.as_default())
        self._contexts.append(context)

    def __enter__(self) -> Self:
        self._become_default(with_graph=True)
        return self

    def __exit__(self, *_: object) -> None:
        if self._contexts:
            self._contexts.pop().close()
        self.close()


class InteractiveSession(Session):
    """A session that is the default until it is closed."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: ConfigProto | None = None) -> None:
        super().__init__(target, graph, config)
        self._become_default(with_graph=graph is not None)

    def close(self) -> None:
        while self._contexts:
            self._contexts.pop().close()
        super().close()
