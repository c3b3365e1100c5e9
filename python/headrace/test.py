"""Unit tests of graph programs."""

from typing import Any as _Any

import _headrace
from headrace._core import missing as _missing


def is_gpu_available(cuda_only: bool = False) -> bool:
    return _headrace.count_gpus() > 0


def gpu_device_name() -> str:
    return "/device:GPU:0" if is_gpu_available() else ""


def __getattr__(name: str) -> _Any:
    if name not in ("TestCase", "main"):
        raise AttributeError(_missing.describe(__name__, name))
    # Importing unittest takes time that most programs need not spend.
    import unittest

    from headrace._core.test_case import TestCase

    return TestCase if name == "TestCase" else unittest.main
