"""AutoGraph, which lets the control flow of a `tf.function` depend on tensors."""

from headrace._core import missing as _missing
from headrace.autograph import experimental as experimental

__getattr__ = _missing.reporter(__name__)
