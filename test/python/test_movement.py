import itertools

import numpy as np
import pytest
from commands import on_each_target, on_one_and_three_threads
from graphs import Graph
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices


def numbered(*shape, dtype=np.float32):
    return np.arange(1, np.prod(shape) + 1).reshape(shape).astype(dtype)


def subscript(graph, x, index):
    """The StridedSlice that means `x[index]`."""
    begin, end, strides = [], [], []
    masks = dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"], 0)
    for position, part in enumerate(index if isinstance(index, tuple) else (index,)):
        if isinstance(part, slice):
            bounds = part.start or 0, part.stop or 0, part.step or 1
            masks["begin_mask"] |= (part.start is None) << position
            masks["end_mask"] |= (part.stop is None) << position
        elif isinstance(part, int):
            bounds = part, part + 1, 1
            masks["shrink_axis_mask"] |= 1 << position
        else:
            bounds = 0, 0, 1
            masks["new_axis_mask" if part is None else "ellipsis_mask"] |= 1 << position
        for column, bound in zip((begin, end, strides), bounds, strict=True):
            column.append(bound)
    return graph.op("StridedSlice", x, begin, end, strides, **masks)


def expect_subscripts(graph, a, indices):
    x = graph.input(a)
    for index in indices:
        graph.expect(subscript(graph, x, index), a[index], f"{index}", ulps=0)


def test_strided_slices(graph):
    s = np.s_
    indices = [s[1], s[..., -1], s[::-1, :, ::-1], s[1:, None, ::2, 3:36:5], s[-99:99, 5:1:-2], s[3:1], s[2, 3, 4]]
    expect_subscripts(graph, numbered(4, 7, 37), indices)
    graph.check()


@given(
    st.lists(basic_indices((4, 5, 19), allow_newaxis=True).filter(lambda index: index != ()), min_size=5, max_size=5)
)
def test_any_subscript(tmp_path_factory, indices):
    graph = Graph(tmp_path_factory.mktemp("subscript"))
    expect_subscripts(graph, numbered(4, 5, 19), indices)
    graph.check()


@on_each_target
def test_transposes(graph, flags):
    cases = [((5, 19, 35), order) for order in itertools.permutations(range(3))]
    for shape, order in [*cases, ((517, 301), (1, 0)), ((2, 3, 1, 4, 5), (4, 2, 0, 3, 1))]:
        a = numbered(*shape)
        graph.expect(graph.op("Transpose", graph.input(a), order), a.transpose(order), f"{order}", ulps=0)
    graph.check(*flags)


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.float16, np.float32, np.int64])
def test_each_element_width(graph, rng, dtype):
    a, b = (rng.integers(0, 2 if dtype is np.bool_ else 200, (5, size)).astype(dtype) for size in (37, 3))
    x, y = graph.input(a), graph.input(b)
    graph.expect(graph.op("Transpose", x, [1, 0]), a.T, ulps=0)
    graph.expect(graph.op("Slice", x, [1, 2], [3, -1]), a[1:4, 2:], ulps=0)
    graph.expect(graph.op("ConcatV2", y, x, y, 1, N=3), np.concatenate([b, a, b], 1), ulps=0)
    graph.expect(graph.op("PadV2", x, [[1, 0], [2, 19]], dtype(1)), np.pad(a, [(1, 0), (2, 19)], constant_values=1))
    graph.expect(graph.op("GatherV2", x, graph.input(np.int32([36, 0, 5])), 1), a[:, [36, 0, 5]], ulps=0)
    graph.expect(graph.op("Tile", y, [2, 7]), np.tile(b, (2, 7)), ulps=0)
    graph.check()


@on_one_and_three_threads
def test_joining_and_splitting(graph, normal, flags):
    a, b = normal(6, 201, 130), normal(6, 201, 130)
    x, y = graph.input(a), graph.input(b)
    for axis in range(3):
        joined = graph.op("ConcatV2", graph.op("Neg", x), y, axis, N=2)
        graph.expect(graph.op("Relu", joined), np.maximum(np.concatenate([-a, b], axis), 0), ulps=0)
    graph.expect(graph.op("ConcatV2", x, graph.input(a[:0]), 0, N=2), a, ulps=0)
    graph.expect(graph.op("Pack", x, y, N=2, axis=-1), np.stack([a, b], -1), ulps=0)
    graph.expect(graph.op("Split", 1, x, num_split=3).port(2), a[:, 134:], ulps=0)
    graph.expect(graph.op("SplitV", x, [3, -1, 50], 2, num_split=3).port(1), a[..., 3:80], ulps=0)
    graph.expect(graph.op("Unpack", x, num=6).port(4), a[4], ulps=0)
    amounts = [[0, 1], [2, 0], [3, 5]]
    graph.expect(graph.op("Exp", graph.op("Pad", x, amounts)), np.exp(np.pad(a, amounts)))
    graph.check(*flags)


