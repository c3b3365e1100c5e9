"""GPU models in the tools, in C programs and in the bundle."""

import sys

import numpy as np
import pytest
from commands import BUILD, COMPILE, CUDA, REPOSITORY, assert_refused, execute, needs_cuda, needs_test_driver, succeed


@pytest.fixture
def layers(graph, normal):
    value = normal(4, 8)
    x = graph.input(value, "x")
    for _ in range(3):
        weights = normal(8, 8)
        x, value = graph.op("Tanh", graph.op("MatMul", x, weights)), np.tanh(value @ weights)
    graph.expect(output := graph.op("Identity", x, name="y"), value)
    return output


def test_a_missing_driver_is_an_error(graph, layers, monkeypatch):
    monkeypatch.setenv("HEADRACE_CUDA_DRIVER", str(graph.folder / "missing.so"))
    assert_refused(graph.attempt([layers], *CUDA), "no GPU", "missing.so")


def test_a_missing_toolkit_is_an_error(graph, layers, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(graph.folder))
    assert_refused(execute(COMPILE, graph.save(), *CUDA, "-o", graph.folder / "m.o"), "CUDA Toolkit", "CUDA_HOME")


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        (["--precision", "tf32"], "needs device 'cuda'"),
        (["--emit", "ptx"], "needs --device cuda"),
        ([*CUDA, "--precision", "half"], "precision 'half'"),
        ([*CUDA, "--gpu-arch", "sm_70"], "sm_70"),
        pytest.param([*CUDA, "--gpu-arch", "sm_999"], "ptxas failed for sm_999", marks=needs_cuda),
    ],
)
def test_wrong_flags(graph, layers, flags, phrase):
    assert_refused(execute(COMPILE, graph.save(), *flags, "-o", graph.folder / "m.o"), phrase)


@needs_cuda
def test_a_library_runs_on_its_own_device(graph, layers, monkeypatch):
    library = graph.folder / "m.so"
    succeed(COMPILE, graph.save(), *CUDA, "-o", library)
    assert library.read_bytes().count(b"\x7fELF") == 3
    monkeypatch.setenv("CUDA_HOME", str(graph.folder))
    graph.check(model=library)
    assert "in 3 launches" in graph.attempt([layers], "--profile", model=library).stdout
    assert_refused(graph.attempt([layers], "--device", "cpu", model=library), "not compiled for device 'cpu'")
    for flags in [*CUDA, "--gpu-arch=sm_80"], ["--cpu=native"], ["--no-winograd"]:
        assert_refused(graph.attempt([layers], *flags, model=library), "already compiled")


@needs_test_driver
def test_every_failure_of_the_driver_is_reported(graph, layers, monkeypatch):
    library = graph.folder / "m.so"
    succeed(COMPILE, graph.save(), *CUDA, "-o", library)
    calls = """DeviceGetCount:1 DevicePrimaryCtxRetain:1 CtxPushCurrent:3 StreamCreate:1 MemAlloc:3 MemsetD8Async:1
        ModuleLoadData:2 ModuleGetFunction:1 PointerGetAttributes:1 MemcpyAsync:1 MemcpyAsync:3 LaunchKernel:2
        StreamSynchronize:1 GraphCreate:1 GraphAddKernelNode:2 GraphInstantiateWithFlags:1 GraphLaunch:2"""
    for call in calls.split():
        name, number = call.split(":")
        suffix = "_v2" if name in ("CtxPushCurrent", "MemAlloc", "GraphAddKernelNode") else ""
        monkeypatch.setenv("HEADRACE_CUDA_SIM_FAIL", f"cu{name}{suffix}:{number}")
        assert_refused(graph.attempt([layers], "--benchmark", model=library), f"cu{name}")


@needs_cuda
def test_faults_in_the_graph_name_their_node(graph, normal):
    picked = graph.op("GatherV2", graph.input(normal(3, 2)), graph.input(np.array([1, 1 << 33])), 0, name="pick")
    assert_refused(graph.attempt([picked], *CUDA), "node 'pick'")


@needs_test_driver
def test_a_c_program_with_host_and_device_buffers(graph, layers):
    folder = graph.folder
    (folder / "model.pbtxt").write_text(graph.text().replace("dim { size: 4 }", "dim { size: -1 }"))
    succeed(COMPILE, folder / "model.pbtxt", *CUDA, "--input", "x=batch,8", "--output", "y", "-o", folder / "model.o")
    libraries = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lheadrace_runtime", "-lheadrace_cuda_sim", "-lm"]
    source = REPOSITORY / "test" / "python" / "gpu_application.c"
    succeed(
        "cc",
        "-std=c99",
        f"-I{REPOSITORY}/include",
        f"-I{folder}",
        source,
        folder / "model.o",
        *libraries,
        "-o",
        folder / "app",
    )
    graph.feeds["x"].tofile(folder / "x.bin")
    printed = np.array(succeed(folder / "app", folder / "x.bin").stdout.split(), float)
    np.testing.assert_allclose(printed.reshape(4, 8), graph.expectations[0][1], atol=1e-5)


@needs_test_driver
def test_the_bundle(tmp_path, monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    succeed(sys.executable, "-m", "benchmarks.gpu.bundle", "--small", "--build", BUILD, "-o", tmp_path)
    monkeypatch.chdir(tmp_path)
    table = succeed(sys.executable, "run.py", "--seconds", "0", "--torch-device", "none").stdout
    assert table.count("| right |") == 17

    arrays = list(np.load(tmp_path / "compiled" / "rows.npz").values())
    np.savez(tmp_path / "compiled" / "rows.npz", *arrays[:-1], arrays[-1] + 0.1)
    result = execute(sys.executable, "run.py", "--cases-only", "--seconds", "0")
    assert (result.returncode, result.stdout.count("| rows | FAILED")) == (1, 1)
