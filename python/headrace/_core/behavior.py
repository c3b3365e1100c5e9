"""The switches between the behaviours of TensorFlow 1 and 2."""

__all__ = [
    "disable_eager_execution", "disable_resource_variables", "disable_tensor_equality", "disable_v2_behavior",
    "disable_v2_tensorshape", "enable_eager_execution", "enable_resource_variables", "enable_tensor_equality",
    "enable_v2_behavior", "enable_v2_tensorshape",
]  # fmt: skip

# If false, shapes hold `Dimension` objects and print an unknown size as "?".
v2_shapes = True
# Whether ops outside any graph's `as_default` run at once.
eager_execution = True
# Whether `==` compares elements, eagerly and in a `tf.function`.
tensor_equality = True


def enable_v2_tensorshape() -> None:
    globals()["v2_shapes"] = True


def disable_v2_tensorshape() -> None:
    globals()["v2_shapes"] = False


def enable_eager_execution() -> None:
    globals()["eager_execution"] = True


def disable_eager_execution() -> None:
    globals()["eager_execution"] = False


def enable_tensor_equality() -> None:
    globals()["tensor_equality"] = True


def disable_tensor_equality() -> None:
    globals()["tensor_equality"] = False


def enable_v2_behavior() -> None:
    enable_v2_tensorshape()
    enable_eager_execution()
    enable_tensor_equality()


def disable_v2_behavior() -> None:
    disable_v2_tensorshape()
    disable_eager_execution()
    disable_tensor_equality()


def enable_resource_variables() -> None:
    """A graph has one kind of variable."""


disable_resource_variables = enable_resource_variables
