"""What test_ranks.py runs on each rank: `rank_programs.py FUNCTION FOLDER`. The result goes to a file there."""

import os
import pickle
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from scattering import check_scattered, growing_lists
from towers import WIDTH, random_graph

import headrace
import headrace.compat.v1 as tf
from headrace import distribute

BATCH, STEPS = 8, 6
CONFIG = tf.ConfigProto(intra_op_parallelism_threads=1, allow_soft_placement=distribute.size() == 1)


def collectives(_):
    rank, size = distribute.rank(), distribute.size()
    ranks = np.arange(size)
    for dtype in (np.float16, np.float64, np.int8, np.uint32, np.int64):
        total = distribute.all_reduce(np.array([rank, 1], dtype)).numpy()
        assert (total.dtype, list(total)) == (dtype, [ranks.sum(), size])
    for count in (20_000, 300_001):
        total = distribute.all_reduce(np.arange(count) * (rank + 1))
        np.testing.assert_array_equal(total, np.arange(count) * (ranks + 1).sum())
    for name, function in (("mean", np.mean), ("prod", np.prod), ("min", np.min), ("max", np.max)):
        assert float(distribute.all_reduce(rank + 1.0, name)) == function(ranks + 1)
    assert list(distribute.broadcast([rank == 1, True], root=1).numpy()) == [True, True]
    rows = distribute.all_gather(np.full((rank, 2), rank, np.int16))
    np.testing.assert_array_equal(rows, np.repeat(ranks, ranks)[:, None].repeat(2, 1))

    x = headrace.constant([1.0, 2.0])
    with headrace.GradientTape() as tape:
        tape.watch(x)
        y = distribute.all_reduce(x * x) * (rank + 1.0)
    np.testing.assert_allclose(tape.gradient(y, x), 2 * x * (ranks + 1).sum())

    with pytest.raises(tf.errors.UnavailableError, match="all must run the same collectives"):
        distribute.all_reduce(np.zeros(2 + rank))
    with tf.Graph().as_default(), tf.Session(config=CONFIG) as session:
        own = tf.placeholder(tf.float32, [None])
        first, second = distribute.all_reduce(own), distribute.all_reduce(own * 10)
        looped = tf.while_loop(lambda x: x[0] < 100, distribute.all_reduce, [own])
        for length in range(2, 8):
            order = 1 if rank % 2 else -1
            results = session.run([first, second, looped][::order], {own: np.ones(length)})[::order]
            assert [result[-1] for result in results] == [size, 10 * size, {2: 128, 3: 243}[size]]


def collectives_in_order(_):
    """Each rank fetches in its own order, and the tensors all have one shape, so a mix-up would pass unnoticed."""
    order = 1 if distribute.rank() else -1
    with tf.Graph().as_default(), tf.Session(config=CONFIG) as session:
        x = tf.placeholder(tf.float32, [])
        gradients = [tf.gradients(distribute.all_reduce(x) * scale, x)[0] for scale in (1.0, 10.0)]
        assert session.run(gradients[::order], {x: 1})[::order] == [2, 20]
        sums = [tf.cond(x > 0, lambda: distribute.all_reduce(x), lambda: x)]
        sums += [distribute.all_reduce(x * scale) for scale in (10, 100)]
        # A result of unknown rank splits the run.
        echoes = [tf.py_func(lambda value: value, [total], tf.float32) for total in sums]
        assert session.run(echoes[::order], {x: 1})[::order] == [2, 20, 200]
        assert session.run(sums + echoes[2:] * distribute.rank(), {x: 1})[:3] == [2, 20, 200]


