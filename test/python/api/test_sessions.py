"""Running graphs: fetches, feeds, faults, threads and the caches."""

import collections
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import headrace.compat.v1 as tf


def count_compilations(sess):
    return sum(plan.step.compilations for plan in sess._plans.values())


def test_results_have_the_nesting_of_the_fetches(sess):
    Pair = collections.namedtuple("Pair", "first second")
    x = tf.placeholder(tf.float32, [], name="x")
    y = x + 1
    result = sess.run({"pair": Pair(y, [y, tf.no_op()]), "named": "x:0", "text": tf.constant("hi")}, {"x:0": 2})
    assert result == {"pair": Pair(3, [3, None]), "named": 2, "text": b"hi"}
    assert (type(result["pair"]), type(result["named"])) == (Pair, np.float32)
    assert sess.run([]) == []


def test_any_tensor_can_be_fed_and_cuts_the_graph(sess):
    x, unused = tf.placeholder(tf.int32, [None]), tf.placeholder(tf.int32)
    middle = x * 2
    total = tf.reduce_sum(middle)
    assert sess.run(total, {middle: np.arange(8.0)[::2], unused: 0}) == 12
    assert sess.run(total, {(middle, unused): ([1, 1, 1, 1], [1, 2])}) == 4


def test_mistakes_in_a_run_have_tensorflows_classes(sess):
    x = tf.placeholder(tf.int32, [2], name="x")
    picked = tf.gather([1.0, 2.0], x, name="picked")
    for fetch, feed, error in [
        (picked, {x: [0]}, ValueError),
        (picked, {x: x}, TypeError),
        (picked, {x: None}, TypeError),
        (picked, {x.op: [0, 0]}, TypeError),
        (picked, {x: [0, 0], "x:0": [0, 0]}, ValueError),
        ("absent:0", None, ValueError),
        (None, None, TypeError),
        (picked, None, tf.errors.InvalidArgumentError),
    ]:
        with pytest.raises(error):
            sess.run(fetch, feed)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)node 'picked'.*test_sessions.py") as caught:
        sess.run(picked, {x: [0, 2]})
    assert caught.value.op is picked.op
    assert_array_equal(sess.run(picked, {x: [1, 0]}), [2, 1])
    sess.close()
    with pytest.raises(RuntimeError, match="closed"):
        sess.run(picked, {x: [1, 0]})


def test_a_size_that_keeps_changing_becomes_symbolic(sess):
    x, y = (tf.placeholder(tf.float32, [None, None]) for _ in range(2))
    total = tf.reduce_sum(x * y, 1)
    for rows in [*range(2, 30), 1, 0]:
        a = np.arange(rows * 3).reshape(rows, 3)
        assert_array_equal(sess.run(total, {x: a, y: a}), (a * a).sum(1))
    assert count_compilations(sess) == 3 + 1 + 2
    assert_array_equal(sess.run(total, {x: np.ones((5, 3)), y: np.ones((1, 3))}), [3] * 5)


def test_a_result_may_depend_on_the_data_for_its_shape(sess):
    limit = tf.placeholder(tf.int32, [])
    counted = tf.range(limit)
    assert [sess.run(counted, {limit: n}).tolist() for n in (3, 0)] == [[0, 1, 2], []]


def test_default_sessions():
    x = tf.constant(7)
    with pytest.raises(ValueError, match="no default session"):
        x.eval()
    interactive = tf.InteractiveSession()
    assert x.eval() == 7
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(tf.get_default_session).result() is None
    interactive.close()
    assert tf.get_default_session() is None


def test_a_cache_limit_that_is_no_number_is_refused(sess, monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_BYTES", "10G")
    with pytest.raises(ValueError, match=r"HEADRACE_CACHE_BYTES.*'10G'"):
        sess.run(tf.constant(1) + 1)


def test_threads_share_a_session_and_lose_no_update(sess):
    x = tf.placeholder(tf.int32, [])
    count = tf.Variable(np.zeros(4096, np.int32))
    fetches = [x * 2, tf.assign_add(count, tf.ones_like(count)).op]
    sess.run(count.initializer)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda i: sess.run(fetches, {x: i})[0], range(400))) == list(range(0, 800, 2))
    assert set(sess.run(count)) == {400}


