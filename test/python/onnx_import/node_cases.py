"""ONNX's own tests of single nodes, which its package carries."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from headrace.onnx import backend

CASES = {
    path.name.removeprefix("test_"): path
    for path in sorted(Path(onnx.__file__).parent.glob("backend/test/data/node/*"))
}
PLAIN_TYPES = {*range(1, 8), *range(9, 14), onnx.TensorProto.BFLOAT16}


def load(name):
    return onnx.load(CASES[name] / "model.onnx")


def is_plain(model):
    return all(info.type.tensor_type.elem_type in PLAIN_TYPES for info in [*model.graph.input, *model.graph.output])


def read(name, role, infos):
    """Anything but a tensor is left unread, since its model is refused."""
    paths = (CASES[name] / "test_data_set_0" / f"{role}_{i}.pb" for i in range(len(infos)))
    pairs = zip(paths, infos, strict=True)
    return [
        numpy_helper.to_array(onnx.load_tensor(x)) if info.type.HasField("tensor_type") else None for x, info in pairs
    ]


def check(name):
    model = load(name)
    outputs = backend.prepare(model, threads=1).run(read(name, "input", model.graph.input))
    for found, expected in zip(outputs, read(name, "output", model.graph.output), strict=True):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        if name.startswith("bernoulli"):
            # The expected draws are NumPy's.
            assert set(found.flat) <= {0, 1}
        elif expected.dtype.kind in "biu":
            np.testing.assert_array_equal(found, expected)
        else:
            # These are the tolerances of ONNX's own runner.
            rtol = 2**-6 if expected.dtype.name == "bfloat16" else 1e-3
            # Where these two should be zero, they have the rounding errors of a float32 FFT.
            atol = 1e-6 if name.startswith("dft_inverse") else 1e-7
            np.testing.assert_allclose(found.astype(np.float64), expected.astype(np.float64), rtol=rtol, atol=atol)