def unusual_optimizers(_):
    class Halving(tf.train.GradientDescentOptimizer):
        def minimize(self, loss):
            return super().minimize(loss / 2)

    class Delegating(Halving):
        def minimize(self, loss):
            return Halving(1.0).minimize(loss)

    optimizer = distribute.DistributedOptimizer(Halving(1.0))
    assert isinstance(optimizer, Halving)
    with tf.Graph().as_default(), tf.Session(config=CONFIG) as session:
        w, own = tf.Variable(0.0), tf.Variable(distribute.rank() * 4.0, trainable=False)
        steps = [optimizer.minimize(w * own), optimizer.apply_gradients([(own / distribute.all_reduce(1.0), w)])]
        session.run(tf.global_variables_initializer())
        for count, step in enumerate(steps, 1):
            session.run(step)
            assert session.run(w) == -count
        with pytest.raises(TypeError, match="nothing was averaged"):
            distribute.DistributedOptimizer(Delegating(1.0)).minimize(w * own)


def train_on_two_devices(_):
    with tf.Graph().as_default(), tf.Session(config=CONFIG) as session:
        with tf.device("/cpu:0"):
            table = tf.Variable(tf.ones([2]))
        with tf.device("/gpu:0"):
            w = tf.Variable(2.0 + distribute.rank())
            loss = tf.reduce_sum(tf.gather(table, [distribute.rank()]) * w)
        train = distribute.DistributedOptimizer(tf.train.GradientDescentOptimizer(0.5)).minimize(loss)
        for step in (tf.global_variables_initializer(), distribute.broadcast_variables(), train):
            session.run(step)
        return [session.run(w), *session.run(table)]


def batch(step):
    rng = np.random.default_rng(step)
    whole = rng.standard_normal((BATCH, 6, 6, 1), np.float32), rng.integers(7, size=BATCH), rng.integers(3, size=BATCH)
    return [np.split(part, distribute.size())[distribute.rank()] for part in whole]


def make_variables(api, seed):
    rng = np.random.default_rng(seed)
    shapes = [(3, 3, 1, 4), (144, 16), (7, 16), (16,), (16, 3)]
    return [api.Variable(rng.standard_normal(shape, np.float32) / 4) for shape in shapes]


def find_loss(variables, images, words, labels):
    kernel, dense, table, bias, last = variables
    features = tf.reshape(tf.nn.relu(tf.nn.conv2d(images, kernel, 1, "SAME")), [-1, 144])
    logits = tf.tanh(features @ dense + tf.gather(table, words) + bias) @ last
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))


def train_graph(folder, dies_at=None):
    with tf.Graph().as_default(), tf.Session(config=CONFIG) as session:
        variables, step = make_variables(tf, distribute.rank()), tf.train.get_or_create_global_step()
        inputs = [tf.placeholder(part.dtype, [None, *part.shape[1:]]) for part in batch(0)]
        optimizer = distribute.DistributedOptimizer(tf.train.MomentumOptimizer(0.1, 0.9), bucket_bytes=1000)
        gradients = [g for g, _ in optimizer.compute_gradients(find_loss(variables, *inputs), variables)]
        clipped = tf.clip_by_global_norm([tf.convert_to_tensor(g) for g in gradients], 0.5)[0]
        train = optimizer.apply_gradients(zip(clipped, variables, strict=True), step)
        saver, share = tf.train.Saver(), distribute.broadcast_variables()
        session.run(tf.global_variables_initializer())
        if distribute.rank() == 0 and (latest := tf.train.latest_checkpoint(str(folder))):
            saver.restore(session, latest)
        session.run(share)
        start = session.run(step)
        with headrace.trace(folder / f"trace{distribute.rank()}.json"):
            for number in range(start, STEPS):
                if number == dies_at and distribute.rank() == 1:
                    os.kill(os.getpid(), signal.SIGKILL)
                session.run(train, dict(zip(inputs, batch(number), strict=True)))
                if distribute.rank() == 0:
                    saver.save(session, str(folder / "model"), step, write_meta_graph=False)
        return start, session.run(variables)


def train_and_die(folder):
    train_graph(folder, dies_at=3)


