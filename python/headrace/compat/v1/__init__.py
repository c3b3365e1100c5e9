"""TensorFlow 1's API: graphs, sessions and reference variables."""

from typing import Any as _Any

from headrace import __version__ as __version__
from headrace import autograph as autograph
from headrace import compat as compat
from headrace import config as config
from headrace import distribute as distribute
from headrace import dtypes as dtypes
from headrace import errors as errors
from headrace import io as io
from headrace import linalg as linalg
from headrace import nest as nest
from headrace import test as test
from headrace._common import *
from headrace._core import messages as _messages
from headrace._core import missing as _missing
from headrace._core.behavior import *
from headrace._core.callbacks import py_func as py_func
from headrace._core.config import *
from headrace._core.defaults import get_default_session as get_default_session
from headrace._core.graph import GraphKeys as GraphKeys
from headrace._core.scopes import *
from headrace._core.scopes import get_session_graph as _get_session_graph
from headrace._core.session import InteractiveSession as InteractiveSession
from headrace._core.session import Session as Session
from headrace._core.shapes import Dimension as Dimension
from headrace._core.shapes import dimension_value as dimension_value
from headrace._ops.images import random_crop as random_crop
from headrace._ops.legacy import *  # type: ignore[assignment]
from headrace._ops.legacy_checks import *  # type: ignore[assignment]
from headrace._ops.legacy_nn import depth_to_space as depth_to_space
from headrace._ops.legacy_nn import space_to_depth as space_to_depth
from headrace._ops.state import *
from headrace._tracing.function import wrap_function as wrap_function
from headrace._variables.variable_scope import *
from headrace._variables.variables import *
from headrace.compat.v1 import _client as _client
from headrace.compat.v1 import app as app
from headrace.compat.v1 import debugging as debugging
from headrace.compat.v1 import flags as flags
from headrace.compat.v1 import gfile as gfile
from headrace.compat.v1 import graph_util as graph_util
from headrace.compat.v1 import image as image
from headrace.compat.v1 import initializers as initializers
from headrace.compat.v1 import layers as layers
from headrace.compat.v1 import logging as logging
from headrace.compat.v1 import losses as losses
from headrace.compat.v1 import math as math
from headrace.compat.v1 import metrics as metrics
from headrace.compat.v1 import nn as nn
from headrace.compat.v1 import random as random
from headrace.compat.v1 import summary as summary
from headrace.compat.v1 import train as train
from headrace.errors import OpError as OpError

VERSION = __version__
get_default_graph = _get_session_graph


def __getattr__(name: str) -> _Any:
    # Importing protobuf takes time that most programs need not spend.
    if name in _messages.PUBLIC_NAMES:
        return _messages.message_class(_messages.PUBLIC_NAMES[name])
    raise AttributeError(_missing.describe(__name__, name))
