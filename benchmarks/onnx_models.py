"""Times models that are read from ONNX files."""

import subprocess
from functools import partial
from pathlib import Path

import numpy as np

from .comparison import Comparison, compare_all
from .engines import HEADRACE, ONNX_RUNTIME, Loader, Setting, load_headrace, load_library, load_onnx_runtime
from .files import Workload
from .isolation import in_new_process
from .timing import Schedule

FROM_ONNX, FROM_GRAPHDEF = "from ONNX", "from a GraphDef"
TOKENS = [16, 128, 256]
WIDTH, VOCABULARY = 384, 30522


def download_minilm() -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def prepare_minilm(tokens: int, model: str, build: Path) -> Workload:
    """The library takes any batch and any length."""
    workload = Workload(f"minilm_{tokens}", build / "benchmarks", (1, tokens, WIDTH), 0, 0, symbolic_rank=2)
    workload.path(".onnx").unlink(missing_ok=True)
    workload.path(".onnx").symlink_to(model)
    ids = np.random.default_rng(0).integers(VOCABULARY, size=(1, tokens))
    np.savez(workload.path(".npz"), input_ids=ids, attention_mask=np.ones_like(ids), token_type_ids=np.zeros_like(ids))
    command = [build / "bin" / "headrace-compile", workload.path(".onnx"), "--name", workload.name]
    subprocess.run([*map(str, command), "-o", workload.path(".symbolic.so")], check=True, stdout=subprocess.DEVNULL)
    return workload


def compare_minilm(threads: list[int], schedule: Schedule, build: Path) -> list[Comparison]:
    model = in_new_process(download_minilm)
    workloads = [prepare_minilm(tokens, model, build) for tokens in TOKENS]
    engines: dict[str, Loader] = {HEADRACE: partial(load_library, "symbolic"), ONNX_RUNTIME: load_onnx_runtime}
    return [result for n in threads for result in compare_all(workloads, engines, Setting(n, build), schedule)]


def compare_formats(workloads: list[Workload], setting: Setting, schedule: Schedule) -> list[Comparison]:
    engines: dict[str, Loader] = {FROM_ONNX: partial(load_headrace, suffix=".onnx"), FROM_GRAPHDEF: load_headrace}
    return compare_all(workloads, engines, setting, schedule)
