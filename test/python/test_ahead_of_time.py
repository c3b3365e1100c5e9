"""What headrace-compile writes, used as an application would use it."""

import shutil

import numpy as np
import pytest
import reference
from commands import BUILD, COMPILE, IS_X86, REPOSITORY, assert_refused, execute, llvm_tool, needs_plain_build, succeed
from graphs import Graph, find_mismatch
from reference import wide

AARCH64 = ["--target", "aarch64-linux-gnu"]
X86 = ["--target", "x86_64-linux-gnu", "--cpu"]
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic-errors"]
ALLOWED_SYMBOLS = {"aligned_alloc", "free", "memcpy", "memmove", "memset", "_GLOBAL_OFFSET_TABLE_"}
# Only arguments beyond 2^20 reach these.
LIBM_FALLBACKS = {"sinf", "cosf"}
PRINT_FLOATS = r"""
#include <stdio.h>
static void print(const float *values, int count) {
  for (int i = 0; i < count; ++i) printf("%.9g\n", values[i]);
}
"""


def c_array(name, values):
    return f"static const float {name}[] = {{{', '.join(float(value).hex() for value in values.flat)}}};\n"


def compile_model(graph, file_name, *flags):
    path = graph.folder / file_name
    succeed(COMPILE, graph.save(), "--name", path.stem, "-o", path, *flags)
    return path


def run_program(folder, source, *link):
    (folder / "app.c").write_text(PRINT_FLOATS + source)
    succeed("cc", folder / "app.c", *link, "-lm", "-o", folder / "app")
    return succeed(folder / "app").stdout


def assert_close(actual, expected):
    if isinstance(actual, str):
        actual = np.array(actual.split(), np.float32)
    assert find_mismatch(actual, np.ravel(expected), np.dtype(np.float32)) is None


