"""ONNX's own interfaces. They need the `onnx` package, unlike `headrace.compile`."""
