"""The example, and plugins in C++, all built against an installed tree."""

import sys

import numpy as np
import pytest
from commands import COMPILE, OPT, assert_refused, execute, on_each_target, succeed
from numpy.testing import assert_allclose, assert_array_equal
from plugin_builds import EXAMPLE

import headrace as tf


def mish(x, beta=1):
    return x * np.tanh(np.logaddexp(0, beta * x.astype(np.float64)))


def test_the_examples_application(built):
    printed = succeed(built / "example/smooth", 4, 0, 2, 1).stdout.split()
    assert_allclose(np.float64(printed), mish(np.array([2, 1, 1.5, 1.25])), atol=1e-4)
    assert "\n".join(printed) in (EXAMPLE / "README.md").read_text()
    assert execute(built / "example/smooth", "nan").stderr == "node 'average': the input has a NaN or an infinity\n"


def test_the_examples_training(built):
    assert succeed(sys.executable, EXAMPLE / "fit.py", built / "example").stdout == "4.00 0.00 2.00 1.00\n"


@on_each_target
def test_an_expansion_runs_on_each_target(graph, built, normal, flags):
    value = normal(3, 37) * 30
    graph.expect(graph.op("Mish", graph.input(value), beta=0.5), mish(value, 0.5))
    graph.check("--plugin", built / "example/libmish.so", *flags)


def test_an_expansion_fuses_with_its_neighbours(graph, built, normal):
    graph.op("Neg", graph.op("Mish", graph.op("MatMul", graph.input(normal(8, 16)), normal(16, 16))))
    text = succeed(COMPILE, graph.save(), "--plugin", built / "example/libmish.so", "--emit", "linalg").stdout
    assert text.count("host.launch") == 1


def test_an_expansion_is_differentiated(built):
    plugin = tf.load_op_library(built / "example/libmish.so")
    value, step = np.linspace(-30, 30, 41), 1e-4
    x = tf.constant(value)
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = plugin.mish(x, beta=2.0)
        slope = inner.gradient(y, x)
    below, middle, above = (mish(value + offset, 2) for offset in (-step, 0, step))
    assert_allclose(slope, (above - below) / (2 * step), atol=1e-6)
    assert_allclose(outer.gradient(slope, x), (above - 2 * middle + below) / step**2, atol=1e-5)


def test_an_expansion_has_attributes_outputs_and_a_gradient_of_its_choice(built):
    plugin = tf.load_op_library(built / "libexpansions.so")
    x = tf.constant([0.3, 0.8])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = plugin.quantize(x, steps=4)
    assert_array_equal([y, tape.gradient(y, x)], [[0.25, 0.75], [1, 1]])
    assert plugin.extremes([3, 9, 4]).high.numpy() == 9
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\(Throw\): not today"):
        plugin.throw(x)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("twice", "op 'Quantize' is declared twice"),
        ("built-in", "op 'Relu' is already defined by Headrace itself"),
        ("defaults", "op 'Odd': its defaults are not a dictionary"),
        ("schema", "op 'Odd': expected a schema with an output"),
        ("gradient", "op 'Tanh': it has a gradient or traits, but the plugin does not add it"),
    ],
)
def test_a_mistake_in_the_entries_is_named(built, monkeypatch, mistake, message):
    monkeypatch.setenv("MISTAKE", mistake)
    assert_refused(execute(COMPILE, "--plugin", built / "libexpansions.so", "model.pb"), message)


@pytest.mark.parametrize("is_installed", [False, True])
def test_opt_loads_a_pass(graph, built, installed, tmp_path, is_installed):
    graph.op("FloorDiv", graph.input(np.int32([1])), graph.input(np.int32([2])))
    succeed(COMPILE, graph.save(), "--emit", "dfg", "-o", tmp_path / "core.mlir")
    assert "dfg.assert" in (tmp_path / "core.mlir").read_text()
    text = succeed(
        installed / "bin/headrace-opt" if is_installed else OPT,
        f"--load-pass-plugin={built}/example/libdrop_assertions.so",
        "--pass-pipeline=builtin.module(func.func(drop-assertions,dfg-dce))",
        tmp_path / "core.mlir",
    ).stdout
    assert "dfg.assert" not in text
    assert "dfg.binary div" in text
