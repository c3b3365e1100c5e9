"""Resizing, cropping and changing images, which are [height, width, channels] or batches of those."""

from typing import Any

import numpy as np

from headrace._core import dtypes
from headrace._core.building import TensorLike, apply, convert_to_tensor
from headrace._core.scopes import name_scope
from headrace._core.tensor import Tensor
from headrace._ops import arrays, elementwise, indexing, random, reductions

__all__ = [
    "ResizeMethod", "adjust_brightness", "adjust_contrast", "convert_image_dtype", "crop_and_resize", "flip_left_right",
    "flip_up_down", "non_max_suppression", "per_image_standardization", "random_brightness", "random_contrast",
    "random_crop", "random_flip_left_right", "random_flip_up_down", "resize", "resize_with_crop_or_pad",
]  # fmt: skip


class ResizeMethod:
    BILINEAR = "bilinear"
    NEAREST_NEIGHBOR = "nearest"
    BICUBIC = "bicubic"


# TensorFlow 1 numbers them.
_RESIZE_OPS = {
    key: op_type
    for number, (name, op_type) in enumerate(
        [("bilinear", "ResizeBilinear"), ("nearest", "ResizeNearestNeighbor"), ("bicubic", "ResizeBicubic")]
    )
    for key in (number, name)
}


def _to_images(value: TensorLike) -> Tensor:
    images = convert_to_tensor(value, name="images")
    if images.ndim not in (3, 4):
        raise ValueError(f"expected an image of rank 3 or a batch of rank 4, got {images}")
    return images


def sample(images: TensorLike, size: Any, method: Any, keeps_aspect: bool, name: str | None, **attrs: bool) -> Tensor:
    if method not in _RESIZE_OPS:
        raise ValueError(f"Headrace resizes by 'bilinear', 'nearest' or 'bicubic', not by {method!r}")
    with name_scope(name, "resize", [images, size]):
        x, wanted = _to_images(images), elementwise.cast(size, dtypes.int32)
        if keeps_aspect:
            own = elementwise.cast(arrays.shape(x)[-3:-1], dtypes.float32)
            scale = reductions.reduce_min(elementwise.cast(wanted, dtypes.float32) / own)
            wanted = elementwise.cast(elementwise.round(own * scale), dtypes.int32)
        resized = apply(_RESIZE_OPS[method], [x if x.ndim == 4 else x[None], wanted], **attrs)
        return resized if x.ndim == 4 else arrays.squeeze(resized, 0)


def resize(
    images: TensorLike,
    size: Any,
    method: Any = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    if antialias:
        raise NotImplementedError("Headrace does not resize with antialiasing")
    return sample(images, size, method, preserve_aspect_ratio, name, half_pixel_centers=True)


def crop_and_resize(
    image: TensorLike,
    boxes: TensorLike,
    box_indices: TensorLike,
    crop_size: Any,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: str | None = None,
) -> Tensor:
    inputs = [image, boxes, box_indices, crop_size]
    return apply("CropAndResize", inputs, name, method=method, extrapolation_value=float(extrapolation_value))


def non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = float("-inf"),
    name: str | None = None,
) -> Tensor:
    return apply("NonMaxSuppressionV3", [boxes, scores, max_output_size, iou_threshold, score_threshold], name)


