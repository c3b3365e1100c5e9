"""Matching objects with those of a checkpoint, now and as more of them are made."""

import collections
import itertools
from typing import Any, Self

import _headrace
from headrace import errors
from headrace._core import messages
from headrace._eager.variables import EagerVariable, pending_restores
from headrace._saving import objects

GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
VALUE = "VARIABLE_VALUE"

_numbers = itertools.count()


class Restoration:
    """What `Checkpoint.restore` returns. It lives on in the objects that it has matched."""

    def __init__(self, root: Any, prefix: str | None) -> None:
        self._root, self._prefix, self._number = root, prefix, next(_numbers)
        self._nodes: Any = []
        # From the position of each saved variable that has no match yet to its key.
        self._waiting: dict[int, str] = {}
        self._restored: dict[int, EagerVariable] = {}
        if prefix is not None:
            self._open(prefix)
            self._claim(vars(root).get("root"))
            self()

    def _open(self, prefix: str) -> None:
        from google.protobuf.message import DecodeError

        self._file = _headrace.Checkpoint(prefix)
        if GRAPH_KEY not in self._file.keys():  # noqa: SIM118
            raise ValueError(f"{prefix} holds names, not objects; read it with tf.train.load_checkpoint or a Saver")
        try:
            self._nodes = messages.message_class("ObjectGraph").FromString(self._file.read_string(GRAPH_KEY)).nodes
        except DecodeError:
            self._nodes = []
        children = (child.node_id for node in self._nodes for child in node.children)
        if not self._nodes or not all(0 <= position < len(self._nodes) for position in children):
            raise errors.DataLossError(None, None, f"{prefix}: its graph of objects is damaged")
        for position, node in enumerate(self._nodes):
            self._waiting.update((position, saved.checkpoint_key) for saved in node.attributes if saved.name == VALUE)

    def _claim(self, value: Any) -> bool:
        """A later restore of an object takes over from this one."""
        if not hasattr(type(value), "_list_parts"):
            return True
        if (owner := vars(value).get("_restoration")) and owner._number > self._number:
            return False
        vars(value)["_restoration"] = self
        return True

    def _match(self) -> list[tuple[int, EagerVariable]]:
        matches, pending, seen = [], collections.deque([(0, self._root)]), {}
        while pending:
            position, value = pending.popleft()
            if (position, id(value)) in seen or not self._claim(value):
                continue
            seen[position, id(value)] = value
            if isinstance(value, EagerVariable) and position in self._waiting:
                matches.append((position, value))
            children, saved = objects.list_children(value), self._nodes[position].children
            pending += [(child.node_id, children[child.local_name]) for child in saved if child.local_name in children]
        return matches

    def _read(self, key: str, variable: EagerVariable) -> Any:
        dtype, shape = self._file.describe(key)
        if dtype != variable.dtype.name or variable.shape != shape:
            raise ValueError(
                f"{self._prefix}: '{key}' is {dtype} of shape {shape}, but variable '{variable.name}' "
                f"is {variable.dtype.name} of shape {variable.shape}"
            )
        return self._file.read(key, "")

    def __call__(self) -> None:
        """Restores the variables that have a match for the first time. A failure leaves them all as they were."""
        pending_restores.discard(self)
        matches = self._match()
        arrays = [self._read(self._waiting[position], variable) for position, variable in matches]
        for (position, variable), array in zip(matches, arrays, strict=True):
            variable._is_new = False
            variable._set_array(array)
            self._waiting.pop(position, None)
            self._restored[id(variable)] = variable
        if self._waiting:
            pending_restores.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy of an object is not waiting for anything.
        return tuple, ()

    def _catch_up(self) -> None:
        if self._prefix is None:
            raise AssertionError("no checkpoint was given, so nothing has been restored")
        self()

    def assert_existing_objects_matched(self) -> Self:
        self._catch_up()
        unmatched = [
            "/".join(path)
            for path, value, _ in objects.walk(self._root)
            if isinstance(value, EagerVariable) and id(value) not in self._restored and path != ("save_counter",)
        ]
        if unmatched:
            raise AssertionError(f"{self._prefix} has no value for {', '.join(unmatched)}")
        return self

    def assert_consumed(self) -> Self:
        self.assert_existing_objects_matched()
        if self._waiting:
            raise AssertionError(f"{self._prefix}: nothing has taken {', '.join(self._waiting.values())}")
        return self

    def assert_nontrivial_match(self) -> Self:
        self._catch_up()
        if all(variable is vars(self._root).get("save_counter") for variable in self._restored.values()):
            raise AssertionError(f"{self._prefix} has no value for any of the variables")
        return self

    def expect_partial(self) -> Self:
        """Changes nothing, since values that are left over cause no warning."""
        return self
