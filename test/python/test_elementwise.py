import itertools

import numpy as np
import pytest
import reference
from commands import IS_X86, on_each_target
from graphs import Graph
from reference import wide

SPECIAL_VALUES = [0.0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 3, -7, 1000.25, np.inf, -np.inf, np.nan]

EXACT_UNARY = {
    "Abs": np.abs,
    "Neg": np.negative,
    "Floor": np.floor,
    "Ceil": np.ceil,
    "Rint": np.rint,
    "Sign": np.sign,
    "Square": np.square,
    "Sqrt": np.sqrt,
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: np.maximum(x, 0),
    "Relu6": lambda x: np.clip(x, 0, 6),
}
EXACT_BINARY = {"AddV2": np.add, "Sub": np.subtract, "Mul": np.multiply, "Maximum": np.maximum, "Minimum": np.minimum}
COMPARISONS = {
    "Equal": np.equal,
    "NotEqual": np.not_equal,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
}
ACTIVATIONS = {
    "Sigmoid": reference.sigmoid,
    "Tanh": np.tanh,
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Selu": lambda x: 1.0507009873554805 * np.where(x < 0, 1.6732632423543772 * np.expm1(x), x),
    "LeakyRelu": lambda x: np.where(x < 0, float(np.float32(0.2)) * x, x),
    "Erf": reference.erf,
    "Atan": np.arctan,
    "Sin": np.sin,
}


def all_pairs(first, second):
    return (grid.ravel() for grid in np.meshgrid(first, second))


def edge_integers(dtype):
    limits = np.iinfo(dtype)
    candidates = [limits.min, limits.min + 1, -7, -2, -1, 0, 1, 2, 3, 7, 100, limits.max - 1, limits.max]
    return np.array([value for value in candidates if value >= limits.min], dtype)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("folds", [False, True], ids=["compiled", "folded"])
def test_float_ops_on_special_values(tmp_path, dtype, folds):
    graph = Graph(tmp_path, folds_inputs=folds)
    a, b = all_pairs(np.array(SPECIAL_VALUES, dtype), np.array(SPECIAL_VALUES, dtype))
    x, y = graph.input(a), graph.input(b)
    for op, function in EXACT_UNARY.items():
        graph.expect(graph.op(op, x), function(wide(a)), ulps=0)
    for op, function in {**EXACT_BINARY, "RealDiv": np.divide}.items():
        graph.expect(graph.op(op, x, y), function(wide(a), wide(b)), ulps=0)
    for op, function in COMPARISONS.items():
        graph.expect(graph.op(op, x, y, result=bool), function(a, b))
    for op, function in {"IsNan": np.isnan, "IsInf": np.isinf, "IsFinite": np.isfinite}.items():
        graph.expect(graph.op(op, x, result=bool), function(a))
    graph.expect(graph.op("DivNoNan", x, y), np.where(b == 0, 0, wide(a) / b), ulps=0)
    graph.expect(graph.op("MulNoNan", x, y), np.where(b == 0, 0, wide(a) * b), ulps=0)
    graph.check()


def test_rounding_without_rounding_instructions(graph):
    a = np.array([*SPECIAL_VALUES, 0.49999997, -0.49999997, 8388607.5, -8388607.5, 8388609, 3e9, -1e30], np.float32)
    x = graph.input(a)
    for op in ("Floor", "Ceil", "Rint"):
        graph.expect(graph.op(op, x), EXACT_UNARY[op](a), ulps=0)
    graph.check(*(["--cpu", "x86-64"] if IS_X86 else []))


