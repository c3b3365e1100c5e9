"""`tf.test.TestCase`."""

import contextlib
import functools
import tempfile
import unittest
from collections.abc import Iterator
from typing import Any

import numpy as np

from headrace import nest
from headrace._core.config import ConfigProto
from headrace._core.defaults import get_default_session
from headrace._core.graph import Graph
from headrace._core.scopes import reset_default_graph
from headrace._core.session import Session
from headrace._core.tensor import Operand


class TestCase(unittest.TestCase):
    """Each test has a new default graph. Assertions take tensors as well as arrays."""

    _cached_session: Session | None = None

    def setUp(self) -> None:
        reset_default_graph()

    @functools.cached_property
    def _temporary(self) -> str:
        return self.enterContext(tempfile.TemporaryDirectory())

    def get_temp_dir(self) -> str:
        return self._temporary

    def session(
        self, graph: Graph | None = None, config: ConfigProto | None = None, use_gpu: bool = True
    ) -> contextlib.AbstractContextManager[Session]:
        return Session(graph=graph, config=config)

    @contextlib.contextmanager
    def cached_session(
        self, graph: Graph | None = None, config: ConfigProto | None = None, use_gpu: bool = True
    ) -> Iterator[Session]:
        """One session for the whole test, for as long as the graph is the same."""
        if self._cached_session is None or graph not in (None, self._cached_session.graph):
            self._cached_session = Session(graph=graph, config=config)
            self.addCleanup(self._cached_session.close)
        with self._cached_session.graph.as_default(), self._cached_session.as_default() as session:
            yield session

    def __getattr__(self, name: str) -> Any:
        # As a plain method, unittest would run it as a test.
        if name == "test_session":
            return self.cached_session
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    def evaluate(self, tensors: Any) -> Any:
        if all(getattr(leaf, "_is_eager", leaf is None) for leaf in nest.flatten(tensors)):
            return nest.map_structure(
                lambda x: np.array(x._as_tensor())[()] if isinstance(x, Operand) else None, tensors
            )
        if session := get_default_session():
            return session.run(tensors)
        with self.cached_session() as session:
            return session.run(tensors)

    def _to_values(self, value: Any) -> Any:
        return nest.map_structure(lambda x: self.evaluate(x) if isinstance(x, Operand) else x, value)

    def assertAllClose(self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: str | None = None) -> None:
        if isinstance(a, dict):
            self.assertCountEqual(a, b, msg)
            for key in a:
                self.assertAllClose(a[key], b[key], rtol, atol, msg)
            return
        first, second = self._to_values(a), self._to_values(b)
        self.assertEqual(np.shape(first), np.shape(second), msg)
        np.testing.assert_allclose(first, second, rtol, atol, err_msg=msg or "")

    def assertAllEqual(self, a: Any, b: Any, msg: str | None = None) -> None:
        first, second = self._to_values(a), self._to_values(b)
        self.assertEqual(np.shape(first), np.shape(second), msg)
        np.testing.assert_array_equal(first, second, err_msg=msg or "")

    def assertNear(self, f1: Any, f2: Any, err: float, msg: str | None = None) -> None:
        self.assertAllClose(f1, f2, 0, err, msg)

    assertArrayNear = assertNear

    def assertShapeEqual(self, np_array: Any, tf_tensor: Any, msg: str | None = None) -> None:
        self.assertEqual(list(np_array.shape), tf_tensor.shape.as_list(), msg)
