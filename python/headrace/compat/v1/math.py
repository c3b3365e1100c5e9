"""Elementwise math and reductions."""

from headrace._core import missing as _missing
from headrace._ops import legacy as _legacy
from headrace._ops import legacy_nn as _legacy_nn
from headrace.math import *

argmax = _legacy.argmax  # type: ignore[assignment]
argmin = _legacy.argmin  # type: ignore[assignment]
confusion_matrix = _legacy.confusion_matrix  # type: ignore[assignment]
count_nonzero = _legacy.count_nonzero  # type: ignore[assignment]
in_top_k = _legacy_nn.in_top_k  # type: ignore[assignment]

__getattr__ = _missing.reporter(__name__)
