"""Random well-typed programs. Each step runs eagerly as it is made, so the evaluator gives its expected value."""

import math
import re
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np
from language import make_scope
from operations import OPERATIONS, TYPES, has_few_bits, normalize, product, window

import headrace as tf

SCOPE = make_scope(tf)


@dataclass(frozen=True)
class Scale:
    sizes: list[int]
    max_elements: int
    types: list[str]
    operations: list


SMALL = Scale([0, *[1, 1, 2, 2, 3, 3, 4, 5, 7, 8] * 3, 9, 15, 16, 17, 31, 33, 64, 67], 2000, TYPES, OPERATIONS)
# Large enough for threads, tasks, chains, packed weights and Winograd. A step of this size is compiled on its own.
LARGE = Scale(
    [1, 2, 3, 7, 8, 13, 14, 16, 24, 32, 33, 48, 56, 64, 64, 96, 100, 128, 130, 255, 256, 384, 520, 1024, 1031],
    250_000,
    TYPES + ["float32"] * 30,
    OPERATIONS + [entry for entry in OPERATIONS if entry[0] in (normalize, product, window)] * 3,
)


@dataclass(frozen=True, eq=False)
class Value:
    """A step's result, or with no `text` an input. Its elements may be off by `error`."""

    name: str
    array: np.ndarray
    text: str = ""
    error: float = 0
    is_constant: bool = False
    symbolic_axes: tuple[int, ...] = ()

    shape = property(lambda self: self.array.shape)
    rank = property(lambda self: self.array.ndim)
    dtype = property(lambda self: self.array.dtype.name)
    kind = property(lambda self: "f" if "float" in self.dtype else self.array.dtype.kind)
    magnitude = property(lambda self: float(np.abs(self.array.astype(np.float64)).max(initial=1)))

    def __str__(self):
        return self.name

    def as_input(self):
        return replace(self, text="")

    def find_mismatch(self, actual):
        if actual.shape != self.shape:
            return f"expected shape {self.shape}, got {actual.shape}"
        if self.kind == "f":
            is_wrong = ~(np.abs(actual.astype(np.float64) - self.array.astype(np.float64)) <= self.error)
        else:
            is_wrong = actual != self.array
        if not is_wrong.any():
            return None
        index = tuple(np.argwhere(is_wrong)[0].tolist())
        return f"at {index} expected {self.array[index]} ± {self.error:.2g}, got {actual[index]}"


def find_names(text):
    return re.findall(r"\bv\d+_\d+\b", text)


def keep_needed(values, outputs):
    needed = set(outputs)
    for value in reversed(values):
        needed.update(find_names(value.text) if value.name in needed else ())
    return [value for value in values if value.name in needed]


class Generator:
    def __init__(self, seed, scale):
        self.seed, self.scale, self.rng, self.values = seed, scale, np.random.default_rng(seed), []

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def size(self, beside=1):
        """One that `beside` elements can be multiplied by."""
        return self.pick([size for size in self.scale.sizes if size * beside <= self.scale.max_elements or size < 2])

    def axis(self, x):
        return self.pick(range(x.rank))

    def shape(self, rank, beside=1):
        sizes = []
        for _ in range(rank):
            sizes.append(self.size(beside * math.prod(sizes)))
        return tuple(self.rng.permutation(sizes).tolist())

    def add(self, array, **fields):
        self.values.append(Value(f"v{self.seed}_{len(self.values)}", np.asarray(array), **fields))
        return self.values[-1]

    def fresh(self, shape, dtype, bounds=None, is_static=False):
        """Floats are multiples of a quarter, so that many results are exact and ties are common."""
        if dtype == "bool":
            array = self.rng.random(shape) < 0.5
        elif "float" in dtype:
            array = self.rng.integers(-8, 9, shape) / 4
        else:
            # Wide ones wrap around.
            array = self.rng.integers(*bounds or self.pick([(-9, 10), (0, 5), (-(2**62), 2**62)]), shape)
        axes = tuple(axis for axis, size in enumerate(shape) if size != 1 and not is_static and self.chance(0.3))
        return self.add(np.asarray(array).astype(dtype), is_constant=self.chance(0.3), symbolic_axes=axes)

    def indices(self, shape, limit):
        return self.fresh(shape, self.pick(["int32", "int64"]), (0, max(limit, 1)))

    def like(self, shape, dtype):
        known = [value for value in self.values if (value.shape, value.dtype) == (shape, dtype)]
        return self.pick(known) if known and self.chance(0.6) else self.fresh(shape, dtype)

    def broadcastable(self, x, dtype=None):
        shape = tuple(1 if self.chance(0.2) else size for size in x.shape)
        return self.like(shape[self.pick([0, 0, *range(x.rank + 1)]) :], dtype or x.dtype)

    def bound_error(self, proposal, operands, result):
        """None if the result could differ too much to be compared."""
        floats = [x for x in operands if x.kind == "f"]
        inherited = max((x.error for x in floats), default=0)
        if proposal.rule == "decides":
            return None if inherited else 0
        if result.kind != "f":
            return 0
        if proposal.rule == "moves":
            return inherited
        may_be_exact = not inherited and proposal.rule == "sums" and result.array.itemsize > 2
        if may_be_exact and all(has_few_bits(x.array) for x in [*operands, result]):
            return 0
        scale = max((x.magnitude for x in floats), default=1)
        epsilon = float(ml_dtypes.finfo(result.array.dtype).eps)
        # A 16-bit result is computed in float32, and is rounded once.
        own = epsilon * 2 if result.array.itemsize == 2 else epsilon * 8 * max(proposal.gain, 1)
        error = inherited * proposal.gain * 2 * scale + own * max(result.magnitude, scale * scale)
        return error if error < result.magnitude / 10 else None

    def try_step(self, x):
        propose, kinds, ranks = self.pick(self.scale.operations)
        proposal = propose(self, x) if x.kind in kinds and x.rank in ranks else None
        if not proposal:
            return None
        operands = [value for value in self.values if value.name in find_names(proposal.text)]
        most = self.scale.max_elements
        if sum(value.array.size for value in operands) > 2 * most:
            return None
        array = np.asarray(eval(proposal.text, SCOPE | {value.name: tf.constant(value.array) for value in operands}))
        result = Value("", array)
        if array.size > most or array.ndim > 4 or not result.magnitude < (1e4 if result.kind == "f" else 1e20):
            return None
        error = self.bound_error(proposal, operands, result)
        return None if error is None else self.add(array, text=proposal.text, error=error)


def generate(seed, scale=SMALL):
    """Returns the values in order, and the names of the outputs."""
    generator = Generator(seed, scale)
    made = [generator.fresh(generator.shape(generator.pick([0, 1, 2, 2, 3, 3, 4, 4])), generator.pick(scale.types))]
    for _ in range(generator.pick(range(2, 9))):
        while not (value := generator.try_step(generator.pick([made[-1], made[-1], *made]))):
            pass
        made.append(value)
    used = {name for value in made for name in find_names(value.text)}
    outputs = [value.name for value in made[1:] if value.name not in used or generator.chance(0.1)]
    return keep_needed(generator.values, outputs), outputs
