"""Ops that work on each element, and broadcast their operands."""

from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np

from headrace._core import dtypes
from headrace._core.building import TensorLike, apply, constant, convert_alike, convert_to_tensor
from headrace._core.scopes import name_scope
from headrace._core.tensor import Operand, Tensor

__all__ = [
    "abs", "acos", "acosh", "add", "add_n", "asin", "asinh", "atan", "atan2", "atanh", "cast", "ceil",
    "cos", "cosh", "divide", "divide_no_nan", "equal", "erf", "erfc", "exp", "expm1", "floor", "floordiv", "floormod",
    "greater", "greater_equal", "is_finite", "is_inf", "is_nan", "less", "less_equal", "log", "log1p", "log_sigmoid",
    "logical_and", "logical_not", "logical_or", "logical_xor", "maximum", "minimum", "mod", "multiply",
    "multiply_no_nan", "negative", "not_equal", "pow", "realdiv", "reciprocal", "rint", "round", "rsqrt", "scalar_mul",
    "sigmoid", "sign", "sin", "sinh", "sqrt", "square", "squared_difference", "subtract", "tan", "tanh", "truediv",
    "truncatediv", "truncatemod", "xdivy", "xlogy",
]  # fmt: skip


class Unary(Protocol):
    def __call__(self, x: TensorLike, name: str | None = None) -> Tensor: ...


class Binary(Protocol):
    def __call__(self, x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor: ...


def unary(op_type: str) -> Unary:
    return lambda x, name=None: apply(op_type, [x], name)


def binary(op_type: str, default_name: str | None = None) -> Binary:
    return lambda x, y, name=None: apply(op_type, [x, y], name or default_name)


abs = unary("Abs")
acos = unary("Acos")
acosh = unary("Acosh")
asin = unary("Asin")
asinh = unary("Asinh")
atan = unary("Atan")
atanh = unary("Atanh")
ceil = unary("Ceil")
cos = unary("Cos")
cosh = unary("Cosh")
erf = unary("Erf")
erfc = unary("Erfc")
exp = unary("Exp")
expm1 = unary("Expm1")
floor = unary("Floor")
is_finite = unary("IsFinite")
is_inf = unary("IsInf")
is_nan = unary("IsNan")
log = unary("Log")
log1p = unary("Log1p")
logical_not = unary("LogicalNot")
negative = unary("Neg")
reciprocal = unary("Reciprocal")
rint = unary("Rint")
round = unary("Round")
rsqrt = unary("Rsqrt")
sigmoid = unary("Sigmoid")
sign = unary("Sign")
sin = unary("Sin")
sinh = unary("Sinh")
sqrt = unary("Sqrt")
square = unary("Square")
tan = unary("Tan")
tanh = unary("Tanh")

add = binary("AddV2", "Add")
divide_no_nan = binary("DivNoNan")
equal = binary("Equal")
floormod = binary("FloorMod")
greater = binary("Greater")
greater_equal = binary("GreaterEqual")
less = binary("Less")
less_equal = binary("LessEqual")
logical_and = binary("LogicalAnd")
logical_or = binary("LogicalOr")
maximum = binary("Maximum")
minimum = binary("Minimum")
multiply = binary("Mul")
multiply_no_nan = binary("MulNoNan")
not_equal = binary("NotEqual")
pow = binary("Pow")
realdiv = binary("RealDiv")
squared_difference = binary("SquaredDifference")
subtract = binary("Sub")
truncatediv = binary("TruncateDiv")
truncatemod = binary("TruncateMod")
xdivy = binary("Xdivy")
xlogy = binary("Xlogy")
floordiv = binary("FloorDiv")
mod = floormod


def atan2(y: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    return apply("Atan2", [y, x], name)


def scalar_mul(scalar: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    return multiply(scalar, x, name)


def cast(x: TensorLike, dtype: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "Cast", [x]) as scope:
        tensor, wanted = convert_to_tensor(x, name="x"), dtypes.as_dtype(dtype)
        return tensor if tensor.dtype is wanted else apply("Cast", [tensor], scope, DstT=wanted, Truncate=False)


def truediv(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Integers of up to 16 bits give float32, and wider ones float64."""
    with name_scope(name, "truediv", [x, y]) as scope:
        x, y = convert_alike(x, y)
        if x.dtype.is_integer and x.dtype is y.dtype:
            x, y = (cast(operand, dtypes.float32 if x.dtype.size <= 2 else dtypes.float64) for operand in (x, y))
        return realdiv(x, y, scope)


divide = truediv


def logical_xor(x: TensorLike, y: TensorLike, name: str | None = "LogicalXor") -> Tensor:
    return apply("NotEqual", [x, y], name, T=dtypes.bool)


def compare(x: Operand, y: Any, is_equal: bool) -> Any:
    """TensorFlow 2's `==` and `!=`. Nothing equals a value whose shape does not broadcast with its own."""
    if not isinstance(y, Operand | np.ndarray | np.generic | int | float | list | tuple | str | bytes):
        return NotImplemented
    first, second = convert_alike(x, y)
    pairs = zip((first.shape.sizes or ())[::-1], (second.shape.sizes or ())[::-1], strict=False)
    if any(len({*pair} - {None, 1}) > 1 for pair in pairs):
        return constant(not is_equal)
    texts = [operand._static_value() for operand in (first, second) if operand.dtype is dtypes.string]
    if len(texts) == 2 and texts[0] is not None and texts[1] is not None:
        return constant((texts[0] == texts[1]) == is_equal)
    return (equal if is_equal else not_equal)(first, second)


def add_n(inputs: Iterable[TensorLike], name: str | None = None) -> Tensor:
    terms = list(inputs)
    if not terms:
        raise ValueError("add_n needs at least one tensor")
    return apply("AddN", [terms], name)


def log_sigmoid(x: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "LogSigmoid", [x]) as scope:
        return negative(apply("Softplus", [negative(x)]), scope)


def clip_by_value(
    t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike, name: str | None = None
) -> Tensor:
    with name_scope(name, "clip_by_value", [t]) as scope:
        return maximum(minimum(convert_to_tensor(t, name="t"), clip_value_max), clip_value_min, scope)
