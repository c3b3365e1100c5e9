"""Formats the results as Markdown."""

import statistics
from collections.abc import Mapping

from .comparison import Comparison
from .compiler import CompileCost, Footprint
from .eager import SESSION
from .engines import HEADRACE, TENSORFLOW
from .sessions import THREADS, SessionComparison
from .timing import Timing

SLOW = 0.85


def section(title: str, note: str, header: list[str], rows: list[list[str]]) -> str:
    alignment = ["---"] + ["---:"] * (len(header) - 1)
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in (header, alignment, *rows))
    return f"## {title}\n\n{note}\n\n{table}\n"


def milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:,.0f}" if seconds >= 0.1 else f"{1e3 * seconds:.3g}"


def models(comparisons: list[Comparison], engines: list[str], limits: Mapping[str, float]) -> str:
    """`limits` has the seconds that one core needs for each workload."""

    def describe(result: Comparison, engine: str) -> str:
        timing = result.timings.get(engine)
        return f"{milliseconds(timing.median_seconds)} ±{timing.spread / 2:.0%}" if timing else "cannot run"

    return section(
        "Models",
        "Median milliseconds, with half the distance between the quartiles. The speed-up is over the fastest peer. "
        "The limit is the longer of the time for the model's multiply-adds and that for copying its inputs, weights "
        "and output. Winograd's algorithm can beat it.",
        ["model", "threads", *engines, "speed-up", "of limit"],
        [
            [
                result.workload.name,
                str(result.threads),
                *(describe(result, engine) for engine in engines),
                f"{result.speed_up():.2f}",
                f"{limits[result.workload.name] / result.threads / result.seconds(HEADRACE):.0%}",
            ]
            for result in comparisons
        ],
    )


def load_costs(comparisons: list[Comparison], engines: list[str]) -> str:
    def describe(result: Comparison, engine: str) -> str:
        loaded = result.loads.get(engine)
        return f"{loaded.seconds:.1f} s, {loaded.peak_bytes / 1e6:,.0f} MB" if loaded else ""

    return section(
        "Loading",
        "From the model's file to the first answer, and how far the process grew meanwhile. IREE compiles in another "
        "process, whose memory is not counted.",
        ["model", *engines],
        [[result.workload.name, *(describe(result, engine) for engine in engines)] for result in comparisons],
    )


def sweep(comparisons: list[Comparison], peers: list[str]) -> str:
    ratios = [result.speed_up() for result in comparisons]
    slowest = sorted(comparisons, key=Comparison.speed_up)[: max(sum(ratio < SLOW for ratio in ratios), 5)]
    return section(
        f"Sweep, threads: {comparisons[0].threads}",
        f"{len(ratios)} shapes beside {', '.join(peers)}. The geometric mean of the speed-ups over the fastest peer is "
        f"{statistics.geometric_mean(ratios):.2f}, and {sum(ratio < SLOW for ratio in ratios)} are below {SLOW}. "
        "These are the lowest, in milliseconds.",
        ["shape", HEADRACE, "fastest peer", "its time", "speed-up"],
        [
            [
                result.workload.name,
                milliseconds(result.seconds(HEADRACE)),
                result.fastest_peer(),
                milliseconds(result.seconds(result.fastest_peer())),
                f"{result.speed_up():.2f}",
            ]
            for result in slowest
        ],
    )


def kernels(comparisons: list[Comparison], limits: Mapping[str, float]) -> str:
    def describe(result: Comparison, engine: str) -> str:
        rate = result.workload.flops / result.seconds(engine)
        return f"{rate / 1e9:.1f}, {rate / limits[engine]:.0%}"

    return section(
        "Kernels",
        "One thread, constant weights, bias and ReLU, no Winograd. Median GFLOP/s, and the share of the core's FMA "
        "limit with the same instructions.",
        ["kernel", *(f"{engine} (limit {limit / 1e9:.0f})" for engine, limit in limits.items())],
        [[result.workload.name, *(describe(result, engine) for engine in limits)] for result in comparisons],
    )


def compile_costs(costs: Mapping[str, tuple[CompileCost, Footprint]]) -> str:
    return section(
        "Compilation",
        "From a frozen GraphDef to a shared library. The code includes the runtime's. The last column is the share of "
        "the time in kernels that have fewer than 16 tasks.",
        ["model", "seconds", "peak memory, MB", "code, KB", "workspace over live tensors", "cannot feed 16 cores"],
        [
            [
                name,
                f"{cost.seconds:.1f}",
                f"{cost.peak_bytes / 1e6:.0f}",
                f"{size.code_bytes / 1e3:.0f}",
                f"{size.workspace_ratio:.2f}",
                size.narrow_share,
            ]
            for name, (cost, size) in costs.items()
        ],
    )


def symbolic(comparisons: list[Comparison]) -> str:
    return section(
        "Symbolic batch",
        "Median milliseconds at batch 1, for an object that takes only that and for one that takes any batch.",
        ["model", "threads", "static", "symbolic", "ratio"],
        [
            [
                result.workload.name,
                str(result.threads),
                *(milliseconds(result.seconds(kind)) for kind in result.timings),
                f"{result.speed_up():.2f}",
            ]
            for result in comparisons
        ],
    )


def sessions(comparisons: list[SessionComparison], import_seconds: float) -> str:
    def describe(result: SessionComparison) -> list[str]:
        ours, theirs = (result.timings[engine].median_seconds for engine in (HEADRACE, TENSORFLOW))
        times = [f"{1e6 * seconds:,.1f}" for seconds in (ours, theirs)]
        return [result.name, *times, f"{theirs / ours:.1f}", f"{result.first_seconds:.2f}"]

    return section(
        "Sessions",
        f"`Session.run` from Python on {THREADS} threads, median microseconds. The first run includes compiling, with "
        f"the disk cache off. Importing Headrace takes {import_seconds:.2f} s.",
        ["program", HEADRACE, TENSORFLOW, "times faster", "first run, s"],
        [describe(result) for result in comparisons],
    )


def eager(timings: Mapping[str, Mapping[str, Timing]]) -> str:
    def describe(name: str) -> list[str]:
        seconds = {engine: timing.median_seconds for engine, timing in timings[name].items()}
        times = [f"{1e6 * seconds[engine]:,.1f}" for engine in (HEADRACE, TENSORFLOW)]
        beside_session = f"{seconds[HEADRACE] / seconds[SESSION]:.2f}" if SESSION in seconds else ""
        return [name, *times, f"{seconds[TENSORFLOW] / seconds[HEADRACE]:.1f}", beside_session]

    return section(
        "Eager execution",
        f"Median microseconds on {THREADS} threads. Each training step is a `tf.function`.",
        ["call", HEADRACE, TENSORFLOW, "times faster", "time over our session's"],
        [describe(name) for name in timings],
    )


def pairs(title: str, note: str, comparisons: list[Comparison]) -> str:
    """For two engines."""
    engines = list(comparisons[0].timings)
    rows = [
        [
            x.workload.name,
            str(x.threads),
            *(milliseconds(x.seconds(engine)) for engine in engines),
            f"{x.speed_up():.2f}",
        ]
        for x in comparisons
    ]
    return section(title, f"Median milliseconds. {note}", ["model", "threads", *engines, "speed-up"], rows)
