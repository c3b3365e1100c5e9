"""Records of what ran when, and on which thread or device."""

import contextlib
import os
from collections.abc import Iterator

import _headrace
from headrace._core import files


@contextlib.contextmanager
def record() -> Iterator[_headrace.Timeline]:
    timeline = _headrace.Timeline()
    outer = _headrace.set_timeline(timeline)
    try:
        yield timeline
    finally:
        _headrace.set_timeline(outer)


@contextlib.contextmanager
def trace(path: str | os.PathLike[str]) -> Iterator[None]:
    """Writes a timeline, which Perfetto opens, of the compiled code that any thread runs meanwhile."""
    with record() as timeline:
        try:
            yield
        finally:
            files.write_atomically(path, timeline.to_json().encode())
