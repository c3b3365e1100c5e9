"""TensorFlow 1's own names, and its signatures where TensorFlow 2 changed them."""

from typing import Any

from headrace._core import building, dtypes
from headrace._core.building import TensorLike, apply, apply_op, convert_alike, either
from headrace._core.scopes import name_scope
from headrace._core.shapes import TensorShape
from headrace._core.tensor import Tensor
from headrace._ops import arrays, counting, elementwise, indexing, linalg, random, reductions

__all__ = [
    "arg_max", "arg_min", "argmax", "argmin", "boolean_mask", "confusion_matrix", "convert_to_tensor", "count_nonzero",
    "diag", "diag_part", "div", "div_no_nan", "floor_div", "gather", "gather_nd", "lin_space", "matrix_band_part",
    "matrix_diag", "matrix_diag_part", "matrix_set_diag", "matrix_transpose", "multinomial", "ones_like", "pad",
    "placeholder", "placeholder_with_default", "random_normal", "random_shuffle", "random_uniform", "reverse_sequence",
    "set_random_seed", "shape", "size", "sparse_to_dense", "to_double", "to_float", "to_int32", "to_int64", "trace",
    "transpose", "truncated_normal", "where", "where_v2", "zeros_like",
]  # fmt: skip


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Tensor:
    return apply("Placeholder", [], name, dtype=dtypes.as_dtype(dtype), shape=TensorShape(shape))


def placeholder_with_default(input: TensorLike, shape: Any, name: str | None = None) -> Tensor:
    node = apply_op("PlaceholderWithDefault", [input], name, shape=TensorShape(shape))
    node.inputs[0].shape.assert_is_compatible_with(shape)
    return node.outputs[0]


