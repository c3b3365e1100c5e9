"""The steps that a random program can take. Each function gets the generator and an operand, and proposes one."""

import math
from typing import NamedTuple

import numpy as np

FLOATS = ["float32", "float32", "float32", "float64", "float16", "bfloat16"]
INTEGERS = ["int32", "int32", "int64", "int8", "int16", "uint8", "uint16", "uint32", "uint64"]
TYPES = [*FLOATS, *FLOATS, *INTEGERS, "bool"]


class Proposal(NamedTuple):
    """`rule` says what becomes of the operands' rounding errors, which grow at most `gain` times.

    "moves": the result has the same errors. "decides": a small error could change it wholly, so there must be none.
    "rounds": it adds errors of its own. "sums": the same, unless all the numbers have few enough bits.
    """

    text: str
    rule: str = "moves"
    gain: float = 1


OPERATIONS = []


def operation(kinds="fiub", ranks=range(5), weight=1):
    def register(propose):
        OPERATIONS.extend([(propose, kinds, ranks)] * weight)
        return propose

    return register


POSITIVE_RANKS = range(1, 5)


def list_of(first, other, length):
    return f"[{', '.join(map(str, [first] + [other] * (length - 1)))}]"


def count_beside(x, axis):
    return math.prod(np.delete(x.shape, axis).tolist())


@operation("f", weight=3)
def smooth(g, x):
    plain = ["tanh", "sigmoid", "sin", "cos", "math.erf", "math.erfc", "atan", "asinh", "math.softplus", "nn.elu"]
    plain += ["nn.selu", "math.softsign", "nn.gelu", "nn.silu", "nn.leaky_relu", "math.log_sigmoid"]
    guarded = [f"{name}(tf.abs({x}) + 1)" for name in ("sqrt", "math.rsqrt", "math.log", "math.reciprocal")]
    guarded += [f"{name}(-tf.abs({x}))" for name in ("exp", "math.expm1")]
    return Proposal("tf." + g.pick([f"{g.pick(plain)}({x})", g.pick(guarded)]), "rounds", 2)


@operation("fi", weight=2)
def piecewise_linear(g, x):
    return Proposal(g.pick([f"tf.abs({x})", f"-{x}", f"tf.nn.relu({x})", f"tf.clip_by_value({x}, -1, 1)"]))


@operation("f")
def rounding(g, x):
    return Proposal(f"tf.{g.pick(['floor', 'math.ceil', 'round', 'sign', 'math.is_finite'])}({x})", "decides")


@operation("fiu", weight=5)
def arithmetic(g, x):
    y = g.broadcastable(x)
    x, y = g.pick([(x, y), (y, x)])
    if g.chance(0.25):
        return Proposal(f"tf.{g.pick(['maximum', 'minimum'])}({x}, {y})")
    forms = [f"{x} + {y}", f"{x} - {y}", f"{x} * {y}", f"{x} * {g.pick(range(3))}", f"{x} + {g.pick(range(2))}"]
    return Proposal(g.pick(forms), "sums", 2)


@operation("fiu")
def division(g, x):
    y = g.broadcastable(x)
    if x.kind == "f":
        return Proposal(f"{x} / (tf.abs({y}) + 1)", "rounds", 2)
    divisor = g.pick([g.fresh(y.shape, x.dtype, g.pick([(1, 9), (-9, -1)] if x.kind == "i" else [(1, 9)])), 3, 4])
    return Proposal(f"tf.{g.pick(['math.floordiv', 'math.floormod', 'truncatediv', 'truncatemod'])}({x}, {divisor})")


@operation("fiu")
def comparison(g, x):
    name = g.pick(["less", "less_equal", "greater", "greater_equal", "equal", "not_equal"])
    return Proposal(f"tf.{name}({x}, {g.broadcastable(x)})", "decides")


@operation("b")
def logic(g, x):
    y = g.broadcastable(x)
    return Proposal(g.pick([f"~{x}", f"{x} & {y}", f"{x} | {y}", f"{x} ^ {y}"]))


@operation()
def selection(g, x):
    return Proposal(f"tf.where({g.broadcastable(x, 'bool')}, {x}, {g.broadcastable(x)})")


@operation(weight=3)
def cast(g, x):
    dtype = g.pick(TYPES)
    if "float" in dtype:
        return Proposal(f"tf.cast({x}, tf.{dtype})", "sums")
    # A float outside the integer's range has no defined result.
    source = f"tf.clip_by_value({x}, {0 if 'u' in dtype else -100}, 100)" if x.kind == "f" else x
    return Proposal(f"tf.cast({source}, tf.{dtype})", "decides")


@operation(ranks=range(2, 5), weight=2)
def transpose(g, x):
    return Proposal(f"tf.transpose({x}, {g.rng.permutation(x.rank).tolist()})")


