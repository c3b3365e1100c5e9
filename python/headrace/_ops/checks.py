"""Ops that end a run with `InvalidArgumentError`. The message quotes constant strings, but no values."""

from collections.abc import Iterable
from typing import Any, Protocol

from headrace._core.building import TensorLike, apply, apply_op
from headrace._core.scopes import name_scope
from headrace._core.tensor import Operation, Tensor
from headrace._ops import elementwise, reductions

__all__ = [
    "Assert", "assert_equal", "assert_greater", "assert_greater_equal", "assert_less", "assert_less_equal",
    "assert_negative", "assert_non_negative", "assert_non_positive", "assert_none_equal", "assert_positive",
    "check_numerics",
]  # fmt: skip


class Comparison(Protocol):
    def __call__(
        self,
        x: TensorLike,
        y: TensorLike,
        data: Any = None,
        summarize: Any = None,
        message: str = "",
        name: Any = None,
    ) -> Operation: ...


class SignTest(Protocol):
    def __call__(
        self, x: TensorLike, data: Any = None, summarize: Any = None, message: str = "", name: Any = None
    ) -> Operation: ...


def Assert(
    condition: TensorLike, data: Iterable[Any], summarize: int | None = None, name: str | None = None
) -> Operation:
    return apply_op("Assert", [condition, list(data)], name, summarize=summarize)


def check_numerics(tensor: TensorLike, message: str, name: str | None = None) -> Tensor:
    return apply("CheckNumerics", [tensor], name, message=message)


def _comparison(default_name: str, compare: elementwise.Binary, condition: str) -> Comparison:
    def check(
        x: TensorLike, y: TensorLike, data: Any = None, summarize: Any = None, message: str = "", name: Any = None
    ) -> Operation:
        with name_scope(name, default_name, [x, y]):
            # In TensorFlow 2, the message is the argument that follows the operands.
            message, data = (data, None) if isinstance(data, str) else (message, data)
            words = [message] * bool(message) + (data or [f"expected {condition} for each element"])
            return Assert(reductions.reduce_all(compare(x, y)), words, summarize)

    return check


def _sign_test(default_name: str, compare: elementwise.Binary, condition: str) -> SignTest:
    check = _comparison(default_name, compare, condition)
    return lambda x, *rest, **options: check(x, 0, *rest, **options)


assert_equal = _comparison("assert_equal", elementwise.equal, "x == y")
assert_greater = _comparison("assert_greater", elementwise.greater, "x > y")
assert_greater_equal = _comparison("assert_greater_equal", elementwise.greater_equal, "x >= y")
assert_less = _comparison("assert_less", elementwise.less, "x < y")
assert_less_equal = _comparison("assert_less_equal", elementwise.less_equal, "x <= y")
assert_none_equal = _comparison("assert_none_equal", elementwise.not_equal, "x != y")
assert_negative = _sign_test("assert_negative", elementwise.less, "x < 0")
assert_non_negative = _sign_test("assert_non_negative", elementwise.greater_equal, "x >= 0")
assert_non_positive = _sign_test("assert_non_positive", elementwise.less_equal, "x <= 0")
assert_positive = _sign_test("assert_positive", elementwise.greater, "x > 0")
