"""TensorFlow 2's API on Headrace's compiler. `headrace.compat.v1` has that of TensorFlow 1."""

from headrace import autograph as autograph
from headrace import compat as compat
from headrace import config as config
from headrace import debugging as debugging
from headrace import distribute as distribute
from headrace import dtypes as dtypes
from headrace import errors as errors
from headrace import experimental as experimental
from headrace import image as image
from headrace import initializers as initializers
from headrace import io as io
from headrace import linalg as linalg
from headrace import losses as losses
from headrace import math as math
from headrace import nest as nest
from headrace import nn as nn
from headrace import optimizers as optimizers
from headrace import random as random
from headrace import summary as summary
from headrace import test as test
from headrace import train as train
from headrace._common import *
from headrace._core import missing as _missing
from headrace._core.timelines import trace as trace
from headrace._deployment import *
from headrace._v2 import *  # type: ignore[assignment]

# These have other defaults than in TensorFlow 1.
random_normal_initializer = initializers.RandomNormal  # type: ignore[assignment,misc]
random_uniform_initializer = initializers.RandomUniform  # type: ignore[assignment,misc]

__version__ = "0.1.0"
__getattr__ = _missing.reporter(__name__)
