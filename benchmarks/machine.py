"""What the figures were measured on."""

import os
import platform
import subprocess
import timeit
from importlib.metadata import version
from pathlib import Path

import numpy as np

PACKAGES = ("onnxruntime", "openvino", "iree-base-compiler", "tensorflow-cpu", "numpy")


def cpu_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text(encoding="utf-8").splitlines() if cpuinfo.exists() else []
    fields = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    name = fields.get("model name", platform.machine())
    # A virtual machine often gives only the brand, and the numbers then tell the generation.
    return f"{name} (family {fields['cpu family']}, model {fields['model']})" if "cpu family" in fields else name


def describe() -> str:
    libraries = ", ".join(f"{package} {version(package)}" for package in PACKAGES)
    return f"{cpu_name()}, {os.cpu_count()} processors. Python {platform.python_version()}, {libraries}."


def measure_fma_limit(folder: Path, processor: str = "native") -> float:
    """Returns one core's peak in float32 operations a second."""
    source = Path(__file__).with_name("fma_limit.c")
    program = folder / source.stem
    subprocess.run(["cc", "-O2", f"-march={processor}", "-ffp-contract=fast", source, "-o", program], check=True)
    return 1e9 * float(subprocess.check_output([program]))


def measure_memory_limit(size: int) -> float:
    """The seconds that one core takes to copy half of `size` bytes, which may well stay in its caches."""
    source = np.ones(size // 2, np.uint8)
    dest = source.copy()
    return min(timeit.repeat(lambda: np.copyto(dest, source), number=1, repeat=20))
