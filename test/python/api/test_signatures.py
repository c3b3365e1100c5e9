"""An argument that a program passes by position, or leaves out, means what it does in TensorFlow."""

import json
import re

from recorded_signatures import RECORDING, describe

import headrace

# A call that relies on their order fails with an error, or passes something that has no effect.
EXCEPTIONS = re.compile(
    r"(compat\.v1\.)?((dtypes\.)?DType|Graph\.create_op|Variable|VariableScope|scatter_nd|tensor_scatter_nd_(add|sub))"
    r"|compat\.v1\.train\.Checkpoint\.(save|write)|constant_initializer|initializers\.(?i:glorot|variance)\w+"
)


def agree(ours, theirs):
    (name, _, default), (their_name, _, their_default) = ours.partition("="), theirs.partition("=")
    return name == their_name and (
        default == their_default or not default or not their_default or name == "use_locking"
    )


def test_parameters_have_tensorflows_order_and_defaults():
    different = {
        name: (describe(headrace, name), theirs)
        for name, theirs in json.loads(RECORDING.read_text()).items()
        if not EXCEPTIONS.fullmatch(name) and not all(map(agree, describe(headrace, name), theirs.split()))
    }
    assert different == {}