class Classifier:
    """Convolution, depthwise convolution, pooling, a dense layer and softmax, from `x` to `y`."""

    def __init__(self, graph, normal, declared=None):
        self.graph, self.image = graph, normal(2, 9, 11, 3)
        self.taps, self.depthwise, self.dense = normal(3, 3, 3, 19) / 5, normal(3, 3, 19, 1) / 3, normal(19, 7)
        sliding = {"strides": [1, 1, 1, 1], "padding": "SAME"}
        x = graph.op("Conv2D", graph.input(self.image, "x", declared), self.taps, name="stem/conv", **sliding)
        x = graph.op("DepthwiseConv2dNative", graph.op("Tanh", x), self.depthwise, **sliding)
        x = graph.op("MaxPool", x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME")
        x = graph.op("MatMul", graph.op("Mean", x, [1, 2]), self.dense, name="head/dense")
        self.output = graph.op("Softmax", x, name="y")
        self.expected = self.predict(self.image)

    def predict(self, image):
        features = reference.convolve_depthwise(np.tanh(reference.convolve(image, self.taps)), self.depthwise)
        return reference.softmax(reference.max_pool(features, (2, 2), (2, 2), "SAME").mean((1, 2)) @ self.dense)

    def program(self, body="if (kws_run(NULL, x, y)) return 1;", includes=""):
        main = f"int main(void) {{ float y[14]; {body} print(y, 14); return 0; }}\n"
        return f'#include "kws.h"\n{includes}\n{c_array("x", self.image)}{main}'


@pytest.fixture
def classifier(graph, normal):
    return Classifier(graph, normal)


@pytest.mark.parametrize("file_name", ["kws.o", "kws.a", "kws.so"])
def test_links_with_only_libm(graph, classifier, file_name):
    library = compile_model(graph, file_name)
    printed = run_program(graph.folder, classifier.program(), library, f"-Wl,-rpath,{graph.folder}")
    assert_close(printed, classifier.expected)


@needs_plain_build
def test_runs_on_the_runtime_and_refuses_a_bad_context(graph, classifier):
    body = """
      headrace_context *context, stale;
      if (headrace_context_create(3, &context) || kws_run(context, x, y) || kws_run(context, x, y)) return 1;
      stale = *context;
      stale.size = 0;
      if (kws_run(&stale, x, y) != HEADRACE_INVALID_CONTEXT) return 2;
      headrace_context_destroy(context);
    """
    source = classifier.program(body, '#include "headrace-c/runtime.h"')
    runtime = [f"-I{REPOSITORY}/include", BUILD / "lib/libheadrace_runtime.a", "-lstdc++", "-pthread"]
    assert_close(run_program(graph.folder, source, compile_model(graph, "kws.o"), *runtime), classifier.expected)


def test_two_models_in_one_program(tmp_path, normal):
    first, second = (Classifier(Graph(tmp_path / name), normal) for name in ("first", "second"))
    objects = [compile_model(first.graph, "first.o"), compile_model(second.graph, "second.o")]
    source = f"""
      #include "first/first.h"
      #include "second/second.h"
      {c_array("x", first.image)}
      int main(void) {{
        float y[28];
        if (first_run(NULL, x, y) || second_run(NULL, x, y + 14)) return 1;
        print(y, 28);
        return 0;
      }}
    """
    assert_close(run_program(tmp_path, source, *objects), [first.expected, second.predict(first.image)])


def test_buffers_need_no_alignment_and_are_not_overrun(graph, normal):
    a, weights = normal(5, 19), normal(19, 21)
    graph.op("Tanh", graph.op("MatMul", graph.op("Neg", graph.input(a, "x")), weights), name="y")
    source = f"""
      #include "kws.h"
      #include <string.h>
      #include <sys/mman.h>
      #include <unistd.h>
      {c_array("values", a)}
      static float *before_guard_page(size_t count) {{
        size_t page = sysconf(_SC_PAGESIZE);
        char *start = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(start + page, page, PROT_NONE);
        return (float *)(start + page) - count;
      }}
      int main(void) {{
        float *x = memcpy(before_guard_page(95), values, sizeof values), *y = before_guard_page(105);
        if (kws_run(NULL, x, y) || memcmp(x, values, sizeof values)) return 1;
        print(y, 105);
        return 0;
      }}
    """
    assert_close(run_program(graph.folder, source, compile_model(graph, "kws.o")), np.tanh(-wide(a) @ weights))


def test_error_string_names_the_node(graph):
    graph.op("Div", 12, graph.input(np.int32([1]), "x"), name="stats/ratio")
    source = """
      #include "kws.h"
      int main(void) {
        int32_t zero = 0, four = 4, y;
        int status = kws_run(NULL, &zero, &y);
        puts(kws_error(status));
        return !(status && kws_error(-5) && kws_error(9999) && kws_run(NULL, &four, &y) == 0 && y == 3);
      }
    """
    message = run_program(graph.folder, source, compile_model(graph, "kws.o"))
    assert "stats/ratio" in message
    assert "division by zero" in message


def test_header_is_valid_whatever_the_names(graph):
    names = ["a*/b", "/*c", "int", "class", "restrict", "context", "a/b", "a_b", "a.b", "9lives", "NULL", "int64_t"]
    names += ["trigraph??/", "back\\", "line\nbreak", "größe", "kws_run", "bool", "linux"]
    inputs = [graph.input(np.float32([1, 2]), name) for name in names]
    graph.op("AddN", *inputs, N=len(inputs), name="return")
    for dtype in (np.bool_, np.uint8, np.float16, np.int64):
        graph.cast(inputs[0], dtype)
    compile_model(graph, "kws.o")
    source = graph.folder / "includes_twice.c"
    source.write_text('#include "kws.h"\n#include "kws.h"\n#include "headrace-c/runtime.h"\n')
    for compiler in (["cc", "-std=c99"], ["cc", "-std=gnu11"], ["c++", "-std=c++17", "-xc++"]):
        result = execute(*compiler, *STRICT, f"-I{REPOSITORY}/include", "-fsyntax-only", source)
        assert result.returncode == 0, result.stderr


def test_header_describes_the_arguments_and_links_from_cpp(graph, classifier):
    library = compile_model(graph, "kws.o")
    assert "float32" in (graph.folder / "kws.h").read_text()
    printed = run_program(graph.folder, classifier.program(), library)
    succeed("c++", "-xc++", graph.folder / "app.c", "-xnone", library, "-o", graph.folder / "app")
    assert succeed(graph.folder / "app").stdout == printed


def test_symbolic_batch_is_an_argument(graph, normal):
    a, weights = normal(37, 3), normal(3, 5)
    graph.op("Relu", graph.op("MatMul", graph.input(a, "x", [-1, 3]), weights), name="y")
    source = f"""
      #include "kws.h"
      {c_array("x", a)}
      int main(void) {{
        const int batches[] = {{0, 1, 6, 37}};
        float y[37 * 5];
        for (int i = 0; i < 4; ++i) {{
          if (kws_run(NULL, batches[i], x, y)) return 1;
          print(y, batches[i] * 5);
        }}
        return kws_run(NULL, -1, x, y) == 0;
      }}
    """
    printed = run_program(graph.folder, source, compile_model(graph, "kws.o", "--input", "x=batch,3", "--output", "y"))
    assert_close(printed, np.maximum(wide(np.concatenate([a[:1], a[:6], a])) @ weights, 0))


def test_one_library_serves_any_image_size(graph, normal):
    classifier = Classifier(graph, normal, [-1, -1, -1, 3])
    library = compile_model(graph, "kws.so", "--input", "x=batch,height,width,3")
    for size in [(1, 1, 1), (3, 2, 5), (2, 16, 15), (1, 61, 70)]:
        graph.feeds["x"] = image = normal(*size, 3)
        (actual,) = graph.run([classifier.output], "--threads", "3", model=library)
        assert actual.shape == (size[0], 7)
        assert_close(actual.ravel(), classifier.predict(image))
    graph.feeds["x"] = normal(1, 4, 4, 2)
    assert_refused(graph.attempt([classifier.output], model=library), "'x")


def test_symbolic_sizes_reach_the_output(graph, normal):
    weights = normal(3, 3, 2, 5)
    x = graph.input(normal(1, 8, 8, 2), "x", [1, -1, -1, 2])
    y = graph.op("Conv2D", x, weights, strides=[1, 2, 2, 1], padding="SAME", name="y")
    library = compile_model(graph, "kws.so", "--input", "x=1,height,width,2")
    for size in [(1, 2), (8, 33), (31, 40)]:
        graph.feeds["x"] = image = normal(1, *size, 2)
        (actual,) = graph.run([y], model=library)
        assert find_mismatch(actual, reference.convolve(image, weights, (2, 2)), y.dtype) is None


def test_shape_on_the_command_line(graph, normal):
    a = normal(2, 3)
    graph.expect(graph.op("Sum", graph.input(a, "x", [-1, -1]), 0, name="y"), wide(a).sum(0))
    graph.op("Neg", graph.constant(a), name="unwanted")
    graph.check(model=compile_model(graph, "kws.so", "--input", "x:0=2x3", "--output", "y"))
    assert "unwanted" not in (graph.folder / "kws.h").read_text()


@pytest.mark.skipif(not IS_X86, reason="needs x86")
@needs_plain_build
def test_dispatches_on_the_processor(graph, classifier):
    library = compile_model(graph, "kws.o", "--cpu", "x86-64-v4,x86-64-v3,x86-64")
    assert_close(run_program(graph.folder, classifier.program(), library), classifier.expected)
    code = succeed(llvm_tool("llvm-objdump"), "-d", library).stdout
    assert "zmm" in code
    assert "\tmulps" in code
    if shutil.which("qemu-x86_64"):
        for processor in ("Nehalem", "Haswell"):
            assert_close(succeed("qemu-x86_64", "-cpu", processor, graph.folder / "app").stdout, classifier.expected)


@pytest.mark.parametrize("target", [[*X86, "x86-64"], [*X86, "x86-64-v3"], AARCH64], ids=lambda flags: flags[-1])
def test_needs_only_a_few_symbols(graph, classifier, normal, target):
    x = graph.input(normal(37))
    for op in ("Exp", "Log", "Tanh", "Sin", "Cos", "Erf", "Floor", "Rint"):
        graph.op(op, x)
    graph.op("Pow", x, x)
    halves = graph.input(normal(37, dtype=np.float16))
    graph.cast(graph.op("Mul", halves, halves), np.float64)
    graph.cast(graph.input(normal(37, dtype=np.float64)), np.float16)
    library = compile_model(graph, "kws.o", *target)
    undefined = succeed(llvm_tool("llvm-nm"), "--undefined-only", "-j", library).stdout.split()
    assert set(undefined) <= ALLOWED_SYMBOLS | LIBM_FALLBACKS
    exported = succeed(llvm_tool("llvm-nm"), "--defined-only", "--extern-only", "-j", library).stdout.split()
    assert [name for name in exported if not name.startswith("kws_")] == []


def test_output_is_reproducible(graph, classifier):
    first = compile_model(graph, "kws.o").read_bytes()
    assert compile_model(graph, "kws.o").read_bytes() == first
