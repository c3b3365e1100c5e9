"""Shapes that choose each way of running a kernel on a GPU. The other files run their cases there too."""

import re
import shutil

import numpy as np
import pytest
import reference
from commands import COMPILE, CUDA, needs_cuda, succeed
from reference import wide

pytestmark = needs_cuda


def list_kernels(graph, *flags):
    outputs = [word for tensor, *_ in graph.expectations for word in ("--output", tensor.name)]
    ptx = succeed(COMPILE, graph.save(), *CUDA, "--emit", "ptx", *outputs, *flags).stdout
    return [name.rstrip("_0123456789") for name in re.findall(r"\.entry (\w+)", ptx)], ptx


@pytest.mark.parametrize(
    ("dtype", "precision"), [(np.float32, "float32"), (np.float32, "tf32"), (np.float16, "float32")]
)
def test_products_in_each_layout_and_alignment(graph, normal, dtype, precision):
    # Whole tiles, rows that allow only narrow copies, and a depth that several blocks share.
    for rows, depth, columns in [(64, 96, 160), (37, 51, 43), (34, 38, 70), (24, 1100, 16)]:
        a, b = normal(rows, depth, dtype=dtype), normal(depth, columns, dtype=dtype)
        for flipped in (False, True):
            x, y = (graph.input(np.ascontiguousarray(m.T if flipped else m)) for m in (a, b))
            product = graph.op("MatMul", x, y, transpose_a=flipped, transpose_b=flipped)
            graph.expect(product, wide(a) @ wide(b), tolerance=2e-3 if precision == "tf32" else None)
    graph.check(*CUDA, "--precision", precision)
    uses_tensor_cores = dtype == np.float16 or precision == "tf32"
    assert ("mma.sync" in list_kernels(graph, "--precision", precision)[1]) == uses_tensor_cores


def test_large_tiles(graph, normal):
    for dtype in (np.float32, np.float16):
        a, b = normal(1400, 16, dtype=dtype), normal(16, 1416, dtype=dtype)
        graph.expect(
            graph.op("Relu", graph.op("MatMul", graph.input(a), graph.input(b))), np.maximum(wide(a) @ wide(b), 0)
        )
    graph.check(*CUDA)


def test_float32_weights_are_not_narrowed_beside_a_float16_input(graph, normal):
    a, b = normal(20, 30, dtype=np.float16), normal(30, 20)
    graph.expect(graph.op("MatMul", graph.cast(graph.input(a), np.float32), b), wide(a) @ wide(b))
    graph.check(*CUDA)


def test_reductions_that_several_blocks_share(graph, rng, normal):
    for shape, axes in [((300_001,), (0,)), ((9000, 12), (0,)), ((3, 40_000), (1,)), ((700, 5, 33), (0, 2))]:
        x, counts = normal(*shape), rng.integers(-99, 99, shape)
        graph.expect(graph.op("Sum", graph.input(x), axes), wide(x).sum(axes), tolerance=1e-4)
        graph.expect(graph.op("Max", graph.input(counts), axes), counts.max(axes))
        graph.expect(graph.op("Any", graph.input(x > 4), axes), (x > 4).any(axes))
    graph.check(*CUDA)


@pytest.mark.parametrize("shape", [(1, 3), (1001, 10), (7, 384), (3, 1001), (2, 5, 4100)])
def test_a_layer_norm_and_a_softmax_are_one_kernel(graph, normal, shape):
    value, scale = normal(*shape), normal(shape[-1])
    x = graph.input(value)
    centred = graph.op("Sub", x, graph.op("Mean", x, [-1], keep_dims=True))
    variance = graph.op("Mean", graph.op("Square", centred), [-1], keep_dims=True)
    y = graph.op("Mul", graph.op("Mul", centred, graph.op("Rsqrt", variance)), scale)
    expected = (wide(value) - wide(value).mean(-1, keepdims=True)) / wide(value).std(-1, keepdims=True) * scale
    graph.expect(graph.op("Softmax", y), reference.softmax(expected))
    graph.check(*CUDA)
    assert list_kernels(graph)[0] == ["rows"]


