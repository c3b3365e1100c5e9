"""Graphs with independent parts, written once for Headrace and once for NumPy."""

import json

import numpy as np

import headrace
import headrace.compat.v1 as tf

WIDTH = 48


def on_threads(count, **options):
    config = tf.ConfigProto(intra_op_parallelism_threads=count, inter_op_parallelism_threads=count, **options)
    return tf.Session(config=config)


def make_weights(rng):
    return (rng.standard_normal((WIDTH, WIDTH)) / np.sqrt(WIDTH)).astype(np.float32)


def loop(x, weights, steps):
    return tf.while_loop(lambda i, _: i < steps, lambda i, h: (i + 1, tf.tanh(h @ weights + x)), [0, x])[1]


def unrolled(x, weights, steps, tanh=tf.tanh):
    h = x
    for _ in range(steps):
        h = tanh(h @ weights + x)
    return h


def expected_tower(x, weights, steps):
    return unrolled(x.astype(np.float64), weights, steps, np.tanh)


def record(path, run):
    """Returns what `run` does, and the events of its timeline, each with the names of its device and row."""
    with headrace.trace(path):
        result = run()
    return result, read_events(path)


def read_events(path):
    events = json.loads(path.read_text())["traceEvents"]
    names = {(e["name"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"}
    return [
        e | {"device": names["process_name", e["pid"]], "row": names["thread_name", e["tid"]]}
        for e in events
        if e["ph"] == "X"
    ]


def of_kind(events, kind):
    return [event for event in events if event["cat"] == kind]


def random_graph(seed, rows, devices=("",)):
    """Towers that meet at random. Returns an input, fetches, and a function that gives each run's results."""
    rng = np.random.default_rng(seed)
    x = tf.placeholder(tf.float32, [rows, WIDTH])
    tensors, formulas, state = [x], [], {}

    def pick():
        return int(rng.integers(max(0, len(tensors) - 6), len(tensors)))

    for _ in range(14):
        a, b, weights, steps = pick(), pick(), make_weights(rng), int(rng.integers(1, 5))
        first, second, kind = tensors[a], tensors[b], rng.integers(7)
        with tf.device(rng.choice(devices)):
            if kind <= 1:
                tensor, formula = loop(first, weights, steps), lambda p, _, w=weights, n=steps: expected_tower(p, w, n)
            elif kind == 2:
                tensor, formula = first * 0.5 - second, lambda p, q: p * 0.5 - q
            elif kind == 3:
                tensor = tf.cond(tf.reduce_sum(first) > 0, lambda: loop(second, weights, 2), lambda: first)  # noqa: B023

                def formula(p, q, w=weights):
                    return expected_tower(q, w, 2) if p.sum() > 0 else p
            elif kind == 4:
                kept = tf.boolean_mask(first, first > 0)
                tensor = loop(second + tf.reduce_sum(kept * kept) / 100, weights, 2)

                def formula(p, q, w=weights):
                    return expected_tower(q + (p[p > 0] ** 2).sum() / 100, w, 2)
            elif kind == 5:
                update = tf.tensor_scatter_nd_update(first, [[0]], second[-1:])
                tensor, formula = update, lambda p, q: np.concatenate([q[-1:], p[1:]])
            else:
                variable = tf.Variable(weights)
                read = tf.identity(variable)
                tensor = loop(first, read, 2)
                state[len(formulas)] = [weights, b, variable.assign(read * 0.9 + tf.reduce_mean(second, 0) / 50).op]
                formula = None
        tensors.append(tensor)
        formulas.append((formula, a, b))

    def evaluate(value):
        values = [value.astype(np.float64)]
        for position, (formula, a, b) in enumerate(formulas):
            if formula:
                values.append(formula(values[a], values[b]))
                continue
            values.append(expected_tower(values[a], state[position][0], 2))
            state[position][0] = state[position][0] * 0.9 + values[b].mean(0) / 50
        return values[-5:]

    return x, tensors[-5:], [update for _, _, update in state.values()], evaluate
