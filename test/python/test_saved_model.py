"""SavedModels and checkpoints that TensorFlow wrote; saved_models/generate.py says what is in them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import BUILD, COMPILE, REPOSITORY, RUN, TRANSLATE, assert_refused, execute, needs_plain_build, succeed

import headrace

MODELS = Path(__file__).parent / "saved_models"
ACCUMULATOR, PARTITIONED, TEXT = (MODELS / name for name in ("accumulator", "partitioned", "text"))
RUNTIME = [f"-I{REPOSITORY}/include", BUILD / "lib/libheadrace_runtime.a", "-lstdc++", "-lm", "-pthread"]


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape) / 8


X, PAIR, IDS = ramp(4, 3) - 1, np.float32([5, 7]), np.int32([149, 0, 75])
LOOKED_UP = ramp(150, 2)[IDS] @ ramp(2, 5)


@pytest.fixture
def attempt(tmp_path):
    def call(model, inputs, output, *flags):
        for position, (name, value) in enumerate(inputs.items()):
            np.save(tmp_path / f"{position}.npy", value)
            flags += ("--input", f"{name}={tmp_path}/{position}.npy")
        return execute(RUN, model, "--output", f"{output}={tmp_path}/result.npy", *flags)

    return call


@pytest.fixture
def expect(attempt, tmp_path):
    def call(expected, *arguments):
        result = attempt(*arguments)
        assert result.returncode == 0, result.stderr
        np.testing.assert_allclose(np.load(tmp_path / "result.npy"), expected, rtol=1e-6)

    return call


def test_default_signature_by_key_or_tensor_name(expect):
    y = X @ ramp(3, 2) * 2
    expect(y, ACCUMULATOR, {"x": X, "gain": np.float32(2)}, "y")
    expect(
        y.sum(0) + np.array([1, 2]),
        ACCUMULATOR / "saved_model.pb",
        {"serving_default_x:0": X},
        "total",
        "--const=gain=2",
    )


def test_text_form_whose_keys_are_the_names_of_other_nodes(expect):
    expect(PAIR * [2, 3], TEXT, {"y": PAIR}, "x")
    expect(PAIR * [2, 3], TEXT, {"x:0": PAIR}, "y:0")


def test_partitioned_variables_and_one_that_the_main_op_sets(expect):
    expect(LOOKED_UP + 6, PARTITIONED, {"tokens": IDS}, "scores")
    np.testing.assert_allclose(headrace.compile(PARTITIONED)(IDS)[0], LOOKED_UP + 6, rtol=1e-6)


def test_tags_choose_the_graph(expect, attempt):
    expect(LOOKED_UP, PARTITIONED, {"ids": IDS}, "y", "--tags=train")
    assert_refused(attempt(PARTITIONED, {"ids": IDS}, "z", "--tags=train"), "offset", "not initialized")
    assert_refused(attempt(PARTITIONED, {}, "y", "--tags=serve,gpu"), "'train', 'serve'")


def test_meta_graph_with_its_checkpoint_beside_it_or_elsewhere(expect, attempt, tmp_path):
    expect(LOOKED_UP, PARTITIONED / "variables/variables.meta", {"ids": IDS}, "y")
    alone = shutil.copy(PARTITIONED / "variables/variables.meta", tmp_path)
    assert_refused(attempt(alone, {}, "negated"), "variables.index", "--checkpoint")
    expect(-3, alone, {}, "negated", "--checkpoint", PARTITIONED)


def test_plain_graph_takes_variables_by_their_names(graph, expect, attempt):
    for name in ("w", "absent"):
        graph.node(name, "VariableV2", dtype=np.dtype(np.float32))
    folder = shutil.copytree(TEXT / "variables", graph.folder / "training")
    (folder / "checkpoint").write_text('model_checkpoint_path: "/elsewhere/variables"\nall_model_checkpoint_paths: "a"')
    expect([2, 3], graph.save(), {}, "w", "--checkpoint", folder)
    assert_refused(attempt(graph.save(), {}, "absent", "--checkpoint", folder), "'absent' is not in the checkpoint")
    assert_refused(attempt(graph.save(), {}, "w", "--checkpoint", TEXT / "old"), "V1 format")


def flip(position):
    return lambda data: data[:position] + bytes([data[position] ^ 0xFF]) + data[position + 1 :]


@pytest.mark.parametrize(
    ("name", "damage", "phrase"),
    [
        ("variables.data-00001-of-00003", flip(900), "checksum"),
        ("variables.data-00001-of-00003", lambda data: data[:-1], "cut short"),
        ("variables.index", flip(30), "damaged"),
        ("variables.index", lambda data: data[:-9], "cut short"),
        ("variables.index", lambda data: data[:-48] + b"\xff" * 8 + data[-40:], "not a checkpoint's index"),
    ],
)
def test_damaged_checkpoint(attempt, tmp_path, name, damage, phrase):
    path = shutil.copytree(PARTITIONED, tmp_path / "model") / "variables" / name
    path.write_bytes(damage(path.read_bytes()))
    assert_refused(attempt(tmp_path / "model", {"tokens": IDS}, "scores"), name, phrase)


def test_reads_only_the_shards_that_it_needs(expect, tmp_path):
    model = shutil.copytree(PARTITIONED, tmp_path / "model")
    (model / "variables/variables.data-00001-of-00003").unlink()
    expect(-3, model, {}, "negated")


def test_wrong_choices_say_what_there_is(attempt, tmp_path):
    assert_refused(attempt(ACCUMULATOR, {}, "y", "--signature=add"), "peek, serving_default, spell")
    assert_refused(attempt(ACCUMULATOR, {"x": X}, "y"), "'gain'", "not given")
    assert_refused(attempt(ACCUMULATOR, {"x": X}, "logits"), "total, y")
    assert_refused(attempt(PARTITIONED, {"tokens": IDS[:2]}, "scores"), "[3]", "[2]")
    assert_refused(attempt(tmp_path, {}, "y"), "not a SavedModel")


def test_imported_module_keeps_signatures_and_variables(expect, tmp_path):
    succeed(TRANSLATE, "--import-saved-model", PARTITIONED, "-o", tmp_path / "model.mlir")
    expect(LOOKED_UP + 6, tmp_path / "model.mlir", {"tokens": IDS}, "scores", "--signature=score")


def test_list():
    lines = [line.strip() for line in succeed(COMPILE, "--list", ACCUMULATOR).stdout.splitlines()]
    default = lines[lines.index("signature serving_default") : lines.index("signature spell")]
    assert "input  x: float32 [?, 3] (serving_default_x:0)" in default
    assert default[-1] == "no unsupported ops"
    assert "unsupported op AsString: node 'AsString'" in lines
    assert "variable weight: float32 [3, 2]" in lines


@needs_plain_build
def test_entry_points_share_a_variable(expect, tmp_path):
    library = tmp_path / "sums.so"
    signatures = ["--signature=peek", "--signature=serving_default", "--input=x=n,3", "--const=gain=2"]
    printed = succeed(COMPILE, ACCUMULATOR, *signatures, "-o", library).stdout
    assert [line for line in printed.splitlines() if line.startswith("variable")] == ["variable total: float32 [2]"]
    expect([1, 2], library, {}, "total", "--signature=peek")
    expect(X @ ramp(3, 2) * 2, library, {"serving_default_x": X}, "y")

    (tmp_path / "app.c").write_text("""
      #include "sums.h"
      #include "headrace-c/runtime.h"
      #include <stdio.h>
      int main(void) {
        headrace_session *first, *second;
        float x[3] = {0, 0, 4}, total[2], y[2];
        if (sums_peek_run(NULL, total) != HEADRACE_NO_SESSION) return 1;
        if (headrace_session_create(&sums_model, NULL, &first)) return 2;
        if (headrace_session_create(&sums_model, NULL, &second)) return 2;
        for (int i = 0; i < 2; ++i)
          if (sums_serving_default_run(headrace_session_context(first), 1, x, total, y)) return 3;
        for (int i = 0; i < 2; ++i) {
          if (sums_peek_run(headrace_session_context(i ? second : first), total)) return 4;
          printf("%g %g ", total[0], total[1]);
        }
      }""")
    succeed(
        "cc", "-std=c99", "-Wall", "-Werror", "-pedantic", tmp_path / "app.c", library, *RUNTIME, "-o", tmp_path / "app"
    )
    assert succeed(tmp_path / "app").stdout == "9 12 1 2 "


@needs_plain_build
def test_streaming_example(tmp_path):
    example, model = REPOSITORY / "examples/streaming", tmp_path / "denoiser.o"
    succeed(COMPILE, example / "denoiser", "-o", model)
    succeed("c++", "-std=c++17", f"-I{tmp_path}", example / "stream.cpp", model, *RUNTIME, "-o", tmp_path / "stream")
    printed = dict(line.split(": ") for line in succeed(tmp_path / "stream").stdout.splitlines())
    assert float(printed["error when streamed"]) < 0.7 * float(printed["error of the input"])
    assert float(printed["error when streamed"]) < 0.7 * float(printed["error when reset before each block"])
    assert float(printed["streamed against one call"]) < 1e-5
    assert float(printed["moved against continued"]) == 0
