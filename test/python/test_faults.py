"""A fault at run time is an error that names its node."""

import numpy as np
import pytest
from commands import HAS_AVX2, assert_refused
from graphs import Tensor, Verbatim


def guarded_by_assert(graph, limit):
    x = graph.input(np.float32([1, 2, 3]))
    holds = graph.op("All", graph.op("Less", x, np.float32(limit), result=bool), 0)
    string = Verbatim("type: DT_STRING")
    graph.node("words", "Const", dtype=string, value=Verbatim('tensor { dtype: DT_STRING string_val: "too large" }'))
    graph.node("limits/check", "Assert", [holds.name, "words"], T=[string])
    return graph.op("Identity", x, after=[Tensor("limits/check", None)])


def test_assert_that_holds(graph):
    graph.expect(guarded_by_assert(graph, 4), [1.0, 2.0, 3.0])
    graph.check()


@pytest.mark.parametrize("folds", [False, True], ids=["compiled", "folded"])
def test_assert_that_fails_quotes_its_words(graph, folds):
    graph.folds_inputs = folds
    assert_refused(graph.attempt([guarded_by_assert(graph, 3)]), "limits/check", "too large")
    assert not graph.output_path(0).exists()


@pytest.mark.parametrize("index", [-1, 5, 2**32])
def test_gather_out_of_range(graph, normal, index):
    indices = np.zeros(37, np.int64)
    indices[-1] = index
    table = graph.input(normal(5, 3))
    valid = graph.op("GatherV2", table, graph.input(np.zeros_like(indices)), 0, name="innocent")
    result = graph.attempt([valid, graph.op("GatherV2", table, graph.input(indices), 0, name="embedding/lookup")])
    assert_refused(result, "embedding/lookup")
    assert "innocent" not in result.stderr


@pytest.mark.skipif(not HAS_AVX2, reason="needs AVX2")
@pytest.mark.parametrize("size", [48, 64])
def test_processors_whose_code_orders_its_checks_differently(graph, size):
    """At these sizes the two chains are tasks for only some of the processors."""
    inputs = [graph.input(np.full([size, size], value, np.float32)) for value in (1, np.nan)]
    chains, outputs = inputs, []
    for step in "first", "second":
        chains = [
            graph.op("CheckNumerics", graph.op("MatMul", y, x), name=f"{step}/{side}", message="check")
            for side, y, x in zip(("sound", "broken"), chains, inputs, strict=True)
        ]
        outputs += chains
    for cpus in "x86-64-v3,x86-64-v4", "x86-64-v3,x86-64":
        assert_refused(graph.attempt(outputs, "--cpu", cpus, "--threads", "1"), "first/broken")


@pytest.mark.parametrize("op", ["Div", "FloorDiv", "FloorMod"])
def test_integer_division_by_zero(graph, op):
    divisors = np.ones(300007, np.int32)
    divisors[200003] = 0
    quotient = graph.op(op, 7, graph.input(divisors), name="ratio")
    assert_refused(graph.attempt([quotient], "--threads", "3"), "ratio", "division by zero")


def test_fault_survives_when_its_value_is_simplified_away(graph):
    quotient = graph.op("Div", 7, graph.input(np.int32([1, 0])), name="ratio")
    assert_refused(graph.attempt([graph.op("Mul", quotient, 0)]), "ratio")


def test_fault_that_no_output_needs_is_not_raised(graph):
    x = graph.input(np.int32([1, 0]))
    graph.op("Div", 7, x)
    graph.expect(graph.op("Neg", x), [-1, 0])
    graph.check()


def test_check_numerics(graph):
    logarithm = graph.op("Log", graph.input(np.float32([1, 0])))
    assert_refused(graph.attempt([graph.op("CheckNumerics", logarithm, name="guard", message="loss")]), "guard", "loss")


def test_reshape_to_a_fed_shape_that_does_not_fit(graph, normal):
    reshaped = graph.op("Reshape", graph.input(normal(4, 6)), graph.input(np.int32([5, 5])), name="flatten")
    assert_refused(graph.attempt([reshaped]), "flatten")
