"""Saving a session's variables, and restoring them. Values are copied directly, so nothing is compiled."""

import operator
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import _headrace
from headrace import errors
from headrace._core import messages
from headrace._core.graph import Graph, GraphKeys
from headrace._core.graph_def import VARIABLE_OPS
from headrace._core.scopes import get_default_graph
from headrace._core.session import Session
from headrace._core.tensor import Operand
from headrace._saving import checkpoints, meta_graph, saver_nodes
from headrace._saving.checkpoints import PathLike
from headrace._saving.saver_nodes import Slot

__all__ = ["Saver", "import_meta_graph"]

_FORMAT_V2 = 2


def _make_slots(var_list: Iterable[Any] | Mapping[str, Any]) -> list[Slot]:
    pairs = var_list.items() if isinstance(var_list, Mapping) else ((None, variable) for variable in var_list)
    slots: dict[str, Slot] = {}
    for given, variable in pairs:
        node: Any = getattr(variable, "op", None)
        if not isinstance(variable, Operand) or node is None or node.type not in VARIABLE_OPS:
            raise TypeError(f"only a variable can be saved, not {variable!r}")
        key = node.name if given is None else given
        if not isinstance(key, str) or not key:
            raise TypeError(f"the key for variable '{node.name}' must be a name, not {key!r}")
        if slots.setdefault(key, Slot(node, key)).node is not node:
            raise ValueError(f"two variables have the name '{key}'")
    if len({slot.node for slot in slots.values()}) < len(slots):
        raise ValueError("a variable is listed under two keys")
    return [slots[key] for key in sorted(slots)]


