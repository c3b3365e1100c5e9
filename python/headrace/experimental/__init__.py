"""What TensorFlow keeps under this name."""

from headrace._core import missing as _missing
from headrace.experimental import dlpack as dlpack

__getattr__ = _missing.reporter(__name__)
