import ctypes
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from commands import TEST_DRIVER, needs_cuda, needs_test_driver

import headrace
import headrace.compat.v1 as tf


def count(name):
    return ctypes.CDLL(str(TEST_DRIVER)).headrace_cuda_sim_count(name.encode())


def train(device):
    rng = np.random.default_rng(0)
    images, labels = rng.standard_normal((6, 8, 8, 2), np.float32), rng.integers(5, size=6)
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, images.shape)
        kernel, dense = (tf.Variable(rng.standard_normal(shape, np.float32) / 4) for shape in [(3, 3, 2, 8), (128, 5)])
        with tf.device(device):
            features = tf.nn.max_pool2d(tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "SAME")), 2, 2, "SAME")
            logits = tf.matmul(tf.nn.dropout(tf.reshape(features, [6, -1]), rate=0.25, seed=1), dense)
            loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
            step = tf.train.AdamOptimizer(0.01).minimize(loss)
        session.run(tf.global_variables_initializer())
        return [session.run([loss, step], {x: images})[0] for _ in range(5)], session.run(dense)


@needs_cuda
def test_training_gives_the_numbers_of_the_cpu():
    for ours, expected in zip(train("/gpu:0"), train("/cpu:0"), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4)


@needs_test_driver
def test_variables_stay_on_the_gpu_until_the_cpu_needs_them():
    gc.collect()
    before = count("bytes")
    with tf.Graph().as_default(), tf.Session() as session:
        total = tf.Variable(np.zeros(1000, np.float32))
        with tf.device("/gpu:0"):
            add = total.assign_add(tf.ones([1000])).op
        session.run(total.initializer)
        session.run(add)
        copies = count("cuMemcpyAsync")
        for _ in range(3):
            session.run(add)
        assert count("cuMemcpyAsync") == copies
        session.run(total.assign(total * 2))
        session.run(add)
        np.testing.assert_array_equal(session.run(total), 9)
    assert count("bytes") == before


@needs_cuda
def test_loops_callbacks_open_sizes_and_threads():
    with tf.Graph().as_default(), tf.Session() as session, tf.device("/gpu:0"):
        x = tf.placeholder(tf.float32, [None])
        grown = tf.while_loop(
            lambda y: tf.size(y) < 100, lambda y: tf.concat([y, y + 1], 0), [x], [tf.TensorShape([None])]
        )
        doubled = tf.py_func(lambda y: y * 2, [grown], tf.float32)
        doubled.set_shape([None])
        kept = tf.boolean_mask(doubled, doubled > 4)

        def check(size):
            expected = value = np.arange(size, dtype=np.float32)
            while expected.size < 100:
                expected = np.concatenate([expected, expected + 1])
            np.testing.assert_array_equal(session.run(kept, {x: value}), 2 * expected[expected > 2])

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(check, [2, 3, 5, 7, 11, 13] * 3))


@pytest.mark.parametrize(("device", "config"), [("/gpu:0", {"device_count": {"GPU": 0}}), ("/gpu:99", {})])
def test_a_missing_gpu_is_an_error_unless_placement_is_soft(device, config):
    with tf.Graph().as_default():
        with tf.device(device):
            y = tf.add(1, 2, name="sum")
        with pytest.raises(tf.errors.InvalidArgumentError, match="cannot place node 'sum"):
            tf.Session(config=tf.ConfigProto(**config)).run(y)
        assert tf.Session(config=tf.ConfigProto(allow_soft_placement=True, **config)).run(y) == 3


@needs_cuda
def test_a_model_takes_and_gives_arrays_on_the_gpu(tmp_path):
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None, 3], "x")
        tf.where(tf.add(x, 1, name="y") > 3, name="places")
    (tmp_path / "m.pb").write_bytes(graph.as_graph_def().SerializeToString())
    model = headrace.compile(tmp_path / "m.pb", outputs=["y", "places"], device="cuda")
    value = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.testing.assert_array_equal(model(value)[0], value + 1)
    assert isinstance(model(value)[0], np.ndarray)

    class Foreign:
        """Offers its memory through DLPack alone."""

        def __init__(self, array):
            self.array = array

        def __dlpack__(self, **options):
            return self.array.__dlpack__(**options | {"stream": 1})

        def __dlpack_device__(self):
            return self.array.__dlpack_device__()

    y, places = model(Foreign(model(headrace.to_device(value))[0]))
    assert (y.__dlpack_device__(), y.shape, y.dtype) == ((2, 0), (2, 3), np.float32)
    np.testing.assert_array_equal(y.numpy(), value + 2)
    np.testing.assert_array_equal(places, np.argwhere(value > 1))
    with pytest.raises(TypeError, match="contiguous array of float32"):
        model(headrace.to_device(value.astype(np.int32)))
    assert [device.name for device in headrace.config.list_logical_devices("GPU")][:1] == ["/device:GPU:0"]