def test_a_gather_at_one_index_of_a_reduction(graph, normal):
    a = normal(2, 3)
    largest = graph.op("Max", graph.input(a), [0, 1], keep_dims=True)
    graph.expect(graph.op("GatherV2", largest, graph.input(np.int32(0)), 0), [a.max()])
    graph.check(*CUDA)


def test_rows_too_long_for_registers(graph, normal):
    x = normal(2, 20_001)
    graph.expect(graph.op("LogSoftmax", graph.input(x)), np.log(reference.softmax(wide(x))))
    graph.check(*CUDA)


def test_a_square_beside_its_transposed_row_sums(graph, normal):
    x = normal(40, 40)
    exponentials = graph.op("Exp", graph.input(x))
    sums = graph.op("Sum", exponentials, [1], keep_dims=True)
    graph.expect(
        graph.op("RealDiv", graph.op("Transpose", exponentials, [1, 0]), sums),
        np.exp(x).T / np.exp(x).sum(1, keepdims=True),
    )
    graph.check(*CUDA)


def test_transposes_through_shared_memory(graph, normal):
    for dtype in (np.float16, np.float64, np.bool_):
        x = (normal(3, 45, 70) > 0).astype(dtype)
        graph.expect(graph.op("Transpose", graph.input(x), [2, 0, 1]), x.transpose(2, 0, 1))
    x = normal(50, 50)
    square = graph.input(x)
    graph.expect(graph.op("Sub", square, graph.op("Transpose", square, [1, 0])), x - x.T)
    graph.check(*CUDA)


def test_long_routines(graph, rng):
    keys = rng.integers(-50, 50, (2, 3001), np.int32)
    order = np.argsort(-keys, axis=1, kind="stable")
    for k in (1, 300, 3001):
        graph.expect(graph.op("TopKV2", graph.input(keys), k).port(1, np.int32), order[:, :k])
    graph.expect(
        graph.op("Cumsum", graph.input(keys), 1, exclusive=True, reverse=True), keys[:, ::-1].cumsum(1)[:, ::-1] - keys
    )
    rows, updates = rng.integers(0, 40, 500, np.int32), rng.integers(0, 99, (500, 300), np.int32)
    last = np.zeros((40, 300), np.int32)
    last[rows] = updates
    graph.expect(graph.op("DynamicStitch", graph.input(rows), graph.input(updates), N=1), last)
    graph.check(*CUDA)


@pytest.mark.parametrize("name", ["resnet50", "encoder"])
def test_no_kernel_of_a_model_spills(tmp_path, name):
    import headrace
    import headrace.compat.v1 as tf
    from benchmarks import to_graphdef, workloads

    net = workloads.resnet50() if name == "resnet50" else workloads.encoder(128, layers=1)
    net.fold_batch_norms()
    with tf.Graph().as_default():
        x, y = to_graphdef.GraphWriter(tf, lambda value: tf.Variable(tf.zeros(value.shape))).build(net)
        headrace.export(tmp_path / "model.o", [x], [y], device="cuda", gpu_arch="sm_90")
    ptx = re.search(b"//\n// Generated by LLVM[^\0]*", (tmp_path / "model.o").read_bytes())[0]
    (tmp_path / "model.ptx").write_bytes(ptx)
    assembler = shutil.which("ptxas") or "/usr/local/cuda/bin/ptxas"
    report = succeed(assembler, "-v", "-arch=sm_90", tmp_path / "model.ptx", "-o", tmp_path / "model.cubin").stderr
    spills = re.findall(r"(\d+) bytes spill", report)
    assert len(spills) == 2 * ptx.count(b".entry")
    assert set(spills) == {"0"}
