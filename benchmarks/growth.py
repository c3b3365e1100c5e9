"""Measures how the compiler's time and memory grow with a graph's nodes and with its weights."""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .compiler import MAX_RSS_UNIT
from .isolation import in_new_process

FLOAT, INT32, BOOL = 1, 3, 10
WIDTH = 8


class Writer:
    def __init__(self) -> None:
        import headrace.compat.v1 as tf

        self.graph: Any = tf.GraphDef()
        # In the oldest graphs, a placeholder of no dimensions has an unknown rank.
        self.graph.versions.producer = 27
        self.rng = np.random.default_rng(0)

    def op(self, op: str, *inputs: str, **numbers: int) -> str:
        node = self.graph.node.add(name=f"n{len(self.graph.node)}", op=op, input=inputs)
        node.attr["dtype" if op in ("Const", "Placeholder") else "T"].type = FLOAT
        for key, number in numbers.items():
            node.attr[key].i = number
        return str(node.name)

    def input(self, width: int, rows: int = 1) -> str:
        name = self.op("Placeholder")
        for size in (rows, width):
            self.graph.node[-1].attr["shape"].shape.dim.add(size=size)
        return name

    def constant(self, value: Any) -> str:
        name, attributes = self.op("Const"), self.graph.node[-1].attr
        tensor = attributes["value"].tensor
        tensor.dtype = attributes["dtype"].type = FLOAT if value.dtype == np.float32 else INT32
        tensor.tensor_content = value.tobytes()
        for size in value.shape:
            tensor.tensor_shape.dim.add(size=size)
        return name

    def weights(self, *shape: int) -> str:
        return self.constant(self.rng.random(shape, np.float32))


def elementwise_chain(writer: Writer, nodes: int) -> None:
    x = writer.input(WIDTH)
    for _ in range(nodes // 3):
        x = writer.op("Relu", writer.op("AddV2", x, writer.weights(WIDTH)))


def layer_chain(writer: Writer, nodes: int, rows: int = 1) -> None:
    x = writer.input(WIDTH, rows)
    for _ in range(nodes // 5):
        product = writer.op("MatMul", x, writer.weights(WIDTH, WIDTH))
        x = writer.op("Tanh", writer.op("BiasAdd", product, writer.weights(WIDTH)))


def symbolic_chain(writer: Writer, nodes: int) -> None:
    layer_chain(writer, nodes, rows=-1)


def chain_in_loop(writer: Writer, nodes: int) -> None:
    import headrace.compat.v1 as tf

    def body(step: Any, x: Any) -> tuple[Any, Any]:
        for weights in writer.rng.random((nodes // 3, WIDTH, WIDTH), np.float32):
            x = tf.tanh(tf.matmul(x, weights))
        return step + 1, x

    with tf.Graph().as_default() as graph:
        count, first = tf.placeholder(tf.int32, []), tf.placeholder(tf.float32, [1, WIDTH])
        tf.identity(tf.while_loop(lambda step, _: step < count, body, [0, first])[1])
    writer.graph = graph.as_graph_def()


def conditionals(writer: Writer, nodes: int) -> None:
    x, taken = writer.input(WIDTH), writer.op("Placeholder")
    writer.graph.node[-1].attr["dtype"].type = BOOL
    writer.graph.node[-1].attr["shape"].shape.SetInParent()
    for _ in range(nodes // 5):
        switch = writer.op("Switch", x, taken)
        sides = writer.op("Tanh", switch), writer.op("Mul", f"{switch}:1", writer.weights(WIDTH))
        x = writer.op("Merge", *sides, N=2)
    writer.op("Identity", x)


def towers(writer: Writer, nodes: int) -> None:
    """Each tower is long enough to become a task."""
    first, ends, depth = writer.input(8 * WIDTH, rows=8), [], 50
    weights = writer.weights(8 * WIDTH, 8 * WIDTH)
    for _ in range(nodes // (2 * depth)):
        x = writer.op("AddV2", first, writer.weights(8 * WIDTH))
        for _ in range(depth):
            x = writer.op("Tanh", writer.op("MatMul", x, weights))
        ends.append(x)
    writer.op("AddN", *ends, N=len(ends))


def branches(writer: Writer, nodes: int) -> list[str]:
    x = writer.input(WIDTH)
    return [writer.op("Relu", writer.op("MatMul", x, writer.weights(WIDTH, WIDTH))) for _ in range(nodes // 3)]


def wide_sum(writer: Writer, nodes: int) -> None:
    terms = branches(writer, nodes)
    writer.op("AddN", *terms, N=len(terms))


def wide_concat(writer: Writer, nodes: int) -> None:
    pieces = branches(writer, nodes)
    writer.op("ConcatV2", *pieces, writer.constant(np.int32(1)), N=len(pieces))


def dense_weights(writer: Writer, megabytes: int) -> None:
    layers = 10
    width = round((megabytes * 1e6 / 4 / layers) ** 0.5)
    x = writer.input(width)
    for _ in range(layers):
        x = writer.op("Relu", writer.op("MatMul", x, writer.weights(width, width)))


CASES: dict[str, tuple[Callable[[Writer, int], None], int, str]] = {
    "elementwise_chain": (elementwise_chain, 10_000, "nodes"),
    "layer_chain": (layer_chain, 10_000, "nodes"),
    "symbolic_chain": (symbolic_chain, 10_000, "nodes"),
    "chain_in_loop": (chain_in_loop, 10_000, "nodes"),
    "conditionals": (conditionals, 10_000, "nodes"),
    "towers": (towers, 10_000, "nodes"),
    "wide_sum": (wide_sum, 10_000, "nodes"),
    "wide_concat": (wide_concat, 10_000, "nodes"),
    "dense_weights": (dense_weights, 100, "MB"),
}


def write_model(case: str, size: int, path: Path) -> None:
    writer = Writer()
    CASES[case][0](writer, size)
    path.write_bytes(writer.graph.SerializeToString())


def measure(build: Path, case: str, size: int) -> tuple[float, float]:
    """Returns the seconds of processor time, on all threads, and the peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.pb")
        in_new_process(write_model, case, size, model)
        command = [str(build / "bin" / "headrace-compile"), str(model), "-o", str(model.with_suffix(".o"))]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as compiler:
            _, status, usage = os.wait4(compiler.pid, 0)
    if status != 0:
        raise SystemExit(f"{case} of size {size} did not compile")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * MAX_RSS_UNIT / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=CASES, help="all by default")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each size")
    parser.add_argument("--build", type=Path, default=Path("build"))
    options = parser.parse_args()
    print("| graph | size | seconds | at ten times | growth | MB | at ten times | growth |")
    print("| --- |" + " ---: |" * 7)
    for case in options.case or CASES:
        _, size, unit = CASES[case]
        size = round(size * options.scale)
        (time, memory), (later_time, later_memory) = (measure(options.build, case, size * n) for n in (1, 10))
        print(
            f"| `{case}` | {size:,} {unit} | {time:.1f} | {later_time:.1f} | {later_time / time:.1f} "
            f"| {memory:,.0f} | {later_memory:,.0f} | {later_memory / memory:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
