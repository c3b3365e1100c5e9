"""Checks that are made while a graph runs."""

from headrace._core import devices as _devices
from headrace._core import missing as _missing
from headrace._eager import runtime as _runtime
from headrace._ops.checks import *


def set_log_device_placement(enabled: bool) -> None:
    """Prints each node's device to standard error when it is compiled."""
    _runtime.change_setting("logs", bool(enabled))


def get_log_device_placement() -> bool:
    return _devices.settings.logs


__getattr__ = _missing.reporter(__name__)