class Saver:
    """Writes and reads TensorFlow's checkpoints. `var_list` has variables, or maps a key to each."""

    def __init__(
        self,
        var_list: Iterable[Any] | Mapping[str, Any] | None = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        saver_def: Any = None,
        *,
        allow_empty: bool = False,
        write_version: int = _FORMAT_V2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        if write_version != _FORMAT_V2:
            raise ValueError("Headrace writes only checkpoints of the V2 format")
        graph = get_default_graph()
        if graph.is_eager:
            raise RuntimeError("a Saver needs a graph; eager execution has tf.train.Checkpoint")
        if saver_def is not None:
            self._slots = saver_nodes.find_slots(graph, saver_def)
        else:
            everything = graph.get_collection(GraphKeys.GLOBAL_VARIABLES)
            self._slots = _make_slots(everything if var_list is None else var_list)
            if not self._slots and not allow_empty:
                raise ValueError("No variables to save")
            if self._slots:
                saver_def = saver_nodes.add_nodes(self._slots, name, filename or "model")
                saver_def.max_to_keep = max_to_keep or 0
                saver_def.keep_checkpoint_every_n_hours = keep_checkpoint_every_n_hours
                saver_def.version = _FORMAT_V2
        self.saver_def = saver_def
        self._reshape = reshape
        self._pad_step_number = pad_step_number
        self._save_relative_paths = save_relative_paths
        # From the prefix of each checkpoint that may be deleted to its time, oldest first.
        self._recent: dict[str, float] = {}
        self._last_spared = time.time()

    def as_saver_def(self) -> Any:
        return self.saver_def

    @property
    def last_checkpoints(self) -> list[str]:
        return list(self._recent)

    def recover_last_checkpoints(self, checkpoint_paths: Iterable[str]) -> None:
        """Takes over those of an earlier process, which then count towards `max_to_keep`."""
        found = filter(checkpoints.checkpoint_exists, checkpoint_paths)
        self._recent = {prefix: Path(prefix + ".index").stat().st_mtime for prefix in found}

    def _check(self, sess: Session) -> None:
        if not isinstance(sess, Session):
            raise TypeError(f"expected a session, got {sess!r}")
        sess._check_is_open()
        if self._slots and self._slots[0].node.graph is not sess.graph:
            raise ValueError("the saver's variables are not in the session's graph")

    def _read_variables(self, sess: Session, spans_ranks: bool) -> Iterator[tuple[str, str, Any]]:
        fetched = iter(sess.run([slot.node.outputs[0] for slot in self._slots]) if spans_ranks else ())
        for slot in self._slots:
            if slot.part:
                message = f"variable '{slot.node.name}' is a partition, which can be restored but not saved"
                raise errors.UnimplementedError(None, slot.node, message)
            value = next(fetched) if spans_ranks else sess._native.read_variable(sess.graph._native, slot.node._id)
            if value is None:
                message = f"cannot save variable '{slot.node.name}': it is not initialized"
                raise errors.FailedPreconditionError(None, slot.node, message)
            yield slot.key, slot.dtype.name, value

    def _plan_retention(self, prefix: str) -> tuple[dict[str, float], float, list[str]]:
        """Returns `_recent` and `_last_spared` as a new checkpoint will leave them, and those that it pushes out."""
        recent = {old: when for old, when in self._recent.items() if not checkpoints.is_same_checkpoint(old, prefix)}
        recent[prefix] = time.time()
        period = 3600 * self.saver_def.keep_checkpoint_every_n_hours
        last_spared, expired = self._last_spared, []
        while 0 < self.saver_def.max_to_keep < len(recent):
            oldest = next(iter(recent))
            if recent.pop(oldest) > last_spared + period and period:
                last_spared += period
            else:
                expired.append(oldest)
        return recent, last_spared, expired

    def save(
        self,
        sess: Session,
        save_path: PathLike,
        global_step: Any = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
    ) -> str | None:
        """Returns the checkpoint's prefix, which `restore` takes."""
        self._check(sess)
        if latest_filename and Path(latest_filename).name != latest_filename:
            raise ValueError(f"latest_filename must have no folder, unlike '{latest_filename}'")
        if not self._slots:
            return None
        prefix = os.fspath(save_path)
        if global_step is not None:
            step = operator.index(sess.run(global_step) if isinstance(global_step, Operand) else global_step)
            prefix += f"-{step:08d}" if self._pad_step_number else f"-{step}"
        rank, size = sess._native.find_ranks(sess.graph._native)
        details = (latest_filename, meta_graph_suffix, write_meta_graph, write_state)
        if size == 1:
            self._write(sess, prefix, self._read_variables(sess, spans_ranks=False), *details)
            return prefix
        # Every rank takes part in fetching the variables. The first writes them, and a step makes the others wait.
        variables = list(self._read_variables(sess, spans_ranks=True))
        if rank == 0:
            self._write(sess, prefix, iter(variables), *details)
        sess.run(self._slots[0].node)
        return prefix

    def _write(
        self,
        sess: Session,
        prefix: str,
        variables: Iterator[tuple[str, str, Any]],
        latest_filename: str | None,
        meta_graph_suffix: str,
        write_meta_graph: bool,
        write_state: bool,
    ) -> None:
        folder = Path(prefix + ".index").parent
        folder.mkdir(parents=True, exist_ok=True)
        companions = []
        if write_meta_graph:
            message = meta_graph.export_meta_graph(saver_def=self.saver_def, graph=sess.graph)
            companions.append((f"{prefix}.{meta_graph_suffix}", message.SerializeToString(deterministic=True)))
        recent, last_spared, expired = self._plan_retention(prefix)
        if write_state:
            companions.append(
                checkpoints.make_state_file(folder, latest_filename, [*recent], self._save_relative_paths)
            )
        _headrace.write_checkpoint(prefix, variables, companions)
        if write_state:
            # In this order, the state file names only whole checkpoints whenever the process ends.
            self._recent, self._last_spared = recent, last_spared
            for old in expired:
                checkpoints.remove_checkpoint(old, meta_graph_suffix=meta_graph_suffix)

    def _read_saved(self, checkpoint: _headrace.Checkpoint, slot: Slot, prefix: str) -> Any:
        value, dtype = checkpoint.read(slot.key, slot.part), checkpoint.describe(slot.key)[0]
        if self._reshape and value.size == slot.shape.num_elements():
            value = value.reshape(slot.shape.as_list())
        if dtype != slot.dtype.name or slot.shape != value.shape:
            message = (
                f"{prefix}: tensor '{slot.key}' is {dtype} of shape {value.shape}, but variable "
                f"'{slot.node.name}' is {slot.dtype.name} of shape {slot.shape}"
            )
            raise errors.InvalidArgumentError(None, slot.node, message)
        return value

    def restore(self, sess: Session, save_path: PathLike | None) -> None:
        """The variables need not be initialized. A failure leaves them all as they were."""
        self._check(sess)
        if not self._slots:
            return
        # A file of that very name may have the old format, which the reader explains.
        if save_path is None or not (checkpoints.checkpoint_exists(save_path) or Path(save_path).is_file()):
            raise ValueError(f"expected the prefix of a checkpoint, as `save` returns it, but {save_path!r} is not one")
        prefix = os.fspath(save_path)
        checkpoint = _headrace.Checkpoint(prefix)
        values = [self._read_saved(checkpoint, slot, prefix) for slot in self._slots]
        for slot in reversed(self._slots):
            sess._native.write_variable(sess.graph._native, slot.node._id, slot.dtype.name, values.pop())

    def export_meta_graph(
        self,
        filename: PathLike | None = None,
        collection_list: Iterable[str] | None = None,
        as_text: bool = False,
        *,
        clear_devices: bool = False,
    ) -> Any:
        return meta_graph.export_meta_graph(
            filename,
            saver_def=self.saver_def,
            collection_list=collection_list,
            as_text=as_text,
            clear_devices=clear_devices,
        )


def _find_saver(graph: Graph, saver_def: Any, prefix: str) -> Saver | None:
    if saver_def.restore_op_name:
        scoped = messages.message_class("SaverDef")()
        scoped.CopyFrom(saver_def)
        for field in ("filename_tensor_name", "save_tensor_name", "restore_op_name"):
            setattr(scoped, field, prefix + getattr(saver_def, field))
        return Saver(saver_def=scoped)
    variables = [item for item in graph.get_collection(GraphKeys.GLOBAL_VARIABLES) if item.name.startswith(prefix)]
    return Saver({item.op.name.removeprefix(prefix): item for item in variables}) if variables else None


def import_meta_graph(
    meta_graph_or_file: Any,
    clear_devices: bool = False,
    import_scope: str | None = None,
    input_map: Mapping[str, Any] | None = None,
) -> Saver | None:
    """Adds the nodes and collections to the default graph. Returns a saver, if it has variables."""
    is_path = isinstance(meta_graph_or_file, str | os.PathLike)
    message = meta_graph.read(meta_graph_or_file) if is_path else meta_graph_or_file
    prefix = meta_graph.add_to_default_graph(message, clear_devices, import_scope, input_map)
    return _find_saver(get_default_graph(), message.saver_def, prefix)
