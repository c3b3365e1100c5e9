"""Small graphs that between them use every kind of kernel. Each takes a function that makes an input."""

from collections.abc import Callable
from typing import Any

import numpy as np

import headrace.compat.v1 as tf

Feed = Callable[..., Any]


def elementwise(feed: Feed) -> list[Any]:
    x, wide, half = feed(3, 1001), feed(77, dtype=np.float64), feed(5, 64, dtype=np.float16)
    return [tf.tanh(x) * tf.exp(x) + feed(1001), tf.sin(wide) ** 2, half * half + 1, tf.cast(x * 99, tf.int32) // 7]


def movement(feed: Feed) -> list[Any]:
    x, picks = feed(3, 70, 45), tf.argmax(feed(50, 70), 1)
    return [tf.transpose(x, [0, 2, 1]), tf.gather(x, picks, axis=1), tf.pad(x[:, 3::2], [[1, 0], [2, 2], [0, 3]])]


def reductions(feed: Feed) -> list[Any]:
    x = feed(700, 300)
    return [tf.reduce_sum(x), tf.reduce_max(x, 0), tf.reduce_mean(x, 1), tf.reduce_any(x > 3, 1)]


def rows(feed: Feed) -> list[Any]:
    x = feed(37, 1000)
    mean, variance = tf.nn.moments(x, [1], keepdims=True)
    return [(x - mean) * tf.rsqrt(variance), tf.nn.softmax(feed(5, 7)), tf.reduce_logsumexp(feed(3, 5000), 1)]


def products(feed: Feed) -> list[Any]:
    outputs = [tf.matmul(feed(1, 900), feed(900, 100)), tf.matmul(feed(3, 33, 17), feed(3, 17, 40))]
    for dtype in (np.float32, np.float16):
        a, b = feed(72, 520, dtype=dtype), feed(520, 40, dtype=dtype)
        outputs += [tf.nn.relu(tf.matmul(a, b)), tf.matmul(a, a, transpose_b=True), tf.matmul(b, b, transpose_a=True)]
    return outputs


def convolutions(feed: Feed) -> list[Any]:
    x, kernel, depthwise = feed(2, 13, 12, 8), feed(3, 3, 8, 24), feed(3, 3, 24, 1)
    y = tf.nn.depthwise_conv2d(tf.nn.conv2d(x, kernel, 2, "SAME"), depthwise, [1, 1, 1, 1], "SAME")
    y = tf.nn.max_pool2d(y, 3, 2, "SAME")
    return [y, *tf.gradients(y * y, [x, kernel, depthwise])]


def routines(feed: Feed) -> list[Any]:
    x, ids = feed(3000), tf.argmax(feed(3000, 9), 1)
    corners = feed(300, 2)
    kept = tf.image.non_max_suppression(tf.concat([corners, corners + 1], 1), feed(300), 20)
    sums = tf.unsorted_segment_sum(x, ids, 9)
    return [
        tf.cumsum(x),
        *tf.nn.top_k(x, 50),
        tf.argsort(x[:99]),
        tf.reduce_sum(tf.where(x > 1)),
        sums,
        tf.reduce_sum(kept),
    ]


def control_flow(feed: Feed) -> list[Any]:
    weights = feed(16, 16)

    def advance(step: Any, x: Any) -> tuple[Any, Any]:
        return step + 1, tf.cond(step % 2 > 0, lambda: tf.tanh(tf.matmul(x, weights) / 4), lambda: x + 1)

    noise = tf.random_uniform([8, 16], seed=1)
    return [
        tf.while_loop(lambda step, _: step < 9, advance, (0, feed(8, 16)))[1],
        tf.reduce_all((noise >= 0) & (noise < 1)),
    ]


CASES = [elementwise, movement, reductions, rows, products, convolutions, routines, control_flow]
