"""Graphs whose kernels the CPU back end joins into chains, or moves out of loops."""

import numpy as np
import pytest
from reference import convolve, convolve_depthwise, sigmoid, softmax, wide

import headrace.compat.v1 as tf


def check(build, oracle, *arrays, tolerance=2e-5):
    """Also requires the same bits from any number of threads."""
    inputs = [tf.placeholder(tf.float32, array.shape) for array in arrays]
    output = build(*inputs)
    results = []
    for threads in (1, 3):
        with tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=threads)) as session:
            results.append(session.run(output, dict(zip(inputs, arrays, strict=True))))
    expected = oracle(*map(wide, arrays))
    np.testing.assert_allclose(results[0], expected, rtol=0, atol=tolerance * np.abs(expected).max())
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("shape", [(1, 5), (331, 200), (7, 13, 96), (3, 70_000)])
def test_layer_norm_then_softmax(normal, shape):
    def build(x):
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        return tf.nn.softmax(tf.tanh((x - mean) * tf.rsqrt(variance + 1e-5)) + x)

    def oracle(x):
        return softmax(np.tanh((x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)) + x)

    check(build, oracle, normal(*shape))


@pytest.mark.parametrize(("heads", "tokens", "width"), [(4, 128, 32), (3, 77, 20), (1, 301, 64)])
def test_attention(normal, heads, tokens, width):
    check(
        lambda q, k, v: tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / width**0.5) @ v,
        lambda q, k, v: softmax(q @ k.swapaxes(1, 2) / width**0.5) @ v,
        *(normal(heads, tokens, width) for _ in range(3)),
    )


@pytest.mark.parametrize("rows", [997, 1024])
def test_two_dense_layers(normal, rows):
    first, second = normal(24, 100), normal(100, 17)
    check(lambda x: tf.nn.relu(x @ first) @ second, lambda x: np.maximum(x @ first, 0) @ second, normal(rows, 24))


@pytest.mark.parametrize(("side", "stride"), [(28, 1), (37, 2)])
def test_depthwise_then_pointwise(normal, side, stride):
    depthwise, pointwise = normal(3, 3, 48, 1), normal(1, 1, 48, 24)
    check(
        lambda x: tf.nn.separable_conv2d(x, depthwise, pointwise, [1, stride, stride, 1], "SAME"),
        lambda x: convolve(convolve_depthwise(x, depthwise, (stride, stride), "SAME"), pointwise),
        normal(2, side, side, 48),
    )


@pytest.mark.parametrize(("taps", "side", "padding"), [(3, 18, "SAME"), (5, 14, "SAME"), (5, 19, "VALID")])
def test_winograd_with_weights_that_change(normal, taps, side, padding):
    check(
        lambda x, w: tf.nn.relu(tf.nn.conv2d(x, w, 1, padding)),
        lambda x, w: np.maximum(convolve(x, w, padding=padding), 0),
        normal(8, side, side, 32),
        normal(taps, taps, 32, 64),
    )


@pytest.mark.parametrize(("steps", "backward"), [(9, False), (9, True), (4, False), (0, False)])
def test_recurrent_layer(normal, steps, backward):
    weights = normal(12 + 20, 20) / 4

    def build(xs):
        def step(i, state):
            return i + 1, tf.sigmoid(tf.concat([xs[8 - i if backward else i], state], 1) @ weights)

        return tf.while_loop(lambda i, _: i < steps, step, [0, tf.ones([2, 20])])[1]

    def oracle(xs):
        state = np.ones((2, 20))
        for x in (xs[::-1] if backward else xs)[:steps]:
            state = sigmoid(np.concatenate([x, state], 1) @ weights)
        return state

    check(build, oracle, normal(9, 2, 12))


def test_recurrent_layer_still_checks_its_index(normal, sess):
    xs = tf.placeholder(tf.float32, [3, 1, 4])
    _, total = tf.while_loop(lambda i, _: i < 4, lambda i, s: (i + 1, s + xs[i] @ normal(4, 4)), [0, tf.zeros([1, 4])])
    with pytest.raises(tf.errors.InvalidArgumentError):
        sess.run(total, {xs: normal(3, 1, 4)})
