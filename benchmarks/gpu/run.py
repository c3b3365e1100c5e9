"""Checks every answer of the bundle on a GPU, times the benchmarks beside PyTorch, and prints one table."""

import argparse
import contextlib
import importlib.util
import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import BenchmarkError
from .runtime import Gpu, Model
from .suite import Benchmark, list_benchmarks, sample

HEADER = ["case", "answer", "Headrace, us", "PyTorch, us", "times faster", "rate"]
TOLERANCES = {"float16": 4e-3, "float32": 1e-4, "float64": 1e-10}
# The first run launches each kernel, the second builds the CUDA graphs, and the third replays them.
CHECKED_RUNS = 3
SANITIZER_SECONDS = 180


def check(answer: NDArray[Any], expected: NDArray[Any], tolerance: float) -> None:
    """`tolerance` is a share of the largest expected magnitude."""
    error = np.abs(answer.astype(np.float64) - expected).max()
    if not error <= tolerance * np.abs(expected.astype(np.float64)).max():
        raise BenchmarkError(f"an output of shape {expected.shape} is off by {error:.2g}")


def measure(function: Callable[[], object], seconds: float) -> float:
    samples: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or not samples:
        function()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def run_case(gpu: Gpu, path: Path) -> list[str]:
    arrays = list(np.load(path.with_suffix(".npz")).values())
    with contextlib.closing(Model(gpu, path.with_suffix(".so"))) as model:
        inputs, expected = arrays[: model.input_count], arrays[model.input_count :]
        for _ in range(CHECKED_RUNS):
            outputs = [np.zeros_like(output) for output in expected]
            model.run([array.ctypes.data for array in inputs + outputs])
            for output, wanted in zip(outputs, expected, strict=True):
                check(output, wanted, TOLERANCES.get(wanted.dtype.name, 0))
    return ["right"]


@contextlib.contextmanager
def allocated(gpu: Gpu, *sizes: int) -> Iterator[list[int]]:
    blocks = [gpu.allocate(size) for size in sizes]
    try:
        yield blocks
    finally:
        for block in blocks:
            gpu.release(block)


def measure_bandwidth(gpu: Gpu, size: int, seconds: float) -> float:
    """Bytes read and written in a second, by the driver's own copy."""
    with allocated(gpu, size, size) as (to, source):
        return 2 * size / measure(lambda: gpu.copy(to, source, size), seconds)


def run_benchmark(gpu: Gpu, benchmark: Benchmark, path: Path, bandwidth: float, args: argparse.Namespace) -> list[str]:
    net, expected = benchmark.network(), np.load(path.with_suffix(".npy"))
    x, y = net.sample_input().astype(benchmark.dtype), np.empty(net.output.shape, benchmark.dtype)
    with (
        contextlib.closing(Model(gpu, path.with_suffix(".so"))) as model,
        allocated(gpu, x.nbytes, y.nbytes) as buffers,
    ):
        for number, weight in enumerate(net.weights()):
            model.set(str(number), weight.astype(benchmark.dtype))
        gpu.copy(buffers[0], x.ctypes.data, x.nbytes)
        for _ in range(CHECKED_RUNS):
            model.run(buffers)
            gpu.copy(y.ctypes.data, buffers[1], y.nbytes)
            check(sample(y), expected, benchmark.tolerance)
        ours = measure(lambda: model.run(buffers), args.seconds)
    if benchmark.is_memory_bound:
        rate = f"{net.least_bytes() / ours / bandwidth:.0%} of copy"
    else:
        rate = f"{net.flops() / ours / 1e12:.3g} TFLOP/s"
    if args.torch_device == "none":
        return ["right", f"{ours * 1e6:,.0f}", "", "", rate]

    from .to_torch import prepare

    peer = prepare(net, benchmark.dtype, benchmark.precision, args.torch_device)
    for _ in range(CHECKED_RUNS):
        try:
            check(sample(peer().cpu().numpy()), expected, benchmark.tolerance)
        except BenchmarkError as problem:
            raise BenchmarkError(f"in PyTorch, {problem}") from None
    theirs = measure(peer, args.seconds)
    return ["right", f"{ours * 1e6:,.0f}", f"{theirs * 1e6:,.0f}", f"{theirs / ours:.2f}", rate]


def run_sanitizer(script: str) -> list[str]:
    if not shutil.which("compute-sanitizer"):
        return ["not run: compute-sanitizer is not installed"]
    deadline = time.monotonic() + SANITIZER_SECONDS
    for tool in ("memcheck", "racecheck", "synccheck"):
        command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", sys.executable, script, "--cases-only"]
        result = subprocess.run(command, stdout=sys.stderr, timeout=deadline - time.monotonic(), check=False)
        if result.returncode:
            raise BenchmarkError(f"{tool} exited with {result.returncode}")
    return ["clean"]


def main(script: str) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cases-only", action="store_true", help="leave out the benchmarks and compute-sanitizer")
    add("--seconds", type=float, default=1.0, help="how long to time each benchmark in each engine (default: 1)")
    peer = "cuda" if importlib.util.find_spec("torch") else "none"
    add(
        "--torch-device",
        choices=["cuda", "cpu", "none"],
        default=peer,
        help="where PyTorch runs (default: %(default)s)",
    )
    args = parser.parse_args()
    folder = Path(script).resolve().parent / "compiled"
    contents = json.loads((folder / "contents.json").read_text())
    try:
        gpu = Gpu(folder)
        bandwidth = measure_bandwidth(gpu, 1 << (17 if contents["is_small"] or args.cases_only else 28), args.seconds)
    except BenchmarkError as problem:
        sys.exit(f"error: {problem}")

    rows, failures = [HEADER, ["---"] * len(HEADER)], 0

    def add_row(name: str, function: Callable[..., list[str]], *arguments: Any) -> None:
        nonlocal failures
        print(f"Running {name}", file=sys.stderr)
        try:
            cells = function(*arguments)
        except (BenchmarkError, subprocess.TimeoutExpired) as problem:
            cells, failures = [f"FAILED: {problem}"], failures + 1
        rows.append([name, *cells, *[""] * (len(HEADER) - 1 - len(cells))])

    for name in contents["cases"]:
        add_row(name, run_case, gpu, folder / name)
    if not args.cases_only:
        for number, benchmark in enumerate(list_benchmarks(contents["is_small"])):
            add_row(benchmark.name, run_benchmark, gpu, benchmark, folder / f"benchmark_{number}", bandwidth, args)
        add_row("the cases under compute-sanitizer", run_sanitizer, script)
    print(f"{gpu.name}. A copy moves {bandwidth / 1e9:,.0f} GB/s. PyTorch runs on: {args.torch_device}.\n")
    print("\n".join(f"| {' | '.join(cells)} |" for cells in rows))
    sys.exit(1 if failures else 0)
