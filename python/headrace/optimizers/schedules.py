"""Learning rates that change with an optimizer's count of steps."""

from headrace._core import missing as _missing
from headrace._training.schedules import CosineDecay as CosineDecay
from headrace._training.schedules import ExponentialDecay as ExponentialDecay
from headrace._training.schedules import InverseTimeDecay as InverseTimeDecay
from headrace._training.schedules import LearningRateSchedule as LearningRateSchedule
from headrace._training.schedules import PiecewiseConstantDecay as PiecewiseConstantDecay
from headrace._training.schedules import PolynomialDecay as PolynomialDecay

__getattr__ = _missing.reporter(__name__)
