import inspect
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from commands import succeed
from graphs import Tensor
from numpy.testing import assert_allclose, assert_array_equal
from plugin_builds import SOURCES, build_library

import headrace as tf
import headrace.compat.v1 as v1


def windows(x, limit, window, stride):
    return np.lib.stride_tricks.sliding_window_view(x, window)[::stride].sum(axis=1)[:limit]


@pytest.fixture
def sess():
    with v1.Graph().as_default(), v1.Session() as session:
        yield session


@pytest.fixture(params=["eager", "function", "session"])
def run(request):
    """Computes a function of arrays in each of the three styles."""

    def compute(function, *arrays):
        if request.param != "session":
            results = (tf.function(function) if request.param == "function" else function)(*map(tf.constant, arrays))
            return tf.nest.map_structure(np.asarray, results)
        with v1.Graph().as_default(), v1.Session() as session:
            feeds = {v1.placeholder(x.dtype, [None] * x.ndim): x for x in arrays}
            return session.run(function(*feeds), feeds)

    return compute


def differentiate(function, *xs):
    if not tf.executing_eagerly():
        return tf.gradients(function(*xs), list(xs))
    with tf.GradientTape() as tape:
        tape.watch(xs)
        y = function(*xs)
    return tape.gradient(y, list(xs))


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_each_type_has_its_kernel(ops, run, dtype):
    x = np.array([[1, 2], [3, 4]], dtype)
    first, third = run(lambda x: (ops.zero_out(x * 2) + 1, ops.zero_out(to_zero=x, preserve_index=2)), x)
    assert_array_equal(first, np.array([[3, 1], [1, 1]], dtype), strict=True)
    assert_array_equal(third, [[0, 0], [3, 0]])


def test_functions_are_named_and_called_as_in_tensorflow(ops, library, sess):
    assert str(inspect.signature(ops.windows)) == "(x, limit, window, stride=None, name=None)"
    assert ops.zero_out([1], name="own").name == "own:0"
    assert ops.zero_out([1]).op.get_attr("preserve_index") == 0
    with pytest.raises(TypeError, match="preserve"):
        ops.zero_out([1], preserve=1)
    assert_array_equal(sess.run(v1.load_op_library(str(library)).zero_out([5, 4, 3])), [5, 0, 0])


def test_a_kernel_sees_each_kind_of_attribute(ops):
    def read(text):
        return text.numpy().tobytes().decode().strip()

    assert (
        read(ops.describe(np.zeros((2, 0)))) == "float64 float64 rank 2 count 0; 1 2 a, {b}/6 int8; 2 ints end in -4; 1"
    )
    assert (
        read(ops.describe(np.uint16(1), in_=False, rate=0.25, text='"é', dtype=tf.bool, ints=[]))
        == 'uint16 uint16 rank 0 count 1; 0 0.25 "é/3 bool; 0 ints end in 0; 1'
    )
    assert read(ops.describe(1, dtype=np.float16, ints=np.arange(3))).endswith("float16; 3 ints end in 2; 1")


def test_several_outputs_and_their_gradients(ops, run, normal):
    a, b = normal(3, 5, dtype=np.float64), normal(3, 5, dtype=np.float64)
    results = run(ops.mix, a, b)
    assert_array_equal(results.product, a * b)
    assert_array_equal(results.difference, a - b)
    assert results.positive == (a * b > 0).sum()

    def both(a, b):
        product, _, difference = ops.mix(a, b)
        return 3 * product + difference

    assert_allclose(run(lambda a, b: differentiate(both, a, b), a, b), [3 * b + 1, 3 * a - 1])
    assert_allclose(run(lambda a: differentiate(lambda a: ops.mix(a, a).product, a), a), [2 * a])


def test_lists_of_tensors(ops, run, normal):
    def total(*xs):
        return sum(tf.reduce_sum(y * y) for y in ops.scale_each(xs, factors=[2, 0.5, -1]))

    xs = normal(2), normal(3, 4), normal()
    for found, x, factor in zip(run(lambda *xs: differentiate(total, *xs), *xs), xs, [2, 0.5, -1], strict=True):
        assert_allclose(found, 2 * factor**2 * x)


