"""Runs headrace-compile, and measures what it costs."""

import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .errors import BenchmarkError
from .files import Workload
from .network import INPUT, OUTPUT
from .workloads import IMAGE

MAX_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
VARIANTS = {
    "static": [],
    "symbolic": ["--input", f"{INPUT}=batch,{','.join(map(str, IMAGE[1:]))}"],
    # Winograd skips multiplications that a rate would still count.
    "direct": ["--no-winograd"],
    "avx2": ["--no-winograd", "--cpu", "x86-64-v3"],
}


@dataclass(frozen=True)
class CompileCost:
    seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Footprint:
    # The library's and the runtime's machine code.
    code_bytes: int
    # Over the most that its tensors need at one time.
    workspace_ratio: float
    # Of the time on one thread.
    narrow_share: str


def compile_workload(build: Path, workload: Workload, variant: str) -> CompileCost:
    program = build / "bin" / "headrace-compile"
    if not program.is_file():
        raise BenchmarkError(f"{program} is missing: run ./dev build")
    command = [str(program), str(workload.path(".pb")), "--name", workload.name, "--output", OUTPUT]
    command += [*VARIANTS[variant], "-o", str(workload.path(f".{variant}.so"))]
    quiet = (os.POSIX_SPAWN_OPEN, sys.stdout.fileno(), os.devnull, os.O_WRONLY, 0)

    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(program, command, os.environ, file_actions=[quiet]), 0)
    seconds = time.perf_counter() - start
    if status != 0:
        raise BenchmarkError(f"exit code {os.waitstatus_to_exitcode(status)} from: {' '.join(command)}")
    return CompileCost(seconds, usage.ru_maxrss * MAX_RSS_UNIT)


def measure_footprint(build: Path, workload: Workload) -> Footprint:
    library, feed = workload.path(".static.so"), workload.path(".npy")
    sections = subprocess.check_output(["size", "-A", library, build / "lib" / "libheadrace_runtime.so"], text=True)
    np.save(feed, np.load(workload.path(".npz"))[INPUT])
    command = [str(build / "bin" / "headrace-run"), str(library), f"--input={INPUT}={feed}", "--threads=1", "--profile"]
    share = subprocess.check_output(command, text=True).splitlines()[-1].split()[0]
    command = [str(build / "bin" / "headrace-compile"), str(workload.path(".pb")), "--output", OUTPUT, "--emit=linalg"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as planning:
        line = next(line for line in planning.stdout or () if "host.reserve" in line)
        planning.kill()
    sizes = re.search(r"%c(\d+).*live_bytes = (\d+)", line)
    code_bytes = sum(map(int, re.findall(r"^\.(?:text|eh_frame) +(\d+)", sections, re.MULTILINE)))
    return Footprint(code_bytes, int(sizes[1]) / int(sizes[2]) if sizes else 1, share)