def train_function(_):
    variables = make_variables(headrace, distribute.rank())
    optimizer = distribute.DistributedOptimizer(headrace.optimizers.Adam(0.01))
    distribute.broadcast_variables(variables)

    def step(*inputs):
        optimizer.minimize(lambda: find_loss(variables, *inputs), variables)

    step(*batch(0))
    compiled = headrace.function(step)
    for number in range(1, STEPS):
        compiled(*batch(number))
    return [variable.numpy() for variable in variables]


def leave_early(_):
    if distribute.rank() == 0:
        distribute.all_reduce(1.0)


def train_across_tasks(folder):
    rng = np.random.default_rng(0)
    with tf.Graph().as_default(), tf.Session(config=CONFIG) as session:
        tf.set_random_seed(1)
        x, steps = tf.placeholder(tf.float32, [None, 6]), tf.placeholder(tf.int32, [])
        weights = []
        for task in (1, 0):
            with tf.device(f"/task:{task}"):
                weights.append(tf.Variable(tf.random_normal([6, 6], stddev=0.5), name=f"w{task}"))
        with tf.device("/task:1"):
            visits = tf.Variable(0, trainable=False)

        def advance(i, h):
            for task, w in zip((1, 0), weights, strict=True):
                with tf.device(f"/task:{task}"):
                    h = tf.nn.dropout(tf.tanh(h @ w), rate=0.1)
            return i + 1, h

        loss = tf.reduce_mean(tf.square(tf.while_loop(lambda i, _: i < steps, advance, [0, x])[1] - x))
        train = tf.train.AdamOptimizer(0.05).minimize(loss)
        visit = tf.while_loop(lambda i: i < steps, lambda i: i + 1 + 0 * visits.assign_add(1), [0])
        with tf.device("/task:1"):
            picked = tf.gather([1.0, 2.0], steps, name="pick")
        saver = tf.train.Saver()
        session.run(tf.global_variables_initializer())
        losses = [session.run([loss, train], {x: rng.standard_normal((n, 6)), steps: n % 3})[0] for n in range(2, 9)]
        with pytest.raises(tf.errors.InvalidArgumentError, match="node 'pick'"):
            session.run(picked, {steps: 2})
        session.run(visit, {steps: 4})
        held = [w for w in weights if session._native.read_variable(w.graph._native, w.op._id) is not None]
        assert held == (weights if distribute.size() == 1 else [weights[1 - distribute.rank()]])
        prefix = saver.save(session, str(folder / "model"))
        trained = session.run(weights)
        session.run(tf.global_variables_initializer())
        saver.restore(session, prefix)
        np.testing.assert_array_equal(session.run(weights), trained)
        assert session.run(visits) == 4
        if distribute.size() > 1:
            with pytest.raises(tf.errors.FailedPreconditionError, match="another step"):
                session.run(weights[distribute.rank()])
            assert session.run(visits) == 4
            with pytest.raises(ValueError, match="several ranks"):
                headrace.export(folder / "model.o", [], weights)
        return losses, trained


def random_graphs_across_tasks(_):
    check_scattered(growing_lists, ["/task:0", "/task:1", "/task:2"], 0)
    rng = np.random.default_rng(0)
    for seed in range(3):
        with tf.Graph().as_default(), tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=2)) as session:
            x, fetches, updates, evaluate = random_graph(seed, None, ["/task:0", "/task:1", "/task:2", ""])
            session.run(tf.global_variables_initializer())
            for _ in range(3):
                value = rng.standard_normal((3, WIDTH), np.float32)
                results = session.run([*fetches, *updates], {x: value})[:5]
                np.testing.assert_allclose(results, evaluate(value), atol=1e-3)


if __name__ == "__main__":
    result = globals()[sys.argv[1]](Path(sys.argv[2]))
    assert ("libmpi" in Path("/proc/self/maps").read_text()) == (distribute.size() > 1)
    Path(sys.argv[2], f"result{distribute.rank()}").write_bytes(pickle.dumps(result))
