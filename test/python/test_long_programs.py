"""A host program of thousands of instructions skips LLVM's optimizer, and keeps its values on the stack."""

import numpy as np
import pytest
from commands import COMPILE, CUDA, needs_cuda, succeed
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


@pytest.mark.parametrize(("rows", "flags"), [("3", []), ("rows", []), pytest.param("3", CUDA, marks=needs_cuda)])
def test_values_that_pass_between_the_functions_of_a_very_long_program(graph, normal, rows, flags):
    a = normal(3, 4)
    x = graph.input(a, "x", [-1, 4])
    # Its size is known only at run time, and it is read again at the very end.
    places = graph.op("Where", graph.op("Greater", x, np.float32(0), result=np.bool_), result=np.int64)
    y = graph.op("Add", graph.cast(x, np.int32), graph.op("Size", places, result=np.int32))
    expected = a.astype(np.int32) + np.int32(2 * (a > 0).sum())
    for _ in range(2800):
        y, expected = graph.op("Cumsum", y, np.int32(1)), expected.cumsum(1, np.int32)
    z = graph.op("GatherNd", y, places)
    graph.expect(z, expected[a > 0])

    command = [COMPILE, graph.save(), f"--input=x={rows},4", f"--output={z.name}", *flags]
    succeed(*command, "-o", graph.folder / "model.so")
    assert b"main.part2" in (graph.folder / "model.so").read_bytes()
    graph.check(model=graph.folder / "model.so")


@pytest.mark.parametrize("flags", [[], pytest.param(CUDA, marks=needs_cuda)])
def test_a_very_long_branch_in_a_loop(graph, rng, flags):
    a, sums = rng.integers(-9, 9, (2, 4), np.int32), 2800

    def on_even_steps(y, step):
        for _ in range(sums):
            y = graph.op("Cumsum", y, np.int32(1))
        return [graph.op("Add", y, step)]

    def body(step, y):
        is_even = graph.op("Equal", graph.op("FloorMod", step, 2), 0, result=bool)
        return cond(graph, is_even, on_even_steps, lambda y, _: [graph.op("Neg", y)], [y, step])

    (z,) = repeat(graph, graph.input(np.array(3, np.int32), "count"), body, [graph.input(a, "x", [-1, 4])])
    for step in range(3):
        for _ in range(0 if step % 2 else sums):
            a = a.cumsum(1, np.int32)
        a = -a if step % 2 else a + np.int32(step)
    graph.expect(z, a)

    succeed(COMPILE, graph.save(), f"--output={z.name}", *flags, "-o", graph.folder / "model.so")
    assert b"main.part1" in (graph.folder / "model.so").read_bytes()
    graph.check(model=graph.folder / "model.so")


def test_chains_that_share_their_weights_in_different_ways_are_one_kernel(graph, rng, normal):
    expected, matrices = normal(3, 4), [np.linalg.qr(normal(4, 4))[0] for _ in range(3)]
    y, constants = graph.input(expected, "x", [-1, 4]), [graph.constant(matrix) for matrix in matrices]
    for choice in rng.integers(0, 3, 60):
        y, expected = graph.op("MatMul", y, constants[choice]), expected @ matrices[choice]
    graph.expect(y, expected, tolerance=1e-4)
    assert succeed(COMPILE, graph.save(), "--emit=linalg").stdout.count("func.func private @rows") == 1
    succeed(COMPILE, graph.save(), "-o", graph.folder / "model.so")
    graph.check(model=graph.folder / "model.so")


def test_an_entry_point_with_thousands_of_arguments(tmp_path):
    count, picked = 2100, [0, 7, 1000, 2099]
    arguments = ", ".join(f"%x{i}: tensor<i32>" for i in range(count))
    values, types = ", ".join(f"%x{i}" for i in picked), ", ".join(["tensor<i32>"] * len(picked))
    (tmp_path / "m.mlir").write_text(f"func.func @main({arguments}) -> ({types}) {{ return {values} : {types} }}")
    buffers = ", ".join(f"x + {i}" for i in range(count + len(picked)))
    (tmp_path / "app.c").write_text(f"""
        #include "m.h"
        #include <stdio.h>
        int main(void) {{
          int32_t x[{count + len(picked)}], *y = x + {count};
          for (int i = 0; i < {count}; ++i) x[i] = i;
          return m_run(NULL, {buffers}) || printf("%d %d %d %d", y[0], y[1], y[2], y[3]) < 0;
        }}""")
    succeed(COMPILE, tmp_path / "m.mlir", "-o", tmp_path / "m.o")
    succeed("cc", tmp_path / "app.c", tmp_path / "m.o", "-lm", "-o", tmp_path / "app")
    assert succeed(tmp_path / "app").stdout.split() == [str(i) for i in picked]
