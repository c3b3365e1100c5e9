import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import (
    COMPILE,
    CUDA,
    OPT,
    RUN,
    TEST_DRIVER,
    TRANSLATE,
    assert_refused,
    execute,
    needs_cuda,
    needs_test_driver,
    on_one_and_three_threads,
    succeed,
)
from plugin_builds import C_FLAGS, EXAMPLE, SOURCES, build_library


@pytest.fixture(scope="module")
def average(tmp_path_factory):
    return build_library(EXAMPLE / "moving_average.c", tmp_path_factory.mktemp("average") / "libaverage.so")


@pytest.fixture(scope="module")
def gpu_library(tmp_path_factory):
    toolkit = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda")
    output = tmp_path_factory.mktemp("gpu") / "libgpu.so"
    return build_library(
        SOURCES / "gpu.c", output, f"-I{toolkit / 'include'}", TEST_DRIVER, f"-Wl,-rpath,{TEST_DRIVER.parent}"
    )


def moving_average(x, decay):
    steps = np.arange(x.shape[-1])
    return x @ np.triu((1 - decay) * decay ** (steps - steps[:, None]).astype(float))


@on_one_and_three_threads
def test_run_loads_several_plugins(graph, library, average, normal, flags):
    value = normal(50, 7)
    smooth = graph.op("MovingAverage", graph.op("Neg", graph.input(value)), decay=0.25)
    graph.expect(graph.op("Abs", graph.op("Repeat", smooth)), np.tile(abs(moving_average(value, 0.25)).ravel(), 2))
    graph.check("--plugin", library, f"--plugin={average}", *flags)
    assert_refused(graph.attempt([smooth], "--plugin", library), "unsupported ops: MovingAverage")


@on_one_and_three_threads
def test_independent_calls_keep_their_own_memory_and_report_a_failure(graph, average, normal, flags):
    value, ends = normal(40, 300), []
    x = graph.input(value, "x")
    for decay in 0.25, 0.5, 0.75:
        y = graph.op("MovingAverage", graph.op("Tanh", graph.op("MovingAverage", x, decay=decay)), decay=decay)
        ends.append(graph.op("Neg", y))
        graph.expect(ends[-1], -moving_average(np.tanh(moving_average(value, decay)), decay))
    graph.check("--plugin", average, *flags)
    ends.insert(1, graph.op("MovingAverage", graph.op("Log", x), name="spoiled"))
    assert_refused(graph.attempt(ends, "--plugin", average, *flags), "node 'spoiled': the input has a NaN")


def test_the_profile_names_a_plugins_kernel(graph, library):
    y = graph.op("ZeroOut", graph.input(np.int32([1, 2])), name="first")
    assert "zero_out_i32: first" in graph.attempt([y], "--plugin", library, "--profile").stdout


def test_equal_calls_merge_and_unused_ones_go(graph, library):
    x = graph.input(np.int32([1, 2]))
    unused = graph.op("Shape", graph.op("ZeroOut", x, preserve_index=1))
    y = graph.op("Mul", graph.op("AddV2", graph.op("ZeroOut", x), graph.op("ZeroOut", x)), unused)
    text = succeed(COMPILE, graph.save(), "--plugin", library, "--output", y.name, "--emit", "dfg").stdout
    assert text.count("plugin.call") == 1


def test_the_stages_pass_through_text(graph, library, tmp_path):
    y = graph.op("Repeat", graph.input(np.int32([1, 2]), "x", shape=[-1]), name="y")
    succeed(TRANSLATE, "--plugin", library, "--import-graphdef", graph.save(), "-o", tmp_path / "nodes.mlir")
    succeed(
        OPT, "--plugin", library, tmp_path / "nodes.mlir", "--dfg-prune", "--dfg-optimize", "-o", tmp_path / "core.mlir"
    )
    succeed(OPT, "--plugin", library, tmp_path / "core.mlir", "--cpu-kernels", "--cpu-to-llvm")
    graph.expect(y, [1, 2, 1, 2])
    graph.check("--plugin", library, model=tmp_path / "core.mlir")
    assert_refused(graph.attempt([y], model=tmp_path / "core.mlir"), "(Repeat): no plugin that has this op is loaded")


def test_a_compiled_library_finds_the_kernel_in_the_plugin(graph, library, tmp_path):
    y = graph.op("ZeroOut", graph.input(np.int32([7, 8])))
    succeed(COMPILE, graph.save(), "--plugin", library, "-o", tmp_path / "model.so", "--depfile", tmp_path / "d")
    assert str(library) in (tmp_path / "d").read_text()
    graph.expect(y, [7, 0])
    graph.check("--plugin", library, model=tmp_path / "model.so")
    assert_refused(graph.attempt([y], model=tmp_path / "model.so"), "zero_out_i32", "--plugin")


