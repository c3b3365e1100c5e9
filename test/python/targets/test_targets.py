"""Cross-compiled models, linked by each target's own C compiler and run under its emulator."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import reference
from commands import COMPILE, REPOSITORY, assert_refused, execute, llvm_tool, succeed
from control import forward, repeat, variable
from graphs import Verbatim, find_mismatch
from reference import wide
from systems import HERE, SYSTEMS, System

C_LIBRARY = "aligned_alloc|free|mem(cpy|move|set)"
LIBM = "(sin|cos|fmod|fmax)f|exp|expm1|log|log1p|tanh|sin|cos|erfc?|atan2|pow|fmod"
ARM_HELPERS = "__aeabi_(u?[il]divmod|u?idiv|[fd]2u?lz|u?l2[fd])"
# As docs/targets.md lists them.
ALLOWED_SYMBOLS = {
    "arm": ARM_HELPERS,
    "arm-neon": ARM_HELPERS,
    "wasm32": "__stack_pointer|__indirect_function_table|__extendhfsf2|__truncsfhf2",
    "windows": "malloc|___chkstk_ms",
}
SLIDING = {"strides": [1, 1, 1, 1], "padding": "SAME"}


@pytest.fixture(params=SYSTEMS)
def system_name(request):
    if missing := SYSTEMS[request.param].find_missing_tools():
        pytest.skip(f"needs {' and '.join(missing)}")
    return request.param


@pytest.fixture
def system(system_name):
    return SYSTEMS[system_name]


def check(graph, system, *flags, symbols=()):
    arguments = [graph.save(), *flags]
    arguments += [word for tensor, *_ in graph.expectations for word in ("--output", tensor.name)]
    if not flags:
        arguments += [word for name in graph.feeds for word in ("--input", name)]
    result, outputs = system.run(graph.folder, arguments, graph.feeds.values(), symbols)
    assert result.returncode == 0, result.stderr
    for actual, (tensor, expected, _, limits) in zip(outputs, graph.expectations, strict=True):
        assert find_mismatch(actual, expected, tensor.dtype, **limits) is None, tensor.name


def list_symbols(path, *flags):
    return succeed(llvm_tool("llvm-nm"), "-j", *flags, path).stdout.split()


def add_layers(graph, normal, declared=None):
    image, taps, depthwise, dense = normal(2, 9, 11, 3), normal(3, 3, 3, 19) / 5, normal(3, 3, 19, 1), normal(19, 7)
    x = graph.op("Tanh", graph.op("Conv2D", graph.input(image, "image", declared), taps, **SLIDING))
    x = graph.op("DepthwiseConv2dNative", x, depthwise, **SLIDING)
    x = graph.op("MaxPool", x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME")
    x = graph.op("Softmax", graph.op("MatMul", graph.op("Mean", x, [1, 2]), dense))
    features = reference.convolve_depthwise(np.tanh(reference.convolve(image, taps)), depthwise)
    graph.expect(x, reference.softmax(reference.max_pool(features, (2, 2), (2, 2), "SAME").mean((1, 2)) @ dense))


def add_arithmetic(graph, normal):
    for dtype in (np.float32, np.float64):
        a = np.append(normal(17, dtype=dtype) * 3, dtype([2.5, -0.5, np.nan, np.inf]))
        x = graph.input(a)
        for op, function in {"Exp": np.exp, "Log": np.log, "Sin": np.sin, "Floor": np.floor, "Rint": np.rint}.items():
            graph.expect(graph.op(op, x), function(wide(a)), ulps=4)
        graph.expect(graph.op("Maximum", x, graph.input(a[::-1].copy())), np.maximum(a, a[::-1]))
        graph.expect(graph.cast(x, np.float16), a)
    halves = normal(5, 7, dtype=np.float16)
    x = graph.input(halves)
    graph.expect(graph.op("Transpose", graph.op("Mul", x, x), [1, 0]), (halves * halves).T)
    graph.expect(graph.cast(x, np.int64), np.trunc(halves))
    graph.expect(graph.op("Max", x, 1), halves.max(1))
    graph.expect(graph.op("Cumsum", x, 0), wide(halves).cumsum(0))
    for dtype, scale in ((np.int64, 1e12), (np.int32, 1e6), (np.int8, 30)):
        a, b = (normal(13) * scale).astype(dtype), (normal(13) * 9).astype(dtype) | 1
        x, y = graph.input(a), graph.input(b)
        graph.expect(graph.op("FloorDiv", x, y), a // b)
        graph.expect(graph.op("FloorMod", x, y), a % b)
        graph.expect(graph.cast(graph.cast(x, np.float64), dtype), a)


def add_searches(graph, normal):
    table, picks = normal(9, 5), np.int64([8, 0, 3, 3])
    x = graph.input(table)
    graph.expect(graph.op("GatherV2", x, graph.input(picks), 0), table[picks])
    graph.expect(graph.op("TopKV2", x, 2), -np.sort(-table)[:, :2])
    graph.expect(graph.op("Where", graph.op("Relu", x), result=np.int64), np.argwhere(table > 0))
    boxes = graph.input(np.float32([[0, 0, 1, 1], [0, 0, 1, 1.1], [2, 2, 3, 3]]))
    scores, limits = graph.input(np.float32([0.5, 0.9, 0.7])), (3, np.float32(0.5), np.float32(0))
    graph.expect(graph.op("NonMaxSuppressionV3", boxes, scores, *limits, result=np.int32), [1, 2])
    (doubled,) = repeat(graph, graph.input(np.int32(5)), lambda _, value: [graph.op("Add", value, value)], [x])
    graph.expect(doubled, table * 32)


def add_branches(graph, normal):
    """Long chains of small kernels, which need not wait for each other."""
    for _ in range(3):
        expected, weights = normal(2, 48), normal(48, 48) / 7
        x, factor = graph.input(expected), graph.constant(weights)
        for _ in range(40):
            x, expected = graph.op("Tanh", graph.op("MatMul", x, factor)), np.tanh(wide(expected) @ weights)
        graph.expect(x, expected)


def test_branches(graph, normal, system):
    add_branches(graph, normal)
    check(graph, system)


def test_gives_the_right_answers_and_needs_few_symbols(graph, normal, system, system_name):
    for add in (add_layers, add_arithmetic, add_searches):
        add(graph, normal)
    image, taps = normal(1, 12, 13, 32), normal(3, 3, 32, 32) / 9
    graph.expect(graph.op("Conv2D", graph.input(image), taps, **SLIDING), reference.convolve(image, taps))
    rows = normal(24, 9000)
    graph.expect(graph.op("Softmax", graph.input(rows)), reference.softmax(rows), ulps=200)
    check(graph, system)

    allowed = re.compile("|".join([C_LIBRARY, LIBM, ALLOWED_SYMBOLS.get(system_name, "_GLOBAL_OFFSET_TABLE_")]))
    model = graph.folder / "model.o"
    assert [name for name in list_symbols(model, "--undefined-only") if not allowed.fullmatch(name)] == []
    assert [name for name in list_symbols(model, "--defined-only", "-g") if not name.startswith("model_")] == []


def test_symbolic_sizes(graph, normal, system):
    add_layers(graph, normal, [-1, -1, -1, 3])
    check(graph, system, "--input", "image=batch,height,width,3", symbols=(2, 9, 11))


def test_an_application(graph, system):
    x, divisor = graph.input(np.zeros((2, 3), np.float32), "x", [-1, 3]), graph.input(np.int64([1]), "divisor")
    total = forward(graph, "AssignAdd", variable(graph, "first", [3]), graph.op("Sum", x, 0))
    other = forward(graph, "AssignSub", variable(graph, "second", [3]), np.ones(3, np.float32))
    passed = [graph.op("Neg", x).name, graph.op("Div", np.int64([1 << 40]), divisor, name="ratio").name]
    shapes = Verbatim("list { shape { dim { size: -1 } } shape { dim { size: -1 } dim { size: -1 } } }")
    types = {"Tin": [np.float32, np.int64], "Tout": [np.int64, np.float32]}
    graph.node("swap", "PyFunc", passed, token="swap", _output_shapes=shapes, **types)
    outputs = [word for name in (total.name, other.name, "swap:0", "swap:1") for word in ("--output", name)]
    model = graph.folder / "model.a"
    succeed(COMPILE, graph.save(), "--input", "x", "--input", "divisor", *outputs, *system.flags, "-o", model)
    result = system.start(system.link(HERE / "application.c", model))
    assert result.returncode == 0, result.stderr


def test_the_runtime_works_with_32_bits(graph, normal):
    system, compiler, build = SYSTEMS["arm-neon"], "arm-linux-gnueabihf-g++", graph.folder / "runtime"
    if system.find_missing_tools() or not shutil.which(compiler):
        pytest.skip(f"needs {compiler} and qemu-arm")
    toolchain = ["-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_C_COMPILER={system.compiler[0]}"]
    toolchain += [f"-DCMAKE_CXX_COMPILER={compiler}", "-DCMAKE_BUILD_TYPE=Unoptimized"]
    succeed("cmake", "-S", REPOSITORY, "-B", build, "-G", "Ninja", "-DHEADRACE_BUILD_COMPILER=OFF", *toolchain)
    succeed("ninja", "-C", build, "HeadraceRuntimeShared")
    (library,) = build.rglob("libheadrace_runtime.so")

    add_layers(graph, normal)
    add_searches(graph, normal)
    add_branches(graph, normal)
    values, weights = normal(64, 64), normal(64, 64)
    product = graph.op("MatMul", graph.input(values), weights)
    graph.expect(forward(graph, "Assign", variable(graph, "kept", [64, 64]), product), wide(values) @ weights)
    link = ("-DWITH_RUNTIME", "-Wl,--no-as-needed", library, f"-Wl,-rpath,{library.parent}")
    check(graph, replace(system, compiler=(*system.compiler, *link)))


def test_a_plugins_kernel_is_linked_in(graph, normal, system):
    library, source = graph.folder / "libaverage.so", next(REPOSITORY.glob("examples/**/moving_average.c"))
    succeed("cc", "-shared", "-fPIC", f"-I{REPOSITORY}/include", source, "-o", library)
    values, steps = normal(5, 7), np.arange(7)
    smooth = graph.op("MovingAverage", graph.input(values), decay=0.25)
    graph.expect(smooth, values @ np.triu(0.75 * 0.25 ** (steps - steps[:, None]).astype(float)))
    check(graph, replace(system, compiler=(*system.compiler, source)), "--plugin", library)


@pytest.mark.parametrize("flags", [[], ["--no-heap"]], ids=["heap", "no-heap"])
def test_a_static_workspace_needs_no_heap(graph, normal, flags):
    image, weights = normal(18, 33), normal(33, 14)
    x = graph.op("Tanh", graph.op("MatMul", graph.input(image), weights))
    graph.op("Sum", x, 0)
    model, source, program = graph.folder / "kws.o", graph.folder / "app.c", graph.folder / "app"
    succeed(COMPILE, graph.save(), "-o", model, *flags)
    source.write_text("""
      #include "headrace-c/abi.h"
      #include "kws.h"
      #include <stdlib.h>
      #include <unistd.h>
      void *__wrap_aligned_alloc(size_t alignment, size_t bytes) { abort(); }
      void __wrap_free(void *block) { abort(); }
      static _Alignas(HEADRACE_ALIGNMENT) char workspace[kws_WORKSPACE_BYTES];
      int main(void) {
        headrace_context context = {.size = sizeof context, .abi_version = HEADRACE_ABI_VERSION,
                                    .workspace = workspace, .workspace_size = sizeof workspace};
        float x[18 * 33], y[14];
        size_t bytes;
        if (kws_workspace_size(&bytes) || bytes != sizeof workspace || read(0, x, sizeof x) != sizeof x) return 1;
        if (NO_HEAP && kws_run(NULL, x, y) != HEADRACE_OUT_OF_MEMORY) return 2;
        return kws_run(&context, x, y) || write(1, y, sizeof y) != sizeof y;
      }
    """)
    options = [f"-I{REPOSITORY}/include", f"-DNO_HEAP={len(flags)}", "-Wl,--wrap=aligned_alloc,--wrap=free"]
    succeed("cc", *options, source, model, "-o", program)
    result = System((), (), ()).start(program, data=image.tobytes())
    assert result.returncode == 0
    expected = np.tanh(wide(image) @ weights).sum(0)
    assert find_mismatch(np.frombuffer(result.stdout, np.float32), expected, np.dtype(np.float32)) is None
    heap = {"aligned_alloc", "malloc", "free"} & set(list_symbols(model, "--undefined-only"))
    assert heap == (set() if flags else {"aligned_alloc", "free"})


@pytest.mark.parametrize(
    ("flags", "instruction"),
    [
        (["aarch64-linux-gnu"], r"fmla\sv\d+\.4s, v\d+\.4s, v\d+\.s\[\d\]"),
        (["arm-linux-gnueabihf", "--cpu", "cortex-a7"], r"v(mul|mla|fma)\.f32\sq"),
        (["wasm32-wasi"], r"f32x4\.mul"),
    ],
    ids=["aarch64", "arm", "wasm32"],
)
def test_products_use_vector_tiles(graph, normal, flags, instruction):
    graph.op("MatMul", graph.input(normal(64, 64)), normal(64, 64))
    code = succeed(COMPILE, graph.save(), "--emit", "asm", "--target", *flags).stdout
    assert len(re.findall(instruction, code)) >= 8


@pytest.mark.parametrize(
    ("triple", "file_format", "link"),
    [
        ("arm64-apple-macos11", "mach-o arm64", ["-arch", "arm64"]),
        ("x86_64-apple-macos11", "mach-o 64-bit x86-64", ["-arch", "x86_64"]),
        ("x86_64-windows-msvc", "coff-x86-64", None),
        ("aarch64-windows-msvc", "coff-arm64", None),
    ],
)
def test_objects_for_macos_and_windows(graph, normal, triple, file_format, link):
    add_layers(graph, normal)
    add_arithmetic(graph, normal)
    model = graph.folder / "kws.o"
    succeed(COMPILE, graph.save(), "--target", triple, "-o", model)
    assert f"file format {file_format}" in succeed(llvm_tool("llvm-objdump"), "-h", model).stdout
    allowed = re.compile(f"_({C_LIBRARY}|{LIBM}|_?bzero)" if link else f"{C_LIBRARY}|{LIBM}|malloc|__chkstk|_fltused")
    assert [name for name in list_symbols(model, "--undefined-only") if not allowed.fullmatch(name)] == []
    assert ("_kws_run" if link else "kws_run") in list_symbols(model, "--defined-only", "-g")
    if link:
        system = ["-platform_version", "macos", "11", "11", "-undefined", "dynamic_lookup"]
        succeed(llvm_tool("ld64.lld"), *link, *system, "-dylib", model, "-o", graph.folder / "kws.dylib")


@pytest.mark.parametrize("triple", ["arm-linux-gnueabihf", "wasm32-wasi"])
def test_refuses_what_32_bits_cannot_address(graph, triple):
    x = graph.input(np.zeros(1, np.float32), "x", [-1])
    graph.op("Neg", x, name="y")

    def compile_for(size):
        return execute(COMPILE, graph.save(), "--input", f"x={size}", "--target", triple, "-o", graph.folder / "kws.o")

    assert_refused(compile_for(1 << 28), "model.pbtxt", "2147483648 of inputs and outputs", "less than 2 GiB")
    assert not (graph.folder / "kws.o").exists()
    assert compile_for((1 << 28) - 1).returncode == 0


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["i686-linux-gnu"], "is not supported"),
        (["armeb-linux-gnueabihf"], "is not supported"),
        (["aarch64-linux-gnu_ilp32"], "is not supported"),
        (["riscv32-linux-gnu"], "is not supported"),
        (["wasm64-wasi"], "is not supported"),
        (["nonsense"], "is not supported"),
        (["armv6-linux-gnueabihf"], "is not ARMv7-A"),
        (["thumbv7em-none-eabihf", "--cpu", "cortex-m4"], "is not ARMv7-A"),
        (["arm-linux-gnueabihf", "--cpu", "arm926ej-s"], "is not ARMv7-A"),
        (["riscv64-linux-gnu", "--cpu", "sifive-e31"], "cannot run 64-bit code"),
        (["riscv64-linux-gnu", "--cpu", "sifive-s21"], "double precision"),
        (["riscv64-linux-gnu", "--cpu", "generic"], "cannot run 64-bit code"),
        (["arm-linux-gnueabihf", "--device", "cuda"], "64-bit target"),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_refuses_other_targets(tmp_path, flags, reason):
    result = execute(COMPILE, REPOSITORY / "docs/walkthrough.pbtxt", "-o", tmp_path / "kws.o", "--target", *flags)
    assert_refused(result, reason)
