"""Builds the workloads, checks the answers, and times Headrace beside other engines."""

import argparse
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from . import chart, machine, onnx_models, report
from .comparison import compare_all
from .compiler import compile_workload, measure_footprint
from .eager import compare_eager
from .engines import HEADRACE, PEERS, Loader, Setting, find_package, load_headrace, load_library
from .errors import BenchmarkError
from .files import Workload, write_workloads
from .isolation import in_new_process
from .parallel import compare_parallel
from .programs import PROGRAMS
from .sessions import compare_programs, time_import
from .timing import Schedule
from .workloads import KERNELS, MODELS, SWEEP

PARTS = ["compile", "models", "symbolic", "kernels", "sweep", "onnx", "sessions", "eager", "parallel"]
ONNX_MODELS = ["resnet50", "mobilenet_v2", "encoder_128", "lstm", "super_resolution"]
SYMBOLIC_MODELS = ["resnet50", "mobilenet_v2"]


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive integer, got {text!r}")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="the tables to print (default: all)")
    for flag, names in (("models", MODELS), ("kernels", KERNELS), ("programs", PROGRAMS), ("peers", PEERS)):
        add(f"--{flag}", nargs="+", choices=names, default=list(names), metavar="NAME", help="any of: %(choices)s")
    add("--shapes", nargs="+", choices=SWEEP, default=list(SWEEP), metavar="NAME", help="for the sweep (default: all)")
    add("--threads", nargs="+", type=positive_integer, default=[1, 2], metavar="N", help="(default: 1 2)")
    add("--rounds", type=positive_integer, default=5, metavar="N", help="turns for each engine (default: 5)")
    add("--chart", type=Path, metavar="FILE.png", help="draw the models' speeds on the most threads")
    add("--build", type=Path, default=Path(__file__).parent.parent / "build", metavar="DIR", help="the build folder")
    add("--write-only", action="store_true", help="write the .pb, .onnx and .npz files into DIR/benchmarks, and stop")
    args = parser.parse_args()
    args.build = args.build.resolve()
    return args


def choose_engines(args: argparse.Namespace) -> dict[str, Loader]:
    return {HEADRACE: load_headrace} | {name: PEERS[name] for name in args.peers}


def compile_variants(workloads: list[Workload], build: Path, variants: dict[str, str]) -> dict[str, Loader]:
    for workload in workloads:
        for variant in variants.values():
            compile_workload(build, workload, variant)
    return {name: partial(load_library, variant) for name, variant in variants.items()}


def time_compiler(workloads: list[Workload], args: argparse.Namespace) -> str:
    return report.compile_costs(
        {w.name: (compile_workload(args.build, w, "static"), measure_footprint(args.build, w)) for w in workloads}
    )


def time_models(workloads: list[Workload], args: argparse.Namespace) -> str:
    engines, schedule = choose_engines(args), Schedule(args.rounds, seconds_per_turn=0.2)
    # The most threads go first, since IREE compiles only once.
    runs = [compare_all(workloads, engines, Setting(n, args.build), schedule) for n in sorted(args.threads)[::-1]]
    if args.chart:
        chart.draw(runs[0], list(engines), args.chart)
    peak = machine.measure_fma_limit(workloads[0].folder)
    limits = {w.name: max(w.flops / peak, machine.measure_memory_limit(w.least_bytes)) for w in workloads}
    rows = [result for results in zip(*runs[::-1], strict=True) for result in results]
    return report.models(rows, list(engines), limits) + "\n" + report.load_costs(runs[0], list(engines))


def time_symbolic(workloads: list[Workload], args: argparse.Namespace) -> str:
    engines = compile_variants(workloads, args.build, {"static": "static", "symbolic": "symbolic"})
    # The two are close, so they alternate more often than the machine's speed drifts.
    schedule = Schedule(3 * args.rounds, seconds_per_turn=0.05)
    runs = (compare_all(workloads, engines, Setting(threads, args.build), schedule) for threads in args.threads)
    return report.symbolic([result for results in runs for result in results])


def time_kernels(workloads: list[Workload], args: argparse.Namespace) -> str:
    engines = compile_variants(workloads, args.build, {"native": "direct", "AVX2": "avx2"})
    results = compare_all(workloads, engines, Setting(1, args.build), Schedule(args.rounds, seconds_per_turn=0.1))
    processors = {"native": "native", "AVX2": "x86-64-v3"}
    return report.kernels(
        results, {k: machine.measure_fma_limit(workloads[0].folder, v) for k, v in processors.items()}
    )


def time_sweep(workloads: list[Workload], args: argparse.Namespace) -> str:
    schedule = Schedule(args.rounds, seconds_per_turn=0.02)
    runs = (compare_all(workloads, choose_engines(args), Setting(n, args.build), schedule) for n in args.threads)
    return "\n".join(report.sweep(results, args.peers) for results in runs)


def time_onnx(workloads: list[Workload], args: argparse.Namespace) -> str:
    schedule = Schedule(3 * args.rounds, seconds_per_turn=0.1)
    minilm = onnx_models.compare_minilm(args.threads, schedule, args.build)
    note = "all-MiniLM-L6-v2 at each number of tokens, compiled for any batch and any length."
    tables = [report.pairs("MiniLM", note, minilm)]
    if workloads:
        formats = onnx_models.compare_formats(workloads, Setting(max(args.threads), args.build), schedule)
        tables.append(report.pairs("Formats", "ONNX's images have their channels first.", formats))
    return "\n".join(tables)


def time_sessions(_: list[Workload], args: argparse.Namespace) -> str:
    comparisons = in_new_process(
        compare_programs, args.programs, Schedule(args.rounds, seconds_per_turn=0.3), args.build
    )
    return report.sessions(comparisons, time_import(args.build, args.rounds))


def time_eager(_: list[Workload], args: argparse.Namespace) -> str:
    return report.eager(in_new_process(compare_eager, Schedule(2 * args.rounds, seconds_per_turn=0.2), args.build))


def time_parallel(_: list[Workload], args: argparse.Namespace) -> str:
    return in_new_process(compare_parallel, Schedule(args.rounds, seconds_per_turn=0.3), find_package(args.build))


def run(args: argparse.Namespace) -> None:
    parts = {
        "compile": (time_compiler, args.models),
        "models": (time_models, args.models),
        "symbolic": (time_symbolic, [name for name in args.models if name in SYMBOLIC_MODELS]),
        "kernels": (time_kernels, args.kernels),
        "sweep": (time_sweep, args.shapes),
        "onnx": (time_onnx, [name for name in args.models if name in ONNX_MODELS]),
        "sessions": (time_sessions, []),
        "eager": (time_eager, []),
        "parallel": (time_parallel, []),
    }
    names = list(dict.fromkeys(name for part in args.parts for name in parts[part][1]))
    workloads = dict(zip(names, in_new_process(write_workloads, names, args.build / "benchmarks"), strict=True))
    if args.write_only:
        return
    print(machine.describe(), end="\n\n", flush=True)
    for part in args.parts:
        measure, chosen = parts[part]
        if chosen or part in ("onnx", "sessions", "eager", "parallel"):
            print(measure([workloads[name] for name in chosen], args), flush=True)


def main() -> None:
    args = parse_arguments()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        run(args)
    except (BenchmarkError, OSError, subprocess.CalledProcessError) as problem:
        sys.exit(f"error: {problem}")


if __name__ == "__main__":
    main()
