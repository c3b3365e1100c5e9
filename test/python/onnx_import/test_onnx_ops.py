"""What the node tests leave out: older forms, symbolic sizes and rare attributes."""

import re

import numpy as np
import pytest
from commands import BUILD, succeed
from onnx_models import compare, parse, save

import headrace

IMAGE_SHAPES = [(1, 4, 9, 8), (2, 4, 7, 11), (3, 4, 12, 9), (2, 4, 10, 13), (4, 4, 8, 10)]


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (9, "y = Slice <starts = [1, -5], ends = [1000, -1], axes = [2, 3]> (x)"),
        (9, 'y = Pad <pads = [0, 0, 2, 1, 0, 0, 3, 0], mode = "reflect"> (x)'),
        (9, "y = Pad <pads = [0, 1, -1, 1, 0, 0, 3, -2], value = 2.0> (x)"),
        (9, "a, y = Split <axis = 1, split = [1, 3]> (x)"),
        (9, "a = Unsqueeze <axes = [0, 3]> (x) b = Squeeze <axes = [0]> (a) y = Softmax (b)"),
        (9, "a = Clip <min = -0.5, max = 0.7> (x) y = ReduceL2 <axes = [1, 3], keepdims = 0> (a)"),
        (9, "y, i = TopK <k = 2, axis = 2> (x)"),
        (9, 'y = Upsample <mode = "linear"> (x, scales)'),
        (10, "y = Resize (x, scales)"),
        (11, "y = LogSoftmax <axis = 2> (x)"),
        (18, "y = Softmax <axis = 1> (x)"),
        (18, 'y = Resize <mode = "cubic"> (x, , scales)'),
        (
            18,
            """y = Resize <mode = "linear", coordinate_transformation_mode = "align_corners", axes = [2, 3]>
            (x, , , size)""",
        ),
        (18, "y = Slice (x, far, nearest, spatial, backward)"),
        (18, f"a = Constant <value_ints = [{2**63 - 1}, -1]> () y = Slice (x, a, nearest, spatial, backward)"),
        (18, f"a = Constant <value_ints = [{-(2**63)}, 1]> () y = Slice (x, backward, a, spatial, backward)"),
        (18, 'y = Conv <auto_pad = "SAME_LOWER", strides = [2, 3], group = 2> (x, w, bias)'),
        (18, "y = Conv <pads = [2, 0, 1, 3], dilations = [2, 1], group = 2> (x, w)"),
        (
            18,
            """y = ConvTranspose <strides = [2, 3], pads = [1, 0, 0, 1], output_padding = [1, 2],
            group = 2> (x, w, bias)""",
        ),
        (18, 'y = ConvTranspose <strides = [2, 2], auto_pad = "SAME_UPPER"> (x, w)'),
        (18, "y = MaxPool <kernel_shape = [3, 2], strides = [2, 3], ceil_mode = 1, pads = [1, 0, 1, 1]> (x)"),
        (18, "a, y = MaxPool <kernel_shape = [2, 3], strides = [2, 2], storage_order = 1> (x)"),
        (
            19,
            """y = AveragePool <kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1, pads = [1, 1,
            1, 1], count_include_pad = 1> (x)""",
        ),
        (19, "y = AveragePool <kernel_shape = [2, 3], dilations = [2, 2], pads = [1, 0, 0, 1]> (x)"),
        (18, "y = InstanceNormalization (x, bias, bias)"),
        (21, "y = GroupNormalization <num_groups = 2> (x, bias, bias)"),
        (18, "y = LRN <size = 3> (x)"),
        (18, "y = GlobalLpPool (x)"),
        (18, 'y = DepthToSpace <blocksize = 2, mode = "CRD"> (x)'),
        (18, "a = SpaceToDepth <blocksize = 1> (x) y = DepthToSpace <blocksize = 1> (a)"),
        (18, 'y = Einsum <equation = "bchw,c,bdhv,d"> (x, bias, x, bias)'),
        (18, "a = Greater (x, bias0) y = NonZero (a)"),
        (18, "s = Shape (x) a = Div (s, halves) b = Mul (a, halves) c = Sub (s, s) y = Slice (x, c, b)"),
    ],
)
def test_an_op_on_images_of_any_size(tmp_path, normal, opset, body):
    constants = {
        "scales": np.float32([1, 1, 2, 1.5]),
        "size": np.int64([5, 14]),
        "far": np.int64([-100, 5]),
        "nearest": np.int64([-(2**63), 0]),
        "spatial": np.int64([2, -1]),
        "backward": np.int64([-1, -2]),
        "halves": np.int64([1, 1, 2, 2]),
        "w": normal(4, 2, 3, 3),
        "bias": normal(4),
        "bias0": np.float32(0),
    }
    used = {name: value for name, value in constants.items() if re.search(rf"\b{name}\b", body)}
    result = "int64" if re.search("NonZero|, y = MaxPool", body) else "float"
    model = parse(f"g (float[n, 4, h, w_] x) => ({result}[] y) {{ {body} }}", opset, **used)
    compare(model, tmp_path, *({"x": normal(*shape)} for shape in IMAGE_SHAPES), atol=2e-4)


