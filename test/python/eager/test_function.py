import collections

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import headrace as tf


def test_it_traces_once_for_each_kind_of_arguments():
    scale = tf.function(lambda x, factor=2: x * factor)
    calls = [
        ((tf.ones(2),), 1),
        ((np.float32([3, 4]), 2), 1),
        ((tf.ones(3),), 2),
        ((tf.ones(2, tf.int32),), 3),
        ((tf.ones(2), 3), 4),
        ((tf.ones(2), tf.constant(3.0)), 5),
        ((tf.ones(2), tf.constant(4.0)), 5),
    ]
    for arguments, count in calls:
        assert_array_equal(scale(*arguments), scale.python_function(*arguments))
        assert scale.experimental_get_tracing_count() == count


def test_a_signature_takes_any_size():
    total = tf.function(tf.reduce_sum, input_signature=[tf.TensorSpec([None])])
    assert [float(total([1] * size)) for size in range(6)] == list(range(6))
    assert total.experimental_get_tracing_count() == 1
    with pytest.raises(TypeError, match="input_tensor"):
        total(tf.ones([2, 2]))


def test_reduce_retracing_widens_shapes():
    double = tf.function(lambda x: x * 2, reduce_retracing=True)
    assert [len(double(tf.ones(size))) for size in range(2, 6)] == [2, 3, 4, 5]
    assert double.experimental_get_tracing_count() == 2


def test_structures_go_in_and_out():
    Pair = collections.namedtuple("Pair", "left right")
    swap = tf.function(lambda x: {"pair": Pair(x["pair"].right, x["pair"].left), "none": None, "number": [3]})
    result = swap({"pair": Pair(tf.constant(1), tf.constant(2.5))})
    assert (float(result["pair"].left), int(result["pair"].right)) == (2.5, 1)
    assert (result["none"], int(result["number"][0])) == (None, 3)


def test_effects_keep_their_order_through_nested_calls():
    a, log = tf.Variable(1.0), []

    @tf.function
    def double():
        a.assign(a * 2)

    @tf.function
    def run():
        before = a.read_value()
        a.assign_add(1.0)
        double()
        tf.py_function(lambda: log.append(float(a)) or a.assign_add(100.0), [], [])
        double()
        return before, a + 0

    assert_array_equal([run(), run()], [[1, 208], [208, 1036]])
    assert log == [4, 418]


def test_eager_and_compiled_updates_see_each_other():
    count = tf.Variable(0)
    step = tf.function(lambda: count.assign_add(1))
    step()
    count.assign(count * 10)
    assert (int(step()), int(count)) == (11, 11)


def test_each_variable_argument_is_updated_itself():
    first, second = tf.Variable(0), tf.Variable(10)
    step = tf.function(lambda variable: variable.assign_add(1))
    assert [int(step(variable)) for variable in (first, second, first)] == [1, 11, 2]


def test_each_object_has_its_own_traces_and_variables():
    class Counter:
        total = None

        @tf.function
        def add(self, x):
            if self.total is None:
                self.total = tf.Variable(tf.zeros_like(x))
            return self.total.assign_add(x)

    first, second, one = Counter(), Counter(), tf.constant(1)
    assert [int(counter.add(one)) for counter in (first, first, second)] == [1, 2, 1]


def test_only_a_first_call_may_make_variables():
    with pytest.raises(ValueError, match="first call"):
        tf.function(lambda: tf.Variable(1.0))()


def test_a_tensor_cannot_leak():
    leaked = []
    tf.function(lambda x: leaked.append(x + 1))(tf.constant(1))
    with pytest.raises(TypeError, match="return it"):
        leaked[0] + 1


def test_a_large_capture_is_fed(normal):
    table = tf.constant(normal(1100, 1000))
    assert_array_equal(tf.function(lambda i: table[i])(tf.constant(7)), table.numpy()[7])


def test_a_run_time_error_names_the_users_line():
    @tf.function
    def pick(x, index):
        if index > 0:
            x = tf.gather(x, [index])
        return x

    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        pick(tf.ones(1), tf.constant(5))
    assert f'{__file__}", line {pick.python_function.__code__.co_firstlineno + 3}' in str(caught.value)


def test_a_concrete_function_has_a_graph():
    concrete = tf.function(lambda x, scale: tf.nn.relu(x * scale)).get_concrete_function(tf.TensorSpec([None]), 2.0)
    assert "Relu" in [node.type for node in concrete.graph.get_operations()]
    assert_array_equal(concrete(x=[-1.0, 3.0]), [0, 6])
    with pytest.raises(TypeError, match=r"traced with 2\.0"):
        concrete([1.0], 3.0)


def test_a_session_runs_a_function():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        total = tf.Variable(1.0)

        @tf.function
        def grow(limit):
            while total < limit:
                total.assign(total * 2)
            return total + 0

        result = grow(tf.constant(10.0))
        session.run(total.initializer)
        assert session.run(result) == session.run(total) == 16


def test_functions_can_run_eagerly():
    tf.config.run_functions_eagerly(True)
    try:
        assert tf.function(lambda x: x.numpy())(tf.constant(3)) == 3
    finally:
        tf.config.run_functions_eagerly(False)
