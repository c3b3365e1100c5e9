"""Makes `tensorflow`, and each module under it, import as Headrace's."""

import importlib.abc
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import headrace
import headrace.compat.v1
from headrace._core import missing

# The private modules that programs commonly import, and the public ones that have their names.
_PRIVATE = {
    "python.client.device_lib": "_client",
    "python.client.timeline": "_client",
    "python.framework.constant_op": "",
    "python.framework.dtypes": "dtypes",
    "python.framework.errors": "errors",
    "python.framework.graph_util": "graph_util",
    "python.framework.ops": "",
    "python.framework.tensor_shape": "",
    "python.ops.array_ops": "",
    "python.ops.control_flow_ops": "",
    "python.ops.math_ops": "",
    "python.ops.nn_ops": "nn",
    "python.ops.rnn": "nn",
    "python.ops.rnn_cell": "rnn_cell",
    "python.ops.variable_scope": "",
    "python.ops.variables": "",
    "python.platform.gfile": "gfile",
    "python.util.nest": "nest",
}


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, root: ModuleType) -> None:
        self._root = root

    def _resolve(self, name: str) -> ModuleType:
        path = name.partition(".")[2]
        if any(private.startswith(path + ".") for private in _PRIVATE):
            package = ModuleType(name)
            package.__path__ = []
            return package
        found: Any = headrace.compat.v1 if path in _PRIVATE else self._root
        for part in filter(None, _PRIVATE.get(path, path).split(".")):
            found = getattr(found, part, None)
        if not isinstance(found, ModuleType):
            parent, _, last = name.rpartition(".")
            # Python would hide a ModuleNotFoundError that `from ... import` meets.
            raise ImportError(missing.describe(parent, last), name=name)
        return found

    def find_spec(self, fullname: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if fullname.partition(".")[0] != "tensorflow":
            return None
        return ModuleSpec(fullname, self, loader_state=self._resolve(fullname))

    def exec_module(self, module: ModuleType) -> None:
        # An import gives whatever it finds here afterwards, which leaves the real module untouched.
        assert module.__spec__
        sys.modules[module.__name__] = module.__spec__.loader_state


def install(v1: bool) -> None:
    root: Any = headrace.compat.v1 if v1 else headrace
    # Programs choose what to do by the version, so it is the one whose API they get.
    root.__version__ = "1.15.5" if v1 else "2.19.1"
    if v1:
        root.VERSION = root.__version__
        root.disable_v2_behavior()
    sys.meta_path.insert(0, _Finder(root))
