"""Ops in which every rank takes part. All ranks must make them, and run them, in the same order."""

import _headrace
from headrace._core.building import TensorLike, apply, convert_to_tensor
from headrace._core.scopes import name_scope
from headrace._core.tensor import Tensor

__all__ = ["all_gather", "all_reduce", "broadcast", "rank", "size"]


def rank() -> int:
    """The first call of this or of `size` waits for all the ranks."""
    return _headrace.join_cluster()[0]


def size() -> int:
    return _headrace.join_cluster()[1]


def all_reduce(tensor: TensorLike, reduction: str = "sum", name: str | None = None) -> Tensor:
    """Combines the ranks' tensors by "sum", "mean", "prod", "min" or "max"."""
    if reduction != "mean":
        return apply("HeadraceAllReduce", [tensor], name or "all_reduce", reduction=reduction, version=1)
    with name_scope(name, "all_reduce", [tensor]):
        value = convert_to_tensor(tensor)
        if not value.dtype.is_floating:
            raise TypeError(f"a mean needs floats, got {value}")
        # Dividing first keeps float16 in range, and fuses with what computes the tensor.
        return all_reduce(value / size())


def broadcast(tensor: TensorLike, root: int = 0, name: str | None = None) -> Tensor:
    """The tensor of rank `root`. The others give one of the same type and shape."""
    return apply("HeadraceBroadcast", [tensor], name or "broadcast", root=root, version=1)


def all_gather(tensor: TensorLike, name: str | None = None) -> Tensor:
    """The ranks' tensors in order, joined along the first dimension, in whose size they may differ."""
    return apply("HeadraceAllGather", [tensor], name or "all_gather", version=1)
