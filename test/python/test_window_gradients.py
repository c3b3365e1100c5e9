"""The reference lists which element each tap of each window reads, and adds the gradients up there."""

import numpy as np
import reference
from commands import on_each_target
from reference import wide
from test_symbolic_shapes import check_at_each_size, weights


def list_taps(x, window, *settings):
    """The flat position that each tap reads, as [batch, positions..., channels, taps]. Padding reads `x.size`."""
    taps = reference.windows(np.arange(x.size).reshape(x.shape), window, *settings, fill=x.size)
    return taps.reshape(*taps.shape[: x.ndim], np.prod(window))


def add_up(x, taps, terms):
    return np.bincount(taps.ravel(), terms.ravel(), x.size + 1)[:-1].reshape(x.shape)


def convolution_gradients(x, w, dy, *settings):
    taps = list_taps(x, w.shape[:-2], *settings)
    groups = x.shape[-1] // w.shape[-2]
    taps = taps.reshape(-1, groups, w.shape[-2], taps.shape[-1])
    grouped = wide(w).reshape(taps.shape[-1], w.shape[-2], groups, -1)
    dy = wide(dy).reshape(-1, *grouped.shape[2:])
    dw = np.einsum("pgit,pgo->tigo", np.append(wide(x), 0)[taps], dy)
    return add_up(x, taps, np.einsum("tigo,pgo->pgit", grouped, dy)), dw.reshape(w.shape)


def expect_convolution(graph, x, image, w, strides, padding, dilations=None, op="Conv2D"):
    attributes = {"strides": [1, *strides, 1], "dilations": [1, *(dilations or [1] * len(strides)), 1]}
    if isinstance(padding, str):
        attributes["padding"] = padding
    else:
        attributes |= {"padding": "EXPLICIT", "explicit_paddings": [0, 0, *sum(padding, ()), 0, 0]}
    taps = w.reshape(*w.shape[:-2], 1, -1) if op.startswith("Depthwise") else w
    filter_, version = graph.constant(w), "V2" if op == "Conv3D" else ""
    y = graph.op(op, x, filter_, **attributes)
    dy = reference.convolve(image, taps, strides, padding, dilations)
    dx, dw = convolution_gradients(image, taps, dy, strides, padding, dilations)
    shape, label = graph.op("Shape", x, result=np.int32), f"{w.shape} {strides} {padding}"
    graph.expect(graph.op(f"{op}BackpropInput{version}", shape, filter_, y, **attributes), dx, label)
    graph.expect(graph.op(f"{op}BackpropFilter{version}", x, w.shape, y, **attributes), dw.reshape(w.shape), label)


def expect_pools(graph, x, image, window, strides, padding):
    attributes = {"ksize": [1, *window, 1], "strides": [1, *strides, 1], "padding": padding}
    taps = list_taps(image, window, strides, padding)
    elements = np.append(wide(image), -np.inf)[taps]
    y = graph.op("MaxPool", x, **attributes)
    winners = np.take_along_axis(taps, elements.argmax(-1)[..., None], -1)
    graph.expect(graph.op("MaxPoolGrad", x, y, y, **attributes), add_up(image, winners, elements.max(-1)))
    shares = (elements.max(-1) / (taps < image.size).sum(-1))[..., None]
    dx = graph.op("AvgPoolGrad", graph.op("Shape", x, result=np.int32), y, **attributes)
    graph.expect(dx, add_up(image, taps, np.broadcast_to(shares, taps.shape)))


@on_each_target
def test_gradients_of_common_layers(graph, normal, flags):
    for shape, taps, op in [
        ((4, 24, 23, 1), (5, 5, 1, 20), "Conv2D"),
        ((4, 17, 16, 17), (3, 3, 17, 9), "Conv2D"),
        ((4, 17, 16, 19), (3, 3, 19, 1), "DepthwiseConv2dNative"),
    ]:
        image = normal(*shape)
        expect_convolution(graph, graph.input(image), image, normal(*taps), (1, 1), "SAME", op=op)
    graph.check(*flags)


def test_strides_dilations_and_groups(graph, normal):
    for channels, taps, *settings in [
        (16, (3, 3, 16, 2), (2, 2), "SAME"),
        (3, (4, 4, 3, 5), (2, 2), "SAME"),
        (2, (3, 2, 2, 3), (3, 2), "VALID"),
        (2, (2, 1, 2, 3), (3, 2), "VALID"),
        (2, (3, 2, 2, 3), (2, 1), [(4, 1), (0, 3)]),
        (2, (3, 3, 2, 3), (2, 2), "SAME", (2, 3)),
        (6, (2, 3, 2, 6), (1, 2), "SAME"),
        (3, (3, 2, 3, 2), (2, 2), "SAME", None, "DepthwiseConv2dNative"),
    ]:
        image = normal(2, 10, 9, channels)
        expect_convolution(graph, graph.input(image), image, normal(*taps), *settings)
    volume = normal(2, 5, 4, 3, 2)
    expect_convolution(graph, graph.input(volume), volume, normal(3, 2, 1, 2, 3), (2, 1, 1), "SAME", op="Conv3D")
    graph.check()


def test_pools_give_a_tie_to_the_first(graph, rng):
    image = rng.integers(1, 4, (2, 9, 8, 19)).astype(np.float32)
    for settings in [((2, 2), (2, 2), "VALID"), ((3, 3), (2, 2), "SAME"), ((2, 3), (3, 1), "SAME")]:
        expect_pools(graph, graph.input(image), image, *settings)
    graph.check()


def test_symbolic_sizes(tmp_path):
    def build(graph, x, a):
        expect_convolution(graph, x, a, weights(3, 2, 3, 4), (2, 1), "SAME")
        expect_convolution(graph, x, a, weights(4, 2, 3, 4), (2, 2), "SAME")
        expect_pools(graph, x, a, (3, 2), (2, 2), "SAME")

    sizes = [{"n": 1, "h": 1, "w": 1}, {"n": 3, "h": 8, "w": 21}, {"n": 2, "h": 7, "w": 4}]
    check_at_each_size(tmp_path, build, {"x": "n,h,w,3"}, sizes)
