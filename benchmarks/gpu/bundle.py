"""Makes a folder that checks and times Headrace's GPU code on a machine without MLIR or the CUDA Toolkit."""

import argparse
import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import headrace
import headrace.compat.v1 as tf

from ..to_graphdef import GraphWriter
from .cases import CASES, Feed
from .suite import Benchmark, list_benchmarks, sample

PACKAGE = Path(__file__).parent.parent
SOURCES = [
    "__init__",
    "errors",
    "network",
    "workloads",
    "gpu/__init__",
    "gpu/runtime",
    "gpu/suite",
    "gpu/to_torch",
    "gpu/run",
]
ON_CPU = tf.ConfigProto(device_count={"GPU": 0})


def add_case(case: Callable[[Feed], list[Any]], path: Path) -> None:
    """The answers are those of the CPU back end, which the tests compare with NumPy and TensorFlow."""
    rng = np.random.default_rng(0)
    feeds: dict[Any, NDArray[Any]] = {}

    def feed(*shape: int, dtype: Any = np.float32) -> Any:
        placeholder = tf.placeholder(dtype, shape)
        feeds[placeholder] = rng.standard_normal(shape).astype(dtype)
        return placeholder

    with tf.Graph().as_default(), tf.Session(config=ON_CPU) as session:
        outputs = case(feed)
        np.savez(path.with_suffix(".npz"), *feeds.values(), *session.run(outputs, feeds))
        headrace.export(path.with_suffix(".so"), list(feeds), outputs, device="cuda")


def add_benchmark(benchmark: Benchmark, path: Path) -> None:
    net = benchmark.network()
    numbers = {id(weight): number for number, weight in enumerate(net.weights())}
    # A variable with no value leaves its weights out of the library.
    with tf.Graph().as_default():
        writer = GraphWriter(tf, lambda value: tf.get_variable(str(numbers[id(value)]), value.shape, benchmark.dtype))
        x, y = writer.build(net, benchmark.dtype)
        headrace.export(path.with_suffix(".so"), [x], [y], device="cuda", precision=benchmark.precision)

    feeds: dict[Any, NDArray[Any]] = {}

    def feed(value: NDArray[Any]) -> Any:
        placeholder = tf.placeholder(benchmark.dtype, value.shape)
        feeds[placeholder] = value
        return placeholder

    with tf.Graph().as_default(), tf.Session(config=ON_CPU) as session:
        x, y = GraphWriter(tf, feed).build(net, benchmark.dtype)
        np.save(path.with_suffix(".npy"), sample(session.run(y, feeds | {x: net.sample_input()})))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev gpu-bundle", description=__doc__)
    parser.add_argument("--build", type=Path, default=PACKAGE.parent / "build", metavar="DIR", help="the build folder")
    parser.add_argument("--small", action="store_true", help="use sizes that suit the test driver")
    parser.add_argument(
        "-o", dest="folder", type=Path, metavar="DIR", help="where to write (default: build/gpu-bundle)"
    )
    args = parser.parse_args()
    folder = args.folder or args.build / "gpu-bundle"

    for part in ("benchmarks/gpu", "compiled"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for source in SOURCES:
        shutil.copyfile(PACKAGE / f"{source}.py", folder / "benchmarks" / f"{source}.py")
    shutil.copy(args.build / "lib" / "libheadrace_runtime.so", folder / "compiled")
    (folder / "run.py").write_text("from benchmarks.gpu.run import main\n\nmain(__file__)\n")
    for case in CASES:
        print(f"Compiling {case.__name__}", file=sys.stderr)
        add_case(case, folder / "compiled" / case.__name__)
    for number, benchmark in enumerate(list_benchmarks(args.small)):
        print(f"Compiling {benchmark.name}", file=sys.stderr)
        add_benchmark(benchmark, folder / "compiled" / f"benchmark_{number}")
    contents = {"cases": [case.__name__ for case in CASES], "is_small": args.small}
    (folder / "compiled" / "contents.json").write_text(json.dumps(contents))
    megabytes = sum(path.stat().st_size for path in folder.rglob("*")) / 1e6
    print(f"Wrote {megabytes:.0f} MB. Copy {folder} to a machine with a GPU, and run its run.py.")


if __name__ == "__main__":
    main()
