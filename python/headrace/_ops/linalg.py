"""Products, norms and diagonals."""

import math
from typing import Any

import numpy as np

from headrace._core.building import TensorLike, apply, convert_alike, convert_to_tensor, either
from headrace._core.scopes import name_scope
from headrace._core.tensor import Tensor
from headrace._ops import arrays, elementwise, reductions

__all__ = [
    "band_part", "diag", "diag_part", "einsum", "l2_normalize", "matmul", "matrix_transpose", "matvec", "norm",
    "set_diag", "tensor_diag", "tensor_diag_part", "tensordot", "trace",
]  # fmt: skip


def matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    *,
    name: str | None = None,
) -> Tensor:
    flips_a, flips_b = bool(transpose_a or adjoint_a), bool(transpose_b or adjoint_b)
    with name_scope(name, "MatMul", [a, b]) as scope:
        a, b = convert_alike(a, b)
        if any(x.ndim is None or x.ndim > 2 for x in (a, b)):
            return apply("BatchMatMulV2", [a, b], scope, adj_x=flips_a, adj_y=flips_b)
        return apply("MatMul", [a, b], scope, transpose_a=flips_a, transpose_b=flips_b)


def matvec(
    a: TensorLike, b: TensorLike, transpose_a: bool = False, adjoint_a: bool = False, *, name: str | None = None
) -> Tensor:
    with name_scope(name, "MatVec", [a, b]) as scope:
        a, b = convert_alike(a, b)
        return arrays.squeeze(matmul(a, arrays.expand_dims(b, -1), transpose_a or adjoint_a), -1, scope)


def einsum(equation: str, *inputs: TensorLike, name: str | None = None, optimize: Any = None) -> Tensor:
    """Contracts the operands in pairs, from left to right."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(inputs):
        raise ValueError(f"equation '{equation}' has {len(terms)} operands, but {len(inputs)} are given")
    if not arrow:
        result = "..." * ("..." in left) + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    with name_scope(name, "einsum", inputs):
        operands = convert_alike(*inputs)
        while len(terms) > 2:
            pair, later = terms[0] + terms[1], "".join(terms[2:]) + result
            kept = "..." * ("..." in pair) + "".join(dict.fromkeys(c for c in pair if c.isalpha() and c in later))
            operands[:2] = [apply("Einsum", [operands[:2]], equation=f"{terms[0]},{terms[1]}->{kept}")]
            terms[:2] = [kept]
        return apply("Einsum", [operands], equation=f"{','.join(terms)}->{result}")


def tensordot(a: TensorLike, b: TensorLike, axes: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "Tensordot", [a, b]) as scope:
        a, b = convert_alike(a, b)
        if isinstance(axes, int):
            axes = range(-axes, 0), range(axes)
        summed = [
            np.arange(len(x.shape))[np.array(given, int).ravel()].tolist()
            for x, given in zip((a, b), axes, strict=True)
        ]
        if len(summed[0]) != len(summed[1]):
            raise ValueError(f"the operands need equally many axes to sum over, but have {summed[0]} and {summed[1]}")
        matrices, kept_sizes = [], []
        for x, inner in zip((a, b), summed, strict=True):
            sizes = arrays.shape(x)
            outer = [axis for axis in range(len(x.shape)) if axis not in inner]
            kept_sizes += [sizes[axis] for axis in outer]
            flat = [math.prod(sizes[axis] for axis in part) for part in (outer, inner)]
            matrices.append(arrays.reshape(arrays.transpose(x, outer + inner), flat))
        return arrays.reshape(matmul(matrices[0], matrices[1], transpose_b=True), kept_sizes, scope)


def norm(
    tensor: TensorLike,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """A vector norm, or over two axes the Frobenius norm."""
    keepdims = either("keepdims", keepdims, "keep_dims", keep_dims)
    is_euclidean = ord in ("euclidean", "fro")
    if not is_euclidean and (isinstance(ord, str) or ord <= 0 or np.size(axis) > 1):
        raise ValueError(f"the norm of order {ord!r} over axes {axis} is not supported")
    with name_scope(name, "norm", [tensor]):
        x = convert_to_tensor(tensor)
        if is_euclidean or ord == 2:
            return elementwise.sqrt(reductions.reduce_sum(x * x, axis, keepdims))
        if ord == math.inf:
            return reductions.reduce_max(abs(x), axis, keepdims)
        return elementwise.pow(reductions.reduce_sum(abs(x) ** ord, axis, keepdims), 1 / ord)


def l2_normalize(
    x: TensorLike, axis: Any = None, epsilon: float = 1e-12, name: str | None = None, dim: Any = None
) -> Tensor:
    with name_scope(name, "l2_normalize", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        squares = reductions.reduce_sum(elementwise.square(x), either("axis", axis, "dim", dim), keepdims=True)
        return elementwise.multiply(x, elementwise.rsqrt(elementwise.maximum(squares, epsilon)), scope)


def matrix_transpose(a: TensorLike, name: str | None = "matrix_transpose") -> Tensor:
    x = convert_to_tensor(a)
    rank = len(x.shape.with_rank_at_least(2))
    return arrays.transpose(x, [*range(rank - 2), rank - 1, rank - 2], name=name)


def diag(diagonal: TensorLike, name: str | None = "diag") -> Tensor:
    return apply("MatrixDiag", [diagonal], name)


def diag_part(input: TensorLike, name: str | None = "diag_part") -> Tensor:
    return apply("MatrixDiagPart", [input], name)


def set_diag(input: TensorLike, diagonal: TensorLike, name: str | None = "set_diag") -> Tensor:
    return apply("MatrixSetDiag", [input, diagonal], name)


def tensor_diag(diagonal: TensorLike, name: str | None = None) -> Tensor:
    return apply("Diag", [diagonal], name)


def tensor_diag_part(input: TensorLike, name: str | None = None) -> Tensor:
    return apply("DiagPart", [input], name)


def band_part(input: TensorLike, num_lower: Any, num_upper: Any, name: str | None = None) -> Tensor:
    return apply("MatrixBandPart", [input, num_lower, num_upper], name)


def trace(x: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "Trace", [x]) as scope:
        return reductions.reduce_sum(diag_part(x), -1, name=scope)
