"""Programs whose results TensorFlow has recorded in recorded_cases.npz.

To record again, run this file with TF_USE_LEGACY_KERAS=1 where tensorflow and tf_keras are installed.
"""

import zlib
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).with_suffix(".npz")
CASES = {}


def numbers(*shape, seed=0):
    return np.random.RandomState(seed).uniform(-1, 1, shape).astype(np.float32)


def case(build):
    CASES[build.__name__] = build
    return build


def run(tf, build):
    """Names and values of the results and of the variables, after three runs of the step if there is one."""
    with tf.Graph().as_default(), tf.Session() as sess:
        results = build(tf)
        step = results.pop("step", None)
        sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        for variable in tf.trainable_variables():
            if "bias" not in variable.name:
                variable.load(numbers(*variable.shape.as_list(), seed=zlib.crc32(variable.name.encode())) / 2, sess)
        for _ in range(3 if step is not None else 0):
            sess.run(step)
        results |= {variable.name: variable for variable in tf.global_variables()}
        values = sess.run({key: tf.nest.flatten(value) for key, value in results.items()})
        return {f"{key}#{position}": x for key, parts in values.items() for position, x in enumerate(parts)}


def train(tf, outputs, **others):
    loss = tf.add_n([tf.reduce_mean(tf.square(x - 0.25)) for x in tf.nest.flatten(outputs)])
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        return {"outputs": outputs, "step": tf.train.GradientDescentOptimizer(0.1).minimize(loss), **others}


@case
def image_layers(tf):
    x = tf.layers.conv2d(tf.constant(numbers(3, 9, 8, 2)), 4, 3, padding="same", activation=tf.nn.relu)
    x = tf.layers.batch_normalization(x, momentum=0.8, training=True)
    x = tf.layers.max_pooling2d(x, 3, 2, padding="same")
    x = tf.layers.conv2d_transpose(x, 3, (3, 2), strides=2)
    x = tf.layers.conv2d(x, 2, 2, dilation_rate=2, use_bias=False, name="wide")
    x = tf.layers.flatten(tf.layers.average_pooling2d(x, 2, 2))
    return train(tf, tf.layers.dense(tf.layers.dense(tf.layers.dropout(x), 5, tf.tanh), 2))


@case
def sequence_layers(tf):
    x = tf.layers.conv1d(tf.constant(numbers(2, 9, 3)), 4, 3, strides=2)
    x = tf.layers.dense(tf.layers.max_pooling1d(x, 2, 1), 3, name="shared", kernel_regularizer=tf.nn.l2_loss)
    x = tf.layers.dense(tf.concat([x, x[..., :1]], -1), 3, name="shared", reuse=True)
    for flag in (True, False):
        x = tf.layers.batch_normalization(x, momentum=0.5, training=tf.placeholder_with_default(flag, []))
    return train(tf, tf.layers.Dense(2)(x), penalty=tf.losses.get_regularization_loss())


@case
def activity_penalty(tf):
    y = tf.layers.dense(tf.constant(numbers(4, 3)), 2, activity_regularizer=tf.nn.l2_loss)
    return {"outputs": y, "penalty": tf.losses.get_regularization_loss()}


def recur(tf, cell, **options):
    return train(tf, tf.nn.dynamic_rnn(cell, tf.constant(numbers(3, 5, 4)), dtype=tf.float32, **options))


@case
def basic_rnn(tf):
    return recur(tf, tf.nn.rnn_cell.BasicRNNCell(3), time_major=True)


@case
def gru(tf):
    return recur(tf, tf.nn.rnn_cell.GRUCell(3), sequence_length=[5, 0, 2])


@case
def stacked_lstms(tf):
    cells = tf.nn.rnn_cell
    projected = cells.LSTMCell(5, use_peepholes=True, cell_clip=0.4, num_proj=2)
    stack = [cells.ResidualWrapper(cells.BasicLSTMCell(4)), cells.DropoutWrapper(projected)]
    return recur(tf, cells.MultiRNNCell(stack), sequence_length=[4, 5, 1])


@case
def bidirectional(tf):
    cells, x = tf.nn.rnn_cell, tf.constant(numbers(2, 4, 3))
    looped = tf.nn.bidirectional_dynamic_rnn(cells.GRUCell(2), cells.LSTMCell(2), x, [3, 4], dtype=tf.float32)
    unrolled = tf.nn.static_rnn(cells.BasicLSTMCell(2), tf.unstack(x, axis=1), dtype=tf.float32)
    return train(tf, [looped, unrolled])


