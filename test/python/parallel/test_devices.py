import ctypes
import threading

import numpy as np
import pytest
from commands import TEST_DRIVER, needs_cuda, needs_test_driver
from scattering import check_scattered, growing_lists, nested_loops, recurrence
from towers import WIDTH, of_kind, on_threads, random_graph, record

import headrace.compat.v1 as tf

CPU, GPU = "/task:0/device:CPU:0", "/task:0/device:GPU:0"


def test_cpu_devices_are_listed_and_logged(capsys):
    with tf.device("/cpu:1"):
        w = tf.Variable(2.0, name="w")
    x = tf.placeholder(tf.float32, [])
    with tf.device("/cpu:2"):
        y = tf.multiply(x, w, name="y")
    z = tf.add(y, 1, name="z")
    with on_threads(2, device_count={"CPU": 3, "GPU": 0}, log_device_placement=True) as session:
        assert [d.name[-5:] for d in session.list_devices()] == ["CPU:0", "CPU:1", "CPU:2"]
        session.run(w.initializer)
        assert session.run(z, {x: 3}) == 7
    log = capsys.readouterr().err
    for line in ("w: (VariableV2): {}:1", "y: (Mul): {}:2", "z: (AddV2): {}:2"):
        assert line.format("/job:localhost/replica:0/task:0/device:CPU") in log


@pytest.mark.parametrize(
    ("device", "cause"),
    [
        ("/cpu:1", "only 1 CPU device"),
        ("/gpu:0", "no GPU devices"),
        ("/task:1", "only 1 task"),
        ("/device:TPU:0", "TPU"),
    ],
)
def test_a_missing_device_needs_soft_placement(device, cause):
    x = tf.placeholder(tf.float32, [])
    with tf.device(device):
        y = tf.square(x, name="y")
    with on_threads(1, device_count={"GPU": 0}) as session:
        assert session.run(x + 1, {x: 3}) == 4
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"node 'y'.*{cause}"):
            session.run(y, {x: 3})
    with on_threads(1, device_count={"GPU": 0}, allow_soft_placement=True) as session:
        assert session.run(y, {x: 3}) == 9


@needs_cuda
def test_each_part_runs_on_its_device(tmp_path, normal):
    x, a, b = tf.placeholder(tf.float32, [None, 8]), normal(8, 8), normal(8, 8)
    with tf.device("/gpu:0"):
        hidden = tf.tanh(x @ a, name="on_gpu")
    with tf.device("/cpu:0"):
        kept = tf.boolean_mask(hidden, hidden[:, 0] > 0)
        sines = tf.sin(kept, name="on_cpu")
    with tf.device("/gpu:0"):
        y = sines @ b
    with on_threads(2) as session:
        for rows in range(2, 8):
            value = normal(rows, 8)
            result, events = record(tmp_path / "t.json", lambda value=value: session.run(y, {x: value}))
            expected = np.tanh(value @ a)
            np.testing.assert_allclose(result, np.sin(expected[expected[:, 0] > 0]) @ b, atol=1e-5)
    for name, device, row in (("on_gpu", GPU, "stream"), ("on_cpu", CPU, "thread")):
        kernels = [e for e in of_kind(events, "kernel") if name in e["name"] and not e["name"].startswith("copy")]
        places = {(e["device"], e["row"][:6]) for e in kernels}
        assert places == {(device, row)}


@needs_cuda
@pytest.mark.parametrize("seed", range(3))
def test_random_graphs_across_the_cpu_and_the_gpu(seed, normal):
    x, fetches, updates, evaluate = random_graph(seed, None if seed % 2 else 3, ["/cpu:0", "/gpu:0", ""])
    with on_threads(2) as session:
        session.run(tf.global_variables_initializer())
        for _ in range(3):
            value = normal(3, WIDTH)
            np.testing.assert_allclose(session.run([*fetches, *updates], {x: value})[:5], evaluate(value), atol=1e-3)


