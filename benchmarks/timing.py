"""Times several engines so that none is favoured."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

# The first calls of a turn wake the threads and fill the caches.
WARM_UP_SHARE = 0.2
# Idle workers spin for a while before they sleep, and the next turn waits for that.
POLL_SECONDS, MAX_WAIT_SECONDS = 0.01, 1.0


@dataclass(frozen=True)
class Schedule:
    rounds: int
    seconds_per_turn: float


@dataclass(frozen=True)
class Timing:
    median_seconds: float
    # The distance between the quartiles, over the median.
    spread: float


def take_turn(function: Callable[[], object], seconds: float) -> list[float]:
    """Returns the time of each call. It leaves the process idle."""
    for duration in (WARM_UP_SHARE * seconds, seconds):
        samples: list[float] = []
        deadline = time.perf_counter() + duration
        while (start := time.perf_counter()) < deadline or not samples:
            function()
            samples.append(time.perf_counter() - start)
    busy = 1.0
    while busy > POLL_SECONDS / 5 and time.perf_counter() < start + MAX_WAIT_SECONDS:
        before = time.process_time()
        time.sleep(POLL_SECONDS)
        busy = time.process_time() - before
    return samples


def summarize(samples: list[float]) -> Timing:
    low, median, high = statistics.quantiles(samples * 2, method="inclusive")
    return Timing(median, (high - low) / median)


def time_in_turns(turns: Mapping[str, Callable[[float], list[float]]], schedule: Schedule) -> dict[str, Timing]:
    """The engines alternate, and another goes first in each round, so that drift in the machine hits them alike."""
    names = list(turns)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for round_index in range(schedule.rounds):
        first = round_index % len(names)
        for name in names[first:] + names[:first]:
            samples[name] += turns[name](schedule.seconds_per_turn)
    return {name: summarize(samples[name]) for name in names}
