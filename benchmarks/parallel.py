"""Times what runs at once: independent towers on threads, and a training step on ranks.

As a program, it is one rank of the training job.
"""

import functools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .comparison import check_answer
from .programs import BATCH, CLASSIFIERS, make_batch
from .timing import Schedule, take_turn, time_in_turns

STEPS, WIDTH = 200, 64
OVER_TCP = ["--mca", "pml", "ob1", "--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]
WARM_UP_STEPS, TIMED_STEPS = 5, 20


def build_towers(tf: Any, is_unrolled: bool) -> tuple[Any, Any]:
    """Two LSTMs on one sequence. At batch 1, none of their kernels is worth a second thread."""
    x = tf.placeholder(tf.float32, [1, STEPS, WIDTH])
    outputs = []
    for seed in (1, 2):
        with tf.variable_scope(f"tower{seed}", initializer=tf.glorot_uniform_initializer(seed=seed)):
            cell = tf.nn.rnn_cell.LSTMCell(WIDTH)
            if is_unrolled:
                outputs.append(tf.nn.static_rnn(cell, tf.unstack(x, axis=1), dtype=tf.float32)[1].h)
            else:
                outputs.append(tf.nn.dynamic_rnn(cell, x, dtype=tf.float32)[1].h)
    return x, tf.concat(outputs, 1)


def time_towers(is_unrolled: bool, schedule: Schedule) -> list[float]:
    """Seconds on one thread and on two."""
    import headrace.compat.v1 as tf

    runs: dict[str, Callable[[], Any]] = {}
    with tf.Graph().as_default():
        x, y = build_towers(tf, is_unrolled)
        feeds = {x: np.random.default_rng(0).standard_normal((1, STEPS, WIDTH), np.float32)}
        for threads in (1, 2):
            session = tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=threads))
            session.run(tf.global_variables_initializer())
            runs[str(threads)] = functools.partial(session.run, y, feeds)
    check_answer("the towers on two threads", runs["2"](), runs["1"]())
    timings = time_in_turns({name: functools.partial(take_turn, run) for name, run in runs.items()}, schedule)
    return [timing.median_seconds for timing in timings.values()]


def train_as_a_rank() -> None:
    """Prints the median time of a step. Each rank has one thread and a batch of its own."""
    import headrace.compat.v1 as tf

    with tf.Graph().as_default(), tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=1)) as session:
        classifier = CLASSIFIERS["cnn_adam"]
        inputs = tf.placeholder(tf.float32, [None, 784]), tf.placeholder(tf.int32, [None])
        loss = classifier.find_loss(tf, classifier.make_layers(tf), *inputs)
        step = tf.distribute.DistributedOptimizer(tf.train.AdamOptimizer(1e-4)).minimize(loss)
        session.run(tf.global_variables_initializer())
        feeds, times = dict(zip(inputs, make_batch(), strict=True)), []
        for _ in range(WARM_UP_STEPS + TIMED_STEPS):
            start = time.perf_counter()
            session.run([step, loss], feeds)
            times.append(time.perf_counter() - start)
    if tf.distribute.rank() == 0:
        print(statistics.median(times[WARM_UP_STEPS:]))


def time_ranks(rounds: int, search_path: list[str]) -> list[float]:
    """Seconds for a step of one process, and of two ranks. The two alternate."""
    rank = [sys.executable, "-m", __name__]
    job = ["mpirun", "--allow-run-as-root", "--use-hwthread-cpus", *OVER_TCP, "-n", "2", *rank]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([*search_path, str(Path(__file__).parent.parent)])}
    samples = [[float(subprocess.check_output(x, env=environment)) for x in (rank, job)] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def compare_parallel(schedule: Schedule, search_path: list[str]) -> str:
    sys.path[:0] = search_path
    lines = ["## Parallel", "", "| Work | One, ms | Two, ms | Throughput |", "| --- | ---: | ---: | ---: |"]
    for name, (one, two), work in (
        ("Two LSTM towers as loops, on threads", time_towers(False, schedule), 1),
        ("The same, unrolled", time_towers(True, schedule), 1),
        (f"CNN Adam step, on ranks with batch {BATCH} each", time_ranks(schedule.rounds, search_path), 2),
    ):
        lines.append(f"| {name} | {one * 1e3:.3g} | {two * 1e3:.3g} | {work * one / two:.2f} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    train_as_a_rank()
