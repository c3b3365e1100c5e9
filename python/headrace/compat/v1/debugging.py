"""Checks that are made while a graph runs."""

from headrace._core import missing as _missing
from headrace.debugging import *

# isort: split
from headrace._ops.legacy_checks import *  # type: ignore[assignment]

__getattr__ = _missing.reporter(__name__)
