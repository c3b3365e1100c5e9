"""The GPU bundle: compiled cases and benchmarks, and a script that runs them where there is no MLIR."""