def test_gathers(graph, rng):
    a = numbered(6, 9, 21)
    x = graph.input(a)
    for axis, shape, dtype in [(0, (), np.int32), (0, (0,), np.int32), (1, (2, 5), np.int64), (-1, (37,), np.int32)]:
        indices = rng.integers(0, a.shape[axis], shape, dtype)
        graph.expect(graph.op("GatherV2", x, graph.input(indices), axis), a.take(indices, axis), ulps=0)
    rows = rng.integers(0, 9, (6, 4), np.int32)
    expected = np.take_along_axis(a, rows[..., None], 1)
    graph.expect(graph.op("GatherV2", x, graph.input(rows), 1, batch_dims=1), expected, ulps=0)
    graph.check()


def test_reshapes_and_blocks(graph):
    a = numbered(2, 4, 6, 12)
    x = graph.input(a)
    batch = subscript(graph, graph.op("Shape", x, result=np.int32), 0)
    graph.expect(graph.op("Reshape", x, graph.op("Pack", batch, -1, N=2)), a.reshape(2, -1), ulps=0)
    graph.expect(graph.op("Squeeze", graph.op("ExpandDims", x, -2)), a, ulps=0)
    graph.expect(graph.op("BroadcastTo", x, [3, *a.shape]), np.broadcast_to(a, (3, *a.shape)), ulps=0)
    spread = a.reshape(2, 4, 6, 2, 2, 3).swapaxes(2, 3).reshape(2, 8, 12, 3)
    graph.expect(graph.op("DepthToSpace", x, block_size=2), spread, ulps=0)
    graph.expect(graph.op("SpaceToDepth", graph.input(spread), block_size=2), a, ulps=0)
    graph.check()


def test_outputs_that_need_no_kernel(graph):
    a = numbered(3, 5)
    x = graph.input(a)
    negated = graph.op("Neg", x)
    graph.expect(x, a, "an input")
    graph.expect(graph.constant(a + 1), a + 1, "a constant")
    graph.expect(negated, -a)
    graph.expect(graph.op("Identity", negated), -a, "another output")
    graph.check()


def test_shapes_that_depend_on_the_data(graph):
    a = numbered(4, 6)
    x = graph.input(a)
    graph.expect(graph.op("Range", 2, graph.input(np.int32(17)), 3), np.arange(2, 17, 3))
    graph.expect(graph.op("Fill", graph.input(np.int32([2, 19])), np.float32(7)), np.full((2, 19), 7.0))
    graph.expect(graph.op("Reshape", x, graph.input(np.int32([-1, 8]))), a.reshape(3, 8))
    graph.expect(graph.op("Slice", x, graph.input(np.int32([1, 2])), graph.input(np.int32([2, -1]))), a[1:3, 2:])
    graph.check()


def test_ranges_that_span_more_than_their_type_holds(graph):
    for dtype, unit in [(np.int32, 10**9), (np.int64, 2**62 - 1)]:
        for bounds in [(-2, 2, 1), (2, -2, -1), (0, 2, 1), (1, 1, 2), (-2, 1, 2)]:
            for make in (graph.input, graph.constant):
                numbers = graph.op("Range", *(make(dtype(bound * unit)) for bound in bounds))
                graph.expect(numbers, np.array([step * unit for step in range(*bounds)], dtype))
    graph.check()


def test_mirrors_and_reversals(graph, normal):
    array, paddings = normal(3, 4, 5), [[1, 0], [3, 2], [0, 4]]
    x = graph.input(array)
    for mode in ("reflect", "symmetric"):
        graph.expect(graph.op("MirrorPad", x, paddings, mode=mode.upper()), np.pad(array, paddings, mode))
    graph.expect(graph.op("ReverseV2", x, [0, -1]), array[::-1, :, ::-1])
    graph.expect(graph.op("Roll", x, graph.input(np.int32([-7, 2])), [1, 2]), np.roll(array, (-7, 2), (1, 2)))
    expected, lengths = array.copy(), np.int32([3, 0, 1, 2, 3])
    for batch, length in enumerate(lengths):
        expected[:length, :, batch] = array[:length, :, batch][::-1]
    graph.expect(graph.op("ReverseSequence", x, graph.input(lengths), seq_dim=0, batch_dim=2), expected)
    graph.check()


def test_blocks_and_subscript_updates(graph, normal):
    array, paddings = normal(2, 5, 4, 3), [[1, 0], [0, 2]]
    x = graph.input(array)
    padded = np.pad(array, [(0, 0), *paddings, (0, 0)])
    batched = graph.op("SpaceToBatchND", x, [2, 3], paddings)
    graph.expect(batched, np.concatenate([padded[:, i::2, j::3] for i in range(2) for j in range(3)]))
    graph.expect(graph.op("BatchToSpaceND", batched, [2, 3], paddings), array)
    expected, row = array.copy(), normal(3)
    expected[:, 3:0:-2] = row
    graph.expect(graph.op("TensorStridedSliceUpdate", x, [0, 3], [2, 0], [1, -2], graph.input(row)), expected)
    graph.expect(graph.op("Bitcast", x, type=np.uint8, result=np.uint8), array[..., None].view(np.uint8))
    pairs = normal(3, 2)
    graph.expect(graph.op("Bitcast", graph.input(pairs), type=np.int64, result=np.int64), pairs.view(np.int64)[:, 0])
    graph.check()
