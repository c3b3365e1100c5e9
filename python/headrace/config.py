"""The devices that Headrace runs on: the CPU, and NVIDIA's GPUs."""

import sys as _sys
from typing import NamedTuple as _NamedTuple

import _headrace
from headrace._core import devices as _devices
from headrace._core import missing as _missing
from headrace._eager import runtime as _runtime
from headrace._tracing import function as _function


class PhysicalDevice(_NamedTuple):
    name: str
    device_type: str


class LogicalDevice(_NamedTuple):
    name: str
    device_type: str


class LogicalDeviceConfiguration(_NamedTuple):
    memory_limit: float | None = None


def _list(device_type: str | None, cpu_count: int) -> list[tuple[str, int]]:
    counts = {"CPU": lambda: cpu_count, "GPU": _headrace.count_gpus}
    return [(kind, i) for kind, count in counts.items() if device_type in (None, kind) for i in range(count())]


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    return [PhysicalDevice(f"/physical_device:{kind}:{i}", kind) for kind, i in _list(device_type, 1)]


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    return [LogicalDevice(f"/device:{kind}:{i}", kind) for kind, i in _list(device_type, _devices.settings.cpu_count)]


def set_logical_device_configuration(device: PhysicalDevice, logical_devices: list[LogicalDeviceConfiguration]) -> None:
    """Gives eager ops and `tf.function`s several CPU devices."""
    if device.device_type != "CPU" or any(logical.memory_limit is not None for logical in logical_devices):
        raise ValueError("only the CPU can be split into logical devices, and those have no memory limit")
    _runtime.change_setting("cpu_count", max(len(logical_devices), 1))


def set_memory_growth(device: PhysicalDevice, enable: bool) -> None:
    """Changes nothing: a GPU's memory is always taken as it is needed."""
    if device.device_type != "GPU":
        raise ValueError(f"only a GPU has memory growth, and {device} is not one")


def enable_tensor_float_32_execution(enabled: bool) -> None:
    """Lets the sessions made from now on round float32 operands for a GPU's tensor cores."""
    _devices.settings.precision = "tf32" if enabled else "float32"


def tensor_float_32_execution_enabled() -> bool:
    return _devices.settings.precision == "tf32"


def run_functions_eagerly(run_eagerly: bool) -> None:
    """Makes each `tf.function` a plain call of its Python function, for debugging."""
    _function.settings.runs_eagerly = run_eagerly


def functions_run_eagerly() -> bool:
    return _function.settings.runs_eagerly


def set_soft_device_placement(enabled: bool) -> None:
    """Lets eager ops and `tf.function`s run on the CPU when they ask for a device that is not there."""
    _runtime.change_setting("is_soft", bool(enabled))


def get_soft_device_placement() -> bool:
    return _devices.settings.is_soft


def set_intra_op_parallelism_threads(num_threads: int) -> None:
    """The threads of eager ops and `tf.function`s. 0 is one for each core."""
    if num_threads < 0:
        raise ValueError(f"the number of threads cannot be {num_threads}")
    _runtime.change_setting("threads", num_threads)


def get_intra_op_parallelism_threads() -> int:
    return _devices.settings.threads


def set_inter_op_parallelism_threads(num_threads: int) -> None:
    """The threads that run independent parts of a `tf.function`. 0 is as many as split one op."""
    if num_threads < 0:
        raise ValueError(f"the number of threads cannot be {num_threads}")
    _runtime.change_setting("task_threads", num_threads)


def get_inter_op_parallelism_threads() -> int:
    return _devices.settings.task_threads


experimental = threading = _sys.modules[__name__]

__getattr__ = _missing.reporter(__name__)
