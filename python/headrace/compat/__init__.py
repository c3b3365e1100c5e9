"""The APIs of both TensorFlow versions. `python -m headrace.compat` runs a program on either."""

import importlib as _importlib
from typing import Any as _Any

from headrace._core import missing as _missing


def as_bytes(bytes_or_text: str | bytes, encoding: str = "utf-8") -> bytes:
    return bytes_or_text.encode(encoding) if isinstance(bytes_or_text, str) else bytes_or_text


def as_text(bytes_or_text: str | bytes, encoding: str = "utf-8") -> str:
    return bytes_or_text.decode(encoding) if isinstance(bytes_or_text, bytes) else bytes_or_text


as_str = as_text


def __getattr__(name: str) -> _Any:
    if name not in ("v1", "v2"):
        raise AttributeError(_missing.describe(__name__, name))
    return _importlib.import_module("headrace.compat.v1" if name == "v1" else "headrace")
