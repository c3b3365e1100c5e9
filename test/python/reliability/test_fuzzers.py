"""Runs each libFuzzer target of test/fuzz, from seeds that are the other tests' files."""

import io
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from commands import BUILD, COMPILE, REPOSITORY, assert_refused, execute
from graphs import Graph
from test_random_graphs import RandomGraph

FUZZER = BUILD / "test/fuzz/reader-fuzzer"
SAVED_MODELS = REPOSITORY / "test/python/saved_models"
SECONDS = os.environ.get("HEADRACE_FUZZ_SECONDS")


def read_all(folder, pattern):
    return [path.read_bytes() for path in sorted(folder.glob(pattern))]


def make_graphs(folder):
    yield from read_all(REPOSITORY / "test/Formats", "*.pbtxt")
    for seed in range(8):
        builder = RandomGraph(Graph(folder), seed)
        for _ in range(4):
            builder.grow()
        yield builder.graph.text().encode()


def make_arrays():
    for kind, version in [("?", 1), (">i2", 2), ("<f4", 3), ("u8", 1)]:
        for value in (np.ones((2, 3, 2), kind, order="F"), np.ones((), kind), np.ones((0, 1), kind)):
            np.lib.format.write_array(file := io.BytesIO(), value, (version, 0))
            yield file.getvalue()


def find_onnx_models():
    return read_all(Path(onnx.__file__).parent, "backend/test/data/node/*/model.onnx")[:: 1 if SECONDS else 10]


SEEDS = {
    "graphdef": make_graphs,
    "saved-model": lambda _: read_all(SAVED_MODELS, "*/saved_model.pb*"),
    "checkpoint": lambda _: read_all(SAVED_MODELS, "*/variables/*.index"),
    "onnx": lambda _: [model for model in find_onnx_models() if len(model) < 20_000],
    "npy": lambda _: make_arrays(),
    "flags": lambda _: [b"x:0=1x28x?", b"a=b=batch, 28,-1", b"x=", b"k=[[1, 2],[3,4]]", b"k=true,false", b"k=-1.5e3"],
}


@pytest.mark.skipif(not FUZZER.exists(), reason="needs Clang's libFuzzer")
@pytest.mark.parametrize("reader", SEEDS)
def test_reader(tmp_path, reader):
    # A long run goes on from the corpus of the one before.
    folder = BUILD / "fuzzing" / reader if SECONDS else tmp_path
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[reader](tmp_path)):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    for model in ("partitioned", "accumulator"):
        shutil.copytree(SAVED_MODELS / model / "variables", folder, dirs_exist_ok=True)

    length = [f"-max_total_time={SECONDS}"] if SECONDS else ["-runs=1000", "-seed=1"]
    # A constant may ask for 2 GiB.
    limits = ["-max_len=65536", "-rss_limit_mb=6000", "-timeout=120"]
    command = [FUZZER, f"--reader={reader}", "corpus", *length, *limits]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    assert result.returncode == 0, f"in {folder}:\n{result.stderr[-8000:]}"
    print(reader, *re.findall(r"DONE\s+(cov: \d+)", result.stderr), result.stderr.splitlines()[-1])


def test_attention_with_no_heads_of_keys_is_refused(tmp_path):
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["": 23]>
        g (float[2,3,4,8] q, float[2,0,4,8] k) => (float[2,3,4,8] y) { y = Attention(q, k, k) }"""
    )
    onnx.save(model, tmp_path / "m.onnx")
    assert_refused(execute(COMPILE, tmp_path / "m.onnx", "--emit=dfg"), "node 'y'")
