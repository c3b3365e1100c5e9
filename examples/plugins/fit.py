"""Finds the signal behind a smoothed one, by gradient descent through both plugins' ops."""

import sys
from pathlib import Path
from typing import Any

import headrace as tf

folder = Path(sys.argv[1])
moving_average = tf.load_op_library(folder / "libmoving_average.so").moving_average
mish = tf.load_op_library(folder / "libmish.so").mish

observed = mish(moving_average([4.0, 0.0, 2.0, 1.0], decay=0.5))
signal: Any = tf.Variable(tf.ones(4))


@tf.function
def step() -> Any:
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.square(mish(moving_average(signal, decay=0.5)) - observed))
    signal.assign_sub(0.5 * tape.gradient(loss, signal))
    return loss


for _ in range(200):
    step()
print(" ".join(f"{abs(value):.2f}" for value in signal.numpy()))
