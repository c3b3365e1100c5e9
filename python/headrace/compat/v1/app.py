"""The entry point of a script that has flags."""

import sys as _sys
from collections.abc import Callable as _Callable
from collections.abc import Sequence as _Sequence
from typing import Any as _Any
from typing import NoReturn as _NoReturn

from headrace._core import missing as _missing
from headrace.compat.v1 import flags as flags


def run(main: _Callable[[list[str]], _Any] | None = None, argv: _Sequence[str] | None = None) -> _NoReturn:
    rest = flags.FLAGS(_sys.argv if argv is None else argv)
    if "--help" in rest:
        print(f"usage: {rest[0]} [flags]\n{flags.FLAGS}")
        _sys.exit(0)
    _sys.exit((main or _sys.modules["__main__"].main)(rest))


__getattr__ = _missing.reporter(__name__)
