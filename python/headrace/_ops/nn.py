"""Activations, convolutions, pools, normalizations and cross-entropies."""

from typing import Any

from headrace._core import dtypes
from headrace._core.building import TensorLike, apply, convert_alike, convert_to_tensor, either
from headrace._core.scopes import name_scope
from headrace._core.tensor import Operand, Tensor
from headrace._ops import arrays, elementwise, indexing, random, reductions

__all__ = [
    "atrous_conv2d", "avg_pool", "avg_pool1d", "avg_pool2d", "avg_pool3d", "batch_normalization", "bias_add", "conv1d",
    "conv2d", "conv2d_transpose", "conv3d", "crelu", "depth_to_space", "depthwise_conv2d", "dropout", "elu",
    "embedding_lookup", "gelu", "in_top_k", "l2_loss", "leaky_relu", "local_response_normalization", "log_softmax",
    "lrn", "max_pool", "max_pool1d", "max_pool2d", "max_pool3d", "moments", "relu", "relu6", "selu", "separable_conv2d",
    "sigmoid_cross_entropy_with_logits", "silu", "softmax", "softmax_cross_entropy_with_logits", "softplus", "softsign",
    "space_to_depth", "sparse_softmax_cross_entropy_with_logits", "swish", "weighted_cross_entropy_with_logits",
]  # fmt: skip


def relu(features: TensorLike, name: str | None = None) -> Tensor:
    return apply("Relu", [features], name)


def relu6(features: TensorLike, name: str | None = None) -> Tensor:
    return apply("Relu6", [features], name)


def crelu(features: TensorLike, axis: int = -1, name: str | None = None) -> Tensor:
    with name_scope(name, "CRelu", [features]) as scope:
        return relu(arrays.concat([features, elementwise.negative(features)], axis), scope)


def elu(features: TensorLike, name: str | None = None) -> Tensor:
    return apply("Elu", [features], name)


def selu(features: TensorLike, name: str | None = None) -> Tensor:
    return apply("Selu", [features], name)


def softplus(features: TensorLike, name: str | None = None) -> Tensor:
    return apply("Softplus", [features], name)


def softsign(features: TensorLike, name: str | None = None) -> Tensor:
    return apply("Softsign", [features], name)


def leaky_relu(features: TensorLike, alpha: Any = 0.2, name: str | None = None) -> Tensor:
    x = convert_to_tensor(features, name="features")
    x = elementwise.cast(x, dtypes.float32) if x.dtype.is_integer else x
    if isinstance(alpha, Operand):
        return arrays.where(x > 0, x, alpha * x, name or "LeakyRelu")
    return apply("LeakyRelu", [x], name, alpha=float(alpha))


def silu(features: TensorLike, beta: TensorLike = 1.0, name: str | None = None) -> Tensor:
    with name_scope(name, "silu", [features]) as scope:
        x = convert_to_tensor(features, name="features")
        is_plain = isinstance(beta, int | float) and beta == 1
        return elementwise.multiply(x, elementwise.sigmoid(x if is_plain else x * beta), scope)


swish = silu


def gelu(features: TensorLike, approximate: bool = False, name: str | None = None) -> Tensor:
    with name_scope(name, "Gelu", [features]):
        x = convert_to_tensor(features, name="features")
        if approximate:
            return 0.5 * x * (1 + elementwise.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))
        return 0.5 * x * (1 + elementwise.erf(x * 0.5**0.5))


def _move_axis(x: Tensor, source: int, destination: int) -> Tensor:
    if all(axis in (-1, (x.ndim or 0) - 1) for axis in (source, destination)):
        return x
    order = [*range(len(x.shape))]
    if not all(-len(order) <= axis < len(order) for axis in (source, destination)):
        raise ValueError(f"a tensor of shape {x.shape} has no axis {source if destination == -1 else destination}")
    order.insert(destination % len(order), order.pop(source))
    return arrays.transpose(x, order)


