"""Summaries for TensorBoard."""

from headrace._core import missing as _missing
from headrace._saving.default_writer import *

__getattr__ = _missing.reporter(__name__)
