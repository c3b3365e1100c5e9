"""Writes a network as an NCHW ONNX model, with the ops that an exporter would choose."""

import math
from typing import Any, assert_never

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from . import network
from .network import BATCH_NORM_EPSILON, LAYER_NORM_EPSILON, OUTPUT, Array, Layer, Network, Shape

OPSET = 20


def channels_first(shape: Shape) -> Shape:
    return (shape[0], shape[-1], *shape[1:-1]) if len(shape) == 4 else shape


def window(layer: Layer, size: int, stride: int) -> dict[str, list[int]]:
    """Spells out SAME padding, which puts the odd row and column at the end."""
    extents = zip(layer.inputs[0].shape[1:3], layer.output.shape[1:3], strict=True)
    totals = [max((after - 1) * stride + size - before, 0) for before, after in extents]
    pads = [total // 2 for total in totals] + [total - total // 2 for total in totals]
    return {"kernel_shape": [size, size], "strides": [stride, stride], "pads": pads}


class GraphWriter:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def node(self, op_type: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        name = f"{op_type}_{len(self.nodes)}"
        operands = [x if isinstance(x, str) else self.weight(x) for x in inputs]
        self.nodes.append(helper.make_node(op_type, operands, [name], name, **attributes))
        return name

    def weight(self, value: NDArray[Any]) -> str:
        name = f"weight_{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(value, name))
        return name

    def attend(self, inputs: list[str], shape: Shape, heads: int) -> str:
        batch, tokens, width = shape
        q, k, v = (
            self.node(
                "Transpose", self.node("Reshape", x, np.array([batch, tokens, heads, width // heads])), perm=order
            )
            for x, order in zip(inputs, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True)
        )
        scores = self.node("Div", self.node("MatMul", q, k), np.array(math.sqrt(width // heads), np.float32))
        mixed = self.node("MatMul", self.node("Softmax", scores, axis=-1), v)
        return self.node("Reshape", self.node("Transpose", mixed, perm=[0, 2, 1, 3]), np.array(shape))

    def run_lstm(self, x: str, kernel: Array, bias: Array) -> str:
        """ONNX has an op for the whole loop, whose gates are input, output, forget, cell."""
        hidden = len(bias) // 4
        order = np.arange(4 * hidden).reshape(4, hidden)[[0, 3, 1, 2]].ravel()
        weights, biases = kernel.T[None, order], np.concatenate([bias[order], np.zeros_like(bias)])[None]
        outputs = self.node("LSTM", x, weights[..., :-hidden], weights[..., -hidden:], biases, hidden_size=hidden)
        return self.node("Squeeze", outputs, np.array([1]))

    def emit(self, layer: Layer, inputs: list[str]) -> str:
        x = inputs[0]
        match layer.operation:
            case network.Conv(kernel, stride, bias):
                weights = [kernel.transpose(3, 2, 0, 1)] + ([] if bias is None else [bias])
                return self.node("Conv", x, *weights, **window(layer, len(kernel), stride))
            case network.DepthwiseConv(kernel, stride):
                filters = kernel.transpose(2, 3, 0, 1)
                return self.node("Conv", x, filters, group=len(filters), **window(layer, len(kernel), stride))
            case network.Dense(kernel, bias):
                if bias is not None and len(layer.output.shape) == 2:
                    return self.node("Gemm", x, kernel, bias)
                product = self.node("MatMul", x, kernel)
                return product if bias is None else self.node("Add", product, bias)
            case network.LayerNorm(scale, offset):
                return self.node("LayerNormalization", x, scale, offset, epsilon=LAYER_NORM_EPSILON)
            case network.Attention(heads):
                return self.attend(inputs, layer.output.shape, heads)
            case network.MatMul(transposes_left, transposes_right):
                *batches, rows, columns = range(len(layer.output.shape))
                sides = zip(inputs, (transposes_left, transposes_right), strict=True)
                order = [*batches, columns, rows]
                return self.node(
                    "MatMul", *(self.node("Transpose", y, perm=order) if flips else y for y, flips in sides)
                )
            case network.Lstm(kernel, bias):
                return self.run_lstm(x, kernel, bias)
            case network.DepthToSpace(block):
                return self.node("DepthToSpace", x, blocksize=block)
            case network.Gelu() | network.Tanh() | network.Softmax() | network.Transpose():
                return self.node(type(layer.operation).__name__, x)
            case network.BatchNorm(scale, offset, mean, variance):
                return self.node("BatchNormalization", x, scale, offset, mean, variance, epsilon=BATCH_NORM_EPSILON)
            case network.MaxPool(size, stride):
                return self.node("MaxPool", x, **window(layer, size, stride))
            case network.Relu():
                return self.node("Relu", x)
            case network.Relu6():
                return self.node("Clip", x, np.array(0, np.float32), np.array(6, np.float32))
            case network.Add():
                return self.node("Add", *inputs)
            case network.GlobalAveragePool():
                return self.node("Flatten", self.node("GlobalAveragePool", x))
            case _:
                assert_never(layer.operation)


def serialize(net: Network) -> bytes:
    writer = GraphWriter()
    inputs = [net.input, *net.other_inputs]
    names = {x.name: x.name for x in inputs}
    for layer in net.layers:
        names[layer.output.name] = writer.emit(layer, [names[x.name] for x in layer.inputs])
    writer.nodes[-1].output[0] = OUTPUT

    graph = helper.make_graph(
        writer.nodes,
        "benchmark",
        [helper.make_tensor_value_info(x.name, onnx.TensorProto.FLOAT, channels_first(x.shape)) for x in inputs],
        [helper.make_tensor_value_info(OUTPUT, onnx.TensorProto.FLOAT, channels_first(net.output.shape))],
        writer.weights,
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])
    onnx.checker.check_model(model, full_check=True)
    return bytes(model.SerializeToString())
