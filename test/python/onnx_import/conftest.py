import pytest


@pytest.fixture(autouse=True)
def _no_cache(monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_BYTES", "0")
