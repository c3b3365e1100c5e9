"""The float32 functions are our own vector code, so their accuracy is checked over their whole range."""

import numpy as np
import reference
from commands import on_each_target
from reference import wide

SAMPLES = 20011
ULPS = 4
# Each of these multiplies or divides two approximations, whose errors add.
COMPOUND_ULPS = {"Erf": 7, "Erfc": 6, "Tanh": 6}
SPECIAL_VALUES = np.array(
    [0.0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 1e-40, -1e-40, 3e38, -3e38, np.inf, -np.inf, np.nan], np.float32
)

# Each function, and the interval in which most of its shape lies.
UNARY = {
    "Exp": (np.exp, -105, 90),
    "Expm1": (np.expm1, -20, 90),
    "Log": (np.log, 0, 4),
    "Log1p": (np.log1p, -1, 4),
    "Tanh": (np.tanh, -10, 10),
    "Sin": (np.sin, -100, 100),
    "Cos": (np.cos, -100, 100),
    "Erf": (reference.erf, -5, 5),
    "Erfc": (reference.erfc, -5, 11),
}
BINARY = {"Pow": np.power, "Atan2": np.arctan2, "Mod": np.fmod}


def any_magnitude(rng):
    return rng.integers(0, 1 << 32, SAMPLES, dtype=np.uint32).view(np.float32)


def between(rng, low, high):
    return rng.uniform(low, high, SAMPLES).astype(np.float32)


@on_each_target
def test_unary_accuracy(graph, rng, flags):
    for op, (function, low, high) in UNARY.items():
        a = np.concatenate([SPECIAL_VALUES, any_magnitude(rng), between(rng, low, high), between(rng, -1, 1)])
        graph.expect(graph.op(op, graph.input(a)), function(wide(a)), ulps=COMPOUND_ULPS.get(op, ULPS))
    graph.check(*flags)


def test_sine_and_cosine_near_their_zeros(graph, rng):
    quarter_turns = np.concatenate([np.arange(1, SAMPLES), np.rint(2 ** rng.uniform(14, 40, SAMPLES))])
    a = (quarter_turns * (np.pi / 2)).astype(np.float32)
    x = graph.input(a)
    graph.expect(graph.op("Sin", x), np.sin(wide(a)), ulps=ULPS)
    graph.expect(graph.op("Cos", x), np.cos(wide(a)), ulps=ULPS)
    graph.check()


@on_each_target
def test_binary_accuracy(graph, rng, flags):
    pairs = [
        [grid.ravel() for grid in np.meshgrid(SPECIAL_VALUES, SPECIAL_VALUES)],
        (any_magnitude(rng), any_magnitude(rng)),
        (any_magnitude(rng), between(rng, -1.2, 1.2)),
        (between(rng, 0, 10), between(rng, -40, 40)),
        (between(rng, 0.99, 1.01), between(rng, -8000, 8000)),
        (between(rng, -5, 5), np.rint(between(rng, -30, 30))),
    ]
    a, b = (np.concatenate(side) for side in zip(*pairs, strict=True))
    # The libraries behind NumPy differ on what a signalling NaN gives.
    a, b = (np.where(np.isnan(side), np.float32(np.nan), side) for side in (a, b))
    x, y = graph.input(a), graph.input(b)
    for op, function in BINARY.items():
        graph.expect(graph.op(op, x, y), function(wide(a), wide(b)), ulps=0 if op == "Mod" else ULPS)
    graph.check(*flags)


def test_powers_with_constant_exponents(graph, rng):
    a = np.concatenate([SPECIAL_VALUES, between(rng, -50, 50)])
    x = graph.input(a)
    for exponent in (0, 1, 2, 3, -1, -2, 0.5, 1.5):
        # An array of exponents keeps NumPy from taking a square root, which differs at minus infinity.
        expected = np.power(wide(a), np.full(a.shape, exponent, np.float64))
        graph.expect(graph.op("Pow", x, np.float32(exponent)), expected, f"to the {exponent}", ulps=ULPS)
    graph.check()
