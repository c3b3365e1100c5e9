"""TensorFlow 2's summaries, which go to the default writer as they are made."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import _headrace
from headrace._core import summary_step
from headrace._core.building import TensorLike
from headrace._core.callbacks import py_func
from headrace._core.scopes import get_default_graph
from headrace._saving.checkpoints import PathLike
from headrace._saving.events import FileWriter

__all__ = ["SummaryWriter", "create_file_writer", "flush", "histogram", "image", "scalar"]


class _Default(threading.local):
    writer: "SummaryWriter | None" = None
    step: Any = None


_default = _Default()


class SummaryWriter:
    def __init__(self, file: FileWriter) -> None:
        self._file = file

    def set_as_default(self, step: Any = None) -> None:
        _default.writer, _default.step = self, _default.step if step is None else step

    @contextlib.contextmanager
    def as_default(self, step: Any = None) -> Iterator["SummaryWriter"]:
        before = _default.writer, _default.step
        self.set_as_default(step)
        try:
            yield self
        finally:
            _default.writer, _default.step = before

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()


def create_file_writer(
    logdir: PathLike,
    max_queue: int | None = None,
    flush_millis: int | None = None,
    filename_suffix: str | None = None,
    name: str | None = None,
) -> SummaryWriter:
    return SummaryWriter(FileWriter(logdir, filename_suffix=".v2" if filename_suffix is None else filename_suffix))


def flush(writer: SummaryWriter | None = None, name: str | None = None) -> None:
    if writer := writer or _default.writer:
        writer.flush()


def _write(name: str, data: TensorLike, step: Any, encode: Callable[[str, Any], bytes]) -> bool:
    """Whether there is a writer. A `tf.function` keeps the one that it was traced with."""
    writer, step = _default.writer, _default.step if step is None else step
    if writer is None:
        return False
    if step is None:
        raise ValueError(f"summary '{name}' needs a step; give one here or to the writer's as_default")
    tag = get_default_graph()._scopes.name + name
    py_func(
        lambda value, number: writer._file.add_summary(encode(tag, value), number), [data, step], [], name="summary"
    )
    return True


def scalar(name: str, data: TensorLike, step: Any = None) -> bool:
    return _write(name, data, step, summary_step.encode_scalar)


def histogram(name: str, data: TensorLike, step: Any = None) -> bool:
    return _write(name, data, step, _headrace.encode_histogram)


def image(name: str, data: TensorLike, step: Any = None, max_outputs: int = 3) -> bool:
    """`data` is [batch, height, width, 1, 3 or 4], of bytes or of floats from 0 to 1."""

    def encode(tag: str, images: Any) -> bytes:
        pixels = images if images.dtype == np.uint8 else np.clip(images * 255.5, 0, 255).astype(np.uint8)
        return summary_step.encode_images(tag, pixels, max_outputs)

    return _write(name, data, step, encode)