def test_a_gradient_op_has_a_gradient_of_its_own(ops, run, normal):
    def first(x):
        return differentiate(lambda x: ops.exponential(x * x), x)[0]

    x = normal(6, dtype=np.float64)
    assert_allclose(run(lambda x: differentiate(first, x), x), [(2 + 4 * x * x) * np.exp(x * x)])


def test_gradients_pass_through_loops_and_branches(ops, run):
    def repeat(exp):
        def step(i, y):
            return i + 1, tf.cond(i % 2 > 0, lambda: y * 0.5, lambda: exp(-y))

        return lambda x: tf.while_loop(lambda i, _: i < 5, step, (tf.constant(0), x))[1]

    x = np.array([0.1, 0.7, 2.0])
    found, expected = run(lambda x: [differentiate(repeat(exp), x) for exp in (ops.exponential, tf.exp)], x)
    assert_allclose(found, expected)


def test_an_op_without_a_gradient_refuses_one(ops, run):
    x = np.array([1, 2], np.float32)
    with pytest.raises(tf.errors.UnimplementedError, match=r"\(ZeroOut\): the op has no gradient"):
        run(lambda x: differentiate(ops.zero_out, x), x)
    assert_array_equal(run(lambda x: differentiate(lambda y: y * ops.zero_out(tf.stop_gradient(y)), x), x), [[1, 0]])


def test_inside_a_loop_too_only_a_needed_gradient_must_exist(ops, run):
    def square_twice(hold):
        def step(i, y):
            return i + 1, y * ops.zero_out(hold(y))

        return lambda x: tf.while_loop(lambda i, _: i < 2, step, (tf.constant(0), x))[1]

    x = np.array([2, 3], np.float32)
    assert_array_equal(run(lambda x: differentiate(square_twice(tf.stop_gradient), x), x), [[8, 0]])
    with pytest.raises(tf.errors.OpError, match=r"ZeroOut.* has no gradient"):
        run(lambda x: differentiate(square_twice(tf.identity), x), x)


@tf.RegisterGradient("NaiveRepeat")
def add_up_copies(_, dy):
    return tf.reduce_sum(tf.reshape(dy, [2, -1]), 0)


def test_a_gradient_from_python(ops, run):
    x = np.array([1, 2], np.float32)
    assert_array_equal(run(lambda x: differentiate(lambda x: ops.naive_repeat(x) ** 2, x), x), [[4, 8]])


def test_the_shape_function_gives_static_shapes(ops, sess):
    def shape(function, *shapes):
        return function(*(v1.placeholder(tf.float32, shape) for shape in shapes)).shape

    assert shape(lambda x: ops.windows(x, 100, window=3, stride=2), [10]) == [4]
    assert shape(ops.repeat, [2, 3]) == [12]
    assert shape(ops.repeat, [None, 3]).as_list() == shape(ops.repeat, None).as_list() == [None]
    assert shape(ops.naive_repeat, [None]).rank is None


def test_sizes_may_vary_and_depend_on_the_data(ops, sess, normal):
    x, limit = v1.placeholder(tf.float32, [None]), v1.placeholder(tf.int32, [])
    fetches = ops.windows(ops.repeat(x), limit, window=5, stride=2) + 1, ops.naive_repeat(x)
    for fetch in fetches:
        for length, most in zip(range(3, 9), [9, 1, 0, 3, 99, 2], strict=True):
            value = normal(length)
            expected = np.tile(value, 2) if fetch is fetches[1] else windows(np.tile(value, 2), most, 5, 2) + 1
            assert_allclose(sess.run(fetch, {x: value, limit: most}), expected, atol=1e-5)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"node 'Windows'.*the window is longer than the input"):
        sess.run(fetches[0], {x: normal(2), limit: 1})


def test_an_exported_gradient_has_symbolic_sizes(ops, library, sess, graph, normal, tmp_path):
    x = v1.placeholder(tf.float64, [None], name="x")
    y = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, ops.exponential(-y)), (0, x))[1]
    tf.export(tmp_path / "model.so", {x: ["n"]}, tf.identity(tf.gradients(y, x)[0], name="slope"))
    value = normal(7, dtype=np.float64)
    graph.input(value, "x")
    graph.expect(Tensor("slope", value.dtype), np.exp(-np.exp(-value) - value))
    graph.check("--plugin", library, model=tmp_path / "model.so")


