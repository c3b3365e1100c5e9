"""What layers and recurrent cells share: a variable scope, and variables that are made on first use."""

import re
from typing import Any

from headrace import nest
from headrace._core import dtypes
from headrace._core.building import find_dtype
from headrace._core.shapes import TensorShape
from headrace._variables.variable_scope import VariableScope, get_variable, variable_scope
from headrace._variables.variables import Variable


def count_features(shape: TensorShape, axis: int = -1) -> int:
    size = shape.sizes[axis] if shape.sizes else None
    if size is None:
        raise ValueError(f"a layer must know its input's number of features, but the shape is {shape}")
    return size


class Layer:
    """A subclass defines `call`, and may make its variables in `build`."""

    # Programs' subclasses often do not call __init__.
    trainable = True
    built = False
    dtype: Any = None
    _name: str | None = None
    _reuse: Any = None
    _scope: VariableScope | None = None
    _own_variables: tuple[Variable, ...] = ()

    def __init__(self, trainable: bool = True, name: str | None = None, dtype: Any = None, _reuse: Any = None) -> None:
        self.trainable, self._name, self._reuse = trainable, name, _reuse
        self.dtype = dtype and dtypes.as_dtype(dtype)

    @property
    def name(self) -> str:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", type(self).__name__)
        return self._name or words.lower().lstrip("_")

    @property
    def variables(self) -> list[Variable]:
        return list(self._own_variables)

    @property
    def trainable_variables(self) -> list[Variable]:
        return [variable for variable in self.variables if variable.trainable]

    @property
    def weights(self) -> list[Variable]:
        return self.variables

    trainable_weights = trainable_variables

    def add_weight(
        self,
        name: str,
        shape: Any,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool = True,
        constraint: Any = None,
    ) -> Variable:
        trainable = trainable and self.trainable
        variable = get_variable(
            name, shape, dtype or self.dtype, initializer, regularizer, trainable, constraint=constraint
        )
        self._own_variables += (variable,)
        return variable

    add_variable = add_weight

    def build(self, input_shape: Any) -> None:
        pass

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def __call__(self, inputs: Any, *args: Any, scope: Any = None, **kwargs: Any) -> Any:
        is_new = self._scope is None
        home = self._scope or scope or (self.name if self._reuse else None)
        with variable_scope(home, self.name, nest.flatten(inputs), reuse=self._reuse if is_new else True) as entered:
            self._scope = self._scope or entered
            if not self.built:
                self.dtype = self.dtype or find_dtype(nest.flatten(inputs))
                self.build(nest.map_structure(lambda x: getattr(x, "shape", None), inputs))
                self.built = True
            return self.call(inputs, *args, **kwargs)

    apply = __call__
