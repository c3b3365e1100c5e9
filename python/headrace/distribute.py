"""Data-parallel training on the ranks of a job that `mpirun` starts. A process that runs alone is rank 0 of 1."""

from headrace._core import missing as _missing
from headrace._ops.collectives import *
from headrace._training.data_parallel import *

__getattr__ = _missing.reporter(__name__)
