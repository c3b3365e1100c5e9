"""Local files."""

import glob as _glob
import os as _os
import shutil as _shutil
from pathlib import Path as _Path
from typing import IO as _IO
from typing import Any as _Any

from headrace._core import missing as _missing
from headrace.errors import NotFoundError as _NotFoundError


def GFile(name: str, mode: str = "r") -> _IO[_Any]:
    try:
        return _Path(name).open(mode, encoding=None if "b" in mode else "utf-8")
    except FileNotFoundError as error:
        raise _NotFoundError(None, None, f"{name}: {error.strerror}") from None


def mkdir(path: str) -> None:
    _Path(path).mkdir(exist_ok=True)


def makedirs(path: str) -> None:
    _Path(path).mkdir(parents=True, exist_ok=True)


exists = _os.path.exists
glob = _glob.glob
isdir = _os.path.isdir
listdir = _os.listdir
remove = _os.remove
rmtree = _shutil.rmtree

__getattr__ = _missing.reporter(__name__)
