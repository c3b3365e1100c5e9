"""Small models from ONNX's text syntax, with ONNX Runtime as their oracle."""

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

import headrace


def parse(text, opset=18, **initializers):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>\n{text}')
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(x), name) for name, x in initializers.items())
    return model


def save(model, folder):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def compare(model, folder, *calls, atol=2e-5):
    """Each call is a dictionary of inputs. From the fourth shape on, the code is for symbolic sizes."""
    path = save(model, folder)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    oracle, compiled = onnxruntime.InferenceSession(path, options), headrace.compile(path, list(calls[0]), threads=1)
    for feeds in calls:
        for found, expected in zip(compiled(*feeds.values()), oracle.run(None, feeds), strict=True):
            assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
            np.testing.assert_allclose(found, expected, rtol=1e-4, atol=atol)
