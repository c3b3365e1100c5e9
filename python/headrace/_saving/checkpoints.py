"""Reading checkpoints, and the state file that names a folder's recent ones."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import _headrace
from headrace import errors
from headrace._core import dtypes, files, messages

__all__ = [
    "NewCheckpointReader", "checkpoint_exists", "get_checkpoint_state", "latest_checkpoint", "list_variables",
    "load_checkpoint", "load_variable", "remove_checkpoint", "update_checkpoint_state",
]  # fmt: skip

PathLike = str | os.PathLike[str]


class NewCheckpointReader:
    """Gives the tensors of a checkpoint, with no graph or session."""

    def __init__(self, filepattern: PathLike) -> None:
        self._native = _headrace.Checkpoint(os.fspath(filepattern))
        self._types = {key: self._native.describe(key) for key in self._native.keys()}  # noqa: SIM118

    def has_tensor(self, tensor_str: str) -> bool:
        return tensor_str in self._types

    def get_tensor(self, tensor_str: str) -> Any:
        return self._native.read(tensor_str, "")[()]

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {key: list(shape) for key, (_, shape) in self._types.items()}

    def get_variable_to_dtype_map(self) -> dict[str, dtypes.DType]:
        return {key: dtypes.by_name(name) for key, (name, _) in self._types.items()}

    def debug_string(self) -> bytes:
        return "".join(f"{key} ({name}) {list(shape)}\n" for key, (name, shape) in self._types.items()).encode()


def load_checkpoint(ckpt_dir_or_file: PathLike) -> NewCheckpointReader:
    """A folder stands for its latest checkpoint."""
    prefix = latest_checkpoint(ckpt_dir_or_file) if Path(ckpt_dir_or_file).is_dir() else ckpt_dir_or_file
    if prefix is None:
        raise ValueError(f"the folder {ckpt_dir_or_file} has no checkpoint")
    return NewCheckpointReader(prefix)


def list_variables(ckpt_dir_or_file: PathLike) -> list[tuple[str, list[int]]]:
    return list(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def load_variable(ckpt_dir_or_file: PathLike, name: str) -> Any:
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def checkpoint_exists(checkpoint_prefix: PathLike) -> bool:
    return Path(f"{checkpoint_prefix}.index").is_file()


def remove_checkpoint(checkpoint_prefix: PathLike, *, meta_graph_suffix: str = "meta") -> None:
    # The index goes first, so what an interruption leaves is not taken for a checkpoint.
    index = Path(f"{checkpoint_prefix}.index")
    shards = index.parent.glob(glob.escape(index.stem) + ".data-?????-of-?????")
    for path in [index, *shards, Path(f"{checkpoint_prefix}.{meta_graph_suffix}")]:
        path.unlink(missing_ok=True)


def get_checkpoint_state(checkpoint_dir: PathLike, latest_filename: str | None = None) -> Any:
    """The folder's CheckpointState, with paths that include the folder, or None if it has none."""
    path = Path(checkpoint_dir, latest_filename or "checkpoint")
    if not path.is_file():
        return None
    from google.protobuf import text_format

    try:
        state = text_format.Parse(path.read_bytes(), messages.message_class("CheckpointState")())
    except (text_format.ParseError, UnicodeError) as error:
        raise errors.DataLossError(None, None, f"{path} is not a checkpoint state file: {error}") from None
    if not state.model_checkpoint_path:
        raise ValueError(f"{path} does not name a checkpoint")
    # Programs print and split these strings, so "./" must stay, which Path would drop.
    join = os.path.join
    state.model_checkpoint_path = join(checkpoint_dir, state.model_checkpoint_path)
    state.all_model_checkpoint_paths[:] = [join(checkpoint_dir, item) for item in state.all_model_checkpoint_paths]
    return state


def latest_checkpoint(checkpoint_dir: PathLike, latest_filename: str | None = None) -> str | None:
    state = get_checkpoint_state(checkpoint_dir, latest_filename)
    return state.model_checkpoint_path if state and checkpoint_exists(state.model_checkpoint_path) else None


def is_same_checkpoint(prefix: str, other: str) -> bool:
    first, second = Path(prefix + ".index"), Path(other + ".index")
    return first.name == second.name and first.parent.resolve() == second.parent.resolve()


def make_state_file(
    folder: PathLike, filename: str | None, prefixes: Sequence[str], relative: bool, times: Sequence[float] = ()
) -> tuple[str, bytes]:
    """Its path and contents. The last prefix is the latest. An absolute one stays so, unless `relative` is set."""
    from google.protobuf import text_format

    path = Path(folder, filename or "checkpoint")
    if path == Path(prefixes[-1]):
        raise ValueError(f"a checkpoint cannot be named {path}, as the state file is")
    stated = [
        item if Path(item).is_absolute() and not relative else os.path.relpath(item, path.parent) for item in prefixes
    ]
    state = messages.message_class("CheckpointState")(
        model_checkpoint_path=stated[-1], all_model_checkpoint_paths=stated, all_model_checkpoint_timestamps=times
    )
    return str(path), text_format.MessageToString(state).encode()


def update_checkpoint_state(
    save_dir: PathLike,
    model_checkpoint_path: str,
    all_model_checkpoint_paths: Sequence[str] | None = None,
    latest_filename: str | None = None,
) -> None:
    earlier = [item for item in all_model_checkpoint_paths or () if item != model_checkpoint_path]
    files.write_atomically(*make_state_file(save_dir, latest_filename, [*earlier, model_checkpoint_path], False))