def resize_with_crop_or_pad(image: TensorLike, target_height: Any, target_width: Any) -> Tensor:
    """Keeps the middle, or surrounds the image with zeros."""
    with name_scope(None, "resize_with_crop_or_pad", [image]):
        x = _to_images(image)
        sizes = arrays.shape(x)
        wanted = arrays.concat([sizes[:-3], [target_height, target_width], sizes[-1:]], 0)
        kept = elementwise.minimum(sizes, wanted)
        before = (wanted - kept) // 2
        return arrays.pad(
            indexing.slice(x, (sizes - kept) // 2, kept), arrays.stack([before, wanted - kept - before], 1)
        )


def random_crop(value: TensorLike, size: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    with name_scope(name, "random_crop", [value, size]) as scope:
        x, wanted = convert_to_tensor(value), elementwise.cast(size, dtypes.int32)
        draws = random.uniform(arrays.shape(wanted), 0, dtypes.int32.max, dtypes.int32, seed)
        return indexing.slice(x, draws % elementwise.maximum(arrays.shape(x) - wanted + 1, 1), wanted, scope)


def flip_left_right(image: TensorLike) -> Tensor:
    return arrays.reverse(_to_images(image), [-2])


def flip_up_down(image: TensorLike) -> Tensor:
    return arrays.reverse(_to_images(image), [-3])


def _flip_at_random(image: TensorLike, axis: int, seed: int | None) -> Tensor:
    with name_scope(None, "random_flip", [image]):
        x = _to_images(image)
        flips = random.uniform(arrays.concat([arrays.shape(x)[:-3], [1, 1, 1]], 0), seed=seed) < 0.5
        return arrays.where(flips, arrays.reverse(x, [axis]), x)


def random_flip_left_right(image: TensorLike, seed: int | None = None) -> Tensor:
    return _flip_at_random(image, -2, seed)


def random_flip_up_down(image: TensorLike, seed: int | None = None) -> Tensor:
    return _flip_at_random(image, -3, seed)


def _saturate(x: Tensor, target: dtypes.DType) -> Tensor:
    largest = float(x.dtype.max)
    low, high = np.clip([float(target.min), float(target.max)], -largest, largest).astype(x.dtype.as_numpy_dtype)
    # The nearest float to the largest integer may lie beyond it.
    return elementwise.clip_by_value(x, low, np.nextafter(high, low) if float(high) > target.max else high)


def convert_image_dtype(image: TensorLike, dtype: Any, saturate: bool = False, name: str | None = None) -> Tensor:
    """Floats run from 0 to 1, and integers from 0 to their maximum."""
    with name_scope(name, "convert_image", [image]):
        x, target = convert_to_tensor(image), dtypes.as_dtype(dtype)
        if x.dtype.is_floating and target.is_integer:
            x *= target.max + 0.5
            return elementwise.cast(_saturate(x, target) if saturate else x, target)
        if x.dtype.is_floating:
            return elementwise.cast(x, target)
        if target.is_floating:
            return elementwise.multiply(elementwise.cast(x, target), 1 / x.dtype.max)
        x = elementwise.maximum(x, 0) if saturate and target.is_unsigned else x
        if x.dtype.max > target.max:
            return elementwise.cast(x // ((x.dtype.max + 1) // (target.max + 1)), target)
        return elementwise.multiply(elementwise.cast(x, target), (target.max + 1) // (x.dtype.max + 1))


def _to_floats(x: Tensor) -> Tensor:
    return x if x.dtype.is_floating else convert_image_dtype(x, dtypes.float32)


def adjust_brightness(image: TensorLike, delta: TensorLike) -> Tensor:
    x = convert_to_tensor(image)
    floats = _to_floats(x)
    return convert_image_dtype(floats + elementwise.cast(delta, floats.dtype), x.dtype, saturate=True)


def adjust_contrast(images: TensorLike, contrast_factor: TensorLike) -> Tensor:
    x = convert_to_tensor(images)
    floats = _to_floats(x)
    mean = reductions.reduce_mean(floats, [-3, -2], keepdims=True)
    adjusted = (floats - mean) * elementwise.cast(contrast_factor, floats.dtype) + mean
    return convert_image_dtype(adjusted, x.dtype, saturate=True)


def random_brightness(image: TensorLike, max_delta: float, seed: int | None = None) -> Tensor:
    return adjust_brightness(image, random.uniform([], -max_delta, max_delta, seed=seed))


def random_contrast(image: TensorLike, lower: float, upper: float, seed: int | None = None) -> Tensor:
    return adjust_contrast(image, random.uniform([], lower, upper, seed=seed))


def per_image_standardization(image: TensorLike) -> Tensor:
    with name_scope(None, "per_image_standardization", [image]):
        x, axes = elementwise.cast(image, dtypes.float32), [-3, -2, -1]
        least = elementwise.rsqrt(elementwise.cast(reductions.reduce_prod(arrays.shape(x)[-3:]), dtypes.float32))
        deviation = elementwise.maximum(reductions.reduce_std(x, axes, keepdims=True), least)
        return (x - reductions.reduce_mean(x, axes, keepdims=True)) / deviation
