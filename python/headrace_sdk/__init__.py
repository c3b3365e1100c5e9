"""The commands that a wheel installs. In a wheel, this folder holds all that `cmake --install` lays out.

It is apart from `headrace` so that starting a tool does not import NumPy and the compiler.
"""

import os
import signal
import sys
from functools import partial
from pathlib import Path
from typing import NoReturn

PREFIX = Path(__file__).parent


def _become(tool: str) -> NoReturn:
    # Python ignores these, and the tool would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    path = str(PREFIX / "bin" / tool)
    os.execv(path, [path, *sys.argv[1:]])


headrace_compile = partial(_become, "headrace-compile")
headrace_opt = partial(_become, "headrace-opt")
headrace_run = partial(_become, "headrace-run")
headrace_translate = partial(_become, "headrace-translate")


def headrace_config() -> None:
    import argparse

    libraries = next(PREFIX.glob("lib*/**/libheadrace_runtime.so")).parent
    answers = {
        "--prefix": ("the installed tree, for CMAKE_PREFIX_PATH", str(PREFIX)),
        "--cflags": ("the flags that find the C headers", f"-I{PREFIX / 'include'}"),
        "--libs": ("the flags that link the runtime", f"-L{libraries} -Wl,-rpath,{libraries} -lheadrace_runtime -lm"),
    }
    parser = argparse.ArgumentParser(description="Prints where this wheel keeps what C and C++ programs need.")
    for flag, (meaning, answer) in answers.items():
        parser.add_argument(flag, dest="answers", action="append_const", const=answer, help=meaning)
    print(*(parser.parse_args().answers or parser.error(f"expected one or more of {', '.join(answers)}")))
