"""Device names, and the choices that new sessions start with."""

import dataclasses
import os
import re
from dataclasses import dataclass
from typing import Any, Self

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


@dataclass(frozen=True)
class DeviceSpec:
    """A device's name in parts, of which any may be open."""

    job: str | None = None
    replica: int | None = None
    task: int | None = None
    device_type: str | None = None
    device_index: int | None = None

    @classmethod
    def from_string(cls, spec: str) -> Self:
        fields = parse(spec)
        replica, task, index = (int(fields[key]) if key in fields else None for key in ("replica", "task", "index"))
        return cls(fields.get("job"), replica, task, fields.get("type"), index)

    def to_string(self) -> str:
        name = "".join(f"/{key}:{value}" for key in _FIELDS[:3] if (value := getattr(self, key)) is not None)
        index = "*" if self.device_index is None else self.device_index
        return merge(name, f"/device:{self.device_type}:{index}" if self.device_type else "")

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def make_merged_spec(self, dev: Self) -> Self:
        return self.replace(**{key: value for key, value in vars(dev).items() if value is not None})


def to_name(device: Any) -> str:
    """Of a `DeviceSpec`, or of an item in a list of devices."""
    name = device.to_string() if isinstance(device, DeviceSpec) else getattr(device, "name", device)
    if not isinstance(name, str | None):
        raise TypeError(f"expected a device or its name, got {device!r}")
    return name or ""