@pytest.mark.parametrize(
    ("op", "gates", "attributes"),
    [
        (
            "RNN",
            1,
            'activations = ["LeakyRelu", "HardSigmoid"], activation_alpha = [0.3, 0.4], activation_beta = [0.1]',
        ),
        ("GRU", 3, "linear_before_reset = 1"),
        ("GRU", 3, "clip = 0.5"),
        ("LSTM", 4, "input_forget = 0"),
        ("LSTM", 4, "input_forget = 1, clip = 0.8"),
    ],
)
def test_a_bidirectional_layer_stops_at_each_length(tmp_path, normal, rng, op, gates, attributes):
    body = f'y, last = {op} <hidden_size = 5, direction = "bidirectional", {attributes}> (x, w, r, b, lengths, h)'
    weights = {"w": normal(2, 5 * gates, 3), "r": normal(2, 5 * gates, 5) / 3, "b": normal(2, 10 * gates)}
    signature = "(float[t, n, 3] x, int32[n] lengths, float[2, n, 5] h) => (float[] y, float[] last)"
    calls = [
        {"x": normal(t, n, 3), "lengths": rng.integers(1, t + 1, n, np.int32), "h": normal(2, n, 5)}
        for t, n in [(4, 2), (3, 3), (7, 4), (6, 5)]
    ]
    compare(parse(f"g {signature} {{ {body} }}", **weights), tmp_path, *calls)


def test_a_nan_is_the_last_of_the_smallest(tmp_path):
    text = "g (float[5] x) => (float[] y, int64[] i) { y, i = TopK <largest = 0> (x, k) }"
    compare(parse(text, k=np.int64([5])), tmp_path, {"x": np.float32([3, np.nan, -1, np.inf, -1])})


def test_a_part_with_no_name_still_takes_its_share(tmp_path):
    model = parse("g (int64[6] x) => (int64[] y) { y, a, b = Split (x) }", 13)
    model.graph.node[0].output[1:] = ["", ""]
    (first,) = headrace.compile(save(model, tmp_path))(np.arange(6))
    assert first.tolist() == [0, 1]


def test_subgraphs_read_outer_values(tmp_path, normal):
    text = """
    g (float[n] x, int64 count) => (float[] total, float[] history, float[] grown) {
      limit = Constant <value_float = 20.0> ()
      start = Constant <value = bool {1}> ()
      total, grown, history = Loop (count, start, x, x) <body = b (int64 i, bool c, float[] sum, float[] list) =>
          (bool go, float[] next, float[] longer, float[] next2) {
        size = ReduceL1 <keepdims = 0> (sum)
        go = Less (size, limit)
        next = If (go) <then_branch = t () => (float[] a) { a = Add (sum, x) },
                        else_branch = e () => (float[] z) { z = Mul (x, limit) }>
        longer = Concat <axis = 0> (list, sum)
        next2 = Identity (next)
      }>
    }"""
    compare(
        parse(text), tmp_path, *({"x": normal(n), "count": np.array(k)} for n, k in [(2, 3), (3, 50), (5, 1), (4, 40)])
    )


