"""Reads pickled steps with their operands, and writes what TensorFlow's plain CPU kernels make of each."""

import os
import pickle
import sys
from pathlib import Path

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

import numpy as np
import tensorflow as tf
from language import make_scope


def evaluate(text, operands):
    """Returns None if TensorFlow has no kernel for it. Lists cross between versions of NumPy."""
    scope = make_scope(tf)
    for name, (values, shape, dtype) in operands.items():
        scope[name] = tf.constant(np.array(values, tf.as_dtype(dtype).as_numpy_dtype).reshape(shape))
    try:
        result = eval(text, scope).numpy()
    except (tf.errors.OpError, TypeError, ValueError):
        return None
    return np.ravel(result).tolist(), np.shape(result), result.dtype.name


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_bytes(pickle.dumps([evaluate(*step) for step in pickle.loads(path.read_bytes())]))
