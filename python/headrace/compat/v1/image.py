"""Operations on images. TensorFlow 1 resizes from the pixels' corners, not their centres."""

from typing import Any as _Any

from headrace._core import building as _building
from headrace._core import missing as _missing
from headrace._core.tensor import Tensor as _Tensor
from headrace._ops import images as _images
from headrace._ops.images import *


def resize_images(
    images: _Any,
    size: _Any,
    method: _Any = _images.ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> _Tensor:
    """Images that are known to have the size already keep their type."""
    x = _building.convert_to_tensor(images, name="images")
    if isinstance(size, list | tuple) and all(isinstance(n, int) for n in size) and x.shape[-3:-1] == size:
        return x
    return _images.sample(x, size, method, preserve_aspect_ratio, name, align_corners=align_corners)


def crop_and_resize(  # type: ignore[no-redef]
    image: _Any,
    boxes: _Any,
    box_ind: _Any = None,
    crop_size: _Any = None,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: str | None = None,
    box_indices: _Any = None,
) -> _Tensor:
    indices = _building.either("box_indices", box_indices, "box_ind", box_ind)
    return _images.crop_and_resize(image, boxes, indices, crop_size, method, extrapolation_value, name)


def _resize_by(method: str) -> _Any:
    def resize_batch(
        images: _Any, size: _Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
    ) -> _Tensor:
        return _images.sample(
            images, size, method, False, name, align_corners=align_corners, half_pixel_centers=half_pixel_centers
        )

    return resize_batch


resize = resize_images  # type: ignore[assignment]
resize_bicubic = _resize_by("bicubic")
resize_bilinear = _resize_by("bilinear")
resize_nearest_neighbor = _resize_by("nearest")
resize_image_with_crop_or_pad = _images.resize_with_crop_or_pad

__getattr__ = _missing.reporter(__name__)
