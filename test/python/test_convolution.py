import numpy as np
import pytest
import reference
from commands import AVX2_CPU, BASELINE_CPU, ONE_THREAD, THREE_THREADS, on_each_target, on_one_and_three_threads
from graphs import Graph
from hypothesis import given
from hypothesis import strategies as st
from reference import wide

DEPTHWISE = "DepthwiseConv2dNative"

# The image, the filter, and optionally the strides, padding and dilations.
CONVOLUTIONS = [
    ((1, 9, 11, 1), (3, 3, 1, 1)),
    ((2, 23, 19, 3), (7, 7, 3, 20), (2, 2)),
    ((1, 7, 17, 19), (1, 1, 19, 35)),
    ((2, 9, 8, 19), (1, 1, 19, 17), (2, 2), "VALID"),
    ((1, 12, 31, 5), (2, 4, 5, 33), (3, 1), "VALID"),
    ((1, 13, 15, 6), (3, 3, 6, 10), (1, 1), "SAME", (2, 3)),
    ((1, 6, 7, 4), (3, 2, 4, 9), (1, 2), [(0, 4), (3, 1)]),
    ((3, 2, 1, 7), (5, 5, 7, 5)),
    ((1, 8, 9, 12), (3, 3, 4, 21)),
    ((1, 37, 41, 21), (3, 3, 21, 70)),
]
DEPTHWISE_CONVOLUTIONS = [
    ((1, 9, 11, 3), (3, 3, 3, 1)),
    ((2, 14, 15, 37), (3, 3, 37, 1), (2, 2)),
    ((1, 10, 9, 5), (2, 5, 5, 3), (1, 1), "VALID"),
    ((1, 11, 13, 17), (3, 3, 17, 1), (1, 1), "SAME", (2, 2)),
    ((1, 57, 55, 72), (5, 5, 72, 1)),
]
WINOGRAD_CONVOLUTIONS = [
    ((1, 14, 14, 64), (3, 3, 64, 64)),
    ((2, 15, 21, 67), (3, 3, 67, 73)),
    ((1, 31, 29, 80), (3, 3, 80, 96), (1, 1), "VALID"),
]


def convolve(graph, x, weights, strides=(1, 1), padding="SAME", dilations=(1, 1), op="Conv2D"):
    attributes = {"strides": [1, *strides, 1], "dilations": [1, *dilations, 1], "padding": padding}
    if not isinstance(padding, str):
        attributes |= {"padding": "EXPLICIT", "explicit_paddings": [0, 0, *padding[0], *padding[1], 0, 0]}
    return graph.op(op, x, weights, **attributes)


def expect_convolution(graph, image, weights, *settings, op="Conv2D", has_constant_weights=True):
    taps = graph.constant(weights) if has_constant_weights else graph.input(weights)
    oracle = reference.convolve_depthwise if op == DEPTHWISE else reference.convolve
    result = convolve(graph, graph.input(image), taps, *settings, op=op)
    graph.expect(result, oracle(image, weights, *settings), f"{image.shape} by {weights.shape} {settings}")


@on_each_target
def test_constant_filters(graph, normal, flags):
    for image, weights, *settings in CONVOLUTIONS:
        expect_convolution(graph, normal(*image), normal(*weights), *settings)
    graph.check(*flags)


def test_fed_filters(graph, normal):
    for op, cases in {"Conv2D": CONVOLUTIONS, DEPTHWISE: DEPTHWISE_CONVOLUTIONS}.items():
        for image, weights, *settings in cases:
            expect_convolution(graph, normal(*image), normal(*weights), *settings, op=op, has_constant_weights=False)
    graph.check("--threads", "3")


@on_each_target
def test_depthwise(graph, normal, flags):
    for image, weights, *settings in DEPTHWISE_CONVOLUTIONS:
        expect_convolution(graph, normal(*image), normal(*weights), *settings, op=DEPTHWISE)
    graph.check(*flags)


@pytest.mark.parametrize(
    "flags", [ONE_THREAD, THREE_THREADS, BASELINE_CPU, AVX2_CPU, pytest.param(["--no-winograd"], id="direct")]
)
def test_many_channels_with_an_epilogue(graph, normal, flags):
    for image_shape, filter_shape, *settings in WINOGRAD_CONVOLUTIONS:
        image, weights, bias = normal(*image_shape), normal(*filter_shape) / 24, normal(filter_shape[-1])
        value = reference.convolve(image, weights, *settings) + bias
        residual = normal(*value.shape)
        y = graph.op("BiasAdd", convolve(graph, graph.input(image), weights, *settings), bias)
        y = graph.op("Relu", graph.op("AddV2", y, graph.input(residual)))
        graph.expect(y, np.maximum(value + residual, 0), f"{image_shape}", tolerance=1e-4)
    graph.check(*flags)


