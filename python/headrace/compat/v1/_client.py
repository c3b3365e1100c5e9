"""What programs import from `tensorflow.python.client`, as `timeline` and `device_lib`."""

from typing import Any

import _headrace
from headrace import config
from headrace._core.devices import DeviceAttributes


class Timeline:
    def __init__(self, step_stats: Any, graph: Any = None) -> None:
        if not isinstance(step_stats, _headrace.Timeline):
            raise ValueError("expected the step_stats of a run whose options have a trace_level")
        self._timeline = step_stats

    def generate_chrome_trace_format(self, show_dataflow: bool = True, show_memory: bool = False) -> str:
        return self._timeline.to_json()


def list_local_devices() -> list[DeviceAttributes]:
    return [DeviceAttributes(*device) for device in config.list_logical_devices()]