@case
def losses(tf):
    logits, labels = tf.constant(numbers(4, 3) * 3), np.eye(3, dtype=np.float32)[[0, 2, 1, 2]]
    weights, found = np.float32([[1], [0], [2], [0.5]]), tf.losses
    results = [
        found.mean_squared_error(labels, logits, weights),
        found.absolute_difference(labels, logits, weights, reduction=found.Reduction.MEAN),
        found.huber_loss(labels, logits, delta=0.5, reduction=found.Reduction.SUM),
        found.hinge_loss(labels, logits, weights, reduction=found.Reduction.SUM_OVER_BATCH_SIZE),
        found.log_loss(labels, tf.sigmoid(logits), 0.0),
        found.sigmoid_cross_entropy(labels, logits, label_smoothing=0.1),
        found.softmax_cross_entropy(labels, logits, weights[:, 0], label_smoothing=0.2),
        found.sparse_softmax_cross_entropy([[0], [2], [1], [2]], logits, weights),
    ]
    return {"losses": results, "total": found.get_total_loss(), "gradient": tf.gradients(results, logits)}


@case
def metrics(tf):
    labels, guesses, weights = tf.constant([1, 0, 1, 1, 0]), tf.constant([1, 1, 0, 1, 1]), [1.0, 2, 3, 0, 1]
    pairs = [getattr(tf.metrics, name)(labels, guesses, weights) for name in ("accuracy", "precision", "recall")]
    pairs += [tf.metrics.mean(numbers(4)), tf.metrics.mean_squared_error(numbers(4), numbers(4, seed=1))]
    return {"values": [value for value, _ in pairs], "step": [update for _, update in pairs]}


@case
def sampled_losses(tf):
    weights, biases = tf.get_variable("weights", [9, 4]), tf.get_variable("offsets", [9])
    labels, inputs = tf.constant([[1, 2], [7, 0]], tf.int64), tf.constant(numbers(2, 4))
    sample = tf.constant([2, 5, 8], tf.int64), tf.constant([[0.5, 0.3], [0.1, 0.9]]), tf.constant([0.3, 0.2, 0.1])
    functions = tf.nn.nce_loss, tf.nn.sampled_softmax_loss
    return train(tf, [function(weights, biases, labels, inputs, 3, 9, 2, sample) for function in functions])


@case
def optimizers(tf):
    made = tf.train
    steps = []
    for number, optimizer in enumerate([
        made.GradientDescentOptimizer(0.1), made.MomentumOptimizer(0.1, 0.8),
        made.MomentumOptimizer(0.1, 0.8, use_nesterov=True), made.AdagradOptimizer(0.2), made.AdadeltaOptimizer(1.0),
        made.RMSPropOptimizer(0.05, momentum=0.5), made.RMSPropOptimizer(0.05, centered=True), made.AdamOptimizer(0.1),
    ]):  # fmt: skip
        table, scale = tf.get_variable(f"table{number}", [5, 2]), tf.get_variable(f"scale{number}", [2])
        rows = tf.concat([tf.gather(table, [3, 0, 3]), tf.nn.embedding_lookup(table, [0, 1])], 0)
        steps.append(optimizer.minimize(tf.reduce_sum(tf.square(rows * scale - 1)), var_list=[table, scale]))
    return {"step": steps}


@case
def schedules_and_averages(tf):
    made, step, x = tf.train, tf.train.get_or_create_global_step(), tf.get_variable("x", initializer=[1.0, 2.0])
    rates = [
        [
            made.exponential_decay(0.1, at, 4, 0.5, staircase=True), made.natural_exp_decay(0.1, at, 4, 0.5),
            made.inverse_time_decay(0.1, at, 4, 0.5), made.polynomial_decay(0.1, at, 4, 0.01, 2, cycle=True),
            made.cosine_decay(0.1, at, 8, 0.1), made.piecewise_constant(at, [3, 6], [0.3, 0.2, 0.1]),
        ]
        for at in (step - 3, step, step + 7)
    ]  # fmt: skip
    average = made.ExponentialMovingAverage(0.9, step)
    with tf.control_dependencies([made.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(x * x), step)]):
        return {"rates": rates, "step": average.apply([x])}


@case
def images(tf):
    batch, found = tf.constant(numbers(2, 5, 6, 3)), tf.image
    pixels = found.convert_image_dtype(tf.abs(batch), tf.uint8)
    return {
        "resized": [found.resize(batch, [7, 4], method) for method in ("bilinear", "nearest", "bicubic")],
        "corners": [found.resize_images(batch[0], [3, 9], align_corners=True), found.resize_bilinear(batch, [2, 2])],
        "framed": [found.resize_image_with_crop_or_pad(batch, 8, 3), found.flip_left_right(batch[1])],
        "pixels": [pixels, found.convert_image_dtype(pixels, tf.float32), found.adjust_brightness(pixels, 0.2)],
        "toned": [found.adjust_contrast(batch, 1.5), found.per_image_standardization(batch)],
        "crops": found.crop_and_resize(batch, [[0.1, 0.2, 0.9, 0.7]], [1], [2, 3]),
        "kept": found.non_max_suppression([[0, 0, 2, 2], [0, 0, 2, 2.1], [3, 3, 4, 4]], [0.5, 0.9, 0.1], 3),
    }


