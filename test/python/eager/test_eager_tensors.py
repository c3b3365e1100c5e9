import copy
import io
import pickle
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import headrace as tf


def test_tensors_print_as_in_tensorflow():
    product = tf.matmul([[1.0, 2.0]], [[4.0], [5.0]])
    assert str(product) == "tf.Tensor([[14.]], shape=(1, 1), dtype=float32)"
    assert repr(tf.constant(7)) == "<tf.Tensor: shape=(), dtype=int32, numpy=7>"
    assert repr(tf.Variable(2.0, name="v")) == "<tf.Variable 'v:0' shape=() dtype=float32, numpy=2.0>"


def test_a_tensor_never_changes():
    source = np.float32([1, 2])
    tensor = tf.constant(source)
    source[0] = tensor.numpy()[1] = 9
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(tensor)[0] = 9
    assert_array_equal(tensor, [1, 2])


def test_dlpack_goes_both_ways():
    tensor = tf.range(6.0) * 2
    assert_array_equal(np.from_dlpack(tensor), np.arange(6) * 2)
    dlpack = tf.experimental.dlpack
    assert_array_equal(dlpack.from_dlpack(dlpack.to_dlpack(tensor)), tensor)
    assert dlpack.from_dlpack(np.int64([1])).dtype is tf.int64


def test_small_ops_are_not_compiled(tmp_path_factory):
    def list_cache():
        return sorted((tmp_path_factory.getbasetemp() / "cache").rglob("*"))

    before = list_cache()
    assert_allclose(tf.atan(np.float64([[[[[0.5, 2]]]]])), np.arctan([[[[[0.5, 2]]]]]))
    assert list_cache() == before


@pytest.mark.parametrize("size", [3, 300])
def test_small_and_large_ops_agree_with_numpy(normal, size):
    a, b = normal(size, size), normal(size, size)
    assert_allclose(tf.nn.relu(tf.matmul(a, b) - 1), np.maximum(a @ b - 1, 0), atol=2e-4)
    assert_allclose(tf.reduce_mean(tf.transpose(a), 1), a.mean(0), atol=1e-6)


def test_an_op_that_repeats_keeps_its_answer():
    total = tf.constant(0.0)
    for _ in range(20_000):
        total += 0.5
    assert float(total) == 10_000


def test_indices_and_axes_may_keep_changing(normal):
    x = normal(*[2] * 10, 12)
    tensor = tf.constant(x)
    for index in range(11):
        assert_array_equal(tensor[..., index], x[..., index])
        assert_allclose(tf.reduce_max(tensor, index), x.max(index))


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: tf.ones([2]) + tf.ones([3]), tf.errors.InvalidArgumentError, "2"),
        (lambda: tf.constant(1) + tf.constant(1.0), tf.errors.InvalidArgumentError, "float32|f32"),
        (lambda: tf.gather([1, 2], 5), tf.errors.InvalidArgumentError, "index is outside"),
        (lambda: tf.debugging.assert_positive(-1), tf.errors.InvalidArgumentError, "x > 0"),
        (lambda: tf.compat.v1.placeholder(tf.float32), RuntimeError, "disable_eager_execution"),
        (lambda: tf.compat.v1.train.Saver([tf.Variable(1)]), RuntimeError, "Checkpoint"),
        (lambda: {tf.constant(1)}, TypeError, "ref"),
        (lambda: tf.Variable([1.0]).assign([1.0, 2.0]), ValueError, "shape"),
    ],
)
def test_mistakes_are_named(action, error, message):
    with pytest.raises(error, match=message):
        action()


def test_a_read_keeps_its_value():
    variable = tf.Variable([1.0, 2.0, 3.0])
    before = variable.read_value()
    variable.assign_add([1, 1, 1])
    variable[1:].assign(0.0)
    variable.scatter_add(tf.IndexedSlices(tf.constant([5.0]), tf.constant([2])))
    assert_array_equal(before, [1, 2, 3])
    assert_array_equal(variable, [2, 0, 5])


def test_copies_of_a_variable_are_separate():
    variable = tf.Variable([1.0], trainable=False)
    copies = copy.deepcopy(variable), pickle.loads(pickle.dumps(variable))
    variable.assign([2.0])
    assert [(float(each), each.trainable) for each in copies] == [(1, False)] * 2


def test_threads_lose_no_update():
    count = tf.Variable(0)
    threads = [threading.Thread(target=lambda: [count.assign_add(1) for _ in range(300)]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert int(count) == 1200


def test_a_seed_repeats_a_sequence_of_different_draws():
    def draw(seed):
        tf.random.set_seed(seed)
        return [tf.random.normal([4]).numpy().tolist() for _ in range(2)]

    first = draw(1)
    assert first == draw(1) != draw(2)
    assert first[0] != first[1]


def test_control_flow_functions_run_at_once():
    assert int(tf.cond(tf.constant(False), lambda: 1 // 0, lambda: tf.constant(2))) == 2
    assert [int(x) for x in tf.while_loop(lambda i: i < 5, lambda i: [i + 2], [0])] == [6]
    assert_array_equal(tf.scan(tf.add, [1, 2, 3] * tf.ones(3, tf.int32)), [1, 3, 6])


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_print_has_tensorflows_format(wrap):
    stream = io.StringIO()
    values = tf.range(10), {"k": tf.constant(1 / 3)}, tf.constant([[1.0, 0.1], [2.5, 1e10]]), tf.constant("a")
    wrap(lambda *x: tf.print("x:", *x, output_stream=stream))(*values)
    assert stream.getvalue() == "x: [0 1 2 ... 7 8 9] {'k': 0.333333343} [[1 0.1]\n [2.5 1e+10]] a\n"


def test_ops_that_need_a_size_of_their_inputs_at_compile_time():
    table, places = np.arange(12.0).reshape(3, 4), np.tile([[2, 1], [0, 3]], (50, 1))
    assert tf.gather_nd(table, places).numpy().tolist() == [9, 3] * 50
    assert tf.tensor_scatter_nd_add(table, places, np.ones(100))[2, 1] == 59
    scaled = tf.nn.depthwise_conv2d(table.reshape(1, 3, 2, 2), [[[[1.0], [2.0]]]], [1] * 4, "SAME")
    assert scaled.numpy().reshape(3, 4).tolist() == (table * [1, 2, 1, 2]).tolist()
