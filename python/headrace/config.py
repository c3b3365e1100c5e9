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


def _list(device_type: str | None) -> list[tuple[str, int]]:
    counts = {"CPU": lambda: 1, "GPU": _headrace.count_gpus}
    return [(kind, i) for kind, count in counts.items() if device_type in (None, kind) for i in range(count())]


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    return [PhysicalDevice(f"/physical_device:{kind}:{i}", kind) for kind, i in _list(device_type)]


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    return [LogicalDevice(f"/device:{kind}:{i}", kind) for kind, i in _list(device_type)]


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


def _change_setting(name: str, value: int) -> None:
    if _runtime.has_started() and getattr(_devices.settings, name) != value:
        raise RuntimeError("this setting must be made before the first eager op or tf.function runs")
    setattr(_devices.settings, name, value)


def set_soft_device_placement(enabled: bool) -> None:
    """Lets eager ops and `tf.function`s run on the CPU when they ask for a device that is not there."""
    _change_setting("is_soft", bool(enabled))


def get_soft_device_placement() -> bool:
    return _devices.settings.is_soft


def set_intra_op_parallelism_threads(num_threads: int) -> None:
    """The threads of eager ops and `tf.function`s. 0 is one for each core."""
    if num_threads < 0:
        raise ValueError(f"the number of threads cannot be {num_threads}")
    _change_setting("threads", num_threads)


def get_intra_op_parallelism_threads() -> int:
    return _devices.settings.threads


experimental = threading = _sys.modules[__name__]

__getattr__ = _missing.reporter(__name__)
