import itertools

import numpy as np
import pytest
import reference
from commands import AVX2_CPU, BASELINE_CPU, THREE_THREADS, on_each_target, on_one_and_three_threads
from graphs import Graph
from hypothesis import given
from hypothesis import strategies as st
from reference import wide

# Rows, depth and columns: vectors, less than a tile, just past a tile, and enough work for threads.
SIZES = [(1, 1, 1), (1, 300, 129), (131, 67, 1), (2, 3, 5), (15, 17, 33), (29, 1, 65), (7, 1030, 10), (203, 259, 131)]


def expect_product(graph, a, b, *, has_constant_weights=True, transpose_a=False, transpose_b=False):
    left, right = a.T if transpose_a else a, b.T if transpose_b else b
    weights = graph.constant(right) if has_constant_weights else graph.input(np.ascontiguousarray(right))
    x = graph.input(np.ascontiguousarray(left))
    product = graph.op("MatMul", x, weights, transpose_a=transpose_a, transpose_b=transpose_b)
    graph.expect(product, wide(a) @ wide(b), f"{a.shape} by {b.shape}")


@on_each_target
@pytest.mark.parametrize("has_constant_weights", [True, False], ids=["constant", "fed"])
def test_sizes_off_the_tiles(graph, normal, flags, has_constant_weights):
    for rows, depth, columns in SIZES:
        expect_product(graph, normal(rows, depth), normal(depth, columns), has_constant_weights=has_constant_weights)
    graph.check(*flags)


@on_one_and_three_threads
def test_products_larger_than_the_caches(graph, normal, flags):
    expect_product(graph, normal(301, 2051), normal(2051, 263))
    expect_product(graph, normal(517, 1024), normal(1024, 530), has_constant_weights=False)
    graph.check(*flags)


@pytest.mark.parametrize("flags", [THREE_THREADS, BASELINE_CPU, AVX2_CPU])
def test_few_rows_by_a_large_fed_matrix(graph, normal, flags):
    for rows in (1, 2):
        expect_product(graph, normal(rows, 701), normal(701, 1003), has_constant_weights=False)
    graph.check(*flags)


def test_transposed_operands(graph, normal):
    for constant, left, right in itertools.product([False, True], repeat=3):
        a, b = normal(19, 23), normal(23, 37)
        expect_product(graph, a, b, has_constant_weights=constant, transpose_a=left, transpose_b=right)
    graph.check()


def test_other_element_types_and_empty_operands(graph, rng, normal):
    for dtype in (np.float16, np.float64):
        expect_product(graph, normal(9, 131, dtype=dtype), normal(131, 35, dtype=dtype))
    for dtype in (np.int32, np.int64):
        expect_product(graph, rng.integers(-99, 99, (9, 13), dtype), rng.integers(-99, 99, (13, 35), dtype))
    expect_product(graph, normal(3, 0), normal(0, 5), has_constant_weights=False)
    expect_product(graph, normal(0, 3), normal(3, 5))
    graph.check()


@on_one_and_three_threads
def test_batches_broadcast(graph, normal, flags):
    for left, right in [
        ((3, 5, 7), (3, 7, 19)),
        ((2, 3, 17, 9), (9, 35)),
        ((2, 1, 5, 9), (1, 3, 9, 4)),
        ((5, 9), (4, 9, 17)),
        ((12, 67, 65), (12, 65, 67)),
    ]:
        a, b = normal(*left), normal(*right)
        graph.expect(graph.op("BatchMatMulV2", graph.input(a), graph.input(b)), wide(a) @ b, f"{left} by {right}")
    a, b = normal(3, 21, 11), normal(3, 18, 21)
    expected = wide(a).swapaxes(1, 2) @ b.swapaxes(1, 2)
    graph.expect(graph.op("BatchMatMulV2", graph.input(a), b, adj_x=True, adj_y=True), expected)
    graph.check(*flags)


@on_each_target
def test_fused_epilogues(graph, normal, flags):
    a, bias, residual, row_scale = normal(31, 45), normal(51), normal(31, 51), normal(31, 1)
    x = graph.input(a)

    def layer():
        weights = normal(45, 51) / 7
        return graph.op("BiasAdd", graph.op("MatMul", x, weights), bias), wide(a) @ weights + bias

    y, value = layer()
    graph.expect(graph.op("Relu", graph.op("AddV2", y, graph.input(residual))), np.maximum(value + residual, 0))
    y, value = layer()
    graph.expect(graph.op("Mul", graph.op("Tanh", y), graph.input(row_scale)), np.tanh(value) * row_scale)
    y, value = layer()
    graph.expect(graph.cast(y, np.float16), value)
    y, value = layer()
    graph.expect(graph.op("Transpose", graph.op("Neg", y), [1, 0]), -value.T)
    y, value = layer()
    graph.expect(y, value, "also needed before the epilogue")
    graph.expect(graph.op("Mul", y, graph.op("Sigmoid", y)), value * reference.sigmoid(value))
    graph.check(*flags)


def test_attention(graph, normal):
    queries, keys, values = (normal(2, 21, 3, 10) for _ in range(3))
    q, k, v = (graph.op("Transpose", graph.input(part), [0, 2, 1, 3]) for part in (queries, keys, values))
    weights = graph.op("Softmax", graph.op("Mul", graph.op("BatchMatMulV2", q, k, adj_y=True), np.float32(0.25)))
    scores = reference.softmax(np.einsum("bqhd,bkhd->bhqk", wide(queries), keys) / 4)
    mixed = graph.op("Transpose", graph.op("BatchMatMulV2", weights, v), [0, 2, 1, 3])
    graph.expect(mixed, np.einsum("bhqk,bkhd->bqhd", scores, values))
    graph.check()


@given(st.lists(st.tuples(*[st.integers(1, 140)] * 3, st.booleans()), min_size=4, max_size=4, unique=True))
def test_any_sizes(tmp_path_factory, cases):
    graph, rng = Graph(tmp_path_factory.mktemp("matmul")), np.random.default_rng(0)
    for rows, depth, columns, constant in cases:
        a, b = rng.standard_normal((rows, depth), np.float32), rng.standard_normal((depth, columns), np.float32)
        expect_product(graph, a, b, has_constant_weights=constant)
    graph.check()
