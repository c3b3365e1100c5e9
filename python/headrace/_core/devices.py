"""Device names, and the choices that new sessions start with."""

import os
import re
from dataclasses import dataclass

ALL = 2**31 - 1


@dataclass
class Settings:
    precision: str = "float32"
    # These are for eager execution, since a session has its own.
    threads: int = 0
    task_threads: int = 0
    cpu_count: int = 1
    is_soft: bool = False
    logs: bool = False

    @property
    def default_device(self) -> str:
        return os.environ.get("HEADRACE_DEVICE") or "cpu"


settings = Settings()


@dataclass(frozen=True)
class DeviceAttributes:
    name: str
    device_type: str


_FIELDS = ("job", "replica", "task", "type", "index")
_PART = re.compile(
    r"job:(?P<job>[\w-]+)|replica:(?P<replica>\d+)|task:(?P<task>\d+)"
    r"|(?:device:|(?=[cgCG][pP][uU]))(?P<type>\w+|\*)(?::(?P<index>\d+|\*))?"
)


def parse(name: str) -> dict[str, str]:
    fields: dict[str, str] = {}
    for part in filter(None, name.split("/")):
        match = _PART.fullmatch(part)
        if not match:
            raise ValueError(f"'{name}' is not a device name like '/cpu:0' or '/job:worker/task:1/device:GPU:0'")
        fields.update({key: value for key, value in match.groupdict().items() if value not in (None, "*")})
    if "type" in fields:
        fields["type"] = fields["type"].upper()
    return fields


def merge(outer: str, inner: str) -> str:
    """The canonical name that has the fields of `inner`, and those of `outer` that it leaves open."""
    fields = parse(outer) | parse(inner)
    name = "".join(f"/{key}:{fields[key]}" for key in _FIELDS[:3] if key in fields)
    return f"{name}/device:{fields['type']}:{fields.get('index', '*')}" if "type" in fields else name
