"""Past a limit the tools refuse within a small memory, and up to it they work."""

import os
import resource

import numpy as np
import onnx
import pytest
from commands import COMPILE, IS_SANITIZED, assert_refused, execute
from control import raw, variable
from graphs import Verbatim, shape_text, tensor_attribute

import headrace

FLOAT = np.dtype(np.float32)
MAX_NODES = 2**21


def compile_within_2_gb(model, *flags):
    def measure():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = measure()
    cap = [] if IS_SANITIZED else ["prlimit", "--as=2000000000"]
    result = execute(*cap, COMPILE, model, "-o", model.parent / "out.o", *flags)
    print(f"{measure() - start:.2f} s of CPU")
    return result


def refuse(path, contents, *phrases):
    path.write_bytes(contents)
    assert_refused(compile_within_2_gb(path), path.name, *phrases)
    path.unlink()


def field(number, contents):
    """A field of a binary message that holds bytes or another message."""
    size, prefix = len(contents), [number << 3 | 2]
    while size >= 128:
        size, low = divmod(size, 128)
        prefix.append(low | 128)
    return bytes([*prefix, size]) + contents


@pytest.mark.parametrize(
    ("name", "start", "cause"),
    [("m.pb", b"\n", "2 GiB"), ("m.onnx", b"\x08\x0a", "external data"), ("m.h5", b"\x89HDF", "Keras")],
)
def test_file_size(tmp_path, name, start, cause):
    (tmp_path / name).write_bytes(start)
    os.truncate(tmp_path / name, 2**31)
    assert_refused(compile_within_2_gb(tmp_path / name), name, cause)


NODES = {
    "graph.pb": lambda count: field(1, field(1, b"n") + field(2, b"NoOp")) * count,
    "function.pb": lambda count: field(2, field(1, field(3, field(2, b"NoOp")) * count)),
    "saved_model.pb": lambda count: b"\x08\x01" + field(2, field(2, NODES["graph.pb"](count))),
    "graph.pbtxt": lambda count: b'node { op: "NoOp" }\n' * count,
    "model.onnx": lambda count: b"\x08\x0a" + field(7, field(1, field(4, b"Neg")) * count),
}


@pytest.mark.parametrize("name", NODES)
def test_node_count(tmp_path, name):
    refuse(tmp_path / name, NODES[name](MAX_NODES + 1), "2^21 nodes")


def nest_attributes(depth):
    value = b""
    for _ in range(depth):
        value = field(10, field(2, field(2, value)))
    return field(1, field(5, field(2, value)))


def nest_subgraphs(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(5, field(6, graph)))
    return b"\x08\x0a" + field(7, graph)


NESTS = {
    "attributes.pb": lambda: nest_attributes(5000),
    "subgraphs.onnx": lambda: nest_subgraphs(5000),
    "attributes.pbtxt": lambda: b"node { " + b"attr { value { func { " * 100_000,
    "unknown.pbtxt": lambda: b"debug_info { a: " + b"[" * 1_000_000,
    "attributes.mlir": lambda: b"module attributes {dfg.a = " + b"[" * 1_000_000,
    "regions.mlir": lambda: b"module {" * 100_000 + b"}" * 100_000,
    "types.mlir": lambda: b"func.func private @f(" + b"tuple<" * 100_000,
}


@pytest.mark.parametrize("name", NESTS)
def test_nesting_in_a_file(tmp_path, name):
    refuse(tmp_path / name, NESTS[name](), "levels deep")


def test_brackets_in_strings_and_comments_are_not_nesting(graph):
    graph.nodes.append("# " + "{" * 200 + "\n")
    graph.expect(graph.op("Neg", graph.input(np.float32([2]), '"' + "[" * 200)), [-2.0])
    graph.check()


