import numpy as np
import pytest
from hypothesis import Phase, settings

pytest.register_assert_rewrite("commands", "graphs", "manual")

from commands import BUILD, succeed  # noqa: E402
from graphs import Graph  # noqa: E402

# An example starts a process, so there are few, they are the same on every run, and none is shrunk.
settings.register_profile("quick", max_examples=6, derandomize=True, deadline=None, phases=[Phase.generate])
settings.load_profile("quick")


@pytest.fixture
def graph(tmp_path):
    return Graph(tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def normal(rng):
    return lambda *shape, dtype=np.float32: rng.standard_normal(shape).astype(dtype)


@pytest.fixture(autouse=True)
def _allow_special_values():
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The prefix of an installed tree, which has been moved since."""
    folder = tmp_path_factory.mktemp("installed")
    succeed("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")
