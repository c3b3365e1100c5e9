import pytest

import headrace.compat.v1 as tf


@pytest.fixture(autouse=True)
def _own_graph_and_no_cache(monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_BYTES", "0")
    with tf.Graph().as_default():
        yield
