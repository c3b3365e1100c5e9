"""The names that TensorFlow 1 and 2 share at their top level."""

from headrace._core.building import constant as constant
from headrace._core.building import convert_to_tensor as convert_to_tensor
from headrace._core.callbacks import numpy_function as numpy_function
from headrace._core.devices import DeviceSpec as DeviceSpec
from headrace._core.dtypes import *
from headrace._core.graph import Graph as Graph
from headrace._core.graph_def import import_graph_def as import_graph_def
from headrace._core.scopes import control_dependencies as control_dependencies
from headrace._core.scopes import device as device
from headrace._core.scopes import executing_eagerly as executing_eagerly
from headrace._core.scopes import init_scope as init_scope
from headrace._core.scopes import name_scope as name_scope
from headrace._core.shapes import TensorShape as TensorShape
from headrace._core.specs import *
from headrace._core.tensor import Operation as Operation
from headrace._core.tensor import Tensor as Tensor
from headrace._core.tensor import get_static_value as get_static_value
from headrace._core.tensor import is_tensor as is_tensor
from headrace._eager import graph as _eager_graph  # noqa: F401
from headrace._eager import tensor_array as _eager_tensor_array  # noqa: F401
from headrace._eager.python_ops import *
from headrace._eager.tape import *
from headrace._gradients.gradients import *
from headrace._gradients.indexed_slices import *
from headrace._models.module import *
from headrace._ops.arrays import *
from headrace._ops.checks import *
from headrace._ops.control_flow import *
from headrace._ops.counting import *
from headrace._ops.elementwise import *
from headrace._ops.functional import *
from headrace._ops.indexing import *
from headrace._ops.initializers import *
from headrace._ops.linalg import einsum as einsum
from headrace._ops.linalg import matmul as matmul
from headrace._ops.linalg import norm as norm
from headrace._ops.linalg import tensordot as tensordot
from headrace._ops.plugins import *
from headrace._ops.reductions import *
from headrace._ops.tensor_array import *
from headrace._tracing.function import function as function
from headrace._training.clipping import *
from headrace._training.custom_gradient import *
from headrace._variables.variables import Variable as Variable

newaxis = None
