"""Directions to AutoGraph."""

from typing import Any as _Any

from headrace._autograph.conversion import do_not_convert as do_not_convert
from headrace._core import missing as _missing


def __getattr__(name: str) -> _Any:
    if name != "set_loop_options":
        raise AttributeError(_missing.describe(__name__, name))
    # The rewriter knows this function by its identity.
    from headrace._autograph.rewriting import set_loop_options

    return set_loop_options
