"""Times eager ops and `tf.function`s in Headrace and in TensorFlow, and a training step beside our own session's."""

import functools
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .comparison import check_answer
from .engines import HEADRACE, TENSORFLOW, use_package
from .programs import CLASSIFIERS, Classifier, make_batch, train
from .sessions import STEPS_BEFORE_CHECK, THREADS
from .timing import Schedule, Timing, take_turn, time_in_turns

SESSION = "Headrace's session"
Step = Callable[[], Any]


def call_op(tf: Any, name: str, *shape: int) -> Step:
    x = tf.constant(np.random.default_rng(0).random(shape), tf.float32)
    return functools.partial(getattr(tf, name), x, x)


def call_tiny_function(tf: Any) -> Step:
    return functools.partial(tf.function(lambda a, b: a * b + 1), tf.constant(1.5), tf.constant(2.0))


def train_traced(tf: Any, classifier: Classifier) -> Step:
    layers, optimizer = classifier.make_layers(tf), tf.optimizers.Adam(1e-4, epsilon=1e-8)
    variables = tf.nest.flatten(layers)

    def step(x: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = classifier.find_loss(tf, layers, x, labels)
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
        return loss

    return functools.partial(tf.function(step), *map(tf.constant, make_batch()))


def train_in_session(tf: Any, classifier: Classifier) -> Step:
    with tf.Graph().as_default():
        program = train(tf, classifier)
        session = tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=THREADS))
        session.run(tf.global_variables_initializer())
    return lambda: session.run(program.step, program.feeds)[1]


CASES: dict[str, Callable[[Any], Step]] = {
    "eager add of scalars": lambda tf: call_op(tf, "add"),
    "eager multiply, 1,000 elements": lambda tf: call_op(tf, "multiply", 1000),
    "eager matmul, 16x16": lambda tf: call_op(tf, "matmul", 16, 16),
    "tf.function of a * b + 1": call_tiny_function,
    **{name: functools.partial(train_traced, classifier=classifier) for name, classifier in CLASSIFIERS.items()},
}


def compare_eager(schedule: Schedule, build: Path) -> dict[str, dict[str, Timing]]:
    use_package(build)
    modules = {HEADRACE: importlib.import_module("headrace"), TENSORFLOW: importlib.import_module("tensorflow")}
    for tf in modules.values():
        tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    timings = {}
    for name, case in CASES.items():
        print(f"Timing {name}", file=sys.stderr)
        steps = {engine: case(tf) for engine, tf in modules.items()}
        if name in CLASSIFIERS:
            steps[SESSION] = train_in_session(modules[HEADRACE].compat.v1, CLASSIFIERS[name])
        answers = {
            engine: [np.asarray(step()) for _ in range(STEPS_BEFORE_CHECK)][-1] for engine, step in steps.items()
        }
        for engine, answer in answers.items():
            check_answer(f"{name}: {engine}'s answer", answer, answers[TENSORFLOW])
        turns = {engine: functools.partial(take_turn, step) for engine, step in steps.items()}
        timings[name] = time_in_turns(turns, schedule)
    return timings
