"""Runs the built tools, and says what this machine can execute."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HEADRACE_BUILD", REPOSITORY / "build")).resolve()
RUN, COMPILE, TRANSLATE, OPT = (BUILD / "bin" / f"headrace-{name}" for name in ("run", "compile", "translate", "opt"))

# ASan links no static runtime with `cc`, holds on to freed memory, and reserves terabytes of addresses.
IS_SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")
needs_plain_build = pytest.mark.skipif(IS_SANITIZED, reason="cannot work under ASan")

IS_X86 = platform.machine() == "x86_64"
HAS_AVX2 = IS_X86 and " avx2" in Path("/proc/cpuinfo").read_text()

# Set HEADRACE_CUDA_DRIVER to libcuda.so.1 to test on a real GPU.
TEST_DRIVER = BUILD / "lib" / "libheadrace_cuda_sim.so"
CUDA_DRIVER = os.environ.setdefault("HEADRACE_CUDA_DRIVER", str(TEST_DRIVER))
needs_cuda = pytest.mark.skipif(not TEST_DRIVER.exists(), reason="needs the CUDA Toolkit")
needs_test_driver = pytest.mark.skipif(
    str(TEST_DRIVER) != CUDA_DRIVER or not TEST_DRIVER.exists(), reason="needs the test driver"
)
CUDA = ["--device", "cuda"]

BASELINE_CPU = pytest.param(["--cpu", "x86-64"], id="sse2", marks=pytest.mark.skipif(not IS_X86, reason="needs x86"))
AVX2_CPU = pytest.param(
    ["--cpu", "x86-64-v3", "--threads", "3"],
    id="avx2-3-threads",
    marks=pytest.mark.skipif(not HAS_AVX2, reason="needs AVX2"),
)
ONE_THREAD = pytest.param(["--threads", "1"], id="host-1-thread")
GPU = pytest.param(CUDA, id="gpu", marks=needs_cuda)
THREE_THREADS = pytest.param(["--threads", "3"], id="host-3-threads")

# Each vector width has its own tiles, and so its own remainders.
on_each_target = pytest.mark.parametrize("flags", [ONE_THREAD, BASELINE_CPU, AVX2_CPU, GPU])
on_one_and_three_threads = pytest.mark.parametrize("flags", [ONE_THREAD, THREE_THREADS])


def llvm_tool(name):
    path = shutil.which(f"{name}-22") or shutil.which(name)
    if not path:
        pytest.skip(f"needs {name}")
    return path


def execute(*command):
    return subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, errors="replace", timeout=300, check=False
    )


def succeed(*command):
    result = execute(*command)
    assert result.returncode == 0, f"{command[0]} exited with {result.returncode}:\n{result.stderr[:4000]}"
    return result


def assert_refused(result, *phrases):
    """Bad input exits with 1, never a signal, and says `error:` and each of `phrases`."""
    assert result.returncode == 1, result.stderr
    for phrase in ("error:", *phrases):
        assert str(phrase) in result.stderr
