import shutil

import pytest
from commands import COMPILE, OPT, RUN, TRANSLATE, assert_refused, execute, succeed
from plugin_builds import C_FLAGS, build_library

import headrace as tf

OP = '{"Own", "x: T", "y: T", "T: {float32}"}'
KERNEL = 'HEADRACE_KERNEL("Own", "cpu", "", own)'
EXPORT = "HEADRACE_PLUGIN(ops, kernels);"


@pytest.fixture
def write(tmp_path):
    def write_source(ops=OP, kernels=KERNEL, export=EXPORT, name="own"):
        (tmp_path / "plugin.c").write_text(f"""
            #include <headrace-c/plugin.h>
            int {name}(const headrace_kernel_call *call) {{ return !call; }}
            static inline int hidden(const headrace_kernel_call *call) {{ return !call; }}
            const headrace_op ops[] = {{{ops}}};
            const headrace_op_kernel kernels[] = {{{kernels}}};
            {export}""")
        return tmp_path / "plugin.c"

    return write_source


@pytest.fixture
def build(write, tmp_path):
    return lambda **parts: build_library(write(**parts), tmp_path / "libplugin.so", "-fno-builtin")


def own(inputs="x: T", outputs="y: T", attributes="T: {float32}", rest=""):
    return {"ops": f'{{"Own", "{inputs}", "{outputs}", "{attributes}", {rest}}}'}


def with_gradient(inputs, outputs):
    return {"ops": own(rest='.gradient = "Back"')["ops"] + f', {{"Back", "{inputs}", "{outputs}", "T: type"}}'}


MISTAKES = {
    "built for version 2 of the plugin interface, and this Headrace has version 1": {
        "export": "const headrace_plugin_info headrace_plugin = {2};"
    },
    "built for Headrace 0.0.1, and this is Headrace": {
        "export": 'const char *headrace_expansion_plugin[2] = {"Headrace 0.0.1"};'
    },
    "not a plugin for Headrace": {"export": ""},
    "op 'Own' is declared twice": {"ops": f"{OP}, {OP}"},
    "an op has no name": {"ops": "{0}"},
    "its name must be letters": {"ops": '{"A(b)", "x: int32", "y: int32"}'},
    "op 'Own': expected 'name: type', got 'x'": own(inputs="x"),
    "'x: float' has neither an element type nor a type attribute": own(inputs="x: float"),
    "needs an attribute 'N: int'": own(inputs="x: N*T"),
    "it has no output": own(outputs=""),
    "needs a shape function": own(inputs=""),
    "uses the name 'x' twice": own(inputs="x: T, x: T"),
    "'half' is not an element type": own(attributes="T: {half}"),
    "attribute 'k' has kind 'long'": own(attributes="T: type, k: long"),
    "the default of attribute 'k' is not JSON": own(attributes="T: type, k: string = same"),
    "expected a value of kind list(int) for attribute 'k'": own(attributes="T: type, k: list(int) = [1.5]"),
    "must have one length": own(outputs="y: N*T, z: M*T", attributes="T: type, N: int, M: int"),
    "op 'Own': the plugin has no op 'Back'": own(rest='.gradient = "Back"'),
    "input 'dy' of its gradient op 'Back'": with_gradient("dy: T", "grad_x: T"),
    "output 'grad_y' of its gradient op 'Back'": with_gradient("x: T", "grad_y: T"),
    "op 'Other': it has no kernel": {"ops": OP + ', {"Other", "x: int32", "y: int32"}'},
    "kernel 'own': the plugin has no op 'Other'": {"kernels": KERNEL.replace("Own", "Other")},
    "its device is 'gpu'; use 'cpu' or 'cuda'": {"kernels": KERNEL.replace("cpu", "gpu")},
    "'U = int32' names no type attribute": {"kernels": KERNEL.replace('""', '"U = int32"')},
    "'T' is int32, but must be one of float32": {"kernels": KERNEL.replace('""', '"T = int32"')},
    "has the same op, device and types": {"kernels": f"{KERNEL}, {KERNEL}"},
    "kernel 'hidden': the library does not export it": {"kernels": KERNEL.replace("own", "hidden")},
    "another function of this process has that name": {"name": "sync", "kernels": KERNEL.replace("own", "sync")},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_in_the_tables_is_named(build, message):
    path = build(**MISTAKES[message])
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        tf.load_op_library(path)
    assert f"{path}: " in str(caught.value)
    assert message in str(caught.value)


def test_a_name_that_is_taken_adds_nothing(build, ops, library):
    for op, kernel, message in [
        ("Relu", "own", "op 'Relu' is already defined by Headrace itself"),
        ("ZeroOut", "own", f"op 'ZeroOut' is already defined by {library}"),
        ("Other", "mix", f"kernel 'mix' is already defined by {library}"),
    ]:
        kernels = ", ".join(f'HEADRACE_KERNEL("{name}", "cpu", "", {kernel})' for name in ("Own", op))
        with pytest.raises(tf.errors.AlreadyExistsError, match=message):
            tf.load_op_library(build(ops=f"{OP}, {OP.replace('Own', op)}", kernels=kernels, name=kernel))
    with tf.Graph().as_default() as graph, pytest.raises(tf.errors.UnimplementedError):
        graph.create_op("Own", [tf.constant(1.0)])


def test_a_loaded_plugin_may_be_copied_but_not_changed(build, tmp_path):
    parts = {"ops": OP.replace("Own", "Kept"), "kernels": 'HEADRACE_KERNEL("Kept", "cpu", "", kept)', "name": "kept"}
    path = build(**parts)
    tf.load_op_library(path)
    assert tf.load_op_library(shutil.copy(path, tmp_path / "copy.so")).kept
    path.unlink()
    with pytest.raises(tf.errors.AlreadyExistsError, match="has changed since this process loaded it"):
        tf.load_op_library(build(**parts, export=EXPORT + "int more = 1;"))


def test_a_file_that_is_no_library(library, tmp_path):
    (tmp_path / "short.so").write_bytes(library.read_bytes()[:5000])
    for name, message in ("missing.so", "No such file"), ("short.so", "cut short"), (".", "directory"):
        with pytest.raises(tf.errors.NotFoundError, match=message):
            tf.load_op_library(tmp_path / name)


@pytest.mark.parametrize("tool", [COMPILE, RUN, TRANSLATE, OPT], ids=lambda tool: tool.name)
def test_each_tool_reports_a_plugin_that_does_not_load(build, tool):
    path = build(export="const headrace_plugin_info headrace_plugin = {0};")
    assert_refused(execute(tool, "--plugin", path, "model.pb"), path, "built for version 0")


def test_the_header_is_c99_and_cpp(write, tmp_path):
    source = write(name="own", export=EXPORT)
    succeed("cc", "-std=c99", "-pedantic", *C_FLAGS, "-fsyntax-only", source)
    source.write_text(source.read_text().replace("int own", 'extern "C" int own').replace("Own", "FromCpp"))
    succeed("c++", "-x", "c++", "-pedantic", *C_FLAGS, "-shared", "-fPIC", source, "-o", tmp_path / "cpp.so")
    assert tf.load_op_library(tmp_path / "cpp.so").from_cpp