def test_other_layouts_ranks_and_types(graph, normal):
    image, weights = normal(2, 9, 10, 5), normal(3, 3, 5, 7)
    x = graph.input(np.ascontiguousarray(image.transpose(0, 3, 1, 2)))
    y = graph.op("Conv2D", x, weights, strides=[1, 1, 2, 1], padding="SAME", data_format="NCHW")
    graph.expect(y, reference.convolve(image, weights, (2, 1)).transpose(0, 3, 1, 2))
    volume, taps = normal(1, 5, 6, 7, 3), normal(2, 3, 3, 3, 18)
    y = graph.op("Conv3D", graph.input(volume), taps, strides=[1, 1, 2, 1, 1], padding="SAME")
    graph.expect(y, reference.convolve(volume, taps, (1, 2, 1)))
    for dtype in (np.float16, np.float64):
        expect_convolution(graph, image.astype(dtype), weights.astype(dtype))
    graph.check()


@on_one_and_three_threads
def test_inverted_residual_block_with_batch_norms(graph, normal, flags):
    def normalize(tensor, value):
        scale, offset, mean, spread = (normal(value.shape[-1]) for _ in range(4))
        variance = spread**2 + 1
        tensor = graph.op("FusedBatchNormV3", tensor, scale, offset, mean, variance, epsilon=1e-3, is_training=False)
        return tensor, (value - mean) / np.sqrt(wide(variance) + 1e-3) * scale + offset

    image = normal(1, 29, 27, 12)
    expand, spatial, project = normal(1, 1, 12, 72) / 3, normal(3, 3, 72, 1) / 3, normal(1, 1, 72, 12) / 8
    x = graph.input(image)
    y, value = normalize(convolve(graph, x, expand), reference.convolve(image, expand))
    y = graph.op("Pad", graph.op("Relu6", y), [[0, 0], [1, 1], [1, 1], [0, 0]])
    y = convolve(graph, y, spatial, padding="VALID", op=DEPTHWISE)
    y, value = normalize(y, reference.convolve_depthwise(np.clip(value, 0, 6), spatial))
    y = convolve(graph, graph.op("Relu6", y), project)
    y, value = normalize(y, reference.convolve(np.clip(value, 0, 6), project))
    graph.expect(graph.op("AddV2", x, y), image + value)
    graph.check(*flags)


def test_padding_stays_zero_after_a_producer(graph, normal):
    image, weights = normal(1, 7, 9, 4), normal(3, 3, 4, 6)
    shifted = graph.op("AddV2", graph.input(image), np.float32(5))
    graph.expect(convolve(graph, shifted, weights), reference.convolve(wide(image) + 5, weights))
    graph.check()


@on_each_target
def test_pools(graph, normal, flags):
    for shape, window, strides, padding in [
        ((1, 9, 11, 1), (2, 2), (2, 2), "VALID"),
        ((2, 10, 7, 19), (3, 2), (1, 3), "SAME"),
        ((1, 7, 7, 35), (7, 7), (1, 1), "VALID"),
        ((1, 2, 3, 3), (5, 5), (1, 1), "SAME"),
        ((1, 75, 77, 40), (3, 3), (2, 2), "SAME"),
    ]:
        # Negative values show whether the padding takes part.
        image = normal(*shape) - 4
        x = graph.input(image)
        for op, oracle in {"MaxPool": reference.max_pool, "AvgPool": reference.average_pool}.items():
            y = graph.op(op, x, ksize=[1, *window, 1], strides=[1, *strides, 1], padding=padding)
            graph.expect(y, oracle(image, window, strides, padding), f"{shape}")
    graph.check(*flags)


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


GEOMETRIES = st.tuples(pairs(5, 30), pairs(1, 5), pairs(1, 40), pairs(1, 3), st.sampled_from(["SAME", "VALID"]))


@given(st.lists(GEOMETRIES, min_size=3, max_size=3, unique=True))
def test_any_geometry(tmp_path_factory, cases):
    graph, rng = Graph(tmp_path_factory.mktemp("convolution")), np.random.default_rng(0)
    for size, window, channels, strides, padding in cases:
        image = rng.standard_normal((1, *size, channels[0]), np.float32)
        expect_convolution(graph, image, rng.standard_normal((*window, *channels), np.float32), strides, padding)
    graph.check()