def _normalize_along(op_type: str, logits: TensorLike, axis: int | None, name: str | None) -> Tensor:
    axis = -1 if axis is None else axis
    with name_scope(name, op_type, [logits]) as scope:
        x = convert_to_tensor(logits, name="logits")
        rows = _move_axis(x, axis, -1)
        if rows is x:
            return apply(op_type, [x], scope)
        return arrays.identity(_move_axis(apply(op_type, [rows]), -1, axis), scope)


def softmax(logits: TensorLike, axis: int | None = None, name: str | None = None, dim: int | None = None) -> Tensor:
    return _normalize_along("Softmax", logits, either("axis", axis, "dim", dim), name)


def log_softmax(logits: TensorLike, axis: int | None = None, name: str | None = None, dim: int | None = None) -> Tensor:
    return _normalize_along("LogSoftmax", logits, either("axis", axis, "dim", dim), name)


def bias_add(value: TensorLike, bias: TensorLike, data_format: str | None = None, name: str | None = None) -> Tensor:
    return apply("BiasAdd", [value, bias], name, data_format="NCHW" if (data_format or "").startswith("NC") else "NHWC")


def dropout(
    x: TensorLike, rate: TensorLike, noise_shape: Any = None, seed: int | None = None, name: str | None = None
) -> Tensor:
    if isinstance(rate, int | float) and not 0 <= rate < 1:
        raise ValueError(f"the rate of dropout must be in [0, 1), but is {rate}")
    with name_scope(name, "dropout", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        if isinstance(rate, int | float) and rate == 0:
            return x  # type: ignore[no-any-return]
        rate = convert_to_tensor(rate, x.dtype, "rate")
        rate.shape.assert_is_compatible_with([])
        sizes = arrays.shape(x)
        if isinstance(noise_shape, list | tuple):
            noise_shape = [sizes[axis] if size is None else size for axis, size in enumerate(noise_shape)]
        is_kept = random.uniform(sizes if noise_shape is None else noise_shape, dtype=x.dtype, seed=seed) >= rate
        result = arrays.where(is_kept, x * (1 / (1 - rate)), 0, scope)
        result.set_shape(x.shape)
        return result


# Windows


def _per_axis(value: Any, data_format: str, role: str) -> list[int]:
    """One number for each axis, from one for all spatial axes or one for each of those."""
    spatial = len(data_format) - 2
    numbers = [int(n) for n in value] if hasattr(value, "__len__") else [1 if value is None else int(value)]
    if len(numbers) == spatial + 2:
        return numbers
    if len(numbers) not in (1, spatial):
        raise ValueError(f"expected 1, {spatial} or {spatial + 2} numbers for {role}, got {value}")
    numbers *= spatial // len(numbers)
    return [1, 1, *numbers] if data_format.startswith("NC") else [1, *numbers, 1]


def _window(data_format: str, padding: Any, **sizes: Any) -> dict[str, Any]:
    attrs = {role: _per_axis(value, data_format, role) for role, value in sizes.items()}
    if isinstance(padding, str):
        return {**attrs, "data_format": data_format, "padding": padding.upper()}
    explicit = [size for pair in padding for size in pair]
    return {**attrs, "data_format": data_format, "padding": "EXPLICIT", "explicit_paddings": explicit}


def conv2d(
    input: TensorLike,
    filters: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    attrs = _window(data_format or "NHWC", padding, strides=strides, dilations=dilations)
    return apply("Conv2D", [input, filters], name, **attrs)


def conv3d(
    input: TensorLike,
    filters: TensorLike,
    strides: Any,
    padding: str,
    data_format: str = "NDHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    return apply(
        "Conv3D", [input, filters], name, **_window(data_format, padding, strides=strides, dilations=dilations)
    )


def conv1d(
    input: TensorLike,
    filters: TensorLike,
    stride: Any,
    padding: str,
    data_format: str | None = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    layout, axis = ("NCHW", 2) if (data_format or "").startswith("NC") else ("NHWC", 1)
    stride, dilation = (_per_axis(value, layout.replace("H", ""), "conv1d")[axis] for value in (stride, dilations))
    with name_scope(name, "conv1d", [input, filters]) as scope:
        x, kernel = convert_alike(input, filters)
        rows, kernel = arrays.expand_dims(x, axis), arrays.expand_dims(kernel, 0)
        return arrays.squeeze(conv2d(rows, kernel, [1, stride], padding, layout, [1, dilation]), axis, scope)


def depthwise_conv2d(
    input: TensorLike,
    filter: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    attrs = _window(data_format or "NHWC", padding, strides=strides, dilations=dilations)
    return apply("DepthwiseConv2dNative", [input, filter], name or "depthwise", **attrs)


def atrous_conv2d(value: TensorLike, filters: TensorLike, rate: int, padding: str, name: str | None = None) -> Tensor:
    return conv2d(value, filters, 1, padding, dilations=rate, name=name)


def separable_conv2d(
    input: TensorLike,
    depthwise_filter: TensorLike,
    pointwise_filter: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "separable_conv2d", [input, depthwise_filter, pointwise_filter]) as scope:
        spread = depthwise_conv2d(input, depthwise_filter, strides, padding, data_format, dilations)
        return conv2d(spread, pointwise_filter, 1, "VALID", data_format, name=scope)


def conv2d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    attrs = _window(data_format, padding, strides=strides, dilations=dilations)
    return apply("Conv2DBackpropInput", [output_shape, filters, input], name or "conv2d_transpose", **attrs)


def _pool(
    op_type: str, x: TensorLike, ksize: Any, strides: Any, padding: Any, layout: str | None, name: str | None
) -> Tensor:
    with name_scope(name, op_type, [x]) as scope:
        x = convert_to_tensor(x, name="input")
        layout = layout or {3: "NWC", 5: "NDHWC"}.get(x.ndim, "NHWC")
        attrs = _window(layout, padding, ksize=ksize, strides=strides)
        if len(layout) > 3:
            return apply(op_type + "3D" * (len(layout) == 5), [x], scope, **attrs)
        axis = layout.index("W")
        ksize, strides = ([1, attrs[role][axis]] for role in ("ksize", "strides"))
        pooled = _pool(op_type, arrays.expand_dims(x, axis), ksize, strides, padding, layout.replace("W", "HW"), None)
        return arrays.squeeze(pooled, axis, scope)


def max_pool(
    input: TensorLike, ksize: Any, strides: Any, padding: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    return _pool("MaxPool", input, ksize, strides, padding, data_format, name)


def avg_pool(
    input: TensorLike, ksize: Any, strides: Any, padding: str, data_format: str | None = None, name: str | None = None
) -> Tensor:
    return _pool("AvgPool", input, ksize, strides, padding, data_format, name)


max_pool1d = max_pool2d = max_pool3d = max_pool
avg_pool1d = avg_pool2d = avg_pool3d = avg_pool


def depth_to_space(input: TensorLike, block_size: int, data_format: str = "NHWC", name: str | None = None) -> Tensor:
    return apply("DepthToSpace", [input], name, block_size=block_size, data_format=data_format)


def space_to_depth(input: TensorLike, block_size: int, data_format: str = "NHWC", name: str | None = None) -> Tensor:
    return apply("SpaceToDepth", [input], name, block_size=block_size, data_format=data_format)


# Normalization


def moments(
    x: TensorLike, axes: Any, shift: Any = None, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The mean and the variance."""
    with name_scope(name, "moments", [x]):
        x = convert_to_tensor(x)
        if x.dtype is dtypes.float16:
            # The squares may overflow where their mean does not.
            mean, variance = moments(elementwise.cast(x, dtypes.float32), axes, keepdims=keepdims)
            return elementwise.cast(mean, x.dtype), elementwise.cast(variance, x.dtype)
        mean = reductions.reduce_mean(x, axes, keepdims=True, name="mean")
        squares = elementwise.squared_difference(x, arrays.stop_gradient(mean))
        variance = reductions.reduce_mean(squares, axes, keepdims, name="variance")
        return mean if keepdims else arrays.squeeze(mean, axes), variance


def batch_normalization(
    x: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    offset: TensorLike,
    scale: TensorLike,
    variance_epsilon: Any,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "batchnorm", [x, mean, variance]):
        x, mean, variance = convert_alike(x, mean, variance)
        factor = elementwise.rsqrt(variance + variance_epsilon)
        factor = factor if scale is None else factor * scale
        shift = -mean * factor if offset is None else offset - mean * factor
        return elementwise.add(x * elementwise.cast(factor, x.dtype), elementwise.cast(shift, x.dtype))


def local_response_normalization(
    input: TensorLike,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
    name: str | None = None,
) -> Tensor:
    return apply(
        "LRN", [input], name, depth_radius=depth_radius, bias=float(bias), alpha=float(alpha), beta=float(beta)
    )


lrn = local_response_normalization


# Classification


def l2_loss(t: TensorLike, name: str | None = None) -> Tensor:
    return apply("L2Loss", [t], name)


def _as_rows(x: Tensor) -> Tensor:
    return x if x.ndim == 2 else arrays.reshape(x, [-1, arrays.shape(x)[-1]])


def softmax_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, axis: int = -1, name: str | None = None
) -> Tensor:
    with name_scope(name, "softmax_cross_entropy_with_logits", [logits, labels]) as scope:
        scores = _move_axis(convert_to_tensor(logits, name="logits"), axis, -1)
        targets = _move_axis(elementwise.cast(labels, scores.dtype), axis, -1)
        loss = apply("SoftmaxCrossEntropyWithLogits", [_as_rows(scores), _as_rows(targets)])
        return arrays.reshape(loss, arrays.shape(scores)[:-1], scope)


def sparse_softmax_cross_entropy_with_logits(labels: TensorLike, logits: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "SparseSoftmaxCrossEntropyWithLogits", [logits, labels]) as scope:
        scores, classes = convert_to_tensor(logits, name="logits"), convert_to_tensor(labels, name="labels")
        if not classes.shape.is_compatible_with(scores.shape[:-1]):
            raise ValueError(
                f"logits of shape {scores.shape} need labels of shape {scores.shape[:-1]}, not {classes.shape}"
            )
        loss = apply("SparseSoftmaxCrossEntropyWithLogits", [_as_rows(scores), arrays.reshape(classes, [-1])])
        return arrays.reshape(loss, arrays.shape(classes), scope)


def sigmoid_cross_entropy_with_logits(labels: TensorLike, logits: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        logits, labels = convert_alike(logits, labels)
        labels.shape.assert_is_compatible_with(logits.shape)
        # Selects, unlike relu and abs, give the right gradient at zero.
        is_positive = logits >= 0
        tail = elementwise.log1p(elementwise.exp(arrays.where(is_positive, -logits, logits)))
        return elementwise.add(arrays.where(is_positive, logits, 0) - logits * labels, tail, scope)


def weighted_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, pos_weight: TensorLike, name: str | None = None
) -> Tensor:
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        logits, labels, pos_weight = convert_alike(logits, labels, pos_weight)
        labels.shape.assert_is_compatible_with(logits.shape)
        return elementwise.add((1 - labels) * logits, (1 + (pos_weight - 1) * labels) * softplus(-logits), scope)


def in_top_k(targets: TensorLike, predictions: TensorLike, k: Any, name: str | None = None) -> Tensor:
    return apply("InTopKV2", [predictions, targets, k], name)


def embedding_lookup(params: Any, ids: TensorLike, max_norm: Any = None, name: str | None = None) -> Tensor:
    if isinstance(params, list | tuple):
        if len(params) != 1:
            raise ValueError(f"the embeddings must be one table, but are in {len(params)} parts")
        params = params[0]
    with name_scope(name, "embedding_lookup", [params, ids]) as scope:
        ids = convert_to_tensor(ids, name="ids")
        rows = indexing.gather(params, ids, name=scope if max_norm is None else None)
        if max_norm is None:
            return rows
        squares = reductions.reduce_sum(rows * rows, [*range(len(ids.shape), len(rows.shape))], keepdims=True)
        return elementwise.multiply(
            rows * max_norm, elementwise.rsqrt(elementwise.maximum(squares, max_norm**2)), scope
        )