def write_calls(path, depth, calls):
    """Each function calls the next one `calls` times in a row, and the last adds 1."""

    def define(level):
        step = f"local.f{level + 1}({{}})" if level + 1 < depth else "Add({}, one)"
        body = " ".join(f"v{i + 1} = {step.format(f'v{i}')}" for i in range(calls))
        one = "one = Constant<value_float = 1.0>()"
        return f'<domain: "local", opset_import: ["": 18]> f{level} (v0) => (v{calls}) {{ {one} {body} }}'

    main = '<ir_version: 10, opset_import: ["": 18, "local": 1]> g (float[1] x) => (float[1] y) { y = local.f0(x) }'
    onnx.save(onnx.parser.parse_model("\n".join([main, *map(define, range(depth))])), path)
    return path


def test_nesting_of_calls(tmp_path):
    assert headrace.compile(write_calls(tmp_path / "m.onnx", 256, 1))([2])[0] == [3]
    assert_refused(compile_within_2_gb(write_calls(tmp_path / "m.onnx", 257, 1)), "256 deep")


def test_nodes_after_inlining(tmp_path):
    assert_refused(compile_within_2_gb(write_calls(tmp_path / "m.onnx", 70, 2)), "2^21 nodes")


def placeholder(graph, shape):
    return raw(graph, "Placeholder", dtype=FLOAT, shape=Verbatim(f"shape {{ {shape_text(shape)} }}"))


def filled(graph, shape, values="float_val: 1.5"):
    return raw(graph, "Const", dtype=FLOAT, value=tensor_attribute(FLOAT, shape, values))


def test_the_highest_rank(graph, normal):
    a = normal(2, *[1] * 30, 3)
    graph.expect(graph.op("Transpose", graph.input(a), list(range(32))[::-1]), a.T)
    graph.check()


