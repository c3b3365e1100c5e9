"""A network's description, free of any framework. Images are NHWC, and all padding is TensorFlow's SAME."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Shape = tuple[int, ...]

INPUT = "x"
OUTPUT = "logits"
BATCH_NORM_EPSILON = 1e-3
LAYER_NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: Shape
    # An estimate, from which the next weights take their scale.
    mean_square: float


@dataclass(frozen=True)
class Conv:
    kernel: Array  # [height, width, input channels, output channels]
    stride: int
    bias: Array | None


@dataclass(frozen=True)
class DepthwiseConv:
    kernel: Array  # [height, width, channels, 1]
    stride: int


@dataclass(frozen=True)
class Dense:
    kernel: Array  # [input features, output features]
    bias: Array | None


@dataclass(frozen=True)
class BatchNorm:
    scale: Array
    offset: Array
    mean: Array
    variance: Array


@dataclass(frozen=True)
class MaxPool:
    size: int
    stride: int


@dataclass(frozen=True)
class LayerNorm:
    scale: Array
    offset: Array


@dataclass(frozen=True)
class Attention:
    """Takes queries, keys and values, each [batch, tokens, width]."""

    heads: int


@dataclass(frozen=True)
class Lstm:
    """Takes [steps, batch, features], and gives every step's output. The gates are input, forget, cell, output."""

    kernel: Array  # [features + hidden, 4 * hidden]
    bias: Array


@dataclass(frozen=True)
class DepthToSpace:
    block: int


@dataclass(frozen=True)
class MatMul:
    """Of two tensors that both change from run to run."""

    transposes_left: bool
    transposes_right: bool


class Gelu:
    pass


class Tanh:
    pass


class Softmax:
    pass


class Transpose:
    """Of a matrix."""


class Relu:
    pass


class Relu6:
    pass


class Add:
    pass


class GlobalAveragePool:
    pass


Weighted = Conv | DepthwiseConv | Dense | BatchNorm | LayerNorm | Lstm
Pointwise = Relu | Relu6 | Gelu | Tanh | Add
Operation = Weighted | Pointwise | MaxPool | GlobalAveragePool | Softmax | Attention | MatMul | DepthToSpace | Transpose


@dataclass(frozen=True)
class Layer:
    operation: Operation
    inputs: tuple[Tensor, ...]
    output: Tensor

    def flops(self) -> int:
        """Counts two operations for each multiplication in a convolution or a product of matrices."""
        *positions, width = self.output.shape
        if isinstance(self.operation, Conv | DepthwiseConv | Dense | Lstm):
            return 2 * math.prod(positions) * self.operation.kernel.size
        if isinstance(self.operation, MatMul):
            return 2 * math.prod(self.inputs[0].shape) * width
        return 4 * math.prod(positions) * positions[-1] * width if isinstance(self.operation, Attention) else 0


def strided_shape(x: Tensor, stride: int, channels: int) -> Shape:
    batch, height, width, _ = x.shape
    return batch, math.ceil(height / stride), math.ceil(width / stride), channels