APPLICATION = r"""
#include "model.h"
#include <stdio.h>
int main(void) {
  float x[] = {4, 0, 2, 1}, y[7];
  char text[257] = "";
  int status = model_run(NULL, 4, x, y, (uint8_t *)text);
  printf("%d: %g %g %g; %.70s\n", status, y[0], y[3], y[6], text);
  puts(model_error(model_run(NULL, 0, x, y, (uint8_t *)text)));
  x[1] = 1 / x[1];
  puts(model_error(model_run(NULL, 4, x, y, (uint8_t *)text)));
}
"""


@pytest.mark.parametrize("triple", ["", "aarch64-linux-gnu", "arm-linux-gnueabihf"])
def test_an_application_links_the_same_kernels(graph, library, average, tmp_path, triple):
    compiler, emulator = (f"{triple}-gcc", [f"qemu-{triple.split('-')[0]}"]) if triple else ("cc", [])
    if not all(map(shutil.which, [compiler, *emulator])):
        pytest.skip(f"needs {compiler} and qemu")
    smooth = graph.op("MovingAverage", graph.input(np.float32([0]), "x", shape=[-1]), decay=0.5, name="smooth")
    graph.op("Windows", graph.op("Repeat", smooth), 7, window=2, name="sums")
    graph.op("Describe", smooth, name="text", ints=[1, 2, 3])
    flags = ["--input", "x=n", "--output", "sums", "--output", "text", *(["--target", triple] if triple else [])]
    succeed(COMPILE, graph.save(), "--plugin", library, "--plugin", average, *flags, "-o", tmp_path / "model.o")
    (tmp_path / "app.c").write_text(APPLICATION)
    sources = tmp_path / "app.c", tmp_path / "model.o", SOURCES / "ops.c", EXAMPLE / "moving_average.c"
    succeed(compiler, *C_FLAGS, *sources, *(["-static"] if triple else []), "-lm", "-o", tmp_path / "app")
    assert succeed(*emulator, tmp_path / "app").stdout.splitlines() == [
        "0: 3 3.25 2.75; float32 float32 rank 1 count 4; 1 2 a, {b}/6 int8; 3 ints end in 3; 1 ",
        "node 'sums': the window is longer than the input",
        "node 'smooth': the input has a NaN or an infinity",
    ]


def test_a_symbolic_size_needs_the_shape_calls_arithmetic(graph, library, tmp_path):
    graph.op("NaiveRepeat", graph.input(np.float32([1]), "x", shape=[-1]))
    result = execute(COMPILE, graph.save(), "--plugin", library, "--input", "x=n", "-o", tmp_path / "model.o")
    assert_refused(result, "(NaiveRepeat): its shape function computes with a size that is not known")


@needs_cuda
def test_a_device_without_a_kernel_is_refused(graph, library, gpu_library):
    x = graph.input(np.int32([1, 2]))
    on_cpu, on_gpu = graph.op("ZeroOut", x, name="a"), graph.op("AddIndex", x, name="b")
    plugins = "--plugin", library, *CUDA
    assert_refused(
        graph.attempt([on_cpu], *plugins), "node 'a' (ZeroOut): the plugin has no kernel for T = int32 on cuda"
    )
    result = execute(
        RUN,
        graph.save(),
        "--plugin",
        gpu_library,
        "--output",
        on_gpu.name,
        "--input",
        f"{x.name}={graph.folder}/input_0.npy",
    )
    assert_refused(result, "node 'b' (AddIndex): the plugin has no kernel for cpu; it has kernels for cuda")


@needs_test_driver
def test_a_gpu_kernel_runs_in_order_with_the_models_own(graph, gpu_library, monkeypatch):
    value = np.arange(40, dtype=np.int32)
    x = graph.input(value)
    added = graph.op("AddIndex", graph.op("Square", x))
    y = graph.op("AddIndex", graph.op("Neg", graph.op("Duplicate", added)))
    graph.expect(graph.op("Mul", y, x), -(value**3))
    graph.expect(x, value)
    graph.check("--plugin", gpu_library, *CUDA)
    monkeypatch.setenv("HEADRACE_CUDA_SIM_FAIL", "cuLaunchKernel:2")
    assert_refused(graph.attempt([added], "--plugin", gpu_library, *CUDA), f"node '{added.name}': cannot launch")
    monkeypatch.setenv("HEADRACE_CUDA_SIM_FAIL", "cuLaunchKernel:1")
    assert_refused(graph.attempt([added], "--plugin", gpu_library, *CUDA), "the GPU failed in cuLaunchKernel")
