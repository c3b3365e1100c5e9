"""The positional parameters that TensorFlow gives the names that Headrace shares with it.

To record them again, run this file where tensorflow and headrace can both be imported.
"""

import contextlib
import functools
import inspect
import json
from pathlib import Path
from types import ModuleType

RECORDING = Path(__file__).with_suffix(".json")


def list_names(module, prefix=""):
    """Of the functions, classes and methods. A method that is only inherited is left out."""
    for name, value in vars(module).items():
        if name.startswith("_") or name in ("compat", "errors", "experimental", "threading"):
            continue
        if isinstance(value, ModuleType):
            yield from list_names(value, f"{prefix}{name}.")
        elif callable(value):
            yield prefix + name
            methods = vars(value).items() if isinstance(value, type) else ()
            yield from (f"{prefix}{name}.{key}" for key, x in methods if key[0] != "_" and inspect.isfunction(x))


def describe(tf, name):
    """Each parameter as "name" or, if its default is a number or a bool, as "name=number"."""
    value = functools.reduce(getattr, name.split("."), tf)
    parameters = inspect.signature(value.__init__ if isinstance(value, type) else value).parameters.values()
    return [
        f"{x.name}={x.default:g}" if isinstance(x.default, int | float) else x.name
        for x in parameters
        if x.kind <= x.POSITIONAL_OR_KEYWORD and x.name != "self"
    ]


if __name__ == "__main__":
    import tensorflow

    import headrace.compat.v1

    recorded = {}
    for name in sorted([*list_names(headrace), *list_names(headrace.compat.v1, "compat.v1.")]):
        with contextlib.suppress(AttributeError, ValueError):
            if len(parameters := describe(tensorflow, name)) > 1:
                recorded[name] = " ".join(parameters)
    RECORDING.write_text(json.dumps(recorded, indent=0) + "\n")