@dataclass
class Network:
    """Layers in order, with seeded weights that keep activations near unit size. The last gives the output."""

    input_shape: Shape
    layers: list[Layer] = field(default_factory=list)
    other_inputs: list[Tensor] = field(default_factory=list)
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    @property
    def input(self) -> Tensor:
        return Tensor(INPUT, self.input_shape, 1.0)

    @property
    def output(self) -> Tensor:
        return self.layers[-1].output

    def sample_input(self) -> Array:
        return np.random.default_rng(1).standard_normal(self.input_shape, np.float32)

    def sample_feeds(self) -> dict[str, Array]:
        rng = np.random.default_rng(2)
        return {INPUT: self.sample_input()} | {
            x.name: rng.standard_normal(x.shape, np.float32) for x in self.other_inputs
        }

    def flops(self) -> int:
        return sum(layer.flops() for layer in self.layers)

    def weights(self) -> list[Array]:
        fields = (value for layer in self.layers for value in vars(layer.operation).values())
        return [value for value in fields if isinstance(value, np.ndarray)]

    def least_bytes(self) -> int:
        """What any engine must read and write in float32: the input, the weights and the output."""
        weights = sum(math.prod(x.shape) for x in self.other_inputs) + sum(x.size for x in self.weights())
        return 4 * (math.prod(self.input_shape) + weights + math.prod(self.output.shape))

    def fold_batch_norms(self) -> None:
        """Moves each into the convolution before it, for engines that are given their weights only at run time."""
        for position in reversed(range(1, len(self.layers))):
            before, layer = self.layers[position - 1 : position + 1]
            if isinstance(conv := before.operation, Conv) and isinstance(norm := layer.operation, BatchNorm):
                factor = norm.scale / np.sqrt(norm.variance + np.float32(BATCH_NORM_EPSILON))
                bias = norm.offset + ((0 if conv.bias is None else conv.bias) - norm.mean) * factor
                folded = replace(conv, kernel=conv.kernel * factor, bias=bias)
                self.layers[position - 1 : position + 1] = [Layer(folded, before.inputs, layer.output)]

    def conv(self, x: Tensor, channels: int, size: int, stride: int = 1, *, bias: bool = False) -> Tensor:
        kernel = self._kernel(x, (size, size, x.shape[-1], channels), fan_in=size * size * x.shape[-1])
        operation = Conv(kernel, stride, self._normal((channels,), 0.1) if bias else None)
        return self._append(operation, (x,), strided_shape(x, stride, channels), 1.0)

    def depthwise_conv(self, x: Tensor, size: int, stride: int) -> Tensor:
        kernel = self._kernel(x, (size, size, x.shape[-1], 1), fan_in=size * size)
        return self._append(DepthwiseConv(kernel, stride), (x,), strided_shape(x, stride, x.shape[-1]), 1.0)

    def dense(self, x: Tensor, features: int, *, bias: bool = True) -> Tensor:
        kernel = self._kernel(x, (x.shape[-1], features), fan_in=x.shape[-1])
        operation = Dense(kernel, self._normal((features,), 0.1) if bias else None)
        return self._append(operation, (x,), (*x.shape[:-1], features), 1.0)

    def matmul(self, x: Tensor, shape: Shape, transposes_left: bool, transposes_right: bool) -> Tensor:
        """Multiplies by a new input of that shape."""
        self.other_inputs.append(other := Tensor(f"{INPUT}{len(self.other_inputs) + 2}", shape, 1.0))
        result = (*shape[:-2], x.shape[-1 if transposes_left else -2], shape[-2 if transposes_right else -1])
        return self._append(MatMul(transposes_left, transposes_right), (x, other), result, 1.0)

    def layer_norm(self, x: Tensor) -> Tensor:
        return self._append(LayerNorm(self._near(x.shape[-1:], 1), self._normal(x.shape[-1:], 0.1)), (x,), x.shape, 1.0)

    def attention(self, queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
        return self._append(Attention(heads), (queries, keys, values), queries.shape, values.mean_square / 8)

    def lstm(self, x: Tensor, hidden: int) -> Tensor:
        kernel = self._kernel(x, (x.shape[-1] + hidden, 4 * hidden), fan_in=x.shape[-1] + hidden)
        return self._append(Lstm(kernel, self._normal((4 * hidden,), 0.1)), (x,), (*x.shape[:-1], hidden), 0.05)

    def depth_to_space(self, x: Tensor, block: int) -> Tensor:
        batch, height, width, channels = x.shape
        shape = (batch, height * block, width * block, channels // block**2)
        return self._append(DepthToSpace(block), (x,), shape, x.mean_square)

    def gelu(self, x: Tensor) -> Tensor:
        return self._append(Gelu(), (x,), x.shape, x.mean_square / 2)

    def tanh(self, x: Tensor) -> Tensor:
        return self._append(Tanh(), (x,), x.shape, min(x.mean_square, 0.4))

    def softmax(self, x: Tensor) -> Tensor:
        return self._append(Softmax(), (x,), x.shape, 1 / x.shape[-1] ** 2)

    def transpose(self, x: Tensor) -> Tensor:
        return self._append(Transpose(), (x,), x.shape[::-1], x.mean_square)

    def batch_norm(self, x: Tensor, gain: float = 1.0) -> Tensor:
        shape = x.shape[-1:]
        operation = BatchNorm(
            scale=self._near(shape, gain),
            offset=self._normal(shape, 0.1 * gain),
            mean=self._normal(shape, 0.1),
            variance=self._near(shape, x.mean_square),
        )
        return self._append(operation, (x,), x.shape, gain**2)

    def max_pool(self, x: Tensor, size: int, stride: int) -> Tensor:
        # How the largest of n Gaussian values grows, roughly.
        growth = 2 * math.log(size * size)
        return self._append(MaxPool(size, stride), (x,), strided_shape(x, stride, x.shape[-1]), x.mean_square * growth)

    def relu(self, x: Tensor) -> Tensor:
        return self._append(Relu(), (x,), x.shape, x.mean_square / 2)

    def relu6(self, x: Tensor) -> Tensor:
        return self._append(Relu6(), (x,), x.shape, x.mean_square / 2)

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        return self._append(Add(), (x, y), x.shape, x.mean_square + y.mean_square)

    def global_average_pool(self, x: Tensor) -> Tensor:
        return self._append(GlobalAveragePool(), (x,), (x.shape[0], x.shape[-1]), x.mean_square)

    def _append(self, operation: Operation, inputs: tuple[Tensor, ...], shape: Shape, mean_square: float) -> Tensor:
        output = Tensor(f"{type(operation).__name__}_{len(self.layers)}", shape, mean_square)
        self.layers.append(Layer(operation, inputs, output))
        return output

    def _kernel(self, x: Tensor, shape: Shape, fan_in: int) -> Array:
        return self._normal(shape, 1 / math.sqrt(fan_in * x.mean_square))

    def _normal(self, shape: Shape, deviation: float) -> Array:
        return self.rng.standard_normal(shape, np.float32) * np.float32(deviation)

    def _near(self, shape: Shape, value: float) -> Array:
        return self.rng.uniform(0.8 * value, 1.2 * value, shape).astype(np.float32)
