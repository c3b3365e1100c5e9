"""Writing files."""

import os
from pathlib import Path
from typing import Any


def write_atomically(path: str | os.PathLike[str], contents: bytes) -> None:
    """Replaces the file, or leaves it as it was."""
    temporary = Path(f"{os.fspath(path)}.{os.urandom(6).hex()}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_message(path: str | os.PathLike[str], message: Any, as_text: bool) -> None:
    """Writes a protobuf message atomically, and makes its folder if need be."""
    from google.protobuf import text_format

    Path(path).parent.mkdir(parents=True, exist_ok=True)
    contents = (
        text_format.MessageToString(message).encode() if as_text else message.SerializeToString(deterministic=True)
    )
    write_atomically(path, contents)
