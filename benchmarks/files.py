"""Writes each workload's files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .network import Shape
from .workloads import WORKLOADS


@dataclass(frozen=True)
class Workload:
    name: str
    folder: Path
    output_shape: Shape
    flops: int
    least_bytes: int
    # How many of the output's first sizes a symbolic library takes as arguments.
    symbolic_rank: int = 1

    def path(self, suffix: str) -> Path:
        return self.folder / f"{self.name}{suffix}"


def write_workloads(names: list[str], folder: Path) -> list[Workload]:
    # Imported here to keep the frameworks out of the main process: see `isolation`.
    import tensorflow.compat.v1 as tf

    from . import to_graphdef, to_onnx

    folder.mkdir(parents=True, exist_ok=True)
    workloads = []
    for name in names:
        net = WORKLOADS[name]()
        workload = Workload(name, folder, net.output.shape, net.flops(), net.least_bytes())
        workload.path(".pb").write_bytes(to_graphdef.serialize(net, tf))
        workload.path(".onnx").write_bytes(to_onnx.serialize(net))
        np.savez(workload.path(".npz"), **net.sample_feeds())  # type: ignore[arg-type]
        workloads.append(workload)
    return workloads
