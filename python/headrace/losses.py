"""Losses that take the labels first."""

from headrace._core import missing as _missing
from headrace._models.object_losses import *

__getattr__ = _missing.reporter(__name__)
