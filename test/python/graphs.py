"""Writes text GraphDefs, runs them with headrace-run, and compares the results with NumPy's."""

import os
from dataclasses import dataclass

import numpy as np
from commands import CUDA, RUN, execute

TENSORFLOW_NAMES = {"float16": "HALF", "float32": "FLOAT", "float64": "DOUBLE"}
FLOAT_TOLERANCES = {"float16": 2e-3, "float32": 2e-5, "float64": 1e-12}

# The input that each type attribute describes. An op that is not listed has `T`, of its first input.
TYPE_ATTRIBUTES = {
    "All": {},
    "Any": {},
    "Assert": {},
    "Cast": {"SrcT": 0},
    "GatherV2": {"Tparams": 0, "Tindices": 1, "Taxis": 2},
    "LogicalAnd": {},
    "LogicalNot": {},
    "LogicalOr": {},
    "Range": {"Tidx": 0},
    "FusedBatchNormV3": {"T": 0, "U": 1},
    "Fill": {"T": 1},
    "Select": {"T": 1},
    "SelectV2": {"T": 1},
    "Split": {"T": 1},
    "Slice": {"T": 0, "Index": 1},
    "SplitV": {"T": 0, "Tlen": 1},
    "StridedSlice": {"T": 0, "Index": 1},
    "StridedSliceGrad": {"T": 4, "Index": 0},
    "AvgPoolGrad": {"T": 1},
    "Conv2DBackpropInput": {"T": 1},
    "Conv3DBackpropInputV2": {"T": 1},
    "DepthwiseConv2dNativeBackpropInput": {"T": 1},
    "DynamicStitch": {"T": -1},
    "InTopKV2": {"T": 1},
    "OneHot": {"T": 2},
    "ScatterNd": {"T": 1},
    "Bincount": {"T": 2},
    "SparseToDense": {"T": 2},
}


class Verbatim(str):
    """An attribute's value that is already in the text format."""


def type_text(dtype):
    name = np.dtype(dtype).name
    return "DT_" + TENSORFLOW_NAMES.get(name, name.upper())


def shape_text(shape):
    return " ".join(f"dim {{ size: {size} }}" for size in shape)


def bytes_text(content):
    escapes = np.array([f"\\{byte:03o}" for byte in range(256)], dtype="S4")
    return '"' + escapes[np.frombuffer(content, np.uint8)].tobytes().decode() + '"'


def name_text(name):
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def tensor_attribute(dtype, shape, values):
    return Verbatim(f"tensor {{ dtype: {type_text(dtype)} tensor_shape {{ {shape_text(shape)} }} {values} }}")


def attribute_text(value):
    match value:
        case Verbatim():
            return value
        case bool():
            return f"b: {str(value).lower()}"
        case int():
            return f"i: {value}"
        case float():
            return f"f: {value}"
        case str():
            return f's: "{value}"'
        case list() | tuple():
            return f"list {{ {' '.join(map(attribute_text, value))} }}"
        case _:
            return f"type: {type_text(value)}"


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: np.dtype

    def port(self, index, dtype=None):
        return Tensor(f"{self.name}:{index}", np.dtype(dtype or self.dtype))


def find_mismatch(actual, expected, dtype, ulps=None, tolerance=None):
    """Says how `actual` differs from `expected`, or returns None.

    Floats may be off by `ulps` units in the last place of each element. Without `ulps`, they may be off by
    `tolerance` times the largest element, which suits sums whose terms cancel.
    """
    expected = np.asarray(expected)
    if (actual.dtype, actual.shape) != (dtype, expected.shape):
        return f"got {actual.dtype} {actual.shape}, expected {dtype} {expected.shape}"
    with np.errstate(all="ignore"):
        rounded = expected.astype(dtype)
        matches = actual == rounded
        if dtype.kind == "f":
            if ulps is None:
                largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
                allowed = (tolerance or FLOAT_TOLERANCES[dtype.name]) * max(largest, 1)
            else:
                allowed = ulps * np.spacing(np.abs(rounded)).astype(np.float64)
            matches |= np.isfinite(rounded) & (np.abs(actual.astype(np.float64) - expected) <= allowed)
            matches |= np.isnan(actual) & np.isnan(rounded)
    if matches.all():
        return None
    wrong = [tuple(index) for index in np.argwhere(~matches).tolist()]
    samples = "; ".join(f"at {index} got {actual[index]!s}, expected {rounded[index]!s}" for index in wrong[:3])
    return f"{len(wrong)} of {actual.size} elements differ: {samples}"


