"""Tensors that hold their values."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace._core import behavior
from headrace._core.dtypes import DType
from headrace._core.shapes import TensorShape
from headrace._core.tensor import Operand, Tensor
from headrace._ops import elementwise


class HasValue(Operand):
    """How eager tensors and variables act as Python's and NumPy's values. A subclass defines `_get_array`."""

    __slots__ = ()
    _is_eager = True

    def _get_array(self) -> NDArray[Any]:
        """It is shared, so nothing may change it."""
        raise NotImplementedError

    def numpy(self) -> Any:
        return self._get_array().copy()[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        view = self._get_array().view()
        view.flags.writeable = False
        return np.array(view, dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self._get_array().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._get_array().__dlpack_device__()

    def _get_item(self) -> Any:
        array = self._get_array()
        if array.size != 1:
            raise TypeError(f"only a tensor of one element can be a Python number, not one of shape {array.shape}")
        return array.item()

    def __bool__(self) -> bool:
        return bool(self._get_array())

    def __int__(self) -> int:
        return int(self._get_item())

    def __float__(self) -> float:
        return float(self._get_item())

    def __index__(self) -> int:
        return self._get_array().__index__()

    def __format__(self, spec: str) -> str:
        return format(self._get_array()[()], spec)

    def __eq__(self, other: object) -> Any:
        return elementwise.compare(self, other, True) if behavior.tensor_equality else NotImplemented

    def __ne__(self, other: object) -> Any:
        return elementwise.compare(self, other, False) if behavior.tensor_equality else NotImplemented

    def __hash__(self) -> int:
        if behavior.tensor_equality:
            raise TypeError("an eager tensor or variable is unhashable; use its ref() as the key")
        return id(self)

    def _show(self, is_repr: bool) -> str:
        value = self._get_array()[()]
        text = repr(value) if is_repr and not isinstance(value, np.generic) else str(value)
        return "\n" + text if "\n" in text else text


class EagerTensor(HasValue, Tensor):
    """It has no `op`, `graph` or `name`. Its memory is the host's."""

    __slots__ = ("_array",)

    def __init__(self, array: NDArray[Any], dtype: DType) -> None:
        self._array = array
        self.dtype = dtype

    def _get_array(self) -> NDArray[Any]:
        return self._array

    def _as_reference(self) -> Tensor:
        raise TypeError(f"expected a variable, got {self!r:.200}")

    def _static_value(self) -> NDArray[Any]:
        return np.asarray(self)

    @property
    def device(self) -> str:
        return "/job:localhost/replica:0/task:0/device:CPU:0"

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self._array.shape)

    @property
    def ndim(self) -> int:
        return self._array.ndim

    def set_shape(self, shape: Any) -> None:
        self.shape.assert_is_compatible_with(shape)

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        raise NotImplementedError("an eager tensor needs no session; use its numpy()")

    def __len__(self) -> int:
        if not self._array.ndim:
            raise TypeError("a scalar tensor has no length")
        return len(self._array)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return EagerTensor, (self._array, self.dtype)

    def __str__(self) -> str:
        return f"tf.Tensor({self._show(False)}, shape={self._array.shape}, dtype={self.dtype.name})"

    def __repr__(self) -> str:
        return f"<tf.Tensor: shape={self._array.shape}, dtype={self.dtype.name}, numpy={self._show(True)}>"


def get_array(tensor: Tensor) -> NDArray[Any]:
    if not isinstance(tensor, EagerTensor):
        tensor.graph._root._check_is_in_scope(tensor)
        raise TypeError(f"{tensor} is in a graph, so it has no value for eager execution")
    return tensor._array
