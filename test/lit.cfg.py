"""Takes three parameters: `tools` (build/bin), `llvm_tools` (where FileCheck is) and `output`."""

import os
from pathlib import Path

import lit.formats


def folder(parameter):
    if parameter not in lit_config.params:
        lit_config.fatal(f"give --param {parameter}=FOLDER, or run the tests through CTest")
    return str(Path(lit_config.params[parameter]).resolve())


config.name = "Headrace"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".pbtxt"]
config.excludes = ["cuda_sim", "python", "unit"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = folder("output")
config.environment["PATH"] = os.pathsep.join([folder("tools"), folder("llvm_tools"), config.environment["PATH"]])

# Tests name their target in full, so that they give the same result on any machine.
config.substitutions += [
    ("%{avx512}", "triple=x86_64-linux-gnu cpu=x86-64-v4"),
    ("%{avx2}", "triple=x86_64-linux-gnu cpu=x86-64-v3"),
    ("%{baseline}", "triple=x86_64-linux-gnu cpu=x86-64"),
    ("%{neon}", "triple=aarch64-linux-gnu cpu=generic"),
]

if (Path(folder("tools")).parent / "lib" / "libheadrace_cuda_sim.so").exists():
    config.available_features.add("cuda")
    config.environment["CUDA_HOME"] = os.environ.get("CUDA_HOME", "")
