"""Summaries are strings, so a step computes only their operands, and they are encoded after it."""

import struct
import zlib
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import _headrace
from headrace._core import messages
from headrace._core.tensor import Operation, Tensor
from headrace.errors import InvalidArgumentError

# PNG's number for each count of channels.
_COLOR_TYPES = {1: 0, 3: 2, 4: 6}
_RED = np.array([255, 0, 0, 255], np.uint8)


def encode_scalar(tag: str, value: Any) -> bytes:
    if np.ndim(value) != 0:
        raise ValueError(f"expected a scalar, got shape {value.shape}")
    return _headrace.encode_scalar(tag, float(value))


def _to_pixels(image: NDArray[Any]) -> NDArray[Any]:
    """The largest value becomes 255. If any is negative, zero becomes 128. A pixel that is not finite is red."""
    if image.dtype == np.uint8:
        return image
    image = image.astype(np.float32)
    is_finite = np.isfinite(image).all(-1, keepdims=True)
    image = np.where(is_finite, image, np.float32(0))
    span, offset = (127, 128) if image.min() < 0 else (255, 0)
    largest = np.abs(image).max()
    scaled = image * (0 if largest < 1e-6 else span / largest) + offset
    return np.where(is_finite, scaled.astype(np.uint8), _RED[: image.shape[-1]])


def _encode_png(pixels: NDArray[Any]) -> bytes:
    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8, _COLOR_TYPES[channels], 0, 0, 0)
    # Each row starts with the number of its filter, which is none.
    rows = np.pad(pixels.reshape(height, -1), [(0, 0), (1, 0)])
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows.tobytes()), b"IEND")
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def encode_images(tag: str, images: Any, limit: int) -> bytes:
    if np.ndim(images) != 4 or images.shape[3] not in _COLOR_TYPES or 0 in images.shape[1:]:
        raise ValueError(f"expected a batch of images with 1, 3 or 4 channels, got shape {np.shape(images)}")
    height, width, channels = images.shape[1:]
    summary = messages.message_class("Summary")()
    for position, image in enumerate(images[:limit]):
        png = _encode_png(_to_pixels(image))
        summary.value.add(
            tag=f"{tag}/image" + (f"/{position}" if limit > 1 else ""),
            image={"height": height, "width": width, "colorspace": channels, "encoded_image_string": png},
        )
    return bytes(summary.SerializeToString())


_ENCODERS: dict[str, Callable[[Operation, str, Any], bytes]] = {
    "ScalarSummary": lambda _, tag, value: encode_scalar(tag, value),
    "HistogramSummary": lambda _, tag, values: _headrace.encode_histogram(tag, values),
    "ImageSummary": lambda node, tag, images: encode_images(tag, images, node._attributes().get("max_images", 3)),
}


def is_summary(node: Operation) -> bool:
    return node.type in _ENCODERS or node.type == "MergeSummary"


class SummaryStep:
    """Takes the place of a native step whose fetches include summaries. `plan` must then fetch `operands`."""

    plan: Any

    def __init__(self, fetches: Sequence[Tensor], targets: Sequence[Operation], fed: Collection[Tensor]) -> None:
        self._fetches = fetches
        # Each summary comes after those that it merges.
        self._summaries: dict[Operation, Sequence[Tensor]] = {}
        operands: dict[Tensor | Operation, None] = {}

        def visit(element: Tensor | Operation) -> None:
            node = element if isinstance(element, Operation) else element.op
            if element in fed or not is_summary(node):
                operands[element] = None
            elif node not in self._summaries:
                sources: list[Tensor | Operation] = [*node.inputs, *node.control_inputs]
                for operand in sources:
                    visit(operand)
                self._summaries[node] = node.inputs

        roots: list[Tensor | Operation] = [*fetches, *targets]
        for element in roots:
            visit(element)
        self.operands = list(operands)

    def run(self, values: Any, timeout_ms: int, callback: Any) -> list[Any]:
        results = [*self.plan.step.run(values, timeout_ms, callback), *self.plan.extras]
        known = {operand: results[at] for operand, at in zip(self.operands, self.plan.positions, strict=True)}
        for node, inputs in self._summaries.items():
            known[node.outputs[0]] = _encode(node, [known[tensor] for tensor in inputs])
        return [known[tensor] for tensor in self._fetches]


def _encode(node: Operation, arguments: list[Any]) -> bytes:
    try:
        if node.type == "MergeSummary":
            # A message's repeated field continues in the next message.
            return b"".join(arguments)
        tag, value = arguments
        if not isinstance(tag, bytes):
            raise ValueError("expected a single tag")
        return _ENCODERS[node.type](node, tag.decode(), value)
    except ValueError as error:
        raise InvalidArgumentError(None, node, f"node '{node.name}' ({node.type}): {error}") from None
