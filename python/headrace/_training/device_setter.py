"""Spreads the variables of a graph over tasks."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence

from headrace._core import devices
from headrace._core.tensor import Operation

__all__ = ["replica_device_setter"]


def replica_device_setter(
    ps_tasks: int = 0,
    ps_device: str = "/job:ps",
    worker_device: str = "/job:worker",
    merge_devices: bool = True,
    cluster: Mapping[str, Sequence[str]] | None = None,
    ps_ops: Iterable[str] | None = None,
    ps_strategy: Callable[[Operation], int] | None = None,
) -> Callable[[Operation], str] | None:
    """A function for `tf.device` that deals the variables out to `ps_tasks` tasks, or to the cluster's "ps" job."""
    job = devices.parse(ps_device).get("job")
    if cluster is not None:
        ps_tasks = len(cluster.get(job or "", ()))
    if ps_tasks == 0:
        return None
    stored = set(("Variable", "VariableV2") if ps_ops is None else ps_ops)
    turns = itertools.cycle(range(ps_tasks))

    def choose(op: Operation) -> str:
        if op.device and not merge_devices:
            return op.device
        if op.type not in stored:
            return devices.merge(worker_device or "", op.device)
        if not job or devices.parse(op.device).get("job", job) != job:
            return devices.merge(ps_device, op.device)
        task = ps_strategy(op) if ps_strategy else next(turns)
        return devices.merge(devices.merge(ps_device, f"/task:{task}"), op.device)

    return choose
