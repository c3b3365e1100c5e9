"""Checkpoints whose keys are paths through Python objects, in TensorFlow 2's format."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import _headrace
from headrace import errors
from headrace._core import dtypes, messages
from headrace._core.scopes import executing_eagerly, init_scope, name_scope
from headrace._eager.variables import EagerVariable
from headrace._saving import checkpoints, objects
from headrace._saving.checkpoints import PathLike
from headrace._saving.restoration import GRAPH_KEY, VALUE, Restoration
from headrace._variables.variables import Variable

__all__ = ["Checkpoint", "CheckpointManager"]


def _check_is_eager() -> None:
    if not executing_eagerly():
        raise RuntimeError("a Checkpoint saves and restores only eagerly; a session needs tf.compat.v1.train.Saver")


def _make_key(path: tuple[str, ...]) -> str:
    return "/".join(name.replace(".", "..").replace("/", ".S") for name in path) + f"/.ATTRIBUTES/{VALUE}"


class Checkpoint(objects.Trackable):
    """Saves the variables that its attributes lead to. Those of `root` count as its own."""

    def __init__(self, root: Any = None, **kwargs: Any) -> None:
        for name, value in kwargs.items():
            if not isinstance(value, list | tuple | dict) and not objects.has_state(value):
                raise ValueError(
                    f"'{name}' must be a variable, a module, an optimizer or a container, not {value!r:.100}"
                )
        if root is not None and not objects.has_state(root):
            raise ValueError(f"the root must be a module, not {root!r:.100}")
        vars(self).update(kwargs, **{} if root is None else {"root": root})

    def _list_parts(self) -> dict[str, Any]:
        own = dict(vars(self))
        return objects.list_children(own.pop("root", None)) | own

    @property
    def save_counter(self) -> Any:
        if "save_counter" not in vars(self):
            with init_scope(), name_scope(None):
                vars(self)["save_counter"] = Variable(0, False, name="save_counter", dtype=dtypes.int64)
        return vars(self)["save_counter"]

    def write(self, file_prefix: PathLike, options: Any = None) -> str:
        """Writes exactly this prefix, and no state file."""
        _check_is_eager()
        return self._write(os.fspath(file_prefix), [])

    def _write(self, prefix: str, companions: list[tuple[str, bytes]]) -> str:
        found = list(objects.walk(self))
        positions = {id(value): position for position, (_, value, _) in enumerate(found)}
        graph, tensors = messages.message_class("ObjectGraph")(), []
        for path, value, children in found:
            edges = [{"node_id": positions[id(child)], "local_name": name} for name, child in children.items()]
            node = graph.nodes.add(children=edges)
            if isinstance(value, Variable):
                if not isinstance(value, EagerVariable):
                    raise TypeError(f"variable '{value.name}' is in a graph, so only a Saver can save it")
                node.attributes.add(name=VALUE, full_name=value.name[:-2], checkpoint_key=_make_key(path))
                tensors.append((_make_key(path), value.dtype.name, value._get_array()))
        Path(prefix + ".index").parent.mkdir(parents=True, exist_ok=True)
        _headrace.write_checkpoint(prefix, [*tensors, (GRAPH_KEY, "string", graph.SerializeToString())], companions)
        return prefix

    def _take_next_prefix(self, stem: PathLike, number: Any = None) -> str:
        _check_is_eager()
        self.save_counter.assign_add(1)
        return f"{os.fspath(stem)}-{int(self.save_counter if number is None else number)}"

    def save(self, file_prefix: PathLike, options: Any = None) -> str:
        """Adds a number to the prefix, and makes the checkpoint its folder's latest."""
        prefix = self._take_next_prefix(file_prefix)
        return self._write(prefix, [checkpoints.make_state_file(Path(prefix).parent, None, [prefix], relative=True)])

    def read(self, save_path: PathLike | None, options: Any = None) -> Restoration:
        """A variable that is made later gets its value when it is attached, or else at its first use."""
        _check_is_eager()
        if save_path is not None and not checkpoints.checkpoint_exists(save_path):
            raise errors.NotFoundError(
                None, None, f"{save_path} is not the prefix of a checkpoint, as `save` returns it"
            )
        return Restoration(self, None if save_path is None else os.fspath(save_path))

    def restore(self, save_path: PathLike | None, options: Any = None) -> Restoration:
        """Like `read`, and goes on with the checkpoint's numbering. None restores nothing."""
        _check_is_eager()
        _ = self.save_counter
        return self.read(save_path)


class CheckpointManager:
    """Keeps a folder's most recent checkpoints, including those of earlier managers. None keeps all."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: PathLike,
        max_to_keep: int | None,
        *,
        checkpoint_name: str = "ckpt",
        init_fn: Callable[[], Any] | None = None,
    ) -> None:
        if max_to_keep is not None and max_to_keep <= 0:
            raise ValueError(f"max_to_keep must be positive or None, not {max_to_keep}")
        self.checkpoint, self.directory = checkpoint, os.fspath(directory)
        self._max_to_keep, self._initialize = max_to_keep, init_fn
        self._stem = os.path.join(self.directory, checkpoint_name)  # noqa: PTH118
        state = checkpoints.get_checkpoint_state(directory)
        # Only a manager records times. What has none, or has been set aside since, is not this one's to delete.
        timed = (
            zip(state.all_model_checkpoint_paths, state.all_model_checkpoint_timestamps, strict=False) if state else ()
        )
        self._times: dict[str, float] = {
            prefix: when
            for prefix, when in timed
            if when > state.last_preserved_timestamp and checkpoints.checkpoint_exists(prefix)
        }
        self.latest_checkpoint = checkpoints.latest_checkpoint(directory) or next(reversed(self._times), None)

    @property
    def checkpoints(self) -> list[str]:
        return list(self._times)

    def save(self, checkpoint_number: Any = None, *, options: Any = None) -> str:
        prefix = self.checkpoint._take_next_prefix(self._stem, checkpoint_number)
        times = {old: when for old, when in self._times.items() if not checkpoints.is_same_checkpoint(old, prefix)}
        times[prefix] = time.time()
        expired = list(times)[: -(self._max_to_keep or len(times))]
        kept = dict(list(times.items())[len(expired) :])
        state = checkpoints.make_state_file(self.directory, None, [*kept], relative=True, times=[*kept.values()])
        # In this order, the state file names only whole checkpoints whenever the process ends.
        self.checkpoint._write(prefix, [state])
        self._times, self.latest_checkpoint = kept, prefix
        for old in expired:
            checkpoints.remove_checkpoint(old)
        return prefix

    def restore_or_initialize(self) -> str | None:
        if self.latest_checkpoint:
            self.checkpoint.restore(self.latest_checkpoint)
        elif self._initialize:
            self._initialize()
        return self.latest_checkpoint
