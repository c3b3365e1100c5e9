"""Interrupts saves in forked children, and checks what each leaves. It runs as a program, to have no threads."""

import ctypes
import itertools
import json
import os
import random
import shutil
import signal
import sys
import time
import traceback
from pathlib import Path

import numpy as np

import headrace as tf2
import headrace.compat.v1 as tf


class Trainer:
    """Every value that it saves is the step, so a mixture of two checkpoints shows."""

    def __init__(self, style, folder, size):
        self.style, self.folder = style, folder
        zeros = [np.zeros(size, np.float32), np.zeros([3, 5], np.int64), np.zeros([], np.float64)]
        if style == "manager":
            self.variables = [tf2.Variable(value) for value in zeros]
            self.checkpoint = tf2.train.Checkpoint(values=self.variables)
            return
        tf.disable_eager_execution()
        self.variables = [tf.Variable(value) for value in zeros]
        self.saver = tf.train.Saver(max_to_keep=1)
        self.session = tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1))

    def save(self, step):
        values = [np.full(variable.shape.as_list(), step, variable.dtype.name) for variable in self.variables]
        if self.style == "manager":
            for variable, value in zip(self.variables, values, strict=True):
                variable.assign(value)
            tf2.train.CheckpointManager(self.checkpoint, self.folder, 1).save(checkpoint_number=step // 2)
            return
        for variable, value in zip(self.variables, values, strict=True):
            variable.load(value, self.session)
        self.saver.save(self.session, self.folder / "model", step if self.style == "numbered" else None)

    def restore(self):
        """Returns the step of the folder's latest checkpoint."""
        prefix = tf.train.latest_checkpoint(self.folder)
        assert prefix, f"nothing to restore among {sorted(self.folder.iterdir())}"
        if self.style == "manager":
            self.checkpoint.restore(prefix).assert_consumed()
            values = [variable.numpy() for variable in self.variables]
        else:
            with tf.Graph().as_default():
                tf.train.import_meta_graph(prefix + ".meta")
            self.saver.restore(self.session, prefix)
            values = self.session.run(self.variables)
        (step,) = np.unique(np.concatenate([np.ravel(value) for value in values]))
        return int(step)


def start_child(action):
    if child := os.fork():
        return child
    try:
        os._exit(action() or 0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def wait_for(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def read_files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_tidy(folder):
    assert not [name for name in read_files(folder) if name.endswith("-of-00002")]
    assert not [name for name, contents in read_files(folder).items() if name.endswith(".tmp") and contents]


def interrupt_each_call(trainer, is_fatal, has_links):
    """Returns the folders as they were left, with the step that each holds."""
    faults, left = ctypes.CDLL(os.environ["LD_PRELOAD"].split()[-1]), {}
    refused, finished = 10, 11

    def save():
        faults.set_fault(ctypes.c_long(calls), is_fatal, has_links)
        try:
            trainer.save(3)
        except OSError as error:
            assert "No space left" in str(error) and str(trainer.folder) in str(error), error  # noqa: PT017, PT018
            return refused
        return 0 if faults.was_reached() else finished

    for calls in itertools.count():
        shutil.rmtree(trainer.folder, ignore_errors=True)
        trainer.save(2)
        before = read_files(trainer.folder)
        status, step = wait_for(start_child(save)), trainer.restore()
        if status == refused:
            assert read_files(trainer.folder) == before
        else:
            assert (status, step) in [(0, 3), (finished, 3), (-signal.SIGKILL, 2), (-signal.SIGKILL, 3)]
        left[str(shutil.copytree(trainer.folder, f"{trainer.folder}-{calls}"))] = step
        trainer.save(3)
        assert trainer.restore() == 3
        assert_tidy(trainer.folder)
        if status == finished:
            return left
    return None


def kill_at_random(trainer, kills):
    """Each child goes on from what the last one left. Returns how many were killed with files staged."""
    moments, step, staged = random.Random(0), 1, 0
    trainer.save(0)
    start = time.perf_counter()
    trainer.save(step)
    duration = time.perf_counter() - start

    def train():
        for later in itertools.count(step + 1):
            os.write(writer, b".")
            trainer.save(later)

    for _ in range(kills):
        reader, writer = os.pipe()
        child = start_child(train)
        os.close(writer)
        with os.fdopen(reader, "rb") as progress:
            progress.peek(1)
            time.sleep(moments.uniform(0, 3 * duration))
            os.kill(child, signal.SIGKILL)
            assert wait_for(child) == -signal.SIGKILL
            begun = step + len(progress.read())
        staged += any(trainer.folder.glob(".*.tmp"))
        step = trainer.restore()
        assert step in (begun - 1, begun)
        for path in trainer.folder.glob(".*.tmp"):
            path.unlink()
    return staged


def race(trainer, reads):
    """Two processes save over one prefix while this one reads it. Returns the steps that it saw."""
    trainer.save(0)
    children = [start_child(lambda step=step: any(map(trainer.save, itertools.repeat(step)))) for step in (1, 2)]
    seen = set()
    try:
        for count in itertools.count():
            reader = tf.train.load_checkpoint(trainer.folder)
            (step,) = {float(np.min(reader.get_tensor(key))) for key in reader.get_variable_to_shape_map()}
            seen.add(step)
            if count > reads and (seen >= {1, 2} or count > 100 * reads):
                return sorted(seen - {0})
    finally:
        for child in children:
            os.kill(child, signal.SIGKILL)
        assert [wait_for(child) for child in children] == [-signal.SIGKILL] * 2


if __name__ == "__main__":
    check, style, folder, size, *arguments = json.loads(sys.argv[1])
    print(json.dumps(globals()[check](Trainer(style, Path(folder), size), *arguments)))
