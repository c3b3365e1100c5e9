"""The package's layers, and what its public modules show."""

import re
from pathlib import Path
from types import ModuleType

import pytest

import headrace
import headrace.compat.v1

ROOT = Path(headrace.__file__).parent
LAYERS = [
    "_core",
    "_ops",
    "_variables",
    "_gradients",
    "_eager",
    "_saving",
    "_training",
    "_models",
    "_autograph",
    "_tracing",
]


def test_each_private_package_is_a_layer():
    assert sorted(path.parent.name for path in ROOT.glob("_*/__init__.py")) == sorted(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_none_above_it(layer):
    above = tuple(f"from headrace.{name}" for name in [*LAYERS[LAYERS.index(layer) + 1 :], "compat"])
    lines = (line for path in (ROOT / layer).glob("*.py") for line in path.read_text().splitlines())
    assert [line for line in lines if line.lstrip().startswith(above)] == []


def test_public_modules_show_nothing_that_they_merely_import():
    pending, seen, strangers = [headrace, headrace.compat.v1], set(), []
    while pending:
        module = pending.pop()
        seen.add(module)
        for name, value in vars(module).items():
            is_module = isinstance(value, ModuleType)
            home = value.__name__ if is_module else getattr(value, "__module__", "")
            if name.startswith("_") or home.startswith("headrace.onnx"):
                continue
            if home.startswith(("collections", "typing")) or (
                is_module and not re.fullmatch(r"headrace(\.[a-z]\w*)*", home)
            ):
                strangers.append(f"{module.__name__}.{name}")
            elif is_module and value not in seen:
                pending.append(value)
    assert strangers == []
