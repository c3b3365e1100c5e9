"""Training and saving."""

from headrace._core import missing as _missing
from headrace._core.graph_def import write_graph as write_graph
from headrace._saving.checkpoints import *
from headrace._saving.events import summary_iterator as summary_iterator
from headrace._saving.meta_graph import *
from headrace._saving.object_checkpoints import *
from headrace._saving.saver import *
from headrace._training.averages import *
from headrace._training.device_setter import *
from headrace._training.legacy_schedules import *
from headrace._training.optimizers import *
from headrace._training.steps import *

__getattr__ = _missing.reporter(__name__)