def test_mistakes_in_a_node(ops, sess):
    floats = tf.constant([1.0, 2.0])
    for build, message in [
        (lambda: ops.zero_out([True]), "'T' is bool, but must be one of int32, float32, float64"),
        (
            lambda: ops.zero_out(np.ones(1)),
            "no kernel for T = float64; it has kernels for T = int32 on cpu; T = float32",
        ),
        (lambda: ops.zero_out([1], preserve_index="a"), "expected a value of kind int for attribute 'preserve_index'"),
        (lambda: ops.mix([1.0], [1.0, 2.0]), "the sizes differ"),
        (lambda: ops.mix([1.0], 1.0), "the ranks differ"),
        (lambda: ops.windows(floats, 1, window=None), "attribute 'window' is missing"),
        (lambda: ops.windows(floats, 1, window=1, stride=0), "divides by a size that is not positive"),
        (lambda: ops.windows(floats, [], window=1), "input 1 has no element 0"),
        (lambda: ops.shapeless(floats), "did not set output 0"),
    ]:
        with pytest.raises(ValueError, match=rf"node '\w+' \(\w+\): .*{message}"):
            build()


@pytest.mark.parametrize(("index", "message"), [(2, "preserve_index is out of range"), (-1, "'zero_out_i32' failed")])
def test_a_failing_kernel_ends_the_run(ops, run, index, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"node 'ZeroOut': .*{message}"):
        run(lambda x: ops.zero_out(x, index), np.array([1, 2], np.int32))


def test_a_kernel_runs_only_where_the_program_reaches_it(ops, sess):
    x, count = v1.placeholder(tf.int32, [2]), v1.placeholder(tf.int32, [])
    in_loop = tf.while_loop(lambda i, _: i < count, lambda i, y: (i + 1, y + ops.zero_out(x, 7)), (0, x))[1]
    in_branch = tf.cond(count > 0, lambda: ops.zero_out(x, 7), lambda: x)
    assert_array_equal(sess.run([in_loop, in_branch], {x: [1, 2], count: 0}), [[1, 2], [1, 2]])


def test_a_failure_leaves_a_variable_as_it_was(ops, sess):
    variable = v1.Variable([1, 2, 3])
    sess.run(variable.initializer)
    with pytest.raises(tf.errors.InvalidArgumentError):
        sess.run(variable.assign(ops.zero_out(variable, 3)))
    assert_array_equal(sess.run(variable.assign(ops.zero_out(variable, 1))), [0, 2, 0])


def test_many_threads_may_be_in_a_kernel(ops, sess):
    x = v1.placeholder(tf.float64, [10000])
    y = ops.exponential(x) + ops.exponential(-x)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: sess.run(y, {x: np.full(10000, i / 10)}), range(40)))
    assert_allclose(results, np.repeat(2 * np.cosh(np.arange(40) / 10)[:, None], 10000, axis=1))


def test_a_saved_graph_and_an_onnx_file_may_use_the_ops(ops, sess, tmp_path):
    ops.windows(v1.placeholder(tf.float32, [None], name="x"), 9, window=2, name="y")
    (tmp_path / "graph.pb").write_bytes(sess.graph.as_graph_def().SerializeToString())
    assert_array_equal(tf.compile(tmp_path / "graph.pb", ["x"], ["y"])(np.float32([1, 2, 4])), [[3, 6]])

    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18, "com.example": 1]>
        main (float[N] x) => (float[M] y) { twice = com.example.Repeat(x) y = Neg(twice) }""")
    onnx.save(model, tmp_path / "model.onnx")
    assert_array_equal(tf.compile(tmp_path / "model.onnx")(np.float32([1, 2])), [[-1, -2, -1, -2]])


def test_the_disk_cache_tells_builds_of_a_plugin_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path / "cache"))
    program = f"""if True:
        import headrace as tf
        ops = tf.load_op_library("{tmp_path}/libops.so")
        print(tf.function(lambda x: tf.reduce_sum(ops.repeat(x)))(tf.constant([1, 2])).numpy())"""
    entries = []
    for copies in 2, 3, 2:
        build_library(SOURCES / "ops.c", tmp_path / "libops.so", f"-DCOPIES={copies}")
        assert int(succeed(sys.executable, "-c", program).stdout) == 3 * copies
        entries.append(len(list((tmp_path / "cache").glob("llvmcache-*"))))
    assert entries == [1, 2, 2]
