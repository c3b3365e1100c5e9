import numpy as np
import pytest
from commands import assert_refused, on_each_target
from graphs import Graph
from reference import wide
from test_symbolic_shapes import check_at_each_size

COMBINERS = {"Add": np.add, "Sub": np.subtract, "Max": np.maximum}


def scattered(function, x, rows, updates):
    result = wide(x).copy()
    function.at(result, rows, updates)
    return result


def scanned(x, axis, exclusive, reverse):
    x = np.flip(x, axis) if reverse else x
    sums = np.cumsum(wide(x), axis) - (x if exclusive else 0)
    return np.flip(sums, axis) if reverse else sums


def expect_scatters(graph, rng, dtype, width):
    x, updates = (rng.integers(0, 9, (count, *width)).astype(dtype) for count in (7, 11))
    rows = rng.integers(0, 7, 11)
    operands = graph.input(x), graph.input(rows[:, None]), graph.input(updates)
    for name, function in COMBINERS.items():
        graph.expect(graph.op(f"TensorScatter{name}", *operands), scattered(function, x, rows, updates), f"{width}")
    replaced = x.copy()
    for row, update in zip(rows, updates, strict=True):
        replaced[row] = update
    graph.expect(graph.op("TensorScatterUpdate", *operands), replaced, f"{width}")
    graph.expect(graph.op("Identity", operands[0]), x, "the operand is left intact")


@on_each_target
def test_scatters_and_scans(graph, rng, normal, flags):
    for dtype, width in [(np.float32, (37,)), (np.float16, (2, 3)), (np.uint8, ()), (np.int64, (4500,))]:
        expect_scatters(graph, rng, dtype, width)
    x = normal(5, 300, 19)
    for axis, exclusive, reverse in [(0, False, False), (1, True, True), (2, True, False), (-1, False, True)]:
        sums = graph.op("Cumsum", graph.input(x), axis, exclusive=exclusive, reverse=reverse)
        graph.expect(sums, scanned(x, axis, exclusive, reverse))
    graph.check(*flags)


@pytest.mark.parametrize("folds", [False, True], ids=["compiled", "folded"])
def test_ops_that_are_scatters(tmp_path, rng, normal, folds):
    graph = Graph(tmp_path, folds_inputs=folds)
    expect_scatters(graph, rng, np.int32, (3,))
    data, ids = normal(6, 3), np.int32([0, 0, 2, 2, 2, 3])
    x, segments = graph.input(data), graph.input(ids)
    for name, reduce in [("Sum", np.sum), ("Mean", np.mean), ("Max", np.max)]:
        rows = [reduce(data[ids == i], 0) if i in ids else np.zeros(3) for i in range(4)]
        graph.expect(graph.op(f"Segment{name}", x, segments), rows)
    lowest = np.full((5, 3), np.finfo(np.float32).min)
    graph.expect(graph.op("UnsortedSegmentMax", x, segments, 5), scattered(np.maximum, lowest, ids, data), ulps=0)
    dropped = graph.op("UnsortedSegmentSum", x, graph.input(ids - 1), 3)
    graph.expect(dropped, scattered(np.add, np.zeros((3, 3)), ids[2:] - 1, data[2:]))
    graph.expect(graph.op("Cumprod", x, 0, exclusive=True), np.cumprod(np.vstack([np.ones(3), data[:-1]]), 0))

    points = np.int32([[0, 1], [2, 0], [5, 2]])
    at, picked = graph.input(points), data[tuple(points.T)]
    graph.expect(graph.op("GatherNd", x, at), picked)
    dense = scattered(np.add, np.zeros((6, 3)), tuple(points.T), picked)
    graph.expect(graph.op("ScatterNd", at, graph.input(picked), [6, 3]), dense)
    graph.expect(graph.op("SparseToDense", at, [6, 3], graph.input(picked), np.float32(0)), dense)
    graph.expect(graph.op("OneHot", segments, 3, np.float32(1), np.float32(0), axis=0), np.eye(4)[:3, ids])
    graph.expect(graph.op("Bincount", segments, 3, np.float32([])), [2.0, 0.0, 3.0])
    graph.expect(graph.op("InvertPermutation", graph.input(np.int32([2, 0, 1]))), [1, 2, 0])

    parts = graph.op("DynamicPartition", x, segments, num_partitions=4)
    places = graph.op("DynamicPartition", np.arange(6, dtype=np.int32), segments, num_partitions=4)
    graph.expect(parts.port(1), data[:0])
    graph.expect(parts.port(2), data[2:5])
    graph.expect(graph.op("DynamicStitch", *(side.port(i) for side in (places, parts) for i in range(4)), N=4), data)
    graph.check()


def test_symbolic_sizes(tmp_path):
    def build(graph, x, a):
        graph.expect(graph.op("Cumsum", x, 0, reverse=True), scanned(a, 0, False, True))
        graph.expect(graph.op("Cumsum", x, 1, exclusive=True), scanned(a, 1, True, False))
        best = graph.op("ArgMax", x, 1, result=np.int64)
        sums = graph.op("UnsortedSegmentSum", x, graph.op("FloorMod", best, np.int64(3)), 3)
        graph.expect(sums, scattered(np.add, np.zeros((3, a.shape[1])), a.argmax(1) % 3, a))

    check_at_each_size(tmp_path, build, {"x": "n,m"}, [{"n": 1, "m": 1}, {"n": 9, "m": 37}, {"n": 40, "m": 4100}])


@pytest.mark.parametrize(
    ("op", "indices", "last", "phrase"),
    [
        ("GatherNd", [[0, 3]], [], "outside shape [3, 3]"),
        ("TensorScatterAdd", [[-1, 0]], [np.float32([1])], "outside shape [3, 3]"),
        ("TensorScatterAdd", [[0]], [np.float32([1])], "expected updates of shape [1, 3]"),
        ("UnsortedSegmentSum", [0, 1, 2], [2], "outside [0, 2)"),
        ("SegmentSum", [0, 2, 1], [], "not increasing"),
        ("SegmentSum", [-1, 0, 0], [], "negative"),
    ],
)
def test_bad_indices(graph, normal, op, indices, last, phrase):
    result = graph.op(op, graph.input(normal(3, 3)), graph.input(np.int32(indices)), *last, name="culprit")
    assert_refused(graph.attempt([result]), "culprit", phrase)