class Graph:
    """A process costs far more than an op, so a test collects many expectations and checks them in one run."""

    def __init__(self, folder, *, folds_inputs=False):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.folds_inputs = folds_inputs
        self.nodes = []
        self.feeds = {}
        self.expectations = []

    def node(self, name, op, inputs=(), **attributes):
        fields = [f"name: {name_text(name)}", f'op: "{op}"', *(f"input: {name_text(source)}" for source in inputs)]
        fields += [f'attr {{ key: "{key}" value {{ {attribute_text(value)} }} }}' for key, value in attributes.items()]
        self.nodes.append(f"node {{ {' '.join(fields)} }}\n")

    def fresh_name(self, stem):
        return f"{stem}_{len(self.nodes)}"

    def constant(self, value, name=None):
        """Python's integers become int32, as shapes and axes are."""
        if not isinstance(value, np.ndarray | np.generic):
            value = np.array(value, np.int32)
        name = name or self.fresh_name("constant")
        content = f"tensor_content: {bytes_text(value.tobytes())}"
        self.node(name, "Const", dtype=value.dtype, value=tensor_attribute(value.dtype, value.shape, content))
        return Tensor(name, value.dtype)

    def input(self, value, name=None, shape=None):
        if self.folds_inputs:
            return self.constant(value, name)
        name = name or self.fresh_name("input")
        declared = Verbatim(f"shape {{ {shape_text(value.shape if shape is None else shape)} }}")
        self.node(name, "Placeholder", dtype=value.dtype, shape=declared)
        self.feeds[name] = value
        return Tensor(name, value.dtype)

    def op(self, op, *operands, name=None, result=None, after=(), **attributes):
        """An operand that is not a Tensor becomes a constant. `result` is the element type, if it is not `T`."""
        tensors = [operand if isinstance(operand, Tensor) else self.constant(operand) for operand in operands]
        types = {key: tensors[position].dtype for key, position in TYPE_ATTRIBUTES.get(op, {"T": 0}).items()}
        name = name or self.fresh_name(op)
        inputs = [tensor.name for tensor in tensors] + [f"^{tensor.name}" for tensor in after]
        self.node(name, op, inputs, **types, **attributes)
        return Tensor(name, np.dtype(result or types.get("T", tensors[0].dtype)))

    def cast(self, tensor, dtype):
        return self.op("Cast", tensor, DstT=dtype, result=dtype)

    def text(self):
        return "".join(self.nodes) + "versions { producer: 1882 }\n"

    def save(self, name="model.pbtxt"):
        path = self.folder / name
        path.write_text(self.text())
        return path

    def output_path(self, position):
        return self.folder / f"output_{position}.npy"

    def attempt(self, outputs, *flags, model=None):
        """Runs headrace-run on this graph, or on `model` with this graph's feeds."""
        arguments = []
        for position, (name, value) in enumerate(self.feeds.items()):
            path = self.folder / f"input_{position}.npy"
            np.save(path, value)
            arguments += ["--input", f"{name}={path}"]
        for position, tensor in enumerate(outputs):
            self.output_path(position).unlink(missing_ok=True)
            arguments += ["--output", f"{tensor.name}={self.output_path(position)}"]
        # The variable that moves Python's sessions to the GPU moves these runs too.
        if os.environ.get("HEADRACE_DEVICE") == "cuda" and not {"--cpu", "--device"} & set(flags) and not model:
            arguments += CUDA
        return execute(RUN, model or self.save(), *arguments, *flags)

    def run(self, outputs, *flags, model=None):
        result = self.attempt(outputs, *flags, model=model)
        assert result.returncode == 0, f"in {self.folder}:\n{result.stderr[:4000]}"
        return [np.load(self.output_path(position)) for position in range(len(outputs))]

    def expect(self, tensor, expected, label="", **limits):
        self.expectations.append((tensor, expected, label, limits))

    def check(self, *flags, model=None):
        assert self.expectations
        results = self.run([tensor for tensor, *_ in self.expectations], *flags, model=model)
        failures = [
            f"{tensor.name} {label}: {mismatch}"
            for actual, (tensor, expected, label, limits) in zip(results, self.expectations, strict=True)
            if (mismatch := find_mismatch(actual, expected, tensor.dtype, **limits))
        ]
        assert not failures, "\n".join([f"in {self.folder}:", *failures])
