import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from commands import BUILD, REPOSITORY, RUN, succeed
from towers import (
    WIDTH,
    expected_tower,
    loop,
    make_weights,
    of_kind,
    on_threads,
    random_graph,
    read_events,
    record,
    unrolled,
)

import headrace
import headrace.compat.v1 as tf

HERE = REPOSITORY / "test/python/parallel"
with_and_without_ranks = pytest.mark.parametrize("shape", [[], None], ids=["compiled", "staged"])


def call(function, inputs, shape):
    result = tf.py_func(lambda *values: np.float32(function(*values) or 0), inputs, tf.float32)
    result.set_shape(shape)
    return result


def endless():
    return tf.while_loop(lambda x: x < 2, tf.sin, [tf.placeholder_with_default(0.5, [])])


def count_tasks(tmp_path, fetches, feeds):
    with on_threads(2) as session:
        return len(of_kind(record(tmp_path / "t.json", lambda: session.run(fetches, feeds))[1], "task"))


@pytest.mark.parametrize(("tower", "steps"), [(loop, 9), (unrolled, 150)])
def test_towers_become_tasks_and_a_chain_does_not(tower, steps, tmp_path, rng, normal):
    x, value, weights = tf.placeholder(tf.float32, [1, WIDTH]), normal(1, WIDTH), [make_weights(rng) / 2 for _ in "ab"]
    total = tower(x, weights[0], steps) + tower(x, weights[1], steps)
    with on_threads(2) as session:
        result, events = record(tmp_path / "t.json", lambda: session.run(total, {x: value}))
    np.testing.assert_allclose(result, sum(expected_tower(value, w, steps) for w in weights), atol=1e-5)
    assert 3 <= len(of_kind(events, "task")) <= 5
    assert count_tasks(tmp_path, tower(tower(x, weights[0], steps), weights[1], steps), {x: value}) == 0


def test_tiny_branches_and_wide_kernels_stay_whole(tmp_path, normal):
    for size in (8, 512):
        x = tf.placeholder(tf.float32, [size, size])
        branches = [tf.tanh(x @ normal(size, size)) @ normal(size, size) for _ in range(2)]
        assert count_tasks(tmp_path, branches, {x: normal(size, size)}) == 0


def test_a_control_edge_orders_pure_towers(tmp_path, rng, normal):
    x = tf.placeholder(tf.float32, [1, WIDTH])
    first = loop(x, make_weights(rng), 9)
    with tf.control_dependencies([tf.group(first)]):
        gated = tf.identity(x)
    assert count_tasks(tmp_path, [loop(gated, make_weights(rng), 9), first], {x: normal(1, WIDTH)}) == 0


@pytest.mark.parametrize("seed", range(4))
def test_random_graphs_on_four_threads(seed, normal):
    x, fetches, updates, evaluate = random_graph(seed, None if seed % 2 else 3)
    with on_threads(4) as session:
        session.run(tf.global_variables_initializer())
        for _ in range(20):
            value = normal(3, WIDTH)
            np.testing.assert_allclose(session.run([*fetches, *updates], {x: value})[:5], evaluate(value), atol=1e-3)


@pytest.mark.parametrize("seed", range(4, 8))
def test_an_object_gives_one_answer_in_every_allowed_order(seed, tmp_path):
    x, fetches, updates, _ = random_graph(seed, None)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        shape = ["rows" if seed % 2 else 3, WIDTH]
        headrace.export(tmp_path / "model.o", {x: shape}, [tf.concat(fetches, 0), *updates])
    libraries = [f"-L{BUILD / 'lib'}", f"-Wl,-rpath,{BUILD / 'lib'}", "-lheadrace_runtime", "-lm"]
    program = tmp_path / "any_order"
    succeed("cc", f"-I{REPOSITORY / 'include'}", HERE / "any_order.c", tmp_path / "model.o", *libraries, "-o", program)
    assert int(succeed(program).stdout) >= 3


def test_an_object_runs_its_tasks_in_order_with_a_null_context(tmp_path, rng):
    x, weights = tf.placeholder(tf.float32, [1, WIDTH]), [make_weights(rng) for _ in "ab"]
    headrace.export(tmp_path / "model.o", [x], [tf.reduce_sum(sum(loop(x, w, 5) for w in weights))])
    (tmp_path / "main.c").write_text(
        '#include "model.h"\n#include <stdio.h>\n'
        f'int main(void) {{ float x[{WIDTH}] = {{1}}, y; int s = model_run(NULL, x, &y); printf("%f", y); return s; }}'
    )
    succeed("cc", tmp_path / "main.c", tmp_path / "model.o", "-lm", "-o", tmp_path / "main")
    expected = sum(expected_tower(np.eye(1, WIDTH), w, 5) for w in weights).sum()
    assert float(succeed(tmp_path / "main").stdout) == pytest.approx(expected, abs=1e-4)


@with_and_without_ranks
def test_chains_of_callbacks_overlap_stage_by_stage(shape):
    meetings = [threading.Barrier(2) for _ in range(2)]

    def chain():
        first = call(lambda: meetings[0].wait(20) * 0, [], shape)
        return call(lambda x: meetings[1].wait(20) * 0 + x, [first + 1], shape)

    totals = [tf.Variable(0.0) for _ in range(2)]
    steps = [total.assign_add(tf.reshape(chain(), [])) for total in totals]
    config = tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=2)
    with tf.Session(config=config) as session:
        session.run(tf.global_variables_initializer())
        assert session.run(steps) == [1, 1]


