"""Element types."""

import builtins
import functools
from typing import Any

import numpy as np

__all__ = [
    "DType", "as_dtype", "bfloat16", "bool", "double", "float16", "float32", "float64", "half", "int8", "int16",
    "int32", "int64", "resource", "string", "uint8", "uint16", "uint32", "uint64", "variant",
]  # fmt: skip

_KNOWN: dict[object, "DType"] = {}
# In a GraphDef, a reference variable's type has this added to its number.
_REFERENCE_OFFSET = 100


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes

        described: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return described
    return np.dtype(name if name.startswith(("float", "int", "uint", "bool")) else object)


class DType:
    """There is one object for each type. A variable has the type of its value, not a `_ref` type."""

    __slots__ = ("as_datatype_enum", "name")

    def __init__(self, name: str, number: int) -> None:
        self.name = name
        self.as_datatype_enum = number
        _KNOWN[name] = self
        if number:
            _KNOWN[number] = _KNOWN[number + _REFERENCE_OFFSET] = _KNOWN[name + "_ref"] = self

    @property
    def base_dtype(self) -> "DType":
        return self

    real_dtype = base_dtype

    @property
    def as_numpy_dtype(self) -> Any:
        return numpy_dtype(self.name).type

    @property
    def size(self) -> int:
        return numpy_dtype(self.name).itemsize

    @property
    def is_floating(self) -> builtins.bool:
        return self.name.startswith(("float", "bfloat"))

    @property
    def is_integer(self) -> builtins.bool:
        return self.name.startswith(("int", "uint"))

    @property
    def is_unsigned(self) -> builtins.bool:
        return self.name.startswith("uint")

    @property
    def is_bool(self) -> builtins.bool:
        return self.name == "bool"

    @property
    def is_complex(self) -> builtins.bool:
        return self.name.startswith("complex")

    def _limits(self) -> Any:
        if self.is_integer:
            return np.iinfo(self.name)
        if not self.is_floating:
            raise TypeError(f"{self.name} has no least or greatest value")
        import ml_dtypes

        return ml_dtypes.finfo(self.as_numpy_dtype)  # type: ignore[no-untyped-call]

    @property
    def min(self) -> Any:
        return self._limits().min

    @property
    def max(self) -> Any:
        return self._limits().max

    def is_compatible_with(self, other: object) -> builtins.bool:
        return self is as_dtype(other)

    def __eq__(self, other: object) -> builtins.bool:
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return self.as_datatype_enum

    def __reduce__(self) -> tuple[Any, ...]:
        return by_name, (self.name,)

    def __repr__(self) -> str:
        return "tf." + self.name

    def __str__(self) -> str:
        return f"<dtype: '{self.name}'>"


float32 = DType("float32", 1)
float64 = double = DType("float64", 2)
int32 = DType("int32", 3)
uint8 = DType("uint8", 4)
int16 = DType("int16", 5)
int8 = DType("int8", 6)
string = DType("string", 7)
int64 = DType("int64", 9)
bool = DType("bool", 10)
bfloat16 = DType("bfloat16", 14)
uint16 = DType("uint16", 17)
float16 = half = DType("float16", 19)
resource = DType("resource", 20)
variant = DType("variant", 21)
uint32 = DType("uint32", 22)
uint64 = DType("uint64", 23)
_KNOWN.update({"float": float32, "double": float64, "half": float16, float: float32})


def find(name: str) -> DType | None:
    return _KNOWN.get(name)


def by_name(name: str) -> DType:
    """Also accepts the types that an imported graph may have, but that nothing can compute with."""
    return find(name) or DType(name, 0)


@functools.lru_cache(256)
def _find_for_numpy(described: np.dtype[Any]) -> DType | None:
    return string if described.kind in "SUO" else _KNOWN.get(described.name)


def as_dtype(type_value: Any) -> DType:
    """Accepts a DType, its name or number, or a NumPy type."""
    if isinstance(type_value, DType):
        return type_value
    if isinstance(type_value, str | int | type) and type_value in _KNOWN:
        return _KNOWN[type_value]
    if isinstance(type_value, np.dtype | type) and (found := _find_for_numpy(np.dtype(type_value))):
        return found
    raise TypeError(f"{type_value!r} is not an element type that Headrace supports")