@case
def counting_and_siblings(tf):
    x, shared = tf.constant(numbers(1, 5, 5, 2)), tf.make_template("shared", tf.layers.dense, units=2)
    return {
        "confusion": tf.confusion_matrix([0, 2, 2, 1], [0, 2, 1, 1], weights=[1, 2, 3, 4]),
        "repeated": [tf.repeat([[1, 2], [3, 4]], [0, 3], 1), tf.repeat([[1, 2]], 2), tf.invert_permutation([2, 0, 1])],
        "found": [tf.searchsorted([[1.0, 2, 2, 5]], [[2.0, 9]], side) for side in ("left", "right")],
        "rectified": [tf.nn.crelu(x), tf.nn.zero_fraction(tf.nn.relu(x))],
        "dilated": tf.nn.atrous_conv2d(x, numbers(2, 2, 2, 3), 2, "SAME"),
        "separable": tf.nn.separable_conv2d(x, numbers(3, 3, 2, 2), numbers(1, 1, 4, 3), [1, 2, 2, 1], "SAME"),
        "twice": shared(shared(x)),
    }


@case
def frozen_batch_norm(tf):
    x = tf.layers.batch_normalization(tf.constant(numbers(3, 4, 4, 2)), training=True, trainable=False)
    return train(tf, tf.layers.dense(tf.layers.Flatten("channels_first")(x), 2))


@case
def fused_batch_norm(tf):
    x, scale, offset = (
        tf.get_variable(name, shape) for name, shape in (("x", [2, 3, 3, 3]), ("scale", [3]), ("offset", [3]))
    )
    known = {"mean": numbers(3), "variance": numbers(3) + 1}
    found = [
        tf.nn.fused_batch_norm(x, scale, offset),
        tf.nn.fused_batch_norm(x, scale, offset, **known, epsilon=0.1, exponential_avg_factor=0.25),
        tf.nn.fused_batch_norm(x, scale, offset, **known, is_training=False),
    ]
    return train(tf, [y * numbers(2, 3, 3, 3) for y, _, _ in found], statistics=[outputs[1:] for outputs in found])


@case
def own_sparse_optimizer(tf):
    class Squares(tf.train.Optimizer):
        def _apply_sparse(self, grad, var):
            return tf.scatter_sub(var, grad.indices, 0.1 * grad.values**2)

    table = tf.get_variable("table", [4, 2])
    return {"step": Squares(False, "Squares").minimize(tf.reduce_sum(tf.gather(table, [1, 3, 1]) ** 2))}


@case
def older_signatures(tf):
    x, scores = tf.constant(numbers(1, 4, 4, 4)), tf.constant(numbers(2, 3))
    cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.GRUCell(2)])
    tf.nn.dynamic_rnn(cell, x[0], dtype=tf.float32)
    with tf.control_dependencies([tf.debugging.assert_near(x, x + 1e-3, 0.0, 2e-3, (x,)), tf.assert_less(0, 1, [x])]):
        checked = tf.identity(scores)
    return {
        "checked": checked,
        "weights": tf.constant(len(cell.weights)),
        "ranked": [
            tf.arg_max(scores, 1, tf.int32),
            tf.math.argmin(scores, 1, "a"),
            tf.math.in_top_k(scores, [1, 1], 1),
        ],
        "counted": [tf.count_nonzero(scores, reduction_indices=1), tf.math.confusion_matrix([0], [1], 2, tf.int64)],
        "moved": [tf.depth_to_space(x, 2, "b"), tf.nn.space_to_depth(x, 2, "c"), tf.nn.crelu(scores, "d", 0)],
        "reversed": tf.reverse_sequence(scores, [2, 3], seq_dim=1),
        "separable": tf.nn.separable_conv2d(x, numbers(2, 2, 4, 1), numbers(1, 1, 4, 2), [1] * 4, "SAME", [2, 2]),
        "unchanged": tf.image.resize_images(np.ones([2, 2, 1], np.uint8), [2, 2]),
    }


if __name__ == "__main__":
    import tensorflow.compat.v1 as tensorflow

    tensorflow.disable_v2_behavior()
    recorded = {f"{name}|{key}": x for name, build in CASES.items() for key, x in run(tensorflow, build).items()}
    np.savez_compressed(RECORDING, **recorded)
