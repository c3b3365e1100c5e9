"""Runs the random graphs against guard pages, from many threads, and in many sessions."""

import os
from pathlib import Path

import numpy as np
import pytest
from commands import BUILD, COMPILE, CUDA, REPOSITORY, needs_plain_build, succeed
from programs import generate
from test_differential import BATCH, COUNT, FIRST, SCALE, TARGETS, write_graph

CALLS = int(os.environ.get("HEADRACE_CALLS", "200"))
PROCESSORS = [flags for flags, _ in TARGETS[1:] if flags != CUDA]


def build_checks(folder, *flags):
    libraries = [f"-L{BUILD / 'lib'}", f"-Wl,-rpath,{BUILD / 'lib'}", "-lheadrace_runtime", "-pthread", "-ldl"]
    source = Path(__file__).with_name("memory_checks.c")
    succeed("cc", "-O1", *flags, f"-I{REPOSITORY / 'include'}", source, *libraries, "-o", folder / "checks")
    return folder / "checks"


@pytest.fixture(scope="module")
def checks(tmp_path_factory):
    return build_checks(tmp_path_factory.mktemp("checks"))


def compile_batch(first, folder):
    programs, batch = [generate(seed, SCALE) for seed in range(first, first + BATCH)], first // BATCH
    outputs = [name for _, names in programs for name in names]
    shapes, _ = write_graph([x for values, _ in programs for x in values], outputs, batch % 2 == 0, folder)
    for path in folder.glob("in_*.npy"):
        np.load(path).tofile(path.with_suffix(""))
    flags = [*PROCESSORS[batch % len(PROCESSORS)], *shapes, *(f"--output=out_{name}" for name in outputs)]
    succeed(COMPILE, folder / "graph.pb", *flags, "-o", folder / "graph.so")
    return folder / "graph.so", folder


@pytest.mark.parametrize("first", range(FIRST, FIRST + COUNT, BATCH))
def test_compiled_code_stays_between_guard_pages(checks, tmp_path, first):
    assert succeed(checks, "guards", 1, *compile_batch(first, tmp_path)).stderr == ""


@needs_plain_build
def test_eight_threads_get_the_serial_results_in_flat_memory(checks, tmp_path):
    grown_kilobytes = int(succeed(checks, "threads", CALLS // 2, *compile_batch(0, tmp_path)).stdout)
    print(f"{grown_kilobytes} KB more after the second half of the calls")
    assert grown_kilobytes < 2048


@needs_plain_build
def test_a_thousand_sessions_leak_nothing(tmp_path):
    checks = build_checks(tmp_path, "-fsanitize=address")
    assert succeed(checks, "sessions", 1000, *compile_batch(0, tmp_path)).stderr == ""
