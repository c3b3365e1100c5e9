"""Trains the demo's classifier with Headrace, logs it for TensorBoard, and freezes it."""

import argparse
from pathlib import Path

import numpy as np
from tqdm import tqdm

import headrace.compat.v1 as tf

from .data import load

BATCH = 120
STEPS_BETWEEN_LOGS = 25


def network(images: tf.Tensor) -> tf.Tensor:
    x = tf.expand_dims(tf.cast(images, tf.float32) * (1 / 255), -1)
    for channels in (16, 32, 64):
        x = tf.layers.conv2d(
            x, channels, 3, padding="same", activation=tf.nn.relu, kernel_initializer=tf.initializers.he_normal()
        )
        x = tf.layers.max_pooling2d(x, 2, 2)
    x = tf.layers.dense(tf.layers.flatten(x), 128, tf.nn.relu, name="hidden")
    return tf.identity(tf.layers.dense(x, 10, name="output"), "logits")


def train(epochs: int, folder: Path) -> None:
    tf.disable_eager_execution()
    images, labels = load("train")
    test_images, test_labels = load("t10k")
    tf.set_random_seed(0)
    image_batch = tf.placeholder(tf.uint8, [None, 28, 28], "images")
    label_batch = tf.placeholder(tf.int32, [None], "labels")
    logits = network(image_batch)
    classes = tf.argmax(logits, 1, output_type=tf.int32, name="classes")
    loss = tf.losses.sparse_softmax_cross_entropy(label_batch, logits)
    step = tf.train.get_or_create_global_step()
    rate = tf.train.cosine_decay(2e-3, step, epochs * (len(images) // BATCH))
    update = tf.train.AdamOptimizer(rate).minimize(loss, step)
    loss_summary = tf.summary.scalar("loss", loss)
    histograms = tf.summary.merge([tf.summary.histogram(x.op.name, x) for x in tf.trainable_variables()])

    rng = np.random.default_rng(0)
    with tf.Session() as session, tf.summary.FileWriter(folder / "logs", session.graph) as writer:
        session.run(tf.global_variables_initializer())
        for epoch in range(epochs):
            progress = tqdm(rng.permutation(len(images)).reshape(-1, BATCH), f"epoch {epoch + 1}/{epochs}")
            for rows in progress:
                feeds = {image_batch: images[rows], label_batch: labels[rows]}
                _, done, value, summary = session.run([update, step, loss, loss_summary], feeds)
                if done % STEPS_BETWEEN_LOGS == 0:
                    writer.add_summary(summary, done)
                    progress.set_postfix(loss=f"{value:.3f}")
            writer.add_summary(session.run(histograms), done)
        guesses = [session.run(classes, {image_batch: part}) for part in np.split(test_images, 100)]
        frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["classes"])
    path = tf.train.write_graph(frozen, str(folder), "classifier.pb", as_text=False)
    print(f"{path} classifies {np.mean(np.concatenate(guesses) == test_labels):.2%} of the test images correctly")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="./dev train", description=__doc__)
    parser.add_argument("--epochs", type=int, default=8, help="passes over the training images (default: %(default)s)")
    parser.add_argument("--out", type=Path, default=Path("build/fashion_mnist"), help="default: %(default)s")
    arguments = parser.parse_args()
    if arguments.epochs < 1:
        parser.error("--epochs must be at least 1")
    train(arguments.epochs, arguments.out)
