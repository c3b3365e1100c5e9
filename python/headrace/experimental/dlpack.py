"""Exchanging eager tensors with other libraries."""

from types import SimpleNamespace as _SimpleNamespace
from typing import Any as _Any

import numpy as _np

from headrace._core import building as _building
from headrace._core import missing as _missing
from headrace._core.tensor import Tensor as _Tensor


def to_dlpack(tf_tensor: _Any) -> _Any:
    """The capsule shares the tensor's memory, which its consumer must not change."""
    return tf_tensor.__dlpack__()


def from_dlpack(dlcapsule: _Any) -> _Tensor:
    """Copies a capsule, or an object that has `__dlpack__`, from the host's memory."""
    source: _Any = dlcapsule if hasattr(dlcapsule, "__dlpack__") else _SimpleNamespace(__dlpack__=lambda **_: dlcapsule)
    return _building.constant(_np.from_dlpack(source))


__getattr__ = _missing.reporter(__name__)