@operation(ranks=POSITIVE_RANKS, weight=2)
def reshape(g, x):
    axis, sizes = g.axis(x), [f"tf.shape({x})[{i}]" for i in range(x.rank)]
    merged = [*sizes[:axis], " * ".join(sizes[axis : axis + 2]), *sizes[axis + 2 :]]
    shapes = [merged, [sizes[i] for i in g.rng.permutation(x.rank)], ["-1"], [*sizes[:axis], "1", *sizes[axis:]]]
    return Proposal(f"tf.reshape({x}, [{', '.join(g.pick(shapes))}])")


@operation(ranks=POSITIVE_RANKS, weight=2)
def strided_slice(g, x):
    def cut(size):
        if size and g.chance(0.15):
            return str(g.pick(range(-size, size)))
        return g.pick([":", ":", "1:", ":-1", "::2", "::-1", "1::3", "-2::-2", f"{size // 2}:", f":{size + 2}"])

    return Proposal(f"{x}[{', '.join(map(cut, x.shape))}]")


@operation(ranks=POSITIVE_RANKS)
def pad(g, x):
    mode = g.pick(["CONSTANT", "CONSTANT", "REFLECT", "SYMMETRIC"])
    most = [2 if mode == "CONSTANT" else min(2, max(size - 1, 0)) for size in x.shape]
    return Proposal(f"tf.pad({x}, {[[g.pick([0, g.pick(range(n + 1))]) for _ in 'lh'] for n in most]}, '{mode}')")


@operation(ranks=POSITIVE_RANKS, weight=2)
def join(g, x):
    axis, y = g.axis(x), g.like(x.shape, x.dtype)
    other = g.like((*x.shape[:axis], g.size(count_beside(x, axis)), *x.shape[axis + 1 :]), x.dtype)
    return Proposal(g.pick([f"tf.concat([{other}, {x}, {y}], {axis})", f"tf.stack([{x}, {y}], {axis})"]))


@operation(ranks=POSITIVE_RANKS, weight=2)
def cut_at_run_time(g, x):
    cut, y = g.fresh((), "int32", (0, x.shape[0] + 1)), g.like(x.shape, x.dtype)
    head, tail = (
        f"tf.slice({x}, {list_of(first, 0, x.rank)}, {list_of(size, -1, x.rank)})"
        for first, size in [(0, cut), (cut, -1)]
    )
    forms = [head, tail, f"{x}[{cut}:]", f"tf.concat([{tail}, {head}, {y}], 0)", f"tf.roll({x}, {cut}, {g.axis(x)})"]
    return Proposal(g.pick(forms))


@operation(ranks=POSITIVE_RANKS)
def rearrange(g, x):
    axis, multiples = g.axis(x), [g.pick([1, 1, 2, 3]) for _ in x.shape]
    forms = [f"tile({x}, {multiples})", f"reverse({x}, [{axis}])", f"roll({x}, {g.pick(range(-4, 5))}, {axis})"]
    return Proposal("tf." + g.pick([*forms, f"broadcast_to({x}, {[g.size(x.array.size), *x.shape]})"]))


@operation(ranks=POSITIVE_RANKS, weight=2)
def gather(g, x):
    axis = g.axis(x)
    shape = g.shape(g.pick(range(3)), count_beside(x, axis)) if x.shape[axis] else (0,)
    return Proposal(f"tf.gather({x}, {g.indices(shape, x.shape[axis])}, axis={axis})")


@operation("fi", POSITIVE_RANKS)
def scatter(g, x):
    count = g.size(count_beside(x, 0)) if x.shape[0] else 0
    if g.chance(0.5):
        updates, places = g.like((count, *x.shape[1:]), x.dtype), g.indices((count, 1), x.shape[0])
        return Proposal(f"tf.tensor_scatter_nd_{g.pick(['add', 'sub'])}({x}, {places}, {updates})", "sums", count + 1)
    return Proposal(f"tf.math.unsorted_segment_sum({x}, {g.indices(x.shape[:1], 3)}, 3)", "sums", x.shape[0])


@operation(ranks=POSITIVE_RANKS, weight=4)
def reduce(g, x):
    axes = [axis for axis in range(x.rank) if g.chance(0.4)] or [g.axis(x)]
    count = math.prod(x.shape[axis] for axis in axes)
    name = g.pick({"b": ["any", "all"], "f": ["sum", "sum", "max", "min", "mean"]}.get(x.kind, ["sum", "max", "prod"]))
    rule, gain = {"sum": ("sums", count), "mean": ("rounds", 2 + math.sqrt(count))}.get(name, ("moves", 1))
    return Proposal(f"tf.reduce_{name}({x}, {axes}, keepdims={g.chance(0.5)})", rule, gain)


@operation("fi", POSITIVE_RANKS)
def scan(g, x):
    axis = g.axis(x)
    return Proposal(
        f"tf.cumsum({x}, {axis}, exclusive={g.chance(0.5)}, reverse={g.chance(0.5)})", "sums", x.shape[axis]
    )


