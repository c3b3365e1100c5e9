"""TensorFlow's classes of run-time errors."""

from typing import Any as _Any

from headrace._core import missing as _missing


class OpError(Exception):
    """A run failed. `op` is the operation at fault, if that is known."""

    error_code = 2

    def __init__(self, node_def: _Any, op: _Any, message: str, *_: object) -> None:
        super().__init__(node_def, op, message)
        self.node_def = node_def
        self.op = op
        self.message = message

    def __str__(self) -> str:
        place = self.op.defined_at if self.op is not None else None
        return f'{self.message}\n  The node was made at "{place[0]}", line {place[1]}' if place else self.message


class OperatorNotAllowedInGraphError(TypeError):
    """Python needed the value of a tensor that has none until the graph runs."""


class CancelledError(OpError):
    error_code = 1


class UnknownError(OpError):
    error_code = 2


class InvalidArgumentError(OpError):
    error_code = 3


class DeadlineExceededError(OpError):
    error_code = 4


class NotFoundError(OpError):
    error_code = 5


class AlreadyExistsError(OpError):
    error_code = 6


class PermissionDeniedError(OpError):
    error_code = 7


class ResourceExhaustedError(OpError):
    error_code = 8


class FailedPreconditionError(OpError):
    error_code = 9


class AbortedError(OpError):
    error_code = 10


class OutOfRangeError(OpError):
    error_code = 11


class UnimplementedError(OpError):
    error_code = 12


class InternalError(OpError):
    error_code = 13


class UnavailableError(OpError):
    error_code = 14


class DataLossError(OpError):
    error_code = 15


class UnauthenticatedError(OpError):
    error_code = 16


__getattr__ = _missing.reporter(__name__)
