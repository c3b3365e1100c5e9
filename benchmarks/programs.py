"""Graph programs, each written once for any module with TensorFlow 1's API."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

BATCH, CLASSES = 64, 10


@dataclass(frozen=True)
class Program:
    """A run of `step` is timed. `answer` is compared after a few of them."""

    step: Any
    answer: Any
    feeds: dict[Any, Any]


def scalar_add(tf: Any) -> Program:
    a, b = tf.placeholder(tf.float32, []), tf.placeholder(tf.float32, [])
    total = a + b
    return Program(total, total, {a: 1.5, b: 2.0})


Layers = list[tuple[Any, Any]]


@dataclass(frozen=True)
class Classifier:
    """It is written for both of TensorFlow's APIs."""

    kernel_shapes: list[tuple[int, ...]]
    find_logits: Callable[[Any, Any, Layers], Any]

    def make_layers(self, tf: Any) -> Layers:
        rng = np.random.default_rng(0)
        kernels = [rng.normal(0, np.sqrt(2 / np.prod(shape[:-1])), shape) for shape in self.kernel_shapes]
        return [
            (tf.Variable(kernel.astype(np.float32)), tf.Variable(tf.zeros(kernel.shape[-1:]))) for kernel in kernels
        ]

    def find_loss(self, tf: Any, layers: Layers, x: Any, labels: Any) -> Any:
        logits = self.find_logits(tf, x, layers)
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))


def make_batch() -> tuple[Any, Any]:
    rng = np.random.default_rng(1)
    return rng.random((BATCH, 784), np.float32), rng.integers(CLASSES, size=BATCH, dtype=np.int32)


def apply_dense(tf: Any, x: Any, layers: Layers) -> Any:
    for position, (kernel, bias) in enumerate(layers):
        x = tf.nn.bias_add(tf.matmul(tf.nn.relu(x) if position else x, kernel), bias)
    return x


def apply_convolutional(tf: Any, x: Any, layers: Layers) -> Any:
    x = tf.reshape(x, [-1, 28, 28, 1])
    for kernel, bias in layers[:2]:
        x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, kernel, [1, 1, 1, 1], "SAME"), bias))
        x = tf.nn.max_pool(x, [1, 2, 2, 1], [1, 2, 2, 1], "SAME")
    return apply_dense(tf, tf.reshape(x, [-1, 7 * 7 * 64]), layers[2:])


CLASSIFIERS = {
    "mlp_adam": Classifier([(784, 256), (256, 256), (256, CLASSES)], apply_dense),
    "cnn_adam": Classifier([(5, 5, 1, 32), (5, 5, 32, 64), (7 * 7 * 64, 1024), (1024, CLASSES)], apply_convolutional),
}


def train(tf: Any, classifier: Classifier) -> Program:
    inputs = tf.placeholder(tf.float32, [None, 784]), tf.placeholder(tf.int32, [None])
    loss = classifier.find_loss(tf, classifier.make_layers(tf), *inputs)
    return Program(
        [tf.train.AdamOptimizer(1e-4).minimize(loss), loss], loss, dict(zip(inputs, make_batch(), strict=True))
    )


def fill_array(tf: Any, steps: int, grows: bool = False) -> Program:
    x = tf.placeholder(tf.float32, [64])

    def advance(step: Any, row: Any, array: Any) -> tuple[Any, ...]:
        return step + 1, tf.tanh(row + x), array.write(step, row)

    start = (0, x, tf.TensorArray(tf.float32, 0 if grows else steps, dynamic_size=grows))
    rows = tf.while_loop(lambda step, *_: step < steps, advance, start)[2].stack()
    return Program(rows, rows, {x: np.linspace(-1, 1, 64, dtype=np.float32)})


def embedding_sgd(tf: Any, rows: int) -> Program:
    table, ids = tf.Variable(tf.ones([rows, 64])), tf.placeholder(tf.int32, [None])
    loss = tf.reduce_mean(tf.square(tf.nn.embedding_lookup(table, ids)))
    feeds = {ids: np.random.default_rng(0).integers(rows, size=256, dtype=np.int32)}
    return Program(tf.train.GradientDescentOptimizer(0.1).minimize(loss), loss, feeds)


PROGRAMS: dict[str, Callable[[Any], Program]] = {
    "scalar_add": scalar_add,
    **{name: functools.partial(train, classifier=classifier) for name, classifier in CLASSIFIERS.items()},
    "array_loop_1000": lambda tf: fill_array(tf, 1_000),
    "array_loop_10000": lambda tf: fill_array(tf, 10_000),
    "growing_loop_1000": lambda tf: fill_array(tf, 1_000, grows=True),
    "growing_loop_10000": lambda tf: fill_array(tf, 10_000, grows=True),
    "embedding_sgd_10000": lambda tf: embedding_sgd(tf, 10_000),
    "embedding_sgd_1000000": lambda tf: embedding_sgd(tf, 1_000_000),
}
