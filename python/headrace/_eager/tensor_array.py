"""`TensorArray` under eager execution, where it is a Python list."""

from __future__ import annotations

from headrace import errors
from headrace._core.building import TensorLike, convert_to_tensor
from headrace._core.tensor import Tensor
from headrace._ops import arrays
from headrace._ops.tensor_array import TensorArray


class EagerTensorArray(TensorArray):
    """As in TensorFlow, an update changes the array itself."""

    def _reserve(self, size: TensorLike, name: str | None) -> None:
        self._elements: list[Tensor | None] = [None] * int(size)

    def _check(self, index: TensorLike, may_grow: bool = False) -> int:
        position, size = int(index), len(self._elements)
        if position < 0 or (position >= size and not may_grow):
            raise errors.OutOfRangeError(None, None, f"index {position} is outside a TensorArray of size {size}")
        return position

    def identity(self) -> TensorArray:
        return self

    def size(self, name: str | None = None) -> Tensor:
        return convert_to_tensor(len(self._elements))

    def read(self, index: TensorLike, name: str | None = None) -> Tensor:
        element = self._elements[self._check(index)]
        return arrays.zeros(self.element_shape, self.dtype) if element is None else element

    def write(self, index: TensorLike, value: TensorLike, name: str | None = None) -> TensorArray:
        position, element = self._check(index, self.dynamic_size), self._accept(value, 0)
        self._elements += [None] * (position + 1 - len(self._elements))
        self._elements[position] = element
        return self

    def stack(self, name: str | None = None) -> Tensor:
        return self.gather(range(len(self._elements)))

    def unstack(self, value: TensorLike, name: str | None = None) -> TensorArray:
        self._elements = list(self._accept(value, 1))
        return self

    def gather(self, indices: TensorLike, name: str | None = None) -> Tensor:
        elements = [self.read(index) for index in indices]
        sizes = [size or 0 for size in self.element_shape.sizes or ()]
        return arrays.stack(elements) if elements else arrays.zeros([0, *sizes], self.dtype)

    def scatter(self, indices: TensorLike, value: TensorLike, name: str | None = None) -> TensorArray:
        for index, row in zip(indices, self._accept(value, 1), strict=True):
            self.write(index, row)
        return self

    def concat(self, name: str | None = None) -> Tensor:
        return arrays.concat([self.read(index) for index in range(len(self._elements))], 0)


TensorArray._eager_class = EagerTensorArray
