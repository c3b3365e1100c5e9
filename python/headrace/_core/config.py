"""The options of sessions and runs. Only the fields named in docs/python.md have an effect."""

import copy
from types import SimpleNamespace
from typing import Any, ClassVar

__all__ = ["ConfigProto", "GPUOptions", "RunMetadata", "RunOptions"]


class _Options:
    _DEFAULTS: ClassVar[dict[str, Any]] = {}

    def __init__(self, **fields: Any) -> None:
        self.__dict__.update(copy.deepcopy(self._DEFAULTS))
        for name, value in fields.items():
            if name not in self._DEFAULTS:
                raise ValueError(f"{type(self).__name__} has no field '{name}' in Headrace")
            if value is not None:
                setattr(self, name, value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


class GPUOptions(_Options):
    _DEFAULTS: ClassVar = {
        "allow_growth": False,
        "allocator_type": "",
        "per_process_gpu_memory_fraction": 0.0,
        "visible_device_list": "",
    }


class ConfigProto(_Options):
    allow_soft_placement: bool
    device_count: dict[str, int]
    inter_op_parallelism_threads: int
    intra_op_parallelism_threads: int
    log_device_placement: bool
    operation_timeout_in_ms: int
    _DEFAULTS: ClassVar = {
        "allow_soft_placement": False,
        "device_count": {},
        "gpu_options": GPUOptions(),
        "graph_options": SimpleNamespace(optimizer_options=SimpleNamespace(), rewrite_options=SimpleNamespace()),
        "inter_op_parallelism_threads": 0,
        "intra_op_parallelism_threads": 0,
        "log_device_placement": False,
        "operation_timeout_in_ms": 0,
        "use_per_session_threads": False,
    }


class RunOptions(_Options):
    NO_TRACE, SOFTWARE_TRACE, HARDWARE_TRACE, FULL_TRACE = range(4)
    output_partition_graphs: bool
    timeout_in_ms: int
    trace_level: int
    _DEFAULTS: ClassVar = {
        "output_partition_graphs": False,
        "report_tensor_allocations_upon_oom": False,
        "timeout_in_ms": 0,
        "trace_level": NO_TRACE,
    }


class RunMetadata(_Options):
    partition_graphs: list[Any]
    step_stats: Any
    _DEFAULTS: ClassVar = {"partition_graphs": [], "step_stats": None}
