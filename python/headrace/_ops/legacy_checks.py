"""The assertions with TensorFlow 1's signatures, in which `data` comes before the message."""

from collections.abc import Callable
from typing import Any

from headrace._core.building import TensorLike
from headrace._core.tensor import Operation
from headrace._ops import checks

__all__ = [
    "assert_equal", "assert_greater", "assert_greater_equal", "assert_less", "assert_less_equal", "assert_near",
    "assert_negative", "assert_non_negative", "assert_non_positive", "assert_none_equal", "assert_positive",
]  # fmt: skip

Check = Callable[..., Operation]


def _of_two(check: Check) -> Check:
    return lambda x, y, data=None, summarize=None, message=None, name=None: check(
        x, y, data=data, summarize=summarize, message=message, name=name
    )


def _of_one(check: Check) -> Check:
    return lambda x, data=None, summarize=None, message=None, name=None: check(x, message, summarize, name, data=data)


def assert_near(
    x: TensorLike,
    y: TensorLike,
    rtol: TensorLike = None,
    atol: TensorLike = None,
    data: Any = None,
    summarize: Any = None,
    message: Any = None,
    name: Any = None,
) -> Operation:
    return checks.assert_near(x, y, rtol, atol, message, summarize, name, data=data)


assert_equal = _of_two(checks.assert_equal)
assert_greater = _of_two(checks.assert_greater)
assert_greater_equal = _of_two(checks.assert_greater_equal)
assert_less = _of_two(checks.assert_less)
assert_less_equal = _of_two(checks.assert_less_equal)
assert_none_equal = _of_two(checks.assert_none_equal)
assert_negative = _of_one(checks.assert_negative)
assert_non_negative = _of_one(checks.assert_non_negative)
assert_non_positive = _of_one(checks.assert_non_positive)
assert_positive = _of_one(checks.assert_positive)