HUGE = 2**62
TOO_LARGE = {
    "input-rank": lambda g: g.op("Neg", placeholder(g, [1] * 33)),
    "expand-rank": lambda g: g.op("ExpandDims", placeholder(g, [1] * 32), 0),
    "gather-rank": lambda g: g.op("GatherV2", placeholder(g, [1] * 20), np.zeros([1] * 20, np.int32), 0),
    "input": lambda g: g.op("Neg", placeholder(g, [2**40 + 1])),
    "input-overflow": lambda g: g.op("Neg", placeholder(g, [2**32, 2**32])),
    "constant": lambda g: g.op("Neg", filled(g, [HUGE, 4])),
    "variable": lambda g: g.op("Neg", variable(g, "v", [HUGE, 4])),
    "fill": lambda g: g.op("Fill", np.int64([2**32, 2**32]), np.float32(1)),
    "tile": lambda g: g.op("Tile", placeholder(g, [4]), np.int64([HUGE])),
    "pad": lambda g: g.op("Pad", placeholder(g, [4]), np.int64([[2**63 - 1, 2**63 - 1]])),
    "broadcast": lambda g: g.op("AddV2", placeholder(g, [2**32, 1]), placeholder(g, [1, 2**32])),
    "concatenate": lambda g: g.op("ConcatV2", *[placeholder(g, [2**40])] * 2, 0, N=2),
    "product": lambda g: g.op("MatMul", placeholder(g, [2**32, 1]), placeholder(g, [1, 2**32])),
    "range": lambda g: g.op("Range", np.int64(-HUGE), np.int64(HUGE), np.int64(1)),
    "float-range": lambda g: g.op("Range", np.float32(0), np.float32(1e30), np.float32(1)),
    "reshape": lambda g: g.op("Reshape", placeholder(g, [4]), np.int64([HUGE + 1, 4])),
    "one-hot": lambda g: g.op("OneHot", np.zeros(1024, np.int32), 2**31 - 1, np.float32(1), np.float32(0)),
    "resize": lambda g: g.op("ResizeBilinear", placeholder(g, [1, 2, 2, 4]), [2**31 - 1] * 2),
    "random": lambda g: g.op("RandomUniform", np.int64([HUGE, 4]), dtype=FLOAT),
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_rank_and_element_count(graph, case):
    y = TOO_LARGE[case](graph)
    result = compile_within_2_gb(graph.save(), f"--output={y.name}")
    assert_refused(result, "node '", "32 dimensions" if case.endswith("rank") else "2^40")


@pytest.mark.parametrize("shape", ["4294967296x4294967296", "9223372036854775808x1", "1x" * 32 + "1"])
def test_shape_flag(graph, shape):
    graph.node("x", "Placeholder", dtype=FLOAT)
    assert_refused(compile_within_2_gb(graph.save(), f"--input=x={shape}", "--output=x"), "'x'")


def test_values_that_a_constant_leaves_out(graph):
    graph.op("Neg", filled(graph, [2**29 + 3], "float_val: [1, 2]"))
    assert_refused(compile_within_2_gb(graph.save()), "2 GiB")


def test_weights_of_a_compiled_model(tmp_path):
    text = b"""module attributes {dfg.variables = {table = dense<1.0> : tensor<525000001xf32>}} {
      func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }
    }"""
    refuse(tmp_path / "m.mlir", text, "2100000004 bytes", "2.1 GB")


@pytest.mark.parametrize("op", ["DynamicPartition", "Split", "Unpack"])
def test_outputs_of_one_node(graph, op):
    x = placeholder(graph, [2**30])
    operands, count = {
        "DynamicPartition": ([x, graph.cast(x, np.int32)], "num_partitions"),
        "Split": ([0, x], "num_split"),
        "Unpack": ([x], "num"),
    }[op]
    y = graph.op(op, *operands, **{count: 2**30})
    assert_refused(compile_within_2_gb(graph.save(), f"--output={y.name}"), y.name, count, "2^20")


def test_outputs_of_all_nodes(graph):
    x = placeholder(graph, [2**20])
    last = [graph.op("Unpack", x, num=2**20) for _ in range(9)][-1]
    assert_refused(compile_within_2_gb(graph.save(), f"--output={last.name}"), "2^23 outputs")


SIDE = 2**17
NOT_FOLDED = {
    "constant": lambda g: filled(g, [SIDE, SIDE]),
    "fill": lambda g: g.op("Exp", g.op("Fill", [SIDE, SIDE], np.float32(1))),
    "range": lambda g: g.op("Neg", g.op("Range", np.int64(0), np.int64(SIDE**2), np.int64(1))),
    "tile": lambda g: g.op("Tile", np.float32([[1, 2]]), [SIDE, SIDE]),
    "pad": lambda g: g.op("Pad", np.float32([[1, 2]]), [[0, SIDE]] * 2),
    "weights": lambda g: g.op("MatMul", placeholder(g, [8, SIDE]), filled(g, [SIDE, SIDE])),
    "filter": lambda g: g.op(
        "Conv2D", placeholder(g, [1, 32, 32, 2**14]), filled(g, [3, 3, 2**14, 2**14]), strides=[1] * 4, padding="SAME"
    ),
    "table": lambda g: g.op("GatherV2", filled(g, [SIDE, SIDE]), g.input(np.int32([1, 2])), 0),
    "sum": lambda g: g.op("Sum", filled(g, [SIDE, SIDE]), 0),
    "pieces": lambda g: g.op("ConcatV2", filled(g, [SIDE, SIDE]), filled(g, [SIDE, SIDE], ""), 0, N=2),
}


@pytest.mark.parametrize("case", NOT_FOLDED)
def test_a_huge_constant_is_not_folded_into_the_object(graph, case):
    y = NOT_FOLDED[case](graph)
    result = compile_within_2_gb(graph.save(), f"--output={y.name}")
    assert result.returncode == 0, result.stderr
    assert (graph.folder / "out.o").stat().st_size < 1_000_000


def test_constants_that_double_stop_being_folded(graph):
    y = graph.constant(np.float32([1, 2]))
    for _ in range(30):
        y = graph.op("ConcatV2", y, graph.op("Neg", y), 0, N=2)
    result = compile_within_2_gb(graph.save())
    assert result.returncode == 0, result.stderr
    assert (graph.folder / "out.o").stat().st_size < 8_000_000
