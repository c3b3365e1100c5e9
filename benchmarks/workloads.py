"""The networks that are timed: whole models at batch 1, and single kernels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from .network import Network, Shape, Tensor

IMAGE = (1, 224, 224, 3)
CLASSES = 1000
# A small gain on each residual branch keeps the sum of many from growing.
BRANCH_GAIN = 0.3


def bottleneck(net: Network, x: Tensor, width: int, stride: int) -> Tensor:
    y = net.relu(net.batch_norm(net.conv(x, width, 1)))
    # Version 1.5 strides here, where version 1 strides in the first convolution.
    y = net.relu(net.batch_norm(net.conv(y, width, 3, stride)))
    y = net.batch_norm(net.conv(y, 4 * width, 1), BRANCH_GAIN)
    if x.shape != y.shape:
        return net.relu(net.add(net.batch_norm(net.conv(x, 4 * width, 1, stride)), y))
    total = net.add(x, y)
    # The shortcut is already rectified, so this ReLU removes almost nothing.
    return replace(net.relu(total), mean_square=total.mean_square)


def resnet50(shape: Shape = IMAGE) -> Network:
    net = Network(shape)
    x = net.max_pool(net.relu(net.batch_norm(net.conv(net.input, 64, 7, 2))), 3, 2)
    for width, blocks, stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        for block in range(blocks):
            x = bottleneck(net, x, width, stride if block == 0 else 1)
    net.dense(net.global_average_pool(x), CLASSES)
    return net


def inverted_residual(net: Network, x: Tensor, expansion: int, channels: int, stride: int) -> Tensor:
    y = x if expansion == 1 else net.relu6(net.batch_norm(net.conv(x, expansion * x.shape[-1], 1)))
    y = net.relu6(net.batch_norm(net.depthwise_conv(y, 3, stride)))
    y = net.conv(y, channels, 1)
    return net.add(x, net.batch_norm(y, BRANCH_GAIN)) if x.shape == y.shape else net.batch_norm(y)


def mobilenet_v2() -> Network:
    net = Network(IMAGE)
    x = net.relu6(net.batch_norm(net.conv(net.input, 32, 3, 2)))
    stages = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))
    for expansion, channels, blocks, stride in stages:
        for block in range(blocks):
            x = inverted_residual(net, x, expansion, channels, stride if block == 0 else 1)
    x = net.relu6(net.batch_norm(net.conv(x, 1280, 1)))
    net.dense(net.global_average_pool(x), CLASSES)
    return net


def encoder(tokens: int, layers: int = 6, width: int = 384, heads: int = 12) -> Network:
    """As BERT's, with the norms after the residual sums."""
    net = Network((1, tokens, width))
    x = net.input
    for _ in range(layers):
        mixed = net.attention(net.dense(x, width), net.dense(x, width), net.dense(x, width), heads)
        x = net.layer_norm(net.add(x, net.dense(mixed, width)))
        x = net.layer_norm(net.add(x, net.dense(net.gelu(net.dense(x, 4 * width)), width)))
    return net


def row_chain(rows: int, columns: int) -> Network:
    net = Network((rows, columns))
    net.softmax(net.add(net.gelu(net.layer_norm(net.input)), net.input))
    return net


def matmul(rows: int, depth: int, columns: int) -> Network:
    net = Network((rows, depth))
    net.relu(net.dense(net.input, columns))
    return net


def conv3x3(size: int, channels: int) -> Network:
    net = Network((1, size, size, channels))
    net.relu(net.conv(net.input, channels, 3, bias=True))
    return net


MODELS: dict[str, Callable[[], Network]] = {"resnet50": resnet50, "mobilenet_v2": mobilenet_v2}

KERNELS: dict[str, Callable[[], Network]] = {
    "matmul_1024x1024x1024": partial(matmul, 1024, 1024, 1024),
    "matmul_128x768x3072": partial(matmul, 128, 768, 3072),
    "matmul_3136x64x256": partial(matmul, 3136, 64, 256),
    "conv3x3_56x56x64": partial(conv3x3, 56, 64),
    "conv3x3_28x28x128": partial(conv3x3, 28, 128),
    "conv3x3_14x14x256": partial(conv3x3, 14, 256),
}

WORKLOADS = MODELS | KERNELS
