"""Calls whose meaning is easy to get wrong. The expected values are TensorFlow 2.19's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import headrace as tf

CALLS = {
    "atan2 by keywords": (lambda: tf.atan2(y=1.0, x=2.0), np.float32(0.4636476)),
    "a hint by position": (lambda: tf.convert_to_tensor(1, None, tf.float32), np.float32(1)),
    "Python's numbers after NumPy's": (lambda: tf.constant([np.float32(1), 2.0]), np.float32([1, 2])),
    "a big-endian array": (lambda: tf.constant(np.ones(2, ">f4")), np.float32([1, 1])),
    "wide indices": (lambda: tf.math.top_k([1.0, 2], 1, True, tf.int64).indices, np.int64([1])),
    "silu's beta": (lambda: tf.nn.silu([1.0], 2.0), np.float32([0.8807971])),
    "leaky_relu of integers": (lambda: tf.nn.leaky_relu([-1, 2]), np.float32([-0.2, 2])),
    "a variance in float16": (lambda: tf.nn.moments(np.float16([600] + [0] * 99), [0])[1], np.float16(3564)),
    "dropped infinities": (lambda: tf.reduce_min(tf.nn.dropout([np.inf] * 64, 0.5)), np.float32(0)),
    "saturated floats": (
        lambda: tf.image.convert_image_dtype([1.0, 2, -1], tf.int32, True),
        np.int32([2147483520, 2147483520, -2147483648]),
    ),
    "saturated integers": (
        lambda: tf.image.convert_image_dtype(np.int16([-300, 300]), tf.uint8, True),
        np.uint8([0, 2]),
    ),
    "a list of one from a switch": (lambda: tf.switch_case(0, [lambda: [tf.constant(1)], list]), np.int32([1])),
    "a limit by position": (
        lambda: tf.while_loop(lambda i: i < 9, lambda i: [i + 1], [0], None, 10, True, False, 3),
        np.int32([3]),
    ),
    "a spec for map_fn": (
        lambda: tf.map_fn(tf.argmax, tf.eye(2), fn_output_signature=tf.TensorSpec([], tf.int64)),
        np.int64([0, 1]),
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_value_and_type(name):
    call, expected = CALLS[name]
    assert_allclose(np.asarray(call()), expected, rtol=1e-6 if expected.dtype.kind == "f" else 0, strict=True)


@pytest.mark.parametrize("call", [lambda: tf.ones([2, 2])[True], lambda: tf.math.reduce_variance([1, 2])])
def test_what_has_no_meaning_is_refused(call):
    with pytest.raises(TypeError, match=r"expected an integer|needs floats"):
        call()


def test_assert_near_allows_ten_epsilons_of_each_kind():
    tf.debugging.assert_near(1.0, 1 + 2e-6)
    tf.debugging.assert_near([100.0, 0], [101.0, 0.05], rtol=0.02, atol=0.1)
    for x, y in (1.0, 1 + 3e-6), (np.float64(1), 1 + 1e-12), (np.nan, np.nan):
        with pytest.raises(tf.errors.InvalidArgumentError, match="too far"):
            tf.debugging.assert_near(x, y, message="too far")


@pytest.mark.parametrize("make", [tf.initializers.HeNormal, tf.initializers.Orthogonal, tf.random_uniform_initializer])
def test_an_initializer_with_a_seed_repeats_itself(make):
    first = make(seed=1)([3, 3])
    assert_array_equal(make(seed=1)([3, 3]), first)
    assert not np.array_equal(make(seed=2)([3, 3]), first)


@pytest.mark.parametrize(
    ("loss", "labels", "activate"),
    [
        (tf.losses.SparseCategoricalCrossentropy(), [0], tf.nn.softmax),
        (tf.losses.CategoricalCrossentropy(), [[1.0, 0]], tf.nn.softmax),
        (tf.losses.BinaryCrossentropy(), [[1.0, 0]], tf.sigmoid),
    ],
)
def test_a_traced_loss_looks_through_a_saturated_activation(loss, labels, activate):
    value = tf.function(lambda x: loss(tf.constant(labels), activate(x)))(tf.constant([[-30.0, 30]]))
    assert_allclose(value, 30 if activate is tf.sigmoid else 60)


def test_mkdir_accepts_a_folder_that_exists(tmp_path):
    for _ in range(2):
        tf.io.gfile.mkdir(str(tmp_path / "new"))
    assert (tmp_path / "new").is_dir()


def descend(optimizer, variables, steps=3):
    for _ in range(steps):
        with tf.GradientTape() as tape:
            loss = sum(tf.reduce_sum(tf.gather(x, [1, 0, 1]) ** 2) for x in variables)
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0.7343681, 1.594753, 3]),
        ({"clipvalue": 3.0}, [0.7343681, 1.598468, 3]),
        ({"clipnorm": 1.0}, [0.8242184, 1.66133, 3]),
        ({"global_clipnorm": 1.0}, [0.8247285, 1.74555, 3]),
    ],
)
def test_adam_treats_repeated_rows_as_keras_does(options, expected):
    table = tf.Variable([1.0, 2, 3])
    descend(tf.optimizers.Adam(0.1, epsilon=0.01, **options), [table])
    assert_allclose(table, expected, rtol=1e-5)


def test_amsgrad_orders_its_state_as_kerass_checkpoints_do():
    optimizer = tf.optimizers.Adam(amsgrad=True)
    optimizer.build([tf.Variable(0.0, name="a"), tf.Variable(0.0, name="b")])
    names = [variable.name.removeprefix("adam/").removesuffix(":0") for variable in optimizer.variables[2:]]
    assert names == ["a_momentum", "a_velocity", "b_momentum", "b_velocity", "a_velocity_hat", "b_velocity_hat"]


SCHEDULES = [
    ("ExponentialDecay", (1.0, 2, 0.5, True), [1, 1, 0.5, 0.0625]),
    ("InverseTimeDecay", (1.0, 2, 0.5), [1, 0.8, 0.5714286, 0.3076923]),
    ("PolynomialDecay", (1.0, 4, 0.1, 2.0, True), [1, 0.60625, 0.15625, 0.15625]),
    ("CosineDecay", (1.0, 4, 0.1), [1, 0.8681981, 0.231802, 0.1]),
    ("CosineDecay", (0.0, 4, 0.1, "warm", 2.0, 2), [0, 1, 1.736396, 0.2]),
    ("PiecewiseConstantDecay", ([1, 4], [1.0, 0.5, 0.1]), [1, 1, 0.5, 0.1]),
]


@pytest.mark.parametrize(("name", "arguments", "expected"), SCHEDULES)
def test_schedules(name, arguments, expected):
    schedule = getattr(tf.optimizers.schedules, name)(*arguments)
    assert_allclose([schedule(step) for step in (0, 1, 3, 9)], expected, rtol=1e-5)


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function])
def test_an_optimizer_follows_its_schedule(wrap):
    class Halving(tf.optimizers.schedules.LearningRateSchedule):
        def __call__(self, step):
            return 0.5 ** tf.cast(step, tf.float32)

    x, optimizer = tf.Variable(0.0), tf.optimizers.SGD(Halving())
    step = wrap(lambda: optimizer.apply_gradients([(tf.constant(1.0), x)]))
    for _ in range(3):
        step()
    assert (float(x), float(optimizer.learning_rate)) == (-1.75, 0.125)


def test_a_rate_of_tensorflow_1_keeps_decaying_eagerly():
    x, step, train = tf.Variable(0.0), tf.Variable(0, dtype=tf.int64), tf.compat.v1.train
    optimizer = train.GradientDescentOptimizer(train.exponential_decay(1.0, step, 1, 0.5))
    for _ in range(3):
        optimizer.apply_gradients([(tf.constant(1.0), x)], step)
    assert float(x) == -1.75


def test_a_manager_deletes_only_what_a_manager_wrote(tmp_path):
    checkpoint = tf.train.Checkpoint(x=tf.Variable(1.0))
    best = checkpoint.save(tmp_path / "best")
    manager = tf.train.CheckpointManager(checkpoint, tmp_path, 1)
    assert (manager.latest_checkpoint, manager.checkpoints) == (best, [])
    manager.save()
    tf.train.CheckpointManager(checkpoint, tmp_path, 1).save()
    assert sorted(path.stem for path in tmp_path.glob("*.index")) == ["best-1", "ckpt-3"]
