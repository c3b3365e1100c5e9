"""Runs a network in eager PyTorch, with the functions that its users would call."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from .. import network
from ..errors import BenchmarkError
from ..network import INPUT, LAYER_NORM_EPSILON, Array, Layer, Network


def prepare_layer(layer: Layer, convert: Callable[[Array], Any]) -> Callable[..., Any]:
    """Images are NCHW. For a stride of 2, SAME pads one more row at the end than at the start."""

    def get_padding(size: int, stride: int) -> tuple[int, int]:
        total = max((layer.output.shape[1] - 1) * stride + size - layer.inputs[0].shape[1], 0)
        return total // 2, total - total // 2

    match layer.operation:
        case network.Conv(kernel, stride, bias):
            weights = [convert(kernel.transpose(3, 2, 0, 1)), None if bias is None else convert(bias)]
            low, high = get_padding(len(kernel), stride)
            if low == high:
                return lambda x: functional.conv2d(x, *weights, stride, low)
            return lambda x: functional.conv2d(functional.pad(x, (low, high) * 2), *weights, stride)
        case network.MaxPool(size, stride):
            low = get_padding(size, stride)[0]
            return lambda x: functional.max_pool2d(x, size, stride, low, ceil_mode=True)
        case network.Dense(kernel, bias):
            weights = [convert(kernel.T), None if bias is None else convert(bias)]
            return lambda x: functional.linear(x, *weights)
        case network.LayerNorm(scale, offset):
            weights = [convert(scale), convert(offset)]
            return lambda x: functional.layer_norm(x, x.shape[-1:], *weights, LAYER_NORM_EPSILON)
        case network.Attention(heads):

            def attend(*inputs: Any) -> Any:
                split = (x.unflatten(-1, (heads, -1)).transpose(1, 2) for x in inputs)
                return functional.scaled_dot_product_attention(*split).transpose(1, 2).flatten(2)

            return attend
        case operation:
            functions: dict[type, Callable[..., Any]] = {
                network.Relu: functional.relu,
                network.Gelu: functional.gelu,
                network.Add: torch.add,
                network.Softmax: lambda x: x.softmax(-1),
                network.Transpose: lambda x: x.t().contiguous(),
                network.GlobalAveragePool: lambda x: x.mean((2, 3)),
            }
            if type(operation) not in functions:
                raise BenchmarkError(f"{layer.output.name} has no form for PyTorch")
            return functions[type(operation)]


def prepare(net: Network, dtype: str, precision: str, device: str) -> Callable[[], Any]:
    """The function returns when the device has finished, as Headrace's do."""
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"

    def convert(value: Array) -> Any:
        return torch.from_numpy(value).to(device, getattr(torch, dtype)).contiguous()

    image = net.sample_input()
    x = convert(image.transpose(0, 3, 1, 2) if image.ndim == 4 else image)
    steps = [(prepare_layer(layer, convert), [x.name for x in layer.inputs], layer.output.name) for layer in net.layers]

    def run() -> Any:
        tensors = {INPUT: x}
        with torch.inference_mode():
            for function, inputs, output in steps:
                tensors[output] = function(*[tensors[name] for name in inputs])
        if device == "cuda":
            torch.cuda.synchronize()
        return tensors[net.output.name]

    return run