@needs_cuda
@pytest.mark.parametrize("model", [recurrence, nested_loops, growing_lists])
def test_nodes_may_be_on_any_device(model):
    check_scattered(model, ["/cpu:0", "/gpu:0", ""], 0)


@needs_cuda
def test_a_loop_on_one_device_decides_the_size_of_a_tensor_for_another():
    count = tf.placeholder(tf.int32, [])
    with tf.device("/gpu:0"):
        shapes = [tf.TensorShape([None])]
        grown = tf.while_loop(lambda x: x[-1] < count, lambda x: tf.concat([x, x + 1], 0), [tf.constant([0])], shapes)
    with tf.device("/cpu:0"):
        doubled = grown * 2
    with on_threads(1) as session:
        assert list(session.run(doubled, {count: 2})) == [0, 2, 2, 4]


def train_recurrence(devices):
    rng = np.random.default_rng(0)
    with tf.Graph().as_default(), on_threads(2) as session:
        weights = []
        for device in devices:
            with tf.device(device):
                weights.append(tf.Variable(rng.standard_normal((6, 6), np.float32) / 2))

        def advance(i, h):
            for device, w in zip(devices, weights, strict=True):
                with tf.device(device):
                    h = tf.tanh(h @ w)
            return i + 1, h

        steps = tf.placeholder(tf.int32, [])
        loss = tf.reduce_sum(tf.square(tf.while_loop(lambda i, _: i < steps, advance, [0, tf.ones([2, 6])])[1] - 0.5))
        train = tf.train.AdamOptimizer(0.05).minimize(loss)
        session.run(tf.global_variables_initializer())
        return [session.run([loss, train], {steps: n})[0] for n in (3, 0, 1, 4)], session.run(weights)


@needs_cuda
def test_a_loop_that_spans_devices_trains_as_on_one():
    for ours, expected in zip(train_recurrence(["/gpu:0", "/cpu:0"]), train_recurrence(["", ""]), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4)


@needs_test_driver
def test_a_variable_stays_on_its_device():
    copies = ctypes.CDLL(str(TEST_DRIVER)).headrace_cuda_sim_count
    with tf.device("/gpu:0"):
        table = tf.Variable(tf.zeros([1000]))
    add = table.assign_add(tf.ones([1000])).op
    with tf.device("/cpu:0"):
        total = tf.reduce_sum(table)
    with on_threads(1) as session:
        session.run(table.initializer)
        session.run(add)
        assert session.run(total) == 1000
        before = copies(b"cuMemcpyAsync")
        session.run(add)
        assert copies(b"cuMemcpyAsync") == before


@needs_cuda
def test_devices_run_at_once():
    meeting, flags = threading.Barrier(2), []
    for device in ("/cpu:0", "/gpu:0"):
        with tf.device(device):
            flags.append(tf.py_func(lambda: np.int32(meeting.wait(20)), [], tf.int32))
            flags[-1].set_shape([])
    with on_threads(1) as session:
        assert sorted(session.run(flags)) == [0, 1]


@needs_cuda
@pytest.mark.parametrize("devices", [("/cpu:0", "/gpu:0"), ("/gpu:0", "/cpu:0")])
def test_a_failure_on_one_device_stops_the_other(devices):
    index = tf.placeholder(tf.int32, [])
    with tf.device(devices[0]):
        picked = tf.gather([1.0, 2.0], index, name="pick")
    with tf.device(devices[1]):
        count = tf.Variable(0.0)
        with tf.control_dependencies([picked]):
            add = count.assign_add(1.0)
        doubled = picked * 2
    with on_threads(1) as session:
        session.run(count.initializer)
        for fetch in (add, doubled):
            with pytest.raises(tf.errors.InvalidArgumentError, match="node 'pick'"):
                session.run(fetch, {index: 5})
        assert session.run([add, doubled], {index: 1}) == [1, 4]