@with_and_without_ranks
def test_control_edges_order_callbacks(shape):
    seen = []
    slow = call(lambda: time.sleep(0.05) or seen.append("slow"), [], shape)
    with tf.control_dependencies([tf.group(slow * 2)]):
        after = call(lambda: seen.append("after"), [], shape)
    with tf.control_dependencies([after]):
        check = tf.Assert(tf.placeholder_with_default(False, []), ["stop here"])
    with tf.control_dependencies([check]):
        never = call(lambda: seen.append("never"), [], shape)
    with on_threads(4) as session, pytest.raises(tf.errors.InvalidArgumentError, match="stop here"):
        session.run([never, after, slow])
    assert seen == ["slow", "after"]


@with_and_without_ranks
@pytest.mark.parametrize("order", [1, -1])
def test_a_failure_cancels_the_other_tasks(shape, order):
    def fail():
        time.sleep(0.02)
        raise ValueError("the disk is gone")

    seen, count = [], tf.Variable(0.0)
    late = call(lambda _: seen.append("late"), [endless()], shape)
    failed = call(fail, [], shape)
    with on_threads(3) as session:
        session.run(count.initializer)
        with pytest.raises(tf.errors.InvalidArgumentError, match="the disk is gone"):
            session.run([late, count.assign_add(tf.reshape(failed, []) + 1)][::order])
        assert (seen, session.run(count)) == ([], 0)


def test_a_timeout_reaches_a_loop_on_another_thread():
    fetches = [call(lambda: time.sleep(0.01), [], []), endless()]
    with on_threads(2) as session, pytest.raises(tf.errors.DeadlineExceededError):
        session.run(fetches, options=tf.RunOptions(timeout_in_ms=100))


def test_a_signal_handler_can_read_variables_while_a_loop_runs_on_another_thread():
    count, seen = tf.Variable(3), []

    def handle(*_):
        seen.append(session.run(count))
        raise KeyboardInterrupt

    start = call(lambda: signal.setitimer(signal.ITIMER_REAL, 0.1) and time.sleep(0.01), [], [])
    fetches = [start, endless(), count.assign_add(1)]
    previous = signal.signal(signal.SIGALRM, handle)
    try:
        with on_threads(2) as session:
            session.run(count.initializer)
            with pytest.raises(KeyboardInterrupt):
                session.run(fetches)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert seen == [3]


def test_callbacks_on_several_threads_may_run_their_session(rng, normal):
    count, x = tf.Variable(0), tf.placeholder(tf.float32, [1, WIDTH])
    add = count.assign_add(1).op
    calls = [call(lambda: session.run(add), [], []) for _ in range(3)]
    tower = loop(x, tf.Variable(make_weights(rng)), 50)
    with on_threads(4) as session:
        session.run(tf.global_variables_initializer())
        for _ in range(30):
            session.run([*calls, tower], {x: normal(1, WIDTH)})
        assert session.run(count) == 90


def test_a_split_step_updates_its_variables_as_a_whole(rng):
    counts, weights = [tf.Variable(tf.zeros([1, WIDTH])) for _ in "ab"], make_weights(rng)
    towers = [tf.round(loop(count * 0, weights * k, 20)) for k, count in enumerate(counts, 1)]
    step = tf.group(counts[0].assign(counts[1] + towers[0] + 1), counts[1].assign(counts[0] + towers[1] + 1))
    with on_threads(3) as session, ThreadPoolExecutor(3) as clients:
        session.run(tf.global_variables_initializer())
        list(clients.map(session.run, [step] * 300))
        np.testing.assert_array_equal(session.run(counts), 300)


def test_the_tool_writes_a_timeline(tmp_path, rng, normal):
    x = tf.placeholder(tf.float32, [1, WIDTH], name="x")
    with tf.name_scope("left"):
        left = loop(x, make_weights(rng), 3)
    tf.add(left, loop(x, make_weights(rng), 3), name="y")
    tf.io.write_graph(tf.get_default_graph(), str(tmp_path), "m.pb", as_text=False)
    np.save(tmp_path / "x.npy", normal(1, WIDTH))
    flags = ["--input", f"x={tmp_path / 'x.npy'}", "--output", "y", "--threads", "2", "--trace", tmp_path / "t.json"]
    succeed(RUN, tmp_path / "m.pb", *flags)
    events = read_events(tmp_path / "t.json")
    assert {event["device"] for event in events} == {"/task:0/device:CPU:0"}
    products = [event for event in of_kind(events, "kernel") if "left/while/matmul" in event["name"].lower()]
    assert len(products) == 3
    for kernel in products:
        assert any(
            task["row"] == kernel["row"] and task["ts"] <= kernel["ts"] <= task["ts"] + task["dur"]
            for task in of_kind(events, "task")
        )


def test_run_options_give_a_timeline_with_a_row_for_each_thread(tmp_path):
    meeting, metadata = threading.Barrier(2), tf.RunMetadata()
    calls = [call(lambda: meeting.wait(20), [], []) for _ in range(2)]
    with on_threads(2) as session:
        session.run(calls, options=tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), run_metadata=metadata)
    (tmp_path / "t.json").write_text(tf._client.Timeline(metadata.step_stats).generate_chrome_trace_format())
    rows = {event["row"] for event in of_kind(read_events(tmp_path / "t.json"), "callback")}
    assert rows == {"thread 0", "thread 1"}
