"""Times `Session.run` of the same programs in Headrace and in TensorFlow."""

import contextlib
import functools
import importlib
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .comparison import check_answer
from .engines import HEADRACE, TENSORFLOW, find_package, use_package
from .programs import PROGRAMS
from .timing import Schedule, Timing, take_turn, time_in_turns

THREADS = 2
STEPS_BEFORE_CHECK = 3


@dataclass(frozen=True)
class SessionComparison:
    name: str
    timings: dict[str, Timing]
    # Headrace's first run, which compiles.
    first_seconds: float


def compare(name: str, schedule: Schedule) -> SessionComparison:
    print(f"Timing {name}", file=sys.stderr)
    steps, answers = {}, {}
    first_seconds: dict[str, float] = {}
    with contextlib.ExitStack() as stack:
        for engine, module in ((HEADRACE, "headrace.compat.v1"), (TENSORFLOW, "tensorflow.compat.v1")):
            tf = importlib.import_module(module)
            tf.disable_v2_behavior()
            config = tf.ConfigProto(intra_op_parallelism_threads=THREADS, inter_op_parallelism_threads=THREADS)
            with tf.Graph().as_default():
                program = PROGRAMS[name](tf)
                session = stack.enter_context(contextlib.closing(tf.Session(config=config)))
                session.run(tf.global_variables_initializer())
            steps[engine] = functools.partial(session.run, program.step, program.feeds)
            start = time.perf_counter()
            for _ in range(STEPS_BEFORE_CHECK):
                steps[engine]()
                first_seconds.setdefault(engine, time.perf_counter() - start)
            answers[engine] = np.asarray(session.run(program.answer, program.feeds))
        check_answer(f"{name}: Headrace's answer", answers[HEADRACE], answers[TENSORFLOW])
        turns = {engine: functools.partial(take_turn, step) for engine, step in steps.items()}
        return SessionComparison(name, time_in_turns(turns, schedule), first_seconds[HEADRACE])


def compare_programs(names: list[str], schedule: Schedule, build: Path) -> list[SessionComparison]:
    use_package(build)
    return [compare(name, schedule) for name in names]


def time_import(build: Path, rounds: int) -> float:
    """The median, each time in a new process. It includes NumPy's import."""
    program = "import time; start = time.perf_counter(); import headrace.compat.v1; print(time.perf_counter() - start)"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(find_package(build))}
    runs = (subprocess.check_output([sys.executable, "-c", program], env=environment) for _ in range(rounds))
    return statistics.median(map(float, runs))
