import numpy as np
import pytest
from numpy.testing import assert_allclose

import headrace as tf


def descend(momentum=0.0, nesterov=False):
    def update(w, g, state, _):
        state["m"] = momentum * state.get("m", 0) - 0.1 * g
        return w + (momentum * state["m"] - 0.1 * g if nesterov else state["m"])

    return update


def adam(amsgrad=False):
    def update(w, g, state, t):
        state["m"], state["v"] = 0.9 * state.get("m", 0) + 0.1 * g, 0.5 * state.get("v", 0) + 0.5 * g * g
        state["top"] = np.maximum(state.get("top", 0), state["v"]) if amsgrad else state["v"]
        return w - 0.1 * np.sqrt(1 - 0.5**t) / (1 - 0.9**t) * state["m"] / (np.sqrt(state["top"]) + 1e-7)

    return update


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
@pytest.mark.parametrize(
    ("make", "update"),
    [
        (lambda: tf.optimizers.SGD(0.1), descend()),
        (lambda: tf.optimizers.SGD(lambda: 0.1, 0.5), descend(0.5)),
        (lambda: tf.optimizers.SGD(0.1, 0.5, nesterov=True), descend(0.5, True)),
        (lambda: tf.optimizers.SGD(0.1, clipvalue=1), lambda w, g, *_: w - 0.1 * np.clip(g, -1, 1)),
        (lambda: tf.optimizers.SGD(0.1, weight_decay=0.5), lambda w, g, *_: 0.95 * w - 0.1 * g),
        (lambda: tf.optimizers.Adam(0.1, beta_2=0.5), adam()),
        (lambda: tf.optimizers.Adam(0.1, beta_2=0.5, amsgrad=True), adam(True)),
    ],
)
def test_an_optimizer_follows_its_formula(make, update, wrap):
    expected, state = np.array([0.5, -2.0]), {}
    w, optimizer = tf.Variable(expected, dtype=tf.float32), make()
    step = wrap(lambda: optimizer.minimize(lambda: tf.reduce_sum(w * w), [w]))
    for t in range(1, 6):
        step()
        expected = update(expected, 2 * expected, state, t)
    assert_allclose(w, expected, rtol=1e-4)
    assert int(optimizer.iterations) == 5


def test_a_trace_sees_a_new_learning_rate():
    table, optimizer = tf.Variable([1.0, 1.0]), tf.optimizers.SGD(0.5)
    step = tf.function(lambda: optimizer.minimize(lambda: tf.gather(table, [1]), [table]))
    step()
    optimizer.learning_rate = 2.0
    step()
    assert_allclose(table, [1, -1.5])


def test_losses_follow_their_formulas(normal):
    logits, classes = normal(4, 3), np.array([0, 2, 1, 2])
    labels, softmax, sigmoid = (
        np.eye(3)[classes],
        np.exp(logits) / np.exp(logits).sum(1, keepdims=True),
        1 / (1 + np.exp(-logits)),
    )
    categorical = -np.log(softmax[range(4), classes])
    binary = -np.log(np.where(labels, sigmoid, 1 - sigmoid)).mean(1)
    cases = [
        (tf.losses.MSE(labels, logits), ((labels - logits) ** 2).mean(1)),
        (tf.losses.MeanAbsoluteError()(logits[:, 0], logits[:, 1:2]), np.abs(logits[:, 0] - logits[:, 1]).mean()),
        (tf.losses.categorical_crossentropy(labels, softmax * 2), categorical),
        (tf.losses.CategoricalCrossentropy(from_logits=True)(labels, logits), categorical.mean()),
        (tf.losses.categorical_crossentropy(labels, logits, True, 1.0), -np.log(softmax).mean(1)),
        (tf.losses.SparseCategoricalCrossentropy(reduction="sum")(classes[:, None], softmax), categorical.sum()),
        (tf.losses.binary_crossentropy(labels, sigmoid), binary),
        (tf.losses.BinaryCrossentropy(from_logits=True)(labels, logits, classes), (binary * classes).mean()),
    ]
    for found, expected in cases:
        assert_allclose(found, expected, rtol=1e-5)


def test_initializers_have_the_defaults_of_tensorflow_2():
    assert np.std(tf.initializers.RandomNormal(seed=1)([4000])) == pytest.approx(0.05, rel=0.1)
    assert np.min(tf.random_uniform_initializer(seed=1)([4000])) == pytest.approx(-0.05, rel=0.1)