def test_identities_keep_nan_and_infinity(graph):
    a = np.array(SPECIAL_VALUES, np.float32)
    x = graph.input(a)
    graph.expect(graph.op("Mul", x, np.float32(0)), a * 0, ulps=0)
    graph.expect(graph.op("Sub", x, x), a - a, ulps=0)
    graph.expect(graph.op("RealDiv", x, x), a / a, ulps=0)
    graph.expect(graph.op("Equal", x, x, result=bool), ~np.isnan(a))
    graph.check()


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_activations(graph, dtype):
    a = np.concatenate([np.linspace(-12, 12, 331), [-200, 200]]).astype(dtype)
    x = graph.input(a)
    for op, function in ACTIVATIONS.items():
        graph.expect(graph.op(op, x), function(wide(a)), ulps=8)
    graph.check()


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64, np.uint64])
@pytest.mark.parametrize("folds", [False, True], ids=["compiled", "folded"])
def test_integers_wrap_and_divide(tmp_path, dtype, folds):
    graph = Graph(tmp_path, folds_inputs=folds)
    values = edge_integers(dtype)
    a, b = all_pairs(values, values[values != 0])
    x, y = graph.input(a), graph.input(b)
    for op, function in {**EXACT_BINARY, "FloorDiv": np.floor_divide, "FloorMod": np.mod}.items():
        graph.expect(graph.op(op, x, y), function(a, b))
    graph.expect(graph.op("TruncateDiv", x, y), (a - np.fmod(a, b)) // b)
    graph.expect(graph.op("Less", x, y, result=bool), a < b)
    graph.check()


def test_integer_powers_signs_and_remainders(graph):
    a, b = all_pairs(edge_integers(np.int32), np.array([1, 2, 5, 31, 40], np.int32))
    x, y = graph.input(a), graph.input(b)
    graph.expect(graph.op("Pow", x, y), a**b)
    graph.expect(graph.op("TruncateMod", x, y), np.fmod(a, b))
    graph.expect(graph.op("FloorDiv", x, -3), a // -3)
    for op in ("Abs", "Neg", "Sign", "Square"):
        graph.expect(graph.op(op, x), EXACT_UNARY[op](a))
    graph.check()


@on_each_target
def test_broadcasting_and_odd_sizes(graph, normal, flags):
    for left, right in [
        ((), ()),
        ((1,), (17,)),
        ((3, 1), (1, 33)),
        ((5, 7, 3), (3,)),
        ((5, 7, 3), (7, 1)),
        ((2, 1, 5, 1), (3, 1, 19)),
        ((2, 1, 3, 1, 2, 1), (2, 1, 3, 1, 2)),
        ((0, 3), (3,)),
        ((100003,), ()),
        ((301, 257), (301, 1)),
    ]:
        a, b = normal(*left), normal(*right)
        x, y = graph.input(a), graph.input(b)
        graph.expect(graph.op("Mul", graph.op("Sub", x, y), y), (wide(a) - b) * b, f"{left} with {right}")
    graph.check(*flags)


def test_logic_and_selection(graph, normal):
    a, b, p, q = normal(5, 37), normal(5, 37), normal(5, 37) > 0, normal(37) > 0
    x, y, first, second = map(graph.input, (a, b, p, q))
    graph.expect(graph.op("LogicalAnd", first, second), p & q)
    graph.expect(graph.op("LogicalOr", first, graph.op("LogicalNot", second)), p | ~q)
    graph.expect(graph.op("Select", first, x, y), np.where(p, a, b), ulps=0)
    graph.expect(graph.op("Select", graph.input(p[:, 0]), x, y), np.where(p[:, :1], a, b), ulps=0)
    graph.expect(graph.op("SelectV2", second, x, np.float32(2)), np.where(q, a, 2), ulps=0)
    graph.expect(graph.op("ClipByValue", x, np.float32(-0.5), np.float32(1)), np.clip(a, -0.5, 1), ulps=0)
    graph.expect(graph.op("AddN", x, y, x, N=3), 2 * wide(a) + b)
    graph.check()


def test_casts_between_types(graph, rng):
    dtypes = [np.dtype(name) for name in ("bool", "uint8", "int32", "int64", "float16", "float32", "float64")]
    values = np.append(rng.uniform(0, 250, 36), 0)
    inputs = {dtype: graph.input(values.astype(dtype)) for dtype in dtypes}
    for source, target in itertools.permutations(dtypes, 2):
        expected = values.astype(source).astype(target)
        graph.expect(graph.cast(inputs[source], target), expected, f"{source} to {target}", ulps=0)
    graph.check()


def test_casts_truncate_wrap_and_extend(graph):
    for a, target in [
        (np.array([-2.9, -0.9, 0.9, 2147483520, -2147483648], np.float32), np.int32),
        (np.array([np.nan, -0.0, 1e-30, -np.inf], np.float32), np.bool_),
        (edge_integers(np.int32), np.int8),
        (edge_integers(np.int8), np.uint64),
        (edge_integers(np.uint32), np.int64),
        (edge_integers(np.uint32), np.float32),
        (edge_integers(np.uint64), np.float64),
    ]:
        graph.expect(graph.cast(graph.input(a), target), a.astype(target), f"from {a.dtype}", ulps=0)
    graph.check()


@on_each_target
def test_every_float16_converts_exactly(graph, flags):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    graph.expect(graph.cast(graph.input(halves), np.float32), halves.astype(np.float32), ulps=0)
    ladder = np.sort(halves[np.isfinite(halves)]).astype(np.float32)
    ties = (ladder[1:] + ladder[:-1]) / 2
    extremes = np.array([65519.996, 65520, -1e10, 1e-10, np.inf, np.nan], np.float32)
    singles = np.concatenate([ladder, ties, np.nextafter(ties, np.float32(np.inf)), extremes])
    graph.expect(graph.cast(graph.input(singles), np.float16), singles.astype(np.float16), ulps=0)
    graph.check(*flags)


def test_functions_that_are_formulas(graph):
    values = np.float32([0, 1e-6, -0.3, 0.9, 1, -1, 1.5, -7, 30, 89, -1e20, np.inf, -np.inf, np.nan])
    x, exact = graph.input(values), values.astype(np.float64)
    for name in ("sinh", "cosh", "arcsin", "arccos", "arcsinh", "arccosh", "arctanh"):
        graph.expect(graph.op(name.replace("arc", "a").capitalize(), x), getattr(np, name)(exact), ulps=8)
    graph.expect(graph.op("Xlogy", x, x), np.where(exact == 0, 0, exact * np.log(exact)), ulps=8)
    graph.expect(graph.op("Xdivy", x, x), np.where(exact == 0, 0, exact / exact))
    graph.expect(graph.op("LinSpace", np.float32(1), graph.input(np.float32(-2)), 7), np.linspace(1, -2, 7))
    quantized = graph.op("FakeQuantWithMinMaxArgs", graph.input(values[:-1]), min=-1.1, max=2.65, num_bits=4)
    graph.expect(quantized, np.round(exact[:-1].clip(-1, 2.75) * 4) / 4)
    graph.check()


def test_bitwise(graph, rng):
    left, right = rng.integers(-99, 99, 40).astype(np.int8), rng.integers(-3, 12, 40).astype(np.int8)
    x, y = graph.input(left), graph.input(right)
    graph.expect(graph.op("Invert", x), ~left)
    for op, expected in [
        ("BitwiseAnd", left & right),
        ("BitwiseOr", left | right),
        ("BitwiseXor", left ^ right),
        ("LeftShift", left << right.clip(0, 7)),
        ("RightShift", left >> right.clip(0, 7)),
    ]:
        graph.expect(graph.op(op, x, y), expected)
    graph.check()
