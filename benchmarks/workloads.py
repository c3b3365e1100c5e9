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


def lstm() -> Network:
    net = Network((100, 1, 128))
    net.lstm(net.input, 256)
    return net


def mlp() -> Network:
    net = Network((1, 64))
    net.dense(net.relu(net.dense(net.relu(net.dense(net.input, 128)), 64)), 10)
    return net


def keyword_cnn() -> Network:
    """Like the small DS-CNN of Zhang et al., "Hello Edge", on 49 frames of 10 coefficients."""
    net = Network((1, 49, 10, 1))
    x = net.relu(net.batch_norm(net.conv(net.input, 64, 5, 2)))
    for _ in range(4):
        x = net.relu(net.batch_norm(net.depthwise_conv(x, 3, 1)))
        x = net.relu(net.batch_norm(net.conv(x, 64, 1)))
    net.softmax(net.dense(net.global_average_pool(x), 12))
    return net


def super_resolution() -> Network:
    """ESPCN, of Shi et al., which doubles an image's size."""
    net = Network((1, 360, 640, 1))
    x = net.tanh(net.conv(net.input, 64, 5, bias=True))
    x = net.tanh(net.conv(x, 32, 3, bias=True))
    net.depth_to_space(net.conv(x, 4, 3, bias=True), 2)
    return net


def dense(rows: int, depth: int, columns: int) -> Network:
    net = Network((rows, depth))
    net.relu(net.dense(net.input, columns))
    return net


def product(rows: int, depth: int, columns: int, form: str, *batch: int) -> Network:
    """In `form`, a "t" marks an operand that is stored transposed, and an "n" one that is not."""
    left, right = (letter == "t" for letter in form)
    net = Network((*batch, depth, rows) if left else (*batch, rows, depth))
    net.matmul(net.input, (*batch, columns, depth) if right else (*batch, depth, columns), left, right)
    return net


def convolution(side: int, inputs: int, outputs: int, size: int, stride: int) -> Network:
    """No outputs means a depthwise one."""
    net = Network((1, side, side, inputs))
    x = net.input
    net.relu(net.conv(x, outputs, size, stride, bias=True) if outputs else net.depthwise_conv(x, size, stride))
    return net


Workloads = dict[str, Callable[[], Network]]


def name_each(function: Callable[..., Network], *cases: tuple[int | str, ...]) -> Workloads:
    return {"_".join(map(str, (function.__name__, *case))): partial(function, *case) for case in cases}


MODELS: Workloads = {
    "resnet50": resnet50,
    "resnet50_batch8": partial(resnet50, (8, *IMAGE[1:])),
    "mobilenet_v2": mobilenet_v2,
    "encoder_128": partial(encoder, 128),
    "encoder_512": partial(encoder, 512),
    "lstm": lstm,
    "row_chain": partial(row_chain, 2048, 1024),
    "mlp": mlp,
    "keyword_cnn": keyword_cnn,
    "super_resolution": super_resolution,
}

KERNELS = name_each(dense, (1024, 1024, 1024), (128, 768, 3072), (3136, 64, 256)) | name_each(
    convolution, (56, 64, 64, 3, 1), (28, 128, 128, 3, 1), (14, 256, 256, 3, 1)
)

# fmt: off
SWEEP = KERNELS | name_each(
    dense,
    (1, 256, 256), (1, 1024, 1000), (1, 4096, 1024), (1, 333, 777), (2, 768, 768), (4, 1024, 1024), (8, 512, 2048),
    (16, 384, 1536), (33, 65, 129), (127, 255, 511), (197, 768, 768), (49, 2048, 512), (64, 4096, 64), (256, 256, 256),
    (512, 2048, 512), (4096, 16, 16), (4096, 3, 64), (2000, 100, 10), (1000, 1000, 1), (5000, 64, 3),
) | name_each(
    product,
    (64, 64, 64, "nn"), (256, 256, 256, "nn"), (1024, 1024, 1024, "nn"), (333, 555, 777, "nn"), (1, 2048, 1024, "nn"),
    (8, 1024, 1024, "nn"), (32, 784, 256, "nn"), (2048, 512, 1, "nn"), (512, 512, 512, "nt"), (1, 1024, 2048, "nt"),
    (8, 1024, 1024, "nt"), (64, 256, 784, "nt"), (512, 512, 512, "tn"), (784, 64, 256, "tn"), (64, 4096, 64, "tn"),
    (300, 300, 300, "tt"), (128, 64, 128, "nt", 12), (128, 128, 64, "nn", 12), (16, 16, 16, "nn", 512),
) | name_each(
    convolution,
    (224, 3, 64, 7, 2), (224, 3, 32, 3, 2), (112, 32, 16, 1, 1), (56, 256, 64, 1, 1), (56, 256, 512, 1, 2),
    (56, 128, 128, 3, 2), (7, 512, 512, 3, 1), (7, 512, 2048, 1, 1), (28, 1, 32, 5, 1), (14, 32, 64, 5, 1),
    (35, 48, 64, 5, 1), (37, 19, 23, 3, 1), (128, 16, 16, 3, 1), (128, 32, 3, 3, 1), (112, 32, 0, 3, 1),
    (56, 144, 0, 3, 2), (14, 576, 0, 3, 1), (28, 240, 0, 5, 1),
)
# fmt: on

WORKLOADS = MODELS | SWEEP
