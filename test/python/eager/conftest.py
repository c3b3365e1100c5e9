import pytest


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    # The eager session outlives a test, and so must its folder.
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "cache"))
