"""A list of tensors that a loop can read and write by position."""

from __future__ import annotations

from typing import Any, ClassVar

from headrace._core import dtypes
from headrace._core.building import Results, TensorLike, apply_op, convert_to_tensor
from headrace._core.scopes import choose_graph, name_scope
from headrace._core.shapes import TensorShape
from headrace._core.tensor import Tensor, get_static_value
from headrace._ops import arrays, elementwise

__all__ = ["TensorArray"]

_LIST: Results = [(dtypes.variant, [])]


class TensorArray:
    """An update gives a new array and leaves this one as it is. All elements must have one shape."""

    # What `TensorArray(...)` makes while ops run eagerly.
    _eager_class: ClassVar[type[TensorArray]]

    def __new__(cls, dtype: Any = None, size: TensorLike = None, *args: Any, **kwargs: Any) -> TensorArray:
        return object.__new__(cls._eager_class if choose_graph([size]).is_eager else cls)

    def __init__(
        self,
        dtype: Any,
        size: TensorLike = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        *,
        infer_shape: bool = True,
        element_shape: Any = None,
        name: str | None = None,
    ) -> None:
        if size is None:
            raise ValueError("a TensorArray needs a size")
        self.dtype = dtypes.as_dtype(dtype)
        self.dynamic_size = bool(dynamic_size)
        self._infers_shape = infer_shape
        # Shared with the arrays that come from this one, so that a loop's writes tell its result.
        self._element_shape = [TensorShape(element_shape)]
        self._reserve(size, name)

    def _reserve(self, size: TensorLike, name: str | None) -> None:
        with name_scope(name, "TensorArrayV2", [size]) as scope:
            count = elementwise.cast(size, dtypes.int32)
            self._static_size = None if self.dynamic_size else get_static_value(count)
            self.flow = self._apply("TensorListReserve", [self._describe_element(), count], scope, _LIST, True)

    @property
    def element_shape(self) -> TensorShape:
        return self._element_shape[0]

    def _describe_element(self) -> Tensor:
        sizes = self.element_shape.sizes
        described = -1 if sizes is None else [-1 if size is None else size for size in sizes]
        return convert_to_tensor(described, dtypes.int32, "element_shape")

    def _apply(
        self, op_type: str, inputs: list[Any], name: str, results: Any, is_source: bool = False, **attrs: Any
    ) -> Tensor:
        shape_type = dtypes.int32 if is_source else None
        return apply_op(
            op_type, inputs, name, results, element_dtype=self.dtype, shape_type=shape_type, **attrs
        ).outputs[0]

    def _with_flow(self, flow: Tensor) -> TensorArray:
        array = object.__new__(TensorArray)
        vars(array).update(vars(self))
        array.flow = flow
        return array

    def _accept(self, value: TensorLike, leading_axes: int) -> Tensor:
        tensor = convert_to_tensor(value, self.dtype, "value")
        merged = self.element_shape.merge_with(tensor.shape.with_rank_at_least(leading_axes)[leading_axes:])
        if self._infers_shape:
            self._element_shape[0] = merged
        return tensor

    def identity(self) -> TensorArray:
        return self._with_flow(self.flow)

    def size(self, name: str | None = None) -> Tensor:
        if self._static_size is not None:
            return convert_to_tensor(self._static_size, name=name)
        return apply_op("TensorListLength", [self.flow], name, [(dtypes.int32, [])]).outputs[0]

    def read(self, index: TensorLike, name: str | None = None) -> Tensor:
        with name_scope(name, "TensorArrayV2Read", [self.flow, index]) as scope:
            inputs = [self.flow, elementwise.cast(index, dtypes.int32), self._describe_element()]
            return self._apply("TensorListGetItem", inputs, scope, [(self.dtype, self.element_shape)])

    def write(self, index: TensorLike, value: TensorLike, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArrayV2Write", [self.flow, index, value]) as scope:
            inputs = [self.flow, elementwise.cast(index, dtypes.int32), self._accept(value, 0)]
            grows = self.dynamic_size or None
            return self._with_flow(
                self._apply("TensorListSetItem", inputs, scope, _LIST, resize_if_index_out_of_bounds=grows)
            )

    def stack(self, name: str | None = None) -> Tensor:
        with name_scope(name, "TensorArrayV2Stack", [self.flow]) as scope:
            results = [(self.dtype, [self._static_size] + self.element_shape)]  # noqa: RUF005
            count = -1 if self._static_size is None else self._static_size
            return self._apply(
                "TensorListStack", [self.flow, self._describe_element()], scope, results, num_elements=count
            )

    def unstack(self, value: TensorLike, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArrayUnstack", [self.flow, value]) as scope:
            rows = self._accept(value, 1)
            array = self._with_flow(
                self._apply("TensorListFromTensor", [rows, self._describe_element()], scope, _LIST, True)
            )
            array._static_size = None if self.dynamic_size or not rows.shape else rows.shape.as_list()[0]
            return array

    def gather(self, indices: TensorLike, name: str | None = None) -> Tensor:
        with name_scope(name, "TensorArrayV2Gather", [self.flow, indices]) as scope:
            positions = elementwise.cast(indices, dtypes.int32)
            results = [(self.dtype, positions.shape.with_rank(1) + self.element_shape)]
            return self._apply("TensorListGather", [self.flow, positions, self._describe_element()], scope, results)

    def scatter(self, indices: TensorLike, value: TensorLike, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArrayScatter", [self.flow, value]) as scope:
            inputs = [self.flow, self._accept(value, 1), elementwise.cast(indices, dtypes.int32)]
            return self._with_flow(self._apply("TensorListScatterIntoExistingList", inputs, scope, _LIST))

    def concat(self, name: str | None = None) -> Tensor:
        with name_scope(name, "TensorArrayV2Concat", [stacked := self.stack()]) as scope:
            sizes = arrays.shape(stacked)
            return arrays.reshape(stacked, arrays.concat([[sizes[0] * sizes[1]], sizes[2:]], 0), scope)

    def close(self, name: str | None = None) -> Any:
        return apply_op("NoOp", [], name)
