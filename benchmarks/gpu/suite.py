"""The bundle's benchmarks. Both the script that builds it and the one that runs it make their weights from seeds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..network import Network, Tensor
from ..workloads import encoder, resnet50, row_chain

SAMPLES = 1 << 14


@dataclass(frozen=True)
class Benchmark:
    name: str
    create: Callable[[], Network]
    dtype: str = "float32"
    precision: str = "float32"
    # Whether its rate is best told as a share of the copy bandwidth.
    is_memory_bound: bool = False

    def network(self) -> Network:
        net = self.create()
        net.fold_batch_norms()
        return net

    @property
    def tolerance(self) -> float:
        """Of the largest expected magnitude."""
        return 1e-4 if self.dtype == self.precision else 1e-2


def sample(output: NDArray[Any]) -> NDArray[np.float32]:
    """The elements of an answer that the bundle keeps. An odd step reaches every column."""
    return output.ravel()[:: output.size // SAMPLES | 1].astype(np.float32)


def single(shape: tuple[int, ...], layer: Callable[[Network, Tensor], Tensor]) -> Callable[[], Network]:
    def create() -> Network:
        net = Network(shape)
        layer(net, net.input)
        return net

    return create


def list_benchmarks(is_small: bool) -> list[Benchmark]:
    """The small sizes are for the test driver."""
    rows, side, tokens, layers = (32, 96, 16, 1) if is_small else (65536, 4096, 128, 6)
    matrix = (rows, 1024)
    product = single((side, side), lambda net, x: net.dense(x, side, bias=False))
    memory_bound = {
        "add, ReLU": single(matrix, lambda net, x: net.add(net.relu(x), x)),
        "softmax": single(matrix, Network.softmax),
        "layer norm": single(matrix, Network.layer_norm),
        "layer norm, GELU, residual, softmax": lambda: row_chain(*matrix),
        "transpose": single((2 * side, 2 * side), Network.transpose),
    }
    benchmarks = [Benchmark(name, create, is_memory_bound=True) for name, create in memory_bound.items()]
    benchmarks += [
        Benchmark(f"matmul {side}, float16", product, dtype="float16"),
        Benchmark(f"matmul {side}, tf32", product, precision="tf32"),
        Benchmark(f"matmul {side}", product),
        Benchmark("encoder", lambda: encoder(tokens, layers)),
    ]
    if not is_small:
        benchmarks += [
            Benchmark("encoder, tf32", lambda: encoder(tokens, layers), precision="tf32"),
            Benchmark("ResNet-50", resnet50),
            Benchmark("ResNet-50, tf32", resnet50, precision="tf32"),
        ]
    return benchmarks
