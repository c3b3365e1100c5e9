"""Optimizers for eager execution and `tf.function`."""

from headrace._core import missing as _missing
from headrace._training.object_optimizers import *
from headrace.optimizers import schedules as schedules

__getattr__ = _missing.reporter(__name__)
