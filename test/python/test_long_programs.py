"""A host program of thousands of instructions skips LLVM's optimizer, and keeps its values on the stack."""

import numpy as np
import pytest
from commands import COMPILE, succeed
from control import cond, repeat

PRODUCTS = 400


@pytest.mark.parametrize("rows", ["3", "rows"])
def test_values_that_live_through_a_long_loop(graph, normal, rows):
    a, matrices = normal(3, 4), normal(PRODUCTS, 4, 4) / np.float32(PRODUCTS)
    x = graph.input(a, "x", [-1, 4])

    def body(_, y):
        terms = [graph.op("MatMul", y, matrix) for matrix in matrices]
        return [graph.op("AddN", y, *terms, N=PRODUCTS + 1)]

    (y,) = repeat(graph, graph.input(np.array(3, np.int32), "count"), body, [x])
    taken = graph.input(np.array(True), "taken")
    (z,) = cond(graph, taken, lambda x, y: [graph.op("Sub", y, x)], lambda x, _: [x], [x, y])
    step = np.eye(4) + matrices.sum(0, np.float64)
    graph.expect(z, a @ np.linalg.matrix_power(step, 3) - a, tolerance=1e-4)

    command = [COMPILE, graph.save(), f"--input=x={rows},4", "--input=count", "--input=taken", f"--output={z.name}"]
    assert "optnone" in succeed(*command, "--emit=llvm").stdout
    succeed(*command, "-o", graph.folder / "model.so")
    graph.check(model=graph.folder / "model.so")
