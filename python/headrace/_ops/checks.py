"""Ops that end a run with `InvalidArgumentError`. The message quotes constant strings, but no values."""

from collections.abc import Iterable
from typing import Any, Protocol

from headrace import nest
from headrace._core.building import TensorLike, apply, apply_op, convert_alike
from headrace._core.scopes import name_scope
from headrace._core.tensor import Operation, Tensor
from headrace._ops import elementwise, reductions

__all__ = [
    "Assert", "assert_equal", "assert_greater", "assert_greater_equal", "assert_less", "assert_less_equal",
    "assert_near", "assert_negative", "assert_non_negative", "assert_non_positive", "assert_none_equal",
    "assert_positive", "check_numerics",
]  # fmt: skip


class Comparison(Protocol):
    def __call__(
        self,
        x: TensorLike,
        y: TensorLike,
        message: Any = None,
        summarize: Any = None,
        name: Any = None,
        *,
        data: Any = None,
    ) -> Operation: ...


class SignTest(Protocol):
    def __call__(
        self, x: TensorLike, message: Any = None, summarize: Any = None, name: Any = None, *, data: Any = None
    ) -> Operation: ...


def Assert(
    condition: TensorLike, data: Iterable[Any], summarize: int | None = None, name: str | None = None
) -> Operation:
    return apply_op("Assert", [condition, list(data)], name, summarize=summarize)


def check_numerics(tensor: TensorLike, message: str, name: str | None = None) -> Tensor:
    return apply("CheckNumerics", [tensor], name, message=message)


def _assert_all(holds: Tensor, condition: str, message: Any, summarize: Any, data: Any) -> Operation:
    details = nest.flatten(f"expected {condition} for each element" if data is None else data)
    return Assert(reductions.reduce_all(holds), [message] * bool(message) + details, summarize)


def _comparison(default_name: str, compare: elementwise.Binary, condition: str) -> Comparison:
    def check(
        x: TensorLike, y: TensorLike, message: Any = None, summarize: Any = None, name: Any = None, *, data: Any = None
    ) -> Operation:
        with name_scope(name, default_name, [x, y]):
            return _assert_all(compare(x, y), condition, message, summarize, data)

    return check


def _sign_test(default_name: str, compare: elementwise.Binary, condition: str) -> SignTest:
    check = _comparison(default_name, compare, condition)
    return lambda x, message=None, summarize=None, name=None, *, data=None: check(
        x, 0, message, summarize, name, data=data
    )


def assert_none_equal(
    x: TensorLike, y: TensorLike, summarize: Any = None, message: Any = None, name: Any = None, *, data: Any = None
) -> Operation:
    check = _comparison("assert_none_equal", elementwise.not_equal, "x != y")
    return check(x, y, message, summarize, name, data=data)


def assert_near(
    x: TensorLike,
    y: TensorLike,
    rtol: TensorLike = None,
    atol: TensorLike = None,
    message: Any = None,
    summarize: Any = None,
    name: Any = None,
    *,
    data: Any = None,
) -> Operation:
    """Each tolerance defaults to ten times the type's machine epsilon."""
    with name_scope(name, "assert_near", [x, y]):
        x, y = convert_alike(x, y)
        if not x.dtype.is_floating:
            raise TypeError(f"assert_near needs floats, got {x.dtype.name}")
        rtol, atol = (10 * float(x.dtype._limits().eps) if given is None else given for given in (rtol, atol))
        is_near = abs(x - y) < abs(y) * rtol + atol
        return _assert_all(is_near, "|x - y| < atol + rtol * |y|", message, summarize, data)


assert_equal = _comparison("assert_equal", elementwise.equal, "x == y")
assert_greater = _comparison("assert_greater", elementwise.greater, "x > y")
assert_greater_equal = _comparison("assert_greater_equal", elementwise.greater_equal, "x >= y")
assert_less = _comparison("assert_less", elementwise.less, "x < y")
assert_less_equal = _comparison("assert_less_equal", elementwise.less_equal, "x <= y")
assert_negative = _sign_test("assert_negative", elementwise.less, "x < 0")
assert_non_negative = _sign_test("assert_non_negative", elementwise.greater_equal, "x >= 0")
assert_non_positive = _sign_test("assert_non_positive", elementwise.less_equal, "x <= 0")
assert_positive = _sign_test("assert_positive", elementwise.greater, "x > 0")
