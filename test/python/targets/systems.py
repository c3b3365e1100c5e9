"""The systems that Headrace cross-compiles for, and how to link and run a program for each."""

import io
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parents[2]
COMPILE = Path(os.environ.get("HEADRACE_BUILD", REPOSITORY / "build")).resolve() / "bin/headrace-compile"


@dataclass(frozen=True)
class System:
    flags: tuple[str, ...]
    compiler: tuple[str, ...]
    emulator: tuple[str, ...]

    def find_missing_tools(self):
        return [command[0] for command in (self.compiler, self.emulator) if not shutil.which(command[0])]

    def link(self, source, model):
        program = model.with_suffix(".exe")
        includes = [f"-I{REPOSITORY}/include", f"-I{model.parent}"]
        subprocess.run([*self.compiler, *includes, source, model, "-lm", "-o", program], check=True)
        return program

    def start(self, program, *arguments, data=b""):
        """The streams are files, because Node.js makes pipes non-blocking."""
        with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as sink:
            source.write(data)
            source.seek(0)
            command = [*self.emulator, program, *map(str, arguments)]
            result = subprocess.run(
                command, stdin=source, stdout=sink, stderr=subprocess.PIPE, timeout=600, check=False
            )
            sink.seek(0)
            return subprocess.CompletedProcess(command, result.returncode, sink.read(), result.stderr.decode())

    def run(self, folder, arguments, inputs, symbols=()):
        """Compiles with `arguments`, and runs on `inputs`. Gives the last process, and the outputs if all went well."""
        model = folder / "model.o"
        command = [COMPILE, *arguments, *self.flags, "-o", model]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if result.returncode == 0:
            program = self.link(HERE / "run_model.c", model)
            result = self.start(program, *symbols, data=b"".join(value.tobytes() for value in inputs))
        return result, list(read_outputs(result.stdout)) if result.returncode == 0 else []


def read_outputs(data):
    stream = io.BytesIO(data)
    while line := stream.readline():
        dtype, *sizes = line.decode().split()
        value = np.empty([int(size) for size in sizes], dtype)
        yield np.frombuffer(stream.read(value.nbytes), dtype).reshape(value.shape)


def linux(triple, emulator, *, cpu=(), emulated=()):
    flags = ("--target", triple, *(("--cpu", cpu) if cpu else ()))
    return System(flags, (f"{triple}-gcc",), (emulator, "-L", f"/usr/{triple}", *emulated))


SYSTEMS = {
    "aarch64": linux("aarch64-linux-gnu", "qemu-aarch64", emulated=("-cpu", "cortex-a53")),
    # The emulated processor lacks what the baseline must not use.
    "arm": linux("arm-linux-gnueabihf", "qemu-arm", emulated=("-cpu", "cortex-a9,neon=off")),
    "arm-neon": linux("arm-linux-gnueabihf", "qemu-arm", cpu="cortex-a7", emulated=("-cpu", "cortex-a7")),
    "riscv64": linux("riscv64-linux-gnu", "qemu-riscv64"),
    "wasm32": System(
        ("--target", "wasm32-wasi"),
        ("clang-22", "--target=wasm32-wasi", "-Wno-deprecated"),
        ("node", "--no-warnings", "--experimental-wasi-unstable-preview1", str(HERE / "run_wasi.mjs")),
    ),
}
# QEMU has no AVX-512. This is a command that runs a program on a processor that does.
if emulator := os.environ.get("HEADRACE_AVX512_EMULATOR"):
    SYSTEMS["avx512"] = System(("--cpu", "x86-64-v4"), ("cc",), tuple(emulator.split()))
# Wine fills a large folder, so it runs only where one has been chosen.
if "WINEPREFIX" in os.environ:
    SYSTEMS["windows"] = System(("--target", "x86_64-windows-gnu"), ("x86_64-w64-mingw32-gcc",), ("wine",))
