"""One library, compiled with named dimensions, must be right at every size."""

import numpy as np
import pytest
import reference
from commands import COMPILE, assert_refused, succeed
from graphs import Graph
from reference import wide


def compile_library(graph, shapes, outputs):
    library = graph.folder / "model.so"
    inputs = [f"--input={name}={shape}" for name, shape in shapes.items()]
    succeed(COMPILE, graph.save(), *inputs, *(f"--output={tensor.name}" for tensor in outputs), "-o", library)
    return library


def check_at_each_size(folder, build, shapes, sizes):
    """`build` takes a graph and an array for each of `shapes`, and makes the same nodes whatever the sizes."""
    library = None
    for size in sizes:
        graph, data = Graph(folder), np.random.default_rng(0)
        arguments = []
        for name, shape in shapes.items():
            value = data.standard_normal([size.get(word) or int(word) for word in shape.split(",")], np.float32)
            arguments += [graph.input(value, name, [-1] * value.ndim), wide(value)]
        build(graph, *arguments)
        library = library or compile_library(graph, shapes, [tensor for tensor, *_ in graph.expectations])
        graph.check("--threads", "3", model=library)


def weights(*shape):
    return np.random.default_rng(1).standard_normal(shape, np.float32)


def reductions(graph, x, a, y, b):
    graph.expect(graph.op("Mul", x, y), a * b)
    graph.expect(graph.op("Softmax", x), reference.softmax(a))
    graph.expect(graph.op("ArgMax", x, 1, result=np.int64), a.argmax(1))
    for axes in ([0], [1], [0, 1]):
        graph.expect(graph.op("Mean", x, axes), a.mean(tuple(axes)))
        graph.expect(graph.op("Max", x, axes), a.max(tuple(axes)))


def products(graph, x, a, y, b):
    graph.expect(graph.op("MatMul", x, x, transpose_a=True), a.T @ a)
    graph.expect(graph.op("Relu", graph.op("MatMul", x, x, transpose_b=True)), np.maximum(a @ a.T, 0))
    graph.expect(graph.op("MatMul", x, graph.op("ExpandDims", y, 1)), a @ b[:, None])


def movement(graph, x, a, y, b):
    graph.expect(graph.op("Transpose", x, [1, 0]), a.T)
    graph.expect(graph.op("Neg", graph.op("Reshape", x, [-1])), -a.ravel())
    graph.expect(graph.op("Pad", x, [[1, 0], [2, 3]]), np.pad(a, [(1, 0), (2, 3)]))
    graph.expect(graph.op("ConcatV2", x, graph.op("ExpandDims", y, 0), 0, N=2), np.vstack([a, b]))
    graph.expect(graph.op("ConcatV2", x, graph.op("Abs", x), 1, N=2), np.hstack([a, np.abs(a)]))
    graph.expect(graph.op("StridedSlice", x, [1, -1], [0, 0], [2, -3], end_mask=3), a[1::2, ::-3])
    graph.expect(graph.op("GatherV2", x, [0, 0], 1), a[:, [0, 0]])
    graph.expect(graph.op("Tile", x, [2, 3]), np.tile(a, (2, 3)))
    graph.expect(graph.op("Shape", x, result=np.int32), a.shape)


@pytest.mark.parametrize("build", [reductions, products, movement])
def test_matrices(tmp_path, build):
    sizes = [{"rows": rows, "columns": columns} for rows, columns in [(1, 1), (3, 16), (35, 7), (301, 259)]]
    check_at_each_size(tmp_path, build, {"x": "rows,columns", "y": "columns"}, sizes)


def test_products_whose_rows_are_a_multiple_of_a_short_tile(tmp_path):
    def build(graph, *arguments):
        for x, a in zip(arguments[::2], arguments[1::2], strict=True):
            for columns in (2, 7, 16, 24):
                matrix = weights(3, columns)
                graph.expect(graph.op("BatchMatMulV2", x, graph.input(matrix)), a @ matrix)

    shapes = {f"x{rows}": f"batch,{rows},3" for rows in (2, 4, 8)}
    check_at_each_size(tmp_path, build, shapes, [{"batch": batch} for batch in (1, 2, 4, 5, 67)])


def test_a_slice_whose_size_is_a_difference_of_sizes(tmp_path):
    def build(graph, x, a):
        moved = graph.op("Transpose", graph.op("Min", x, 3), [1, 0, 2])
        rest = graph.op("StridedSlice", moved, [0, 1, -2], [11, 0, 0], [1, 1, -2], end_mask=6)
        graph.expect(rest, a.min(3).transpose(1, 0, 2)[:11, 1:, -2::-2])

    check_at_each_size(tmp_path, build, {"x": "n,9,m,n"}, [{"n": 2, "m": 3}, {"n": 16, "m": 16}])


def test_images(tmp_path):
    def build(graph, x, a):
        for taps, strides, padding in [
            (weights(3, 3, 64, 64), (1, 1), "SAME"),
            (weights(2, 3, 64, 5), (3, 2), "VALID"),
        ]:
            y = graph.op("Conv2D", x, taps, strides=[1, *strides, 1], padding=padding)
            graph.expect(y, reference.convolve(a, taps, strides, padding), tolerance=1e-4)
        sliding = {"strides": [1, 2, 2, 1], "padding": "SAME"}
        taps = weights(3, 3, 64, 1)
        graph.expect(
            graph.op("DepthwiseConv2dNative", x, taps, **sliding), reference.convolve_depthwise(a, taps, (2, 2))
        )
        for op, oracle in {"MaxPool": reference.max_pool, "AvgPool": reference.average_pool}.items():
            graph.expect(graph.op(op, x, ksize=[1, 3, 3, 1], **sliding), oracle(a, (3, 3), (2, 2), "SAME"))

    sizes = [dict(zip("nhw", size, strict=True)) for size in [(1, 2, 3), (2, 7, 16), (1, 30, 43)]]
    check_at_each_size(tmp_path, build, {"x": "n,h,w,64"}, sizes)


def test_sizes_that_do_not_fit_are_refused(graph, normal):
    x, y = graph.input(normal(4, 3), "x", [-1, 3]), graph.input(normal(4, 3), "y", [-1, 3])
    pairs = graph.op("Reshape", graph.op("AddV2", x, y), [-1, 2], name="pairs")
    library = compile_library(graph, {"x": "batch,3", "y": "batch,3"}, [pairs])
    graph.feeds["x"] = normal(5, 3)
    assert_refused(graph.attempt([pairs], model=library), "'y'", "[batch=5, 3]")
    graph.feeds["y"] = normal(5, 3)
    assert_refused(graph.attempt([pairs], model=library), "pairs")