@operation("f", POSITIVE_RANKS)
def normalize(g, x):
    centred = f"({x} - tf.reduce_mean({x}, -1, keepdims=True))"
    layer_norm = f"{centred} * tf.math.rsqrt(tf.reduce_mean(tf.square({centred}), -1, keepdims=True) + 1)"
    return Proposal(g.pick([f"tf.nn.softmax({x})", f"tf.nn.log_softmax({x})", layer_norm]), "rounds", 8)


@operation("fi", POSITIVE_RANKS)
def search(g, x):
    axis, count = g.axis(x), g.pick(range(x.shape[-1] + 1))
    forms = [f"math.top_k({x}, {count})[{g.pick([0, 1])}]", f"sort({x}, {axis})"]
    forms += [f"{name}({x}, {axis})" for name in ("argmax", "argmin") if x.shape[axis]]
    return Proposal("tf." + g.pick(forms), "decides")


@operation("fi", POSITIVE_RANKS)
def shape_from_data(g, x):
    forms = [f"where({x} > 0)", f"boolean_mask({x}, {g.fresh(x.shape[:1], 'bool')})"]
    return Proposal("tf." + g.pick([*forms, f"unique(tf.reshape({x}, [-1]))[{g.pick([0, 1])}]"]), "decides")


@operation("i", range(4))
def one_hot(g, x):
    return Proposal(f"tf.one_hot(tf.cast({x}, tf.int32), {g.size(x.array.size)}, axis={g.pick(range(-1, x.rank))})")


@operation("fi", range(2, 5), weight=4)
def product(g, x):
    left, right = g.chance(0.3), g.chance(0.3)
    depth, width = x.shape[-2 if left else -1], g.size(math.prod(x.shape[:-2]) * max(x.shape[-2:]))
    y = g.like((*g.pick([(), x.shape[:-2]]), *((width, depth) if right else (depth, width))), x.dtype)
    return Proposal(f"tf.matmul({x}, {y}, transpose_a={left}, transpose_b={right})", "sums", depth)


@operation("f", [4], weight=6)
def window(g, x):
    if not all(x.shape[1:]):
        return None
    padding, stride, channels = g.pick(["SAME", "VALID"]), g.pick([1, 1, 2]), x.shape[3]
    sides = [g.pick([side for side in (1, 2, 3, 5) if padding == "SAME" or side <= size]) for size in x.shape[1:3]]
    sides = g.pick([sides, [min(sides)] * 2])
    taps, strides = math.prod(sides), [1, stride, stride, 1]
    name = g.pick(["conv2d", "conv2d", "depthwise_conv2d", "max_pool2d", "avg_pool2d"])
    if "pool" in name:
        rule = ("moves", 1) if "max" in name else ("rounds", taps)
        return Proposal(f"tf.nn.{name}({x}, {sides}, {strides}, '{padding}')", *rule)
    filters = max(g.size(max(count_beside(x, 3), taps * channels)), 1) if name == "conv2d" else 2
    weights = g.fresh((*sides, channels, filters), x.dtype, is_static=True)
    # Winograd's fractions are not exact.
    rule = "rounds" if sides in ([3, 3], [5, 5]) and min(channels, filters) >= 32 else "sums"
    return Proposal(f"tf.nn.{name}({x}, {weights}, {strides}, '{padding}')", rule, taps * channels)


@operation("f", [4])
def resize(g, x):
    if x.dtype != "float32" or not all(x.shape[1:]):
        return None
    size, method = [g.pick(range(1, 8)) for _ in "hw"], g.pick(["bilinear", "nearest"])
    return Proposal(f"tf.image.resize({x}, {size}, '{method}')", "rounds", 4 * max(x.shape[1:3]))


@operation()
def control_edge(g, x):
    return Proposal(f"after({x}, {g.pick(g.values)})")


def keep_shape(g, x, name):
    """An expression in `name` that has the type and shape of x."""
    y = g.like(x.shape, x.dtype)
    forms = [name, f"{y}", *([f"tf.reverse({name}, [{g.axis(x)}])", f"tf.roll({name}, 1, 0)"] if x.rank else [])]
    return g.pick([*forms, f"{name} + {y}", f"{y} - {name}", f"tf.maximum({name}, {y})"])


@operation("fi", weight=2)
def branch(g, x):
    sides = ", ".join(f"lambda: {keep_shape(g, x, str(x))}" for _ in range(2))
    return Proposal(f"tf.cond({g.like((), 'bool')}, {sides})", "sums", 2)


@operation("fi", weight=2)
def loop(g, x):
    count = g.fresh((), "int32", (0, 4))
    return Proposal(f"repeat({count}, lambda y: {keep_shape(g, x, 'y')}, {x})", "sums", 4)


@operation("fi")
def variable(g, x):
    update = f"v.{g.pick(['assign', 'assign_add', 'assign_sub'])}({g.like(x.shape, x.dtype)})"
    return Proposal(f"through_variable({x}, {list(x.shape)}, lambda v: {update})", "sums", 2)


def has_few_bits(array):
    """Sums and products of a few such numbers are exact in float32."""
    scaled = array.astype(np.float64) * 256
    return bool(np.all((scaled == np.round(scaled)) & (np.abs(scaled) < 2**14)))
