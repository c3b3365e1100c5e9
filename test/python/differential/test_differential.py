"""Compares optimized, compiled graphs with the evaluator's results for their steps, taken one at a time."""

import os
import pickle
import re
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from commands import COMPILE, CUDA, HAS_AVX2, IS_X86, RUN, TEST_DRIVER, TRANSLATE, execute, succeed
from programs import LARGE, SCOPE, SMALL, find_names, generate, keep_needed
from targets.systems import SYSTEMS

import headrace.compat.v1 as tf

FIRST, COUNT = int(os.environ.get("HEADRACE_FIRST_GRAPH", "0")), int(os.environ.get("HEADRACE_GRAPHS", "60"))
TENSORFLOW = os.environ.get("HEADRACE_TENSORFLOW_PYTHON")
# A process costs more than a small graph, so each compiles several, side by side.
BATCH = 10
SCALE = LARGE if "HEADRACE_LARGE_GRAPHS" in os.environ else SMALL

# The flags to compile with, and the threads. The first has AVX-512 where the machine does.
TARGETS = [([], 1), ([], 4)]
TARGETS += [(["--cpu", "x86-64-v3"], 3)] * HAS_AVX2 + [(["--cpu", "x86-64"], 2)] * IS_X86
TARGETS += [(CUDA, 1)] * TEST_DRIVER.exists()


def write_graph(values, outputs, is_symbolic, folder):
    """Returns the flags that give its inputs' shapes, and their files. bfloat16 travels as float32."""
    shapes, files, scope = [], [], dict(SCOPE)
    with tf.Graph().as_default() as graph:
        for value in values:
            if value.text:
                scope[value.name] = eval(value.text, scope)
            elif value.is_constant:
                scope[value.name] = tf.constant(value.array)
            else:
                array = value.array.astype(np.float32) if value.dtype == "bfloat16" else value.array
                axes, name = value.symbolic_axes if is_symbolic else (), f"in_{value}"
                sizes = [f"n{size}" if axis in axes else str(size) for axis, size in enumerate(value.shape)]
                scope[value.name] = tf.cast(tf.placeholder(array.dtype, value.shape, name), value.dtype)
                np.save(folder / f"{name}.npy", array)
                shapes.append(f"--input={name}={','.join(sizes)}")
                files.append(f"--input={name}={folder}/{name}.npy")
        for name in outputs:
            result = scope[name]
            tf.identity(tf.cast(result, tf.float32) if result.dtype == tf.bfloat16 else result, f"out_{name}")
    # Python's API needs some sizes to build the nodes, so they become unknown only afterwards.
    message = graph.as_graph_def()
    for node in message.node:
        if node.name.startswith("in_"):
            node.attr["shape"].shape.Clear()
            node.attr["shape"].shape.unknown_rank = True
    (folder / "graph.pb").write_bytes(message.SerializeToString())
    return shapes, files


def find_fault(values, outputs, batch, folder):
    (flags, threads), is_symbolic = TARGETS[batch % len(TARGETS)], batch // len(TARGETS) % 2 == 0
    shapes, files = write_graph(values, outputs, is_symbolic, folder)
    model, fetches = folder / "graph.pb", [f"--output=out_{name}" for name in outputs]
    results = [f"{fetch}={folder}/{name}.npy" for fetch, name in zip(fetches, outputs, strict=True)]
    commands = [[RUN, model, *flags, *files, *results, f"--threads={threads}"]]
    if is_symbolic:
        commands = [[COMPILE, model, *flags, *shapes, *fetches, "-o", folder / "graph.so"]]
        commands.append([RUN, folder / "graph.so", *files, *results, f"--threads={threads}"])
    for command in commands:
        if (result := execute(*command)).returncode != 0:
            return f"{' '.join(flags + shapes)}: exit status {result.returncode}: {result.stderr[:1500]}"
    return find_wrong_value(values, {name: np.load(folder / f"{name}.npy") for name in outputs}, flags + shapes)


def find_fault_under_emulation(system, values, outputs, batch, folder):
    shapes, files = write_graph(values, outputs, batch % 2 == 0, folder)
    arguments = [folder / "graph.pb", *shapes, *(f"--output=out_{name}" for name in outputs)]
    symbols = dict.fromkeys(re.findall(r"[=,]n(\d+)", " ".join(shapes)))
    result, arrays = system.run(folder, arguments, [np.load(file.rpartition("=")[2]) for file in files], symbols)
    if result.returncode != 0:
        return f"{' '.join(shapes)}: exit status {result.returncode}: {result.stderr[:1500]}"
    return find_wrong_value(values, dict(zip(outputs, arrays, strict=True)), shapes)


