"""Writes a network with the NHWC ops that a TensorFlow model would have, on any module with TensorFlow 1's API."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, assert_never

from . import network
from .network import BATCH_NORM_EPSILON, INPUT, LAYER_NORM_EPSILON, OUTPUT, Array, Network, Operation


@dataclass(frozen=True)
class GraphWriter:
    tf: Any
    weight: Callable[[Array], Any]

    def add_bias(self, x: Any, bias: Array | None) -> Any:
        return x if bias is None else self.tf.nn.bias_add(x, self.weight(bias))

    def attend(self, inputs: list[Any], heads: int) -> Any:
        tf = self.tf
        _, tokens, width = inputs[0].shape.as_list()
        q, k, v = (tf.transpose(tf.reshape(x, [-1, tokens, heads, width // heads]), [0, 2, 1, 3]) for x in inputs)
        weights = tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / math.sqrt(width // heads))
        return tf.reshape(tf.transpose(tf.matmul(weights, v), [0, 2, 1, 3]), [-1, tokens, width])

    def run_lstm(self, x: Any, kernel: Any, bias: Any) -> Any:
        """The loop of `dynamic_rnn`."""
        tf = self.tf
        steps, batch, _ = x.shape.as_list()
        inputs = tf.TensorArray(x.dtype, steps).unstack(x)

        def advance(step: Any, state: Any, output: Any, outputs: Any) -> tuple[Any, ...]:
            gates = tf.nn.bias_add(tf.matmul(tf.concat([inputs.read(step), output], 1), kernel), bias)
            i, f, c, o = tf.split(gates, 4, 1)
            state = tf.sigmoid(f) * state + tf.sigmoid(i) * tf.tanh(c)
            output = tf.sigmoid(o) * tf.tanh(state)
            return step + 1, state, output, outputs.write(step, output)

        zeros = tf.zeros([batch, bias.shape.as_list()[0] // 4], x.dtype)
        start = (0, zeros, zeros, tf.TensorArray(x.dtype, steps, element_shape=zeros.shape))
        return tf.while_loop(lambda step, *_: step < steps, advance, start, maximum_iterations=steps)[3].stack()

    def emit(self, operation: Operation, inputs: list[Any]) -> Any:
        tf, weight, x = self.tf, self.weight, inputs[0]
        match operation:
            case network.Conv(kernel, stride, bias):
                return self.add_bias(tf.nn.conv2d(x, weight(kernel), stride, "SAME"), bias)
            case network.DepthwiseConv(kernel, stride):
                return tf.nn.depthwise_conv2d_native(x, weight(kernel), [1, stride, stride, 1], "SAME")
            case network.Dense(kernel, bias) if len(x.shape) == 2:
                return self.add_bias(tf.matmul(x, weight(kernel)), bias)
            case network.Dense(kernel, _):
                rows = self.emit(operation, [tf.reshape(x, [-1, len(kernel)])])
                return tf.reshape(rows, [-1, *x.shape.as_list()[1:-1], kernel.shape[1]])
            case network.BatchNorm(scale, offset, mean, variance):
                statistics = map(weight, (scale, offset, mean, variance))
                return tf.nn.fused_batch_norm(x, *statistics, BATCH_NORM_EPSILON, is_training=False)[0]
            case network.LayerNorm(scale, offset):
                mean, variance = tf.nn.moments(x, [-1], keep_dims=True)
                return (x - mean) * tf.rsqrt(variance + LAYER_NORM_EPSILON) * weight(scale) + weight(offset)
            case network.Attention(heads):
                return self.attend(inputs, heads)
            case network.MatMul(transposes_left, transposes_right):
                return tf.matmul(*inputs, transpose_a=transposes_left, transpose_b=transposes_right)
            case network.Lstm(kernel, bias):
                return self.run_lstm(x, weight(kernel), weight(bias))
            case network.MaxPool(size, stride):
                return tf.nn.max_pool2d(x, size, stride, "SAME")
            case network.DepthToSpace(block):
                return tf.nn.depth_to_space(x, block)
            case network.Relu():
                return tf.nn.relu(x)
            case network.Relu6():
                return tf.nn.relu6(x)
            case network.Gelu():
                return 0.5 * x * (1 + tf.math.erf(x / math.sqrt(2)))
            case network.Tanh():
                return tf.tanh(x)
            case network.Softmax():
                return tf.nn.softmax(x)
            case network.Transpose():
                return tf.transpose(x)
            case network.Add():
                return x + inputs[1]
            case network.GlobalAveragePool():
                return tf.reduce_mean(x, [1, 2])
            case _:
                assert_never(operation)

    def apply(self, net: Network, inputs: dict[str, Any]) -> Any:
        tensors = dict(inputs)
        for layer in net.layers:
            with self.tf.name_scope(layer.output.name):
                tensors[layer.output.name] = self.emit(layer.operation, [tensors[x.name] for x in layer.inputs])
        return self.tf.identity(tensors[net.output.name], OUTPUT)

    def build(self, net: Network, dtype: str = "float32") -> tuple[Any, Any]:
        """Adds the network to the default graph, and returns its first input and its output."""
        inputs = {x.name: self.tf.placeholder(dtype, x.shape, x.name) for x in (net.input, *net.other_inputs)}
        return inputs[INPUT], self.apply(net, inputs)


def serialize(net: Network, tf: Any) -> bytes:
    with tf.Graph().as_default() as graph:
        GraphWriter(tf, tf.constant).build(net)
    return bytes(graph.as_graph_def().SerializeToString())
