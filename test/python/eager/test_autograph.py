"""The oracle is Python itself, which runs the same functions on plain numbers."""

import functools
import itertools
import traceback

import pytest
from numpy.testing import assert_allclose, assert_array_equal

import headrace as tf


def branches(n):
    if n < 0 or n > 20:
        return -1
    if n % 2 == 0 and not n == 4:  # noqa: SIM201
        result = n // 2
    elif n > 5:
        result = 7
    else:
        result = n if n > 1 else 100
    return result


def nested_returns(n):
    if n > 0:
        if n > 5:
            return 1, 2
        other = n * 2
    else:
        other = 3
    return other, n


def short_circuit(n):
    return n != 0 and 12 // n > 2


def collatz(n):
    steps = 0
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def break_and_continue(n):
    total = 0
    for i in range(n):
        if i % 3 == 0:
            continue
        else:  # noqa: RET507
            square = i * i
        if total > 30:
            break
        total += square
    return total


def return_from_loops(n):
    for i in range(2, n):
        for j in range(i, 1, -1):
            if i * j == n:
                return i * 100 + j
    return 0


def endless(n):
    while True:
        n += 3
        if n % 5 == 0:
            return n


def python_loop_with_tensor_break(n):
    total = 0
    for step in [1, 2, 3, 4]:
        if total > n:
            break
        total += step
    return total


def assigned_in_loop(n):
    for i in range(abs(n) + 1):
        last = i * 2
    return last


def builtin_functions(n):
    return max(min(n, 5), 1, -n) + int(float(n) * 0.5)


def step_of_unknown_sign(n):
    total = 0
    for i in range(0, n * 3, n * 2 + 1):
        total += i
    return total


def containers(n):
    state = {"count": 0, "label": "same"}
    while state["count"] < n:
        state["count"] += 2
    return state["count"]


def closures(n):
    total = 0

    def add(x):
        nonlocal total
        if x > 2:
            total += x

    add(n)
    add(n + 1)
    return total


def recursion(n, depth=2):
    if depth == 0:
        return n
    return recursion(n - 1 if n > 3 else n + 5, depth - 1)


class Base:
    def __call__(self, n):
        return n if n > 0 else 0


class Derived(Base):
    def __call__(self, n):
        if n < 8:
            return super().__call__(n) + 1
        return n


def decorate(function):
    @functools.wraps(function)
    def wrapper(n):
        return function(n) if n > 2 else 0

    return wrapper


@pytest.mark.parametrize(
    "function",
    [
        branches,
        nested_returns,
        short_circuit,
        collatz,
        break_and_continue,
        return_from_loops,
        endless,
        python_loop_with_tensor_break,
        assigned_in_loop,
        builtin_functions,
        step_of_unknown_sign,
        containers,
        closures,
        recursion,
        Derived(),
        decorate(collatz),
        functools.partial(recursion, depth=1),
        (lambda: 0, lambda n: (lambda n: n if n > 5 else 1)(n) if n > 3 else 2)[1],
    ],
)
def test_a_graph_does_what_python_does(function):
    traced = tf.function(function)
    for n in [-3, 0, 1, 2, 4, 6, 7, 12, 21]:
        assert_array_equal(traced(tf.constant(n)), function(n), f"n = {n}")
    assert traced.experimental_get_tracing_count() == 1


def test_a_loop_over_rows_has_a_gradient():
    @tf.function(input_signature=[tf.TensorSpec([None])])
    def multiply(xs):
        product = 1.0
        for x in xs:
            if x > 0:
                product *= x
        return product

    xs = tf.constant([2.0, -1.0, 5.0, 3.0])
    with tf.GradientTape() as tape:
        tape.watch(xs)
        product = multiply(xs)
    assert_allclose(tape.gradient(product, xs), [15, 0, 6, 10])


def test_a_shape_may_change_only_if_that_is_stated():
    def grow(n):
        items = tf.zeros([0], tf.int32)
        for i in tf.range(n):
            items = tf.concat([items, [i]], 0)
        return items

    def grow_as_stated(n):
        items = tf.zeros([0], tf.int32)
        for i in tf.range(n):
            tf.autograph.experimental.set_loop_options(shape_invariants=[(items, [None])], maximum_iterations=4)
            items = tf.concat([items, [i]], 0)
        return items

    with pytest.raises(ValueError, match=r"'items' has shape \(0,\) before the loop"):
        tf.function(grow)(tf.constant(3))
    assert_array_equal(tf.function(grow_as_stated)(tf.constant(9)), range(4))


def one_branch(n):
    if n > 0:
        y = n
    return y


def missing_return(n):  # noqa: RET503
    if n > 0:
        return n


def two_types(n):
    return n if n > 0 else tf.constant(1.0)


def text_changes(n):
    label = "a"
    while n > 0:
        n, label = n - 1, label + "a"
    return n


def none_before_loop(n):
    best = None
    for i in tf.range(n):
        best = i if best is None else best + i
    return best


def loop_never_runs(n):
    for i in tf.range(-n):
        last = i
    return last


def endless_iterator(n):
    for i in itertools.count():
        if n < i:
            break


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (one_branch, ValueError, "'y' .* both branches"),
        (missing_return, ValueError, "missing_return returns a value on some paths"),
        (two_types, TypeError, "int32 in one branch and float32"),
        (text_changes, TypeError, "'label'"),
        (none_before_loop, ValueError, "'best'"),
        (loop_never_runs, tf.errors.InvalidArgumentError, "'last' is used before it has a value"),
        (endless_iterator, ValueError, "never finish"),
        (lambda n: 1 if n else 2, ValueError, "single bool"),
        (tf.autograph.experimental.do_not_convert(collatz), TypeError, "not a Python bool"),
    ],
)
def test_what_a_graph_cannot_do_is_refused(function, error, message):
    with pytest.raises(error, match=message):
        tf.function(function)(tf.constant(3))


def test_a_traceback_has_the_users_lines():
    def fail(x):
        for _ in tf.range(3):
            if x[0] > 0:
                x = tf.matmul(x, x)
        return x

    with pytest.raises(ValueError, match="MatMul") as caught:
        tf.function(fail)(tf.ones(2))
    lines = [frame.line for frame in traceback.extract_tb(caught.tb) if frame.filename == __file__]
    assert lines[1:] == ["for _ in tf.range(3):", "if x[0] > 0:", "x = tf.matmul(x, x)"]


def test_a_function_without_source_runs_with_a_warning():
    with pytest.warns(UserWarning, match="AutoGraph cannot rewrite"):
        assert int(tf.function(eval("lambda x: x + 1"))(tf.constant(1))) == 2


@pytest.mark.filterwarnings("error")
def test_one_rewrite_does_not_disturb_the_next():
    def first(x):
        for size in (1, 1):
            x = tf.reshape(x, [-size])
        return -x if x[0] > 0 else x

    for function in (first, lambda x: first(-x * 2), lambda x: -first(x[::-1])):
        assert_array_equal(tf.function(function)(tf.constant([3])), function(tf.constant([3])))
