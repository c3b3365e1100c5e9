"""Tensors of more than 2^31 elements. Pages that are never written take no memory, so most are zeros."""

import os

import numpy as np
import pytest

import headrace
import headrace.compat.v1 as tf

ROWS, COLUMNS = 2**16 + 3, 2**15 + 5
FLAT_MARKS = {(1,): 1, (2**31 - 1,): 2, (2**31 + COLUMNS,): 3, (ROWS * COLUMNS - 2,): 4}
MARKS = {divmod(position, COLUMNS): value for (position,), value in FLAT_MARKS.items()}


def moved(move):
    return {move(*place): value for place, value in MARKS.items()}


def flatten(x):
    return tf.reshape(x, [-1])


# Each gives its result's elements that are not zero.
READS = {
    "slice": (lambda x: x[-1, -3:], {(1,): 4}),
    "column": (lambda x: x[:, -2], {(ROWS - 1,): 4}),
    "gather": (lambda x: tf.gather(flatten(x), np.int64([*FLAT_MARKS])[:, 0]), {(i,): i + 1 for i in range(4)}),
    "gather-rows": (lambda x: tf.gather(x, np.int32([ROWS - 1])), {(0, COLUMNS - 2): 4}),
    "gather-nd": (lambda x: tf.gather_nd(x, np.int32([*MARKS])), {(i,): i + 1 for i in range(4)}),
    "size": (lambda x: tf.size(x, out_type=tf.int64)[None], {(0,): ROWS * COLUMNS}),
    "rows": (lambda x: tf.reduce_max(x, 1), moved(lambda row, _: (row,))),
}
SWEEPS = {
    "sum": (lambda x: tf.reduce_sum(tf.cast(x, tf.int32))[None], {(0,): 10}),
    "argmax": (lambda x: tf.argmax(flatten(x))[None], {(0,): ROWS * COLUMNS - 2}),
    "product": (
        lambda x: tf.matmul(tf.cast(x, tf.float32), tf.ones([COLUMNS, 1])),
        moved(lambda row, _: (row, 0)),
    ),
    "elementwise": (lambda x: x * x, {place: value**2 for place, value in MARKS.items()}),
    "transpose": (tf.transpose, moved(lambda row, column: (column, row))),
    "reverse": (lambda x: flatten(x)[::-1], {(ROWS * COLUMNS - 1 - i,): value for (i,), value in FLAT_MARKS.items()}),
    "pad": (lambda x: tf.pad(x, [[1, 0], [2, 0]]), moved(lambda row, column: (row + 1, column + 2))),
    "concatenate": (lambda x: tf.concat([x, x[-1:]], 0), MARKS | {(ROWS, COLUMNS - 2): 4}),
    "scatter": (
        lambda x: tf.tensor_scatter_nd_update(x, np.int32([[ROWS - 1, COLUMNS - 1]]), np.int8([5])),
        MARKS | {(ROWS - 1, COLUMNS - 1): 5},
    ),
}
CASES = READS | (SWEEPS if os.environ.get("HEADRACE_HUGE_TENSORS") else {})


@pytest.fixture(scope="module")
def huge():
    array = np.zeros((ROWS, COLUMNS), np.int8)
    for place, value in MARKS.items():
        array[place] = value
    return array


@pytest.mark.parametrize("case", CASES)
def test_each_element_is_found(tmp_path, monkeypatch, huge, case):
    monkeypatch.setenv("HEADRACE_CACHE_BYTES", "0")
    compute, expected = CASES[case]
    with tf.Graph().as_default() as graph:
        tf.identity(compute(tf.placeholder(tf.int8, huge.shape, "x")), "y")
    (tmp_path / "m.pb").write_bytes(graph.as_graph_def().SerializeToString())
    (result,) = headrace.compile(tmp_path / "m.pb", ["x"], ["y"], threads=2)(huge)
    assert {place: result[place] for place in expected} == expected
    assert np.count_nonzero(result) == len(expected)
