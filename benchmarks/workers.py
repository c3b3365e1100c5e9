"""Keeps each engine in a process of its own, which has only as many processors as threads."""

import gc
import multiprocessing
import os
import re
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .engines import Loader, Runner, Setting
from .files import Workload
from .network import Array
from .timing import take_turn


@dataclass(frozen=True)
class Loaded:
    answer: Array
    # Until the first answer, which includes any compiling.
    seconds: float
    # How far the process grew meanwhile.
    peak_bytes: int


# The worker's one model.
runners: list[Runner] = []


def read_memory(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return 1024 * int(found[1]) if found else 0


def restrict(threads: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])


def load(loader: Loader, workload: Workload, setting: Setting) -> Loaded | str:
    runners.clear()
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")
    before, start = read_memory("VmRSS"), time.perf_counter()
    try:
        runners.append(loader(workload, setting))
        answer = runners[0].answer()
    except Exception as problem:  # Each framework has classes of its own.
        return str(problem).strip().partition("\n")[0] or type(problem).__name__
    return Loaded(answer, time.perf_counter() - start, read_memory("VmHWM") - before)


def run_turn(seconds: float) -> list[float]:
    return take_turn(runners[0].run, seconds)


class Worker:
    def __init__(self, loader: Loader, setting: Setting) -> None:
        self.loader, self.setting = loader, setting
        self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), restrict, (setting.threads,))

    def load(self, workload: Workload) -> Loaded | str:
        """A string says why the engine cannot run it."""
        return self.pool.submit(load, self.loader, workload, self.setting).result()

    def take_turn(self, seconds: float) -> list[float]:
        return self.pool.submit(run_turn, seconds).result()

    def close(self) -> None:
        self.pool.shutdown()
