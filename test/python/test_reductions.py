import numpy as np
import reference
from commands import on_each_target, on_one_and_three_threads
from reference import wide

REDUCTIONS = {"Sum": np.sum, "Mean": np.mean, "Prod": np.prod, "Max": np.max, "Min": np.min}


@on_each_target
def test_each_arrangement_of_axes(graph, normal, flags):
    for shape, axes in [
        ((1,), [0]),
        ((37, 3), [1]),
        ((5, 131), [-1]),
        ((131, 19), [0]),
        ((3, 7, 35), [0, 2]),
        ((2, 7, 5, 33), [1, 2]),
        ((4, 5, 6), []),
    ]:
        a = normal(*shape) - 4
        x = graph.input(a)
        graph.expect(graph.op("Sum", x, axes), wide(a).sum(tuple(axes)), f"{shape}")
        graph.expect(graph.op("Max", x, axes, keep_dims=True), a.max(tuple(axes), keepdims=True), f"{shape}", ulps=0)
    graph.check(*flags)


@on_one_and_three_threads
def test_large_reductions(graph, normal, flags):
    a = normal(1031, 1013) + 1
    x = graph.input(a)
    for axes in ([0], [1], [0, 1]):
        graph.expect(graph.op("Mean", x, axes), wide(a).mean(tuple(axes)), f"{axes}")
        graph.expect(graph.op("Min", x, axes), a.min(tuple(axes)), f"{axes}", ulps=0)
    graph.check(*flags)


def test_element_types(graph, rng):
    for dtype in (np.float16, np.float64, np.uint8, np.int32, np.int64):
        a = rng.uniform(0.7, 1.3, (3, 37)) if np.dtype(dtype).kind == "f" else rng.integers(-200, 200, (3, 37))
        a = a.astype(dtype)
        x = graph.input(a)
        for op in ("Sum", "Prod", "Max"):
            graph.expect(graph.op(op, x, 1), REDUCTIONS[op](wide(a), 1), f"{a.dtype}")
    mask = rng.random((41, 19)) < 0.05
    graph.expect(graph.op("Any", graph.input(mask), 1), mask.any(1))
    graph.expect(graph.op("All", graph.input(~mask), 0), (~mask).all(0))
    graph.check()


def test_float16_sums_do_not_stall(graph):
    graph.expect(graph.op("Sum", graph.input(np.ones((5000, 3), np.float16)), 0), np.full(3, 5000.0), ulps=0)
    graph.check()


def test_nan_in_any_lane_and_empty_axes(graph):
    a = np.where(np.eye(38, 37), np.nan, 1).astype(np.float32)
    x, empty = graph.input(a), graph.input(np.zeros((3, 0), np.float32))
    for op, identity in {"Sum": 0, "Mean": np.nan, "Prod": 1, "Max": -np.inf, "Min": np.inf}.items():
        graph.expect(graph.op(op, x, 1), REDUCTIONS[op](wide(a), 1))
        graph.expect(graph.op(op, empty, 1), np.full(3, identity, np.float64))
    graph.check()


def test_arg_extremes_take_the_first_of_a_tie(graph, rng):
    for shape, axis, dtype in [((7, 10), 1, np.float32), ((131, 19), 0, np.float32), ((3, 1001), -1, np.int32)]:
        a = rng.integers(-9, 0, shape).astype(dtype)
        x = graph.input(a)
        graph.expect(graph.op("ArgMax", x, axis, result=np.int64), a.argmax(axis))
        graph.expect(graph.op("ArgMin", x, axis, output_type=np.int32, result=np.int32), a.argmin(axis))
    graph.check()


@on_each_target
def test_softmax(graph, normal, flags):
    for shape in [(3, 1), (37, 10), (2, 3, 67), (129, 1001)]:
        # Without subtracting the largest, these would overflow.
        a = normal(*shape) * 5 + 500
        graph.expect(graph.op("Softmax", graph.input(a)), reference.softmax(a), f"{shape}")
    masked = np.where(np.tri(19), normal(19, 19), -np.inf).astype(np.float32)
    graph.expect(graph.op("LogSoftmax", graph.input(masked)), reference.log_softmax(masked))
    graph.check(*flags)


@on_one_and_three_threads
def test_layer_normalization(graph, normal, flags):
    a, scale = normal(3, 67, 389) + 2, normal(389)
    x = graph.input(a)
    mean = graph.op("Mean", x, -1, keep_dims=True)
    variance = graph.op("Mean", graph.op("SquaredDifference", x, mean), -1, keep_dims=True)
    normalized = graph.op("Mul", graph.op("Sub", x, mean), graph.op("Rsqrt", variance))
    expected = (a - wide(a).mean(-1, keepdims=True)) / wide(a).std(-1, keepdims=True) * scale
    graph.expect(graph.op("Mul", normalized, scale), expected)
    graph.check(*flags)
