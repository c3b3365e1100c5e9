"""Draws the README's chart."""

from pathlib import Path

from .comparison import Comparison
from .engines import HEADRACE

COLOURS = ["#1f6feb", "#d97706", "#059669", "#9333ea", "#dc2626", "#6b7280"]


def draw(comparisons: list[Comparison], engines: list[str], path: Path) -> None:
    """A row for each model, with a bar for each engine's speed as a share of Headrace's."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1 + 0.62 * len(comparisons)), layout="constrained")
    axes = figure.subplots()
    height = 0.84 / len(engines)
    for number, (engine, colour) in enumerate(zip(engines, COLOURS, strict=False)):
        rows = [row for row, result in enumerate(comparisons) if engine in result.timings]
        speeds = [comparisons[row].seconds(HEADRACE) / comparisons[row].seconds(engine) for row in rows]
        places = [row + (number - (len(engines) - 1) / 2) * height for row in rows]
        axes.barh(places, speeds, height, label=engine, color=colour)
    axes.set_yticks(range(len(comparisons)), [result.workload.name for result in comparisons])
    axes.set_ylim(len(comparisons) - 0.5, -0.5)
    axes.set_xlabel(f"Speed on {comparisons[0].threads} threads, where Headrace is 1. Longer is faster.")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(engines), frameon=False, columnspacing=1)
    figure.savefig(path, dpi=110)
