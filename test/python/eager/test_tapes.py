import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import headrace as tf


@pytest.fixture(params=["eager", "traced"])
def run(request):
    return lambda function: function() if request.param == "eager" else tf.function(function)()


def test_only_what_is_watched_has_a_gradient(run):
    w, frozen, x = tf.Variable(3.0), tf.Variable(2.0, trainable=False), tf.constant(5.0)

    def compute():
        with tf.GradientTape(persistent=True) as tape:
            y = w * w * frozen * x
            with tape.stop_recording():
                hidden = w * 7
        return tape.gradient(y, {"w": w, "rest": [frozen, x]}), tape.gradient(hidden, w)

    found, hidden = run(compute)
    assert (float(found["w"]), found["rest"], hidden) == (60, [None, None], None)


def test_tapes_nest(run):
    x = tf.Variable(1.5)

    def compute():
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                y = x**4 + tf.sin(x)
            first = inner.gradient(y, x)
        return first, outer.gradient(first, x)

    assert_allclose(run(compute), [4 * 1.5**3 + np.cos(1.5), 12 * 1.5**2 - np.sin(1.5)], rtol=1e-6)


def test_a_gradient_uses_the_values_as_they_were_read(run):
    x = tf.Variable(3.0)

    def compute():
        with tf.GradientTape() as tape:
            y = x * x
        x.assign(100.0)
        return tape.gradient(y, x)

    assert float(run(compute)) == 6


def test_a_jacobian(run, normal):
    matrix, x = normal(3, 2), tf.Variable(normal(2, 1))

    def compute():
        with tf.GradientTape() as tape:
            y = tf.matmul(matrix, x)[:, 0]
        return tape.jacobian(y, x)

    assert_allclose(run(compute), matrix[..., None])


def test_a_lookup_has_a_sparse_gradient(run):
    table = tf.Variable(tf.ones([4, 2]))

    def compute():
        with tf.GradientTape() as tape:
            y = tf.gather(table, [1, 1, 3]) * 2
        return tape.gradient(y, table)

    gradient = run(compute)
    assert isinstance(gradient, tf.IndexedSlices)
    assert_array_equal(tf.convert_to_tensor(gradient)[:, 0], [0, 4, 0, 2])


def test_a_custom_gradient_sees_variables(run):
    w, x = tf.Variable(2.0), tf.Variable(3.0)

    @tf.custom_gradient
    def scale(x):
        return w * x, lambda upstream, variables: (upstream * 10, [upstream * x * 100])

    def compute():
        with tf.GradientTape() as tape:
            y = scale(x + 1)
        return tape.gradient(y, [x, w])

    assert_array_equal(run(compute), [10, 400])


def test_a_tape_is_used_once():
    x = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        y = x * 2
    tape.gradient(y, x)
    with pytest.raises(RuntimeError, match="persistent"):
        tape.gradient(y, x)


def test_a_call_has_gradients_of_the_second_order():
    w = tf.Variable(2.0)
    cube, x = tf.function(lambda x: w * x**3), tf.constant(3.0)
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = cube(x)
        first = inner.gradient(y, x)
    w.assign(0.0)
    assert_allclose([first, *outer.gradient(first, [x, w])], [54, 36, 27], rtol=1e-6)


def test_a_gradient_repeats_the_draws_but_not_the_effects_of_a_call():
    calls, x = tf.Variable(0), tf.Variable(tf.ones(100))

    @tf.function
    def drop():
        calls.assign_add(1)
        return tf.nn.dropout(x, 0.5)

    with tf.GradientTape() as tape:
        y = drop()
    assert_array_equal(tape.gradient(y, x), y)
    assert int(calls) == 1


def test_a_gradient_goes_through_python(run):
    x = tf.Variable([3.0, 4.0])

    def compute():
        with tf.GradientTape() as tape:
            y = tf.py_function(lambda v, n: v ** int(n), [x * 2, 2], tf.float32)
            y.set_shape([2])
        return tape.gradient(y, x)

    assert_array_equal(run(compute), [24, 32])


def test_a_gradient_needs_the_rank_of_a_python_result():
    x = tf.Variable(3.0)

    @tf.function
    def compute():
        with tf.GradientTape() as tape:
            y = tf.py_function(tf.square, [x * 2], tf.float32)
        return tape.gradient(y, x)

    with pytest.raises(tf.errors.UnimplementedError, match="set_shape"):
        compute()
