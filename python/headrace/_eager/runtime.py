"""The session that eager ops and `tf.function`s run in, and its room for variables."""

import collections
import secrets
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

import _headrace
from headrace._core import devices
from headrace._core.dtypes import DType
from headrace._core.graph import Graph
from headrace._core.shapes import TensorShape
from headrace._core.tensor import Tensor

_declarations = Graph()
_lock = threading.RLock()
_sessions: dict[str, _headrace.Session] = {}


def get_session(purpose: str = "main") -> _headrace.Session:
    """It is made on first use, with the settings of that time."""
    with _lock:
        if purpose not in _sessions:
            settings = devices.settings
            session = _headrace.Session(
                settings.threads,
                settings.default_device,
                settings.precision,
                settings.is_soft,
                devices.ALL,
                cpu_count=settings.cpu_count,
                task_threads=settings.task_threads,
                logs=settings.logs,
            )
            session.random_state = secrets.randbits(64), 0
            _sessions[purpose] = session
        return _sessions[purpose]


def has_started() -> bool:
    return bool(_sessions)


def change_setting(name: str, value: int) -> None:
    if has_started() and getattr(devices.settings, name) != value:
        raise RuntimeError("this setting must be made before the first eager op or tf.function runs")
    setattr(devices.settings, name, value)


def set_seed(seed: int | None) -> None:
    # The seed decides where the count of draws starts, so that it also changes the ops that have their own.
    start = 0 if seed is None else int(np.random.SeedSequence(int(seed) % 2**64).generate_state(1, np.uint64)[0])
    get_session().random_state = secrets.randbits(64) if seed is None else 0, start


def make_graph() -> Graph:
    """Such graphs share one library, since a new one takes far more time and memory than a few nodes do."""
    with _lock:
        return Graph(_native=_declarations._native.add_function("eager"))


class Storage:
    """A variable of the session. Its name is in compiled code, so it passes to a like variable when it is free."""

    def __init__(self, stem: str, dtype: DType, shape: tuple[int, ...]) -> None:
        self._kind, self._dtype, self._shape = (stem, dtype, shape), dtype, TensorShape(shape)
        self.name = _declarations.unique_name(stem)
        self._node = self.declare(_declarations).op._id

    def declare(self, graph: Graph) -> Tensor:
        attrs = {"dtype": self._dtype, "shape": self._shape, "container": "", "shared_name": self.name}
        return graph._add_source("VariableV2", self.name, attrs, [(self._dtype, self._shape)])

    def read(self) -> NDArray[Any]:
        array = get_session().read_variable(_declarations._native, self._node)
        assert array is not None
        return array

    def write(self, array: NDArray[Any], session: _headrace.Session | None = None) -> None:
        (session or get_session()).write_variable(_declarations._native, self._node, self._dtype.name, array)

    def release(self) -> None:
        _free[self._kind].append(self)


_free: dict[Any, list[Storage]] = collections.defaultdict(list)


def take_storage(stem: str, dtype: DType, shape: tuple[int, ...]) -> Storage:
    with _lock:
        free = _free[stem, dtype, shape]
        return free.pop() if free else Storage(stem, dtype, shape)
