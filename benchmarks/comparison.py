"""Checks the engines' answers against each other, then times them."""

import contextlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from .engines import Loader, Setting
from .errors import BenchmarkError
from .files import Workload
from .network import Array
from .timing import Schedule, Timing, time_in_turns
from .workers import Loaded, Worker

# Of the largest expected magnitude. Sums in another order, and Winograd, stay well below it.
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Comparison:
    """The first engine is the subject, and the others are its peers."""

    workload: Workload
    threads: int
    timings: dict[str, Timing]
    loads: dict[str, Loaded]

    def seconds(self, engine: str) -> float:
        return self.timings[engine].median_seconds

    def fastest_peer(self) -> str:
        return min(list(self.timings)[1:], key=self.seconds)

    def speed_up(self) -> float:
        return self.seconds(self.fastest_peer()) / self.seconds(next(iter(self.timings)))


def check_answer(label: str, answer: Array, expected: Array) -> None:
    if answer.shape != expected.shape:
        raise BenchmarkError(f"{label} has shape {answer.shape}, and the reference has {expected.shape}")
    error = float(np.max(np.abs(answer - expected)) / np.max(np.abs(expected)))
    if not error <= TOLERANCE:
        raise BenchmarkError(f"{label} differs from the reference by {error:.1e}, and the limit is {TOLERANCE:.0e}")


def compare(workload: Workload, workers: dict[str, Worker], threads: int, schedule: Schedule) -> Comparison:
    """The second engine gives the reference. A later one that fails or disagrees is left out."""
    label = f"{workload.name}, threads={threads}"
    print(f"Timing {label}", file=sys.stderr)
    subject, reference, *_ = workers
    loads: dict[str, Loaded] = {}
    for engine in dict.fromkeys([reference, *workers]):
        try:
            if isinstance(loaded := workers[engine].load(workload), str):
                raise BenchmarkError(f"{label}: {engine} cannot run it: {loaded}")
            check_answer(f"{label}: {engine}'s answer", loaded.answer, loads.get(reference, loaded).answer)
            loads[engine] = loaded
        except BenchmarkError as problem:
            if engine in (subject, reference):
                raise
            print(f"warning: {problem}", file=sys.stderr)
    turns = {engine: worker.take_turn for engine, worker in workers.items() if engine in loads}
    return Comparison(workload, threads, time_in_turns(turns, schedule), loads)


def compare_all(
    workloads: list[Workload], engines: Mapping[str, Loader], setting: Setting, schedule: Schedule
) -> list[Comparison]:
    with contextlib.ExitStack() as stack:
        workers = {
            name: stack.enter_context(contextlib.closing(Worker(loader, setting))) for name, loader in engines.items()
        }
        # This keeps the framework's import out of the first load's cost.
        for worker in workers.values():
            worker.load(min(workloads, key=lambda workload: workload.least_bytes))
        return [compare(workload, workers, setting.threads, schedule) for workload in workloads]
