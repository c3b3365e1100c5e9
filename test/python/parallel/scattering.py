"""Models whose nodes are put on devices at random, which must not change what they compute."""

import numpy as np
from towers import on_threads

import headrace.compat.v1 as tf


def recurrence(x, weights):
    lengths = tf.cast(tf.abs(x[:, 0]) * 3, tf.int32) % 5
    with tf.variable_scope("", initializer=tf.random_normal_initializer(seed=1)):
        cells = [tf.nn.rnn_cell.GRUCell(4) for _ in "ab"]
        outputs, _ = tf.nn.bidirectional_dynamic_rnn(
            *cells, tf.reshape(x @ weights, [-1, 4, 2]), lengths, dtype=x.dtype
        )
    return [tf.reduce_mean(outputs[0] * outputs[1])]


def nested_loops(x, weights):
    def advance(i, h):
        h = tf.while_loop(lambda j, _: j < i, lambda j, g: (j + 1, tf.tanh(g @ weights)), [0, h])[1]
        return i + 1, tf.cond(tf.reduce_sum(h) > 0, lambda: h * 0.5 + x, lambda: tf.sin(h))

    loss, total = tf.reduce_mean(tf.while_loop(lambda i, _: i < 3, advance, [0, x])[1] ** 2), tf.Variable(0.0, False)
    return [loss, tf.cond(x[0, 0] > 0, lambda: total.assign_add(loss) * 1, lambda: total.assign_sub(1.0) * 1)]


def growing_lists(x, weights):
    rows = tf.scan(lambda h, row: tf.tanh(h[None] @ weights)[0] + row, x)
    sums = tf.map_fn(lambda row: tf.reduce_sum(tf.boolean_mask(row, row > 0)), rows)
    empty = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    _, grown = tf.while_loop(lambda i, _: i < 4, lambda i, items: (i + 1, items.write(i, x[i % 2])), [0, empty])
    return [tf.reduce_mean(rows * rows), sums, grown.stack()]


def train(model, devices, seed):
    rng, dice, current = np.random.default_rng(0), np.random.default_rng(seed), devices[0]

    def choose(_):
        nonlocal current
        current = dice.choice(devices) if dice.random() < 0.3 else current
        return current

    with tf.Graph().as_default(), tf.device(choose), on_threads(2) as session:
        x = tf.placeholder(tf.float32, [None, 8])
        fetches = model(x, tf.Variable(rng.standard_normal((8, 8), np.float32) / 3))
        step = tf.train.MomentumOptimizer(0.1, 0.9).minimize(fetches[0])
        session.run(tf.global_variables_initializer())
        results = [r for _ in range(2) for r in session.run([fetches, step], {x: rng.standard_normal((3, 8))})[0]]
        return results + session.run(tf.global_variables())


def check_scattered(model, devices, seed):
    for ours, expected in zip(train(model, devices, seed), train(model, [""], 0), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4)