def test_readers_that_overlap_let_a_writer_in(sess):
    w = tf.Variable(np.ones([768, 768], np.float32))
    product, clear = tf.reduce_max(w @ w), tf.assign(w, w * 0).op
    for compiled in w.initializer, product, clear, w.initializer:
        sess.run(compiled)
    reading = threading.Barrier(5)

    def read_until_cleared():
        reading.wait(60)
        return any(sess.run(product) == 0 for _ in range(50))

    with ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(read_until_cleared) for _ in range(4)]
        reading.wait(60)
        sess.run(product)
        sess.run(clear)
        assert all(reader.result() for reader in readers)


@pytest.fixture
def endless():
    started = threading.Event()
    with tf.control_dependencies([tf.py_func(started.set, [], [])]):
        return tf.while_loop(lambda x: x >= 0, lambda x: tf.abs(x * 0.5 + 1), [1.0]), started


def once_started(started, action):
    thread = threading.Thread(target=lambda: started.wait(60) and action())
    thread.start()
    return thread


def test_an_interrupt_stops_a_loop(sess, endless):
    loop, started = endless
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    thread = once_started(started, lambda: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        sess.run(loop)
    thread.join()
    signal.signal(signal.SIGINT, previous)


def test_a_timeout_or_closing_stops_a_loop(sess, endless):
    loop, started = endless
    with pytest.raises(tf.errors.DeadlineExceededError):
        sess.run(loop, options=tf.RunOptions(timeout_in_ms=5))
    started.clear()
    thread = once_started(started, sess.close)
    with pytest.raises(tf.errors.CancelledError):
        sess.run(loop)
    thread.join()


def test_the_optimized_graph_is_reported(sess):
    x = tf.placeholder(tf.float32, [3])
    y = tf.sin(x) * tf.sin(x) + tf.sqrt([1.0, 4.0, 9.0])
    metadata = tf.RunMetadata()
    sess.run(y, {x: [0, 0, 0]}, tf.RunOptions(output_partition_graphs=True), metadata)
    assert sorted(node.op for node in metadata.partition_graphs[0].node) == ["Add", "Constant", "Mul", "Sin"]


def draw_twice(*seeds):
    with tf.Graph().as_default(), tf.Session() as sess:
        nodes = [tf.random_uniform([4], seed=seed) for seed in seeds]
        return np.array([sess.run(nodes), sess.run(nodes)])


def test_only_seeded_random_nodes_repeat_in_another_session():
    first, second = draw_twice(7, None), draw_twice(7, None)
    assert_array_equal(first[:, 0], second[:, 0])
    assert not np.array_equal(first[:, 1], second[:, 1])
    assert not np.array_equal(first[0], first[1])
    assert not np.array_equal(draw_twice(None), draw_twice(None))


def run_scaled(weights):
    with tf.Graph().as_default(), tf.Session() as sess:
        x = tf.placeholder(tf.float32, [])
        assert_array_equal(sess.run(x * weights, {x: 2}), 2 * weights)


def list_entries(tmp_path):
    return sorted((tmp_path / "cache").glob("llvmcache-*"))


def test_the_disk_cache_serves_equal_steps_and_survives_damage(tmp_path):
    weights = np.arange(1000, dtype=np.float32)
    run_scaled(weights)
    (entry,) = list_entries(tmp_path)
    written, contents = entry.stat().st_ino, entry.read_bytes()
    run_scaled(weights)
    assert entry.stat().st_ino == written

    entry.write_bytes(contents[:-100])
    run_scaled(weights)
    assert entry.read_bytes() == contents
    run_scaled(weights[::-1])
    assert len(list_entries(tmp_path)) == 2


def test_the_disk_cache_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_BYTES", "1000000")
    for first in range(4):
        run_scaled(np.arange(first, first + 100_000, dtype=np.float32))
    assert 0 < sum(entry.stat().st_size for entry in list_entries(tmp_path)) <= 1_000_000


def test_a_cache_folder_that_others_can_write_is_not_used(tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache").chmod(0o777)
    run_scaled(np.float32(3))
    assert list_entries(tmp_path) == []


def test_a_new_process_runs_from_the_disk_cache(tmp_path):
    program = "import headrace.compat.v1 as tf; tf.disable_eager_execution()\n"
    program += "x = tf.placeholder('int32'); print(tf.Session().run(x * 2, {x: 21}))"
    for _ in range(2):
        assert subprocess.check_output([sys.executable, "-c", program], text=True) == "42\n"