def div(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Rounds down for integers, as Python 2 did."""
    with name_scope(name, "div", [x, y]) as scope:
        x, y = convert_alike(x, y)
        return (elementwise.floordiv if x.dtype.is_integer else elementwise.realdiv)(x, y, scope)


def _conversion(dtype: dtypes.DType, default_name: str) -> elementwise.Unary:
    return lambda x, name=None: elementwise.cast(x, dtype, name or default_name)


to_double = _conversion(dtypes.float64, "ToDouble")
to_float = _conversion(dtypes.float32, "ToFloat")
to_int32 = _conversion(dtypes.int32, "ToInt32")
to_int64 = _conversion(dtypes.int64, "ToInt64")


def argmax(
    input: TensorLike, axis: Any = None, name: str | None = None, dimension: Any = None, output_type: Any = dtypes.int64
) -> Tensor:
    return reductions.argmax(input, either("axis", axis, "dimension", dimension), output_type, name)


def argmin(
    input: TensorLike, axis: Any = None, name: str | None = None, dimension: Any = None, output_type: Any = dtypes.int64
) -> Tensor:
    return reductions.argmin(input, either("axis", axis, "dimension", dimension), output_type, name)


def arg_max(input: TensorLike, dimension: Any, output_type: Any = dtypes.int64, name: str | None = None) -> Tensor:
    return reductions.argmax(input, dimension, output_type, name)


def arg_min(input: TensorLike, dimension: Any, output_type: Any = dtypes.int64, name: str | None = None) -> Tensor:
    return reductions.argmin(input, dimension, output_type, name)


def count_nonzero(
    input_tensor: TensorLike = None,
    axis: Any = None,
    keepdims: bool | None = None,
    dtype: Any = dtypes.int64,
    name: str | None = None,
    reduction_indices: Any = None,
    keep_dims: bool | None = None,
    input: TensorLike = None,
) -> Tensor:
    x = either("input", input, "input_tensor", input_tensor)
    axis = either("axis", axis, "reduction_indices", reduction_indices)
    return reductions.count_nonzero(x, axis, either("keepdims", keepdims, "keep_dims", keep_dims), dtype, name)


def confusion_matrix(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: TensorLike = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    weights: TensorLike = None,
) -> Tensor:
    return counting.confusion_matrix(labels, predictions, num_classes, weights, dtype, name)


def convert_to_tensor(
    value: Any, dtype: Any = None, name: str | None = None, preferred_dtype: Any = None, dtype_hint: Any = None
) -> Tensor:
    hint = either("dtype_hint", dtype_hint, "preferred_dtype", preferred_dtype)
    return building.convert_to_tensor(value, dtype, name, hint)


def reverse_sequence(
    input: TensorLike,
    seq_lengths: TensorLike,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Tensor:
    axes = either("seq_axis", seq_axis, "seq_dim", seq_dim), either("batch_axis", batch_axis, "batch_dim", batch_dim)
    return arrays.reverse_sequence(input, seq_lengths, *axes, name)


def shape(input: TensorLike, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    return arrays.shape(input, out_type, name)


def size(input: TensorLike, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    return arrays.size(input, out_type, name)


def zeros_like(tensor: TensorLike, dtype: Any = None, name: str | None = None, optimize: bool = True) -> Tensor:
    return arrays.zeros_like(tensor, dtype, name)


def ones_like(tensor: TensorLike, dtype: Any = None, name: str | None = None, optimize: bool = True) -> Tensor:
    return arrays.ones_like(tensor, dtype, name)


def transpose(a: TensorLike, perm: Any = None, name: str | None = "transpose", conjugate: bool = False) -> Tensor:
    return arrays.transpose(a, perm, conjugate, name)


def pad(
    tensor: TensorLike, paddings: Any, mode: str = "CONSTANT", name: str | None = None, constant_values: TensorLike = 0
) -> Tensor:
    return arrays.pad(tensor, paddings, mode, constant_values, name)


def where(condition: TensorLike, x: TensorLike = None, y: TensorLike = None, name: str | None = None) -> Tensor:
    """`x` and `y` have one shape, and a vector as the condition chooses their rows."""
    return arrays.where(condition, x, y, name) if x is None or y is None else apply("Select", [condition, x, y], name)


def gather(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: Any = None,
    name: str | None = None,
    axis: Any = None,
    batch_dims: int = 0,
) -> Tensor:
    return indexing.gather(params, indices, None, axis, batch_dims, name)


def gather_nd(params: TensorLike, indices: TensorLike, name: str | None = None, batch_dims: int = 0) -> Tensor:
    return indexing.gather_nd(params, indices, batch_dims, name)


def boolean_mask(tensor: TensorLike, mask: TensorLike, name: str | None = "boolean_mask", axis: Any = None) -> Tensor:
    return indexing.boolean_mask(tensor, mask, axis, name)


def sparse_to_dense(
    sparse_indices: TensorLike,
    output_shape: Any,
    sparse_values: TensorLike,
    default_value: TensorLike = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    inputs = [sparse_indices, output_shape, sparse_values, default_value]
    return apply("SparseToDense", inputs, name, validate_indices=validate_indices)


def multinomial(
    logits: TensorLike, num_samples: Any, seed: int | None = None, name: str | None = None, output_dtype: Any = None
) -> Tensor:
    return random.categorical(logits, num_samples, output_dtype, seed, name or "multinomial")


diag = linalg.tensor_diag
diag_part = linalg.tensor_diag_part
div_no_nan = elementwise.divide_no_nan
floor_div = elementwise.floordiv
lin_space = arrays.linspace
matrix_band_part = linalg.band_part
matrix_diag = linalg.diag
matrix_diag_part = linalg.diag_part
matrix_set_diag = linalg.set_diag
matrix_transpose = linalg.matrix_transpose
random_normal = random.normal
random_shuffle = random.shuffle
random_uniform = random.uniform
set_random_seed = random.set_seed
trace = linalg.trace
truncated_normal = random.truncated_normal
where_v2 = arrays.where
