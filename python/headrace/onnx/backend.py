"""ONNX's standard Backend interface, on `headrace.compile`."""

import functools
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend import base

import _headrace
import headrace

_NEEDS_CONSTANT = "known at compile time"
# Axes, steps and scales have no more elements than this.
_MAX_CONSTANT_ELEMENTS = 64
_MAX_SPECIALIZATIONS = 32

# The name, the type, the shape and the bytes of each input that is compiled in.
_Constants = tuple[tuple[str, np.dtype[Any], tuple[int, ...], bytes], ...]


class BackendRep(base.BackendRep):
    """A model that needs an input at compile time, as its axes for one, is compiled for each value of that."""

    def __init__(self, model: onnx.ModelProto, device: str, **options: Any) -> None:
        self._model, self._options = model, {"device": device, **options}
        defaults = {tensor.name for tensor in model.graph.initializer}
        self._known = {info.name for info in model.graph.input}
        self._required = [info.name for info in model.graph.input if info.name not in defaults]
        self._outputs = base.namedtupledict("Outputs", [info.name for info in model.graph.output])
        # The kinds of the small inputs that have turned out to be needed as constants.
        self._constant_kinds = ""
        self._compile = functools.lru_cache(_MAX_SPECIALIZATIONS)(self._specialize)

    def _specialize(self, fed: tuple[str, ...], constants: _Constants) -> headrace.Model:
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        given = {name: np.frombuffer(data, dtype).reshape(shape) for name, dtype, shape, data in constants}
        for tensor in [tensor for tensor in model.graph.initializer if tensor.name in given]:
            model.graph.initializer.remove(tensor)
        model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in given.items())
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(model, path := Path(folder, "model.onnx"))
            return headrace.compile(path, fed, **self._options)

    def _name_inputs(self, inputs: Any) -> dict[str, Any]:
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) != len(self._required):
                raise TypeError(f"expected values for {self._required}, got {len(values)}")
            inputs = dict(zip(self._required, values, strict=True))
        if not set(self._required) <= inputs.keys() <= self._known:
            raise TypeError(f"expected values for {self._required}, got them for {list(inputs)}")
        return dict(inputs)

    def _is_constant(self, value: Any) -> bool:
        is_small = (
            isinstance(value, np.ndarray | np.generic) and value.ndim <= 1 and value.size <= _MAX_CONSTANT_ELEMENTS
        )
        return is_small and value.dtype.kind in self._constant_kinds

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list in the order of the graph's inputs, or a dictionary, which may also replace defaults."""
        named = self._name_inputs(inputs)
        while True:
            fed = tuple(name for name, value in named.items() if not self._is_constant(value))
            constants = tuple((name, x.dtype, x.shape, x.tobytes()) for name, x in named.items() if name not in fed)
            try:
                return self._outputs(*map(np.asarray, self._compile(fed, constants)(*(named[name] for name in fed))))
            except (ValueError, headrace.errors.OpError) as error:
                if _NEEDS_CONSTANT not in str(error) or "f" in self._constant_kinds:
                    raise
                self._constant_kinds += "f" if self._constant_kinds else "i"


class Backend(base.Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """`threads` and `precision` are as for `headrace.compile`."""
        if not cls.supports_device(device):
            raise ValueError(f"there is no device '{device}'")
        options = {name: kwargs[name] for name in ("threads", "precision") if name in kwargs}
        return BackendRep(model, device.partition(":")[0].lower(), **options)

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Sequence[Any], device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        named = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        infos = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in named.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        model = helper.make_model(helper.make_graph([node], "node", infos, outputs), opset_imports=[opset])
        return cls.prepare(model, device, **kwargs).run(named)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device in ("CPU", "CPU:0") or (device in ("CUDA", "CUDA:0") and _headrace.count_gpus() > 0)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