def find_wrong_value(values, results, flags):
    for value in values:
        if value.name in results and (mismatch := value.find_mismatch(results[value.name])):
            return f"{' '.join(flags)}: {value}: {mismatch}"
    return None


def shrink(values, outputs, fails):
    """Keeps as few outputs as still fail, the earliest that does, and feeds the results of all the steps it can."""
    for name in [value.name for value in values if value.text]:
        if fails(keep_needed(values, [name]), [name]):
            values, outputs = keep_needed(values, [name]), [name]
            break
    for step in [value for value in reversed(values) if value.text and value.name not in outputs]:
        fewer = keep_needed([value.as_input() if value is step else value for value in values], outputs)
        if step in values and fails(fewer, outputs):
            values = fewer
    return values, outputs


def describe(value):
    role = "constant" if value.is_constant else "input"
    return f"{value} = {value.text or role}  # {value.dtype} {list(value.shape)}"


def check(programs, batch, folder, find=find_fault):
    def fails(values, outputs):
        return find(values, outputs, batch, folder)

    together = [value for values, _ in programs for value in values], [name for _, names in programs for name in names]
    if not fails(*together):
        return
    values, outputs = shrink(*next((program for program in programs if fails(*program)), together), fails)
    fault = fails(values, outputs)
    succeed(TRANSLATE, "--import-graphdef", folder / "graph.pb", "-o", folder / "shrunk.mlir")
    pytest.fail("\n".join([*map(describe, values), fault, f"The graph is {folder}/shrunk.mlir"]), pytrace=False)


@pytest.mark.parametrize("first", range(FIRST, FIRST + COUNT, BATCH))
def test_compiled_graphs_match_the_evaluator(tmp_path, first):
    check([generate(seed, SCALE) for seed in range(first, first + BATCH)], first // BATCH, tmp_path)


def test_large_graphs_match_their_steps(tmp_path):
    check([generate(seed, LARGE) for seed in range(BATCH)], 1, tmp_path)


@pytest.mark.parametrize("name", SYSTEMS)
@pytest.mark.parametrize("first", range(FIRST, FIRST + max(COUNT // 6, 1), BATCH))
def test_other_processors_match_the_evaluator(tmp_path, first, name):
    if missing := SYSTEMS[name].find_missing_tools():
        pytest.skip(f"needs {' and '.join(missing)}")
    programs = [generate(seed, SCALE) for seed in range(first, first + BATCH)]
    check(programs, first // BATCH, tmp_path, partial(find_fault_under_emulation, SYSTEMS[name]))


def test_a_failure_shrinks_to_its_step(tmp_path):
    programs = [generate(seed) for seed in range(3)]
    culprit = next(value for value in reversed(programs[1][0]) if value.text)

    def pretend(values, outputs, _, folder):
        write_graph(values, outputs, False, folder)
        return "wrong" if culprit in values else None

    with pytest.raises(pytest.fail.Exception) as failure:
        check(programs, 0, tmp_path, pretend)
    steps = [line for line in str(failure.value).splitlines() if "  # " in line and find_names(line.split("=", 1)[1])]
    assert steps == [describe(culprit)]
    assert "dfg.graph" in (tmp_path / "shrunk.mlir").read_text()


@pytest.mark.skipif(not TENSORFLOW, reason="needs HEADRACE_TENSORFLOW_PYTHON")
def test_the_evaluator_matches_tensorflow(tmp_path):
    known = {value.name: value for seed in range(FIRST, FIRST + COUNT) for value in generate(seed, SCALE)[0]}
    steps = [value for value in known.values() if value.text]

    def pack(value):
        return value.array.ravel().tolist(), value.shape, value.dtype

    path = tmp_path / "steps.pickle"
    path.write_bytes(pickle.dumps([(x.text, {name: pack(known[name]) for name in find_names(x.text)}) for x in steps]))
    succeed(TENSORFLOW, Path(__file__).with_name("in_tensorflow.py"), path)
    results = [(step, result) for step, result in zip(steps, pickle.loads(path.read_bytes()), strict=True) if result]
    print(f"TensorFlow ran {len(results)} of {len(steps)} steps", file=sys.stderr)
    faults = [
        f"{describe(step)}: {mismatch}"
        for step, (elements, shape, dtype) in results
        if (mismatch := step.find_mismatch(np.array(elements, dtype).reshape(shape)) or (dtype != step.dtype and dtype))
    ]
    assert not faults, "\n".join(faults)
    assert len(results) > len(steps) / 2