def test_a_scan_goes_either_way_along_any_axis(tmp_path, normal):
    text = """
    g (float[2] start, float[2, n] x) => (float[] last, float[] all) {
      last, all = Scan <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
          scan_output_axes = [-1],
          scan_output_directions = [1], body = b (float[2] sum, float[2] row) => (float[2] next, float[2] shown) {
        next = Add (sum, row)
        shown = Mul (next, start)
      }> (start, x)
    }"""
    compare(parse(text), tmp_path, *({"start": normal(2), "x": normal(2, n)} for n in range(2, 7)))


def test_functions_take_attributes_and_call_each_other(tmp_path, normal):
    text = """
    g (float[3] x, float low) => (float[] y) {
      a = local.Outer <slope = 0.5> (x)
      b = local.Inner (a, low)
      y = local.Outer <slope = 2.0> (b)
    }
    <domain: "local", opset_import: ["": 18, "local": 1]>
    Outer <slope> (v) => (w) { w = local.Inner <factor: float = @slope> (v) }
    <domain: "local", opset_import: ["": 18]>
    Inner <factor: float = 0.25> (v, floor) => (w) { u = LeakyRelu <alpha: float = @factor> (v) w = Clip (u, floor) }"""
    x = np.float32([-1, -40, 3])
    model = headrace.compile(save(parse(text), tmp_path))
    assert model(x, -2)[0].tolist() == [-0.25, -4, 3]


def emit_core_ops(model, folder):
    return succeed(BUILD / "bin" / "headrace-compile", save(model, folder), "--emit", "dfg").stdout


def test_only_the_ends_of_a_network_change_layout(tmp_path, normal):
    text = """
    g (float[n, 4, 8, 8] x) => (float[] y) {
      a = Conv <pads = [1, 1, 1, 1]> (x, w)
      b = BatchNormalization (a, v, v, v, positive)
      c = PRelu (b, slope)
      d = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (c)
      e = Resize (d, , scales)
      f = Concat <axis = 1> (e, c)
      p, q = Split <axis = 1, num_outputs = 2> (f)
      r = InstanceNormalization (p, v, v)
      s = Add (r, q)
      t = Pad <mode = "reflect"> (s, pads)
      y = Conv (t, w)
    }"""
    constants = {"w": normal(4, 4, 3, 3), "v": normal(4), "positive": np.abs(normal(4)), "slope": normal(4, 1, 1)}
    model = parse(text, **constants, scales=np.float32([1, 1, 2, 2]), pads=np.int64([0, 0, 1, 1] * 2))
    assert emit_core_ops(model, tmp_path).count("dfg.transpose") == 2
    compare(model, tmp_path, *({"x": normal(n, 4, 8, 8)} for n in range(1, 6)), atol=1e-3)


def test_an_exporters_shape_arithmetic_needs_no_kernel(tmp_path):
    text = """
    g (float[n, 1] x, float[n, m] like) => (float[] y) {
      s = Shape <start = 1> (like)
      wanted = Concat <axis = 0> (minus, s)
      open = Equal (wanted, minus)
      shape = Where (open, one, wanted)
      a = Expand (x, shape)
      row = Slice (table, zero, s)
      y = Add (a, row)
    }"""
    model = parse(
        text, minus=np.int64([-1]), one=np.int64([1]), zero=np.int64([0]), table=np.arange(9, dtype=np.float32)
    )
    assert not re.search("to_size|arith.select|dfg.compare", emit_core_ops(model, tmp_path))
