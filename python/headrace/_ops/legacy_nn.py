"""The functions of `tf.nn` that TensorFlow 2 changed or dropped."""

from typing import Any

import numpy as np

from headrace._core.building import TensorLike, add_node, either
from headrace._core.scopes import name_scope
from headrace._core.tensor import Tensor
from headrace._ops import arrays, linalg, nn

__all__ = [
    "avg_pool", "avg_pool2d", "conv1d", "conv2d", "conv2d_transpose", "conv3d", "crelu", "depth_to_space",
    "depthwise_conv2d", "dropout", "embedding_lookup", "fused_batch_norm", "in_top_k", "max_pool", "moments",
    "separable_conv2d", "softmax_cross_entropy_with_logits", "softmax_cross_entropy_with_logits_v2", "space_to_depth",
    "weighted_cross_entropy_with_logits", "xw_plus_b",
]  # fmt: skip


def conv2d(
    input: TensorLike,
    filter: TensorLike = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
    filters: TensorLike = None,
) -> Tensor:
    return nn.conv2d(
        input, either("filters", filters, "filter", filter), strides, padding, data_format, dilations, name
    )


def conv1d(
    value: TensorLike = None,
    filters: TensorLike = None,
    stride: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool | None = None,
    data_format: str | None = None,
    name: str | None = None,
    input: TensorLike = None,
    dilations: Any = None,
) -> Tensor:
    return nn.conv1d(either("input", input, "value", value), filters, stride, padding, data_format, dilations, name)


def conv3d(
    input: TensorLike,
    filter: TensorLike = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str = "NDHWC",
    dilations: Any = None,
    name: str | None = None,
    filters: TensorLike = None,
) -> Tensor:
    kernel = either("filters", filters, "filter", filter)
    return nn.conv3d(input, kernel, strides, padding, data_format, dilations, name)


def conv2d_transpose(
    value: TensorLike = None,
    filter: TensorLike = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: str = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
    filters: TensorLike = None,
    dilations: Any = None,
) -> Tensor:
    x, kernel = either("input", input, "value", value), either("filters", filters, "filter", filter)
    return nn.conv2d_transpose(x, kernel, output_shape, strides, padding, data_format, dilations, name)


def depthwise_conv2d(
    input: TensorLike,
    filter: TensorLike,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    dilations = either("dilations", dilations, "rate", rate)
    return nn.depthwise_conv2d(input, filter, strides, padding, data_format, dilations, name)


def separable_conv2d(
    input: TensorLike,
    depthwise_filter: TensorLike,
    pointwise_filter: TensorLike,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    spacing = either("dilations", dilations, "rate", rate)
    return nn.separable_conv2d(input, depthwise_filter, pointwise_filter, strides, padding, data_format, spacing, name)


def max_pool(
    value: TensorLike = None,
    ksize: Any = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    return nn.max_pool(either("input", input, "value", value), ksize, strides, padding, data_format, name)


def avg_pool(
    value: TensorLike = None,
    ksize: Any = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    return nn.avg_pool(either("input", input, "value", value), ksize, strides, padding, data_format, name)


avg_pool2d = avg_pool


def depth_to_space(input: TensorLike, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    return nn.depth_to_space(input, block_size, data_format, name)


def space_to_depth(input: TensorLike, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    return nn.space_to_depth(input, block_size, data_format, name)


def crelu(features: TensorLike, name: str | None = None, axis: int = -1) -> Tensor:
    return nn.crelu(features, axis, name)


def dropout(
    x: TensorLike,
    keep_prob: Any = None,
    noise_shape: Any = None,
    seed: int | None = None,
    name: str | None = None,
    rate: Any = None,
) -> Tensor:
    if either("rate", rate, "keep_prob", keep_prob) is None:
        raise ValueError("dropout needs a rate or a keep_prob")
    return nn.dropout(x, 1 - keep_prob if rate is None else rate, noise_shape, seed, name)


def moments(
    x: TensorLike,
    axes: Any,
    shift: Any = None,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    return nn.moments(x, axes, shift, bool(either("keepdims", keepdims, "keep_dims", keep_dims)), name)


def fused_batch_norm(
    x: TensorLike,
    scale: TensorLike,
    offset: TensorLike,
    mean: TensorLike = None,
    variance: TensorLike = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
    exponential_avg_factor: float = 1.0,
) -> tuple[Tensor, ...]:
    """The result, the mean and the variance. In training, those two are moved towards the batch's by the factor."""
    if (mean is None or variance is None) and (not is_training or exponential_avg_factor != 1):
        raise ValueError("give a mean and a variance, unless is_training is true and exponential_avg_factor is 1")
    inputs = [x, scale, offset, *(np.zeros(0, np.float32) if given is None else given for given in (mean, variance))]
    attrs = {
        "epsilon": float(epsilon),
        "data_format": data_format,
        "is_training": is_training,
        "exponential_avg_factor": float(exponential_avg_factor),
    }
    return tuple(add_node("FusedBatchNormV3", inputs, attrs, name).outputs[:3])


def xw_plus_b(x: TensorLike, weights: TensorLike, biases: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "xw_plus_b", [x, weights, biases]) as scope:
        return nn.bias_add(linalg.matmul(x, weights), biases, name=scope)


def in_top_k(predictions: TensorLike, targets: TensorLike, k: Any, name: str | None = None) -> Tensor:
    return nn.in_top_k(targets, predictions, k, name)


def embedding_lookup(
    params: Any,
    ids: TensorLike,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: Any = None,
) -> Tensor:
    return nn.embedding_lookup(params, ids, max_norm, name)


def softmax_cross_entropy_with_logits_v2(
    labels: TensorLike, logits: TensorLike, axis: int | None = None, name: str | None = None, dim: int | None = None
) -> Tensor:
    axis = either("axis", axis, "dim", dim)
    return nn.softmax_cross_entropy_with_logits(labels, logits, -1 if axis is None else axis, name)


def softmax_cross_entropy_with_logits(
    *, labels: TensorLike, logits: TensorLike, dim: int | None = None, name: str | None = None, axis: int | None = None
) -> Tensor:
    """No gradient flows into the labels."""
    with name_scope(name, "softmax_cross_entropy_with_logits_sg", [logits, labels]) as scope:
        return softmax_cross_entropy_with_logits_v2(arrays.stop_gradient(labels), logits, axis, scope, dim)


def weighted_cross_entropy_with_logits(
    labels: TensorLike = None,
    logits: TensorLike = None,
    pos_weight: TensorLike = None,
    name: str | None = None,
    targets: TensorLike = None,
) -> Tensor:
    return nn.weighted_cross_entropy_with_logits(either("labels", labels, "targets", targets), logits, pos_weight, name)
