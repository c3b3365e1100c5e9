"""Loads a workload into each engine, on a given number of threads. Each imports its own framework."""

import ctypes
import functools
import importlib
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .errors import BenchmarkError
from .files import Workload
from .network import OUTPUT, Array

HEADRACE, TENSORFLOW, ONNX_RUNTIME = "Headrace", "TensorFlow", "ONNX Runtime"
IREE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-opt-data-tiling",
]
IREE_COMPILE_SECONDS = 180


@dataclass(frozen=True)
class Setting:
    threads: int
    build: Path


@dataclass(frozen=True)
class Runner:
    """One inference on the workload's inputs, in the engine's own layout. It returns a new array."""

    run: Callable[[], Any]
    channels_first: bool = False

    def answer(self) -> Array:
        output = np.array(self.run())
        return np.moveaxis(output, 1, -1) if self.channels_first and output.ndim == 4 else output


def read_feeds(workload: Workload, channels_first: bool = False) -> dict[str, Array]:
    feeds = dict(np.load(workload.path(".npz")))
    return {name: np.moveaxis(x, -1, 1).copy() if channels_first and x.ndim == 4 else x for name, x in feeds.items()}


def find_package(build: Path) -> list[str]:
    return [str(Path(__file__).parent.parent / "python"), str(build / "python")]


def use_package(build: Path) -> None:
    """Makes `import headrace` find that build, with the disk cache off so that first runs compile."""
    sys.path[:0] = find_package(build)
    os.environ["HEADRACE_CACHE_BYTES"] = "0"


def load_headrace(workload: Workload, setting: Setting, suffix: str = ".pb") -> Runner:
    use_package(setting.build)
    import headrace

    channels_first = suffix == ".onnx"
    feeds = read_feeds(workload, channels_first)
    model, values = headrace.compile(workload.path(suffix), list(feeds), [OUTPUT], setting.threads), feeds.values()
    return Runner(lambda: model(*values)[0], channels_first)


@functools.cache
def create_context(setting: Setting) -> ctypes.c_void_p:
    runtime = ctypes.CDLL(str(setting.build / "lib" / "libheadrace_runtime.so"))
    runtime.headrace_last_error.restype = ctypes.c_char_p
    context = ctypes.c_void_p()
    if runtime.headrace_context_create(setting.threads, ctypes.byref(context)) != 0:
        raise BenchmarkError(runtime.headrace_last_error().decode())
    return context


def load_library(variant: str, workload: Workload, setting: Setting) -> Runner:
    """One that `compile_workload` has made."""
    library = ctypes.CDLL(str(workload.path(f".{variant}.so")))
    entry, describe = library[f"{workload.name}_run"], library[f"{workload.name}_error"]
    describe.restype = ctypes.c_char_p
    feeds = read_feeds(workload)
    sizes = map(ctypes.c_int64, workload.output_shape[: workload.symbolic_rank]) if variant == "symbolic" else []
    arguments = [create_context(setting), *sizes, *(x.ctypes.data_as(ctypes.c_void_p) for x in feeds.values())]

    def run() -> Array:
        output = np.empty(workload.output_shape, np.float32)
        if status := entry(*arguments, ctypes.c_void_p(output.ctypes.data)):
            raise BenchmarkError(f"{workload.name}: {describe(status).decode()}")
        return output

    return Runner(run)


def load_tensorflow(workload: Workload, setting: Setting) -> Runner:
    import tensorflow.compat.v1 as tf

    # A second op in flight would compute on a thread beyond the count.
    config = tf.ConfigProto(intra_op_parallelism_threads=setting.threads, inter_op_parallelism_threads=1)
    feeds = read_feeds(workload)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.GraphDef.FromString(workload.path(".pb").read_bytes()), name="")
    run = tf.Session(graph=graph, config=config).make_callable(f"{OUTPUT}:0", [f"{name}:0" for name in feeds])
    return Runner(functools.partial(run, *feeds.values()))


def load_xla(workload: Workload, setting: Setting) -> Runner:
    import tensorflow as tf

    from .to_graphdef import GraphWriter
    from .workloads import WORKLOADS

    tf.config.threading.set_intra_op_parallelism_threads(setting.threads)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    net, feeds = WORKLOADS[workload.name](), {name: tf.constant(x) for name, x in read_feeds(workload).items()}
    writer = GraphWriter(tf.compat.v1, tf.constant)
    function = tf.function(lambda tensors: writer.apply(net, tensors), jit_compile=True, autograph=False)
    return Runner(lambda: function(feeds).numpy())


def load_onnx_runtime(workload: Workload, setting: Setting) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = setting.threads
    session = onnxruntime.InferenceSession(str(workload.path(".onnx")), options, providers=["CPUExecutionProvider"])
    feeds = read_feeds(workload, channels_first=True)
    return Runner(lambda: session.run(None, feeds)[0], channels_first=True)


def load_openvino(workload: Workload, setting: Setting) -> Runner:
    # Without this module, importing OpenVINO sends no usage statistics.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    config = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": setting.threads,
    }
    request = openvino.Core().compile_model(workload.path(".onnx"), "CPU", config).create_infer_request()
    feeds = read_feeds(workload, channels_first=True)
    # Unlike the other engines, it need not even return a new array.
    return Runner(lambda: request.infer(feeds, share_inputs=True, share_outputs=True)[0], channels_first=True)


@functools.cache
def create_iree_config(threads: int) -> Any:
    runtime = importlib.import_module("iree.runtime")
    importlib.import_module("iree.runtime.flags").parse_flags(f"--task_topology_group_count={threads}")
    return runtime.Config("local-sync" if threads == 1 else "local-task")


def load_iree(workload: Workload, setting: Setting) -> Runner:
    import iree.runtime

    source, imported, compiled = (workload.path(suffix) for suffix in (".onnx", ".iree.mlir", ".vmfb"))
    if not compiled.exists() or compiled.stat().st_mtime < source.stat().st_mtime:
        tools = Path(sys.executable).parent
        commands = [
            [tools / "iree-import-onnx", source, "-o", imported],
            [tools / "iree-compile", imported, *IREE_FLAGS, "-o", compiled],
        ]
        try:
            for command in commands:
                subprocess.run(list(map(str, command)), check=True, capture_output=True, timeout=IREE_COMPILE_SECONDS)
        except subprocess.SubprocessError:
            compiled.write_bytes(b"")
        imported.unlink(missing_ok=True)
    if compiled.stat().st_size == 0:
        raise BenchmarkError(f"it fails to compile, or takes more than {IREE_COMPILE_SECONDS} s")
    config = create_iree_config(setting.threads)
    module = iree.runtime.load_vm_module(iree.runtime.VmModule.mmap(config.vm_instance, str(compiled)), config)
    feeds = [iree.runtime.asdevicearray(config.device, x) for x in read_feeds(workload, channels_first=True).values()]
    function = module["benchmark"]
    return Runner(lambda: function(*feeds).to_host(), channels_first=True)


Loader = Callable[[Workload, Setting], Runner]
PEERS: dict[str, Loader] = {
    ONNX_RUNTIME: load_onnx_runtime,
    "OpenVINO": load_openvino,
    "IREE": load_iree,
    TENSORFLOW: load_tensorflow,
    "XLA": load_xla,
}
