"""Checkpoints, and averages of variables."""

from headrace._core import missing as _missing
from headrace._saving.checkpoints import *
from headrace._saving.object_checkpoints import *
from headrace._training.averages import *

__getattr__ = _missing.reporter(__name__)
