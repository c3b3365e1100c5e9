"""Builds plugins as their authors would."""

from pathlib import Path

from commands import REPOSITORY, succeed

SOURCES = Path(__file__).parent
EXAMPLE = REPOSITORY / "examples" / "plugins"
C_FLAGS = ["-Wall", "-Werror", f"-I{REPOSITORY / 'include'}"]


def build_library(source, output, *flags):
    succeed("cc", "-std=c99", *C_FLAGS, "-shared", "-fPIC", source, "-o", output, *flags, "-lm")
    return output
