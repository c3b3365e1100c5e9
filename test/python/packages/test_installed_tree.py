"""Uses what `cmake --install` lays out, as a project outside the checkout does."""

import os
import shlex
import shutil
import subprocess

import numpy as np
import onnx
import onnx.parser
import pytest
from commands import BUILD, COMPILE, REPOSITORY, assert_refused, execute, succeed

import headrace.compat.v1 as tf

EXAMPLES = REPOSITORY / "examples"
LAYER = REPOSITORY / "docs" / "walkthrough.pbtxt"

# Prints NAME(2), for a model from one float to another.
CALLER = """
#include "NAME.h"
#include <stdio.h>
int main(void) {
  float x = 2, y;
  return NAME_run(NULL, &x, &y) || printf("%g", y) < 0;
}"""

THREADED = """
#include "headrace-c/runtime.h"
int main(void) {
  headrace_context *context;
  if (headrace_context_create(2, &context) != HEADRACE_OK || !context->parallel_for)
    return 1;
  headrace_context_destroy(context);
}"""


class Project:
    def __init__(self, folder, prefix):
        self.source, self.binary, self.prefix = folder / "my project", folder / "its build", prefix
        self.source.mkdir()

    def configure(self, body, *options, language="C"):
        start = f"cmake_minimum_required(VERSION 3.16)\nproject(P {language})\nfind_package(Headrace 0.1 REQUIRED)\n"
        (self.source / "CMakeLists.txt").write_text(start + body)
        return execute("cmake", "-S", self.source, "-B", self.binary, f"-DCMAKE_PREFIX_PATH={self.prefix}", *options)

    def set_up(self, *arguments, **options):
        result = self.configure(*arguments, **options)
        assert (result.returncode, result.stderr) == (0, "")

    def build(self):
        return succeed("cmake", "--build", self.binary).stdout

    def run(self):
        self.build()
        return succeed(self.binary / "app").stdout


@pytest.fixture
def project(tmp_path, installed):
    return Project(tmp_path, installed)


def save_onnx(path, factor):
    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 17]> g (float x) => (float y) {y = Mul(x, w)}')
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(factor), "w"))
    onnx.save(model, path, save_as_external_data=True, location="its weights", size_threshold=0)


def test_the_tree_names_no_folder_of_the_build(installed):
    for path in installed.rglob("*"):
        if path.suffix in (".cmake", ".pc"):
            text = path.read_text()
        elif path.suffix == ".so" or path.parent.name == "bin":
            text = succeed("readelf", "-d", path).stdout.replace(str(path), "")
        else:
            continue
        assert not any(str(folder) in text for folder in (REPOSITORY, BUILD, installed.parent)), path


def test_ten_lines_build_an_application_with_two_models(tmp_path, installed):
    for name in "two_models", "fashion_mnist", "streaming":
        shutil.copytree(EXAMPLES / name, tmp_path / name)
    source, binary = tmp_path / "two_models", tmp_path / "build"
    assert len((source / "CMakeLists.txt").read_text().splitlines()) <= 10
    succeed("cmake", "-S", source, "-B", binary, "-GNinja", f"-DCMAKE_PREFIX_PATH={installed}")
    succeed("cmake", "--build", binary)
    assert succeed(binary / "two_models").stdout.startswith("class 1\n")  # trousers

    # Of a SavedModel's folder, only a file two levels down changes.
    next((tmp_path / "streaming").rglob("variables.data-*")).touch()
    rebuilt = succeed("cmake", "--build", binary).stdout
    assert "model ../streaming/denoiser" in rebuilt
    assert "classifier.pb" not in rebuilt


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_model_is_compiled_again_only_if_a_file_of_it_changes(project, generator):
    save_onnx(project.source / "scale-by.onnx", 3)
    (project.source / "app.c").write_text(CALLER.replace("NAME", "scale_by"))
    project.set_up("add_executable(app app.c)\nheadrace_add_model(app MODEL scale-by.onnx)", "-G", generator)
    assert project.run() == "6"
    assert "Compiling model" not in project.build()
    (project.source / "its weights").write_bytes(np.float32(5).tobytes())
    assert project.run() == "10"
    assert "Compiling model" not in project.build()


def test_a_checkpoint_and_a_constant_are_watched_from_another_folder_of_a_cxx_project(project):
    (models := project.source / "models").mkdir()

    def save(weight):
        with tf.Graph().as_default(), tf.Session() as session:
            x, offset = (tf.placeholder(tf.float32, [], name) for name in ("x", "offset"))
            tf.add(x * tf.Variable(weight), offset, "y")
            session.run(tf.global_variables_initializer())
            tf.train.Saver().save(session, str(models / "line.ckpt"))

    save(3.0)
    np.save(models / "offset.npy", np.float32(1))
    (models / "CMakeLists.txt").write_text(
        "headrace_add_model(app MODEL line.ckpt NAME line OUTPUTS y CONSTANTS offset=offset.npy OPTIONS --no-winograd)"
    )
    (project.source / "app.cpp").write_text(CALLER.replace("NAME", "line"))
    project.set_up("add_executable(app app.cpp)\nadd_subdirectory(models)", "-GNinja", language="CXX")
    assert project.run() == "7"
    np.save(models / "offset.npy", np.float32(2))
    assert project.run() == "8"
    save(4.0)
    assert project.run() == "10"


@pytest.mark.parametrize(("system", "emulator"), [("aarch64-linux-gnu", "aarch64"), ("arm-linux-gnueabihf", "arm")])
def test_a_cross_build_compiles_for_its_own_target(project, system, emulator):
    if not shutil.which(f"{system}-gcc"):
        pytest.skip(f"needs {system}-gcc")
    save_onnx(project.source / "m.onnx", 3)
    (project.source / "app.c").write_text(CALLER.replace("NAME", "m"))
    project.set_up(
        "headrace_add_model(m MODEL m.onnx)\nadd_executable(app app.c)\ntarget_link_libraries(app m -static)",
        "-DCMAKE_SYSTEM_NAME=Linux",
        f"-DCMAKE_C_COMPILER={system}-gcc",
    )
    project.build()
    assert succeed(f"qemu-{emulator}", project.binary / "app").stdout == "6"


def test_a_model_may_be_generated_and_its_name_may_be_awkward(project):
    save_onnx(project.source / "source.onnx", 3)
    (project.source / "app.c").write_text(CALLER.replace("NAME", "_2x"))
    project.set_up(
        """
        set(model "${CMAKE_CURRENT_BINARY_DIR}/2x.mlir")
        add_custom_command(OUTPUT "${model}" DEPENDS source.onnx VERBATIM
          COMMAND Headrace::headrace-translate --import-onnx "${CMAKE_CURRENT_SOURCE_DIR}/source.onnx" -o "${model}")
        add_executable(app app.c)
        headrace_add_model(app MODEL "${model}")"""
    )
    assert project.run() == "6"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("headrace_add_model(m)", "expected MODEL"),
        ("headrace_add_model(m m.pb)", "unknown arguments: m.pb"),
        ("headrace_add_model(m MODEL a.pb)\nheadrace_add_model(m MODEL b/m.pb)", "already has a model named 'm'"),
        ("find_package(Headrace REQUIRED Keras)", "no component 'Keras'"),
    ],
)
def test_a_wrong_call_is_refused(project, body, message):
    result = project.configure(body, language="NONE")
    assert result.returncode == 1
    assert message in " ".join(result.stderr.split())


def test_a_c_project_links_the_static_runtime(project):
    (project.source / "app.c").write_text(THREADED)
    project.set_up("add_executable(app app.c)\ntarget_link_libraries(app Headrace::RuntimeStatic)")
    project.run()
    assert "headrace" not in succeed("readelf", "-d", project.binary / "app").stdout


def link_with_pkg_config(prefix, folder, *, static):
    def ask(*flags):
        search = os.environ | {"PKG_CONFIG_PATH": str(next(prefix.rglob("pkgconfig")))}
        return shlex.split(subprocess.check_output(["pkg-config", *flags, "headrace-runtime"], env=search, text=True))

    (folder / "app.c").write_text(THREADED)
    flags = (
        ["-static", *ask("--static", "--libs")] if static else [*ask("--libs"), "-Wl,-rpath", *ask("--variable=libdir")]
    )
    succeed("cc", folder / "app.c", *ask("--cflags"), *flags, "-o", folder / "app")
    succeed(folder / "app")


@pytest.mark.parametrize("static", [False, True])
def test_pkg_config_links_the_runtime(installed, tmp_path, static):
    link_with_pkg_config(installed, tmp_path, static=static)


def test_the_runtime_builds_alone(tmp_path):
    options = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("MLIR", "LLVM", "Protobuf", "Python3", "GTest")]
    binary, prefix = tmp_path / "build", tmp_path / "prefix"
    options += ["-GNinja", "-DHEADRACE_BUILD_COMPILER=OFF", "-DCMAKE_BUILD_TYPE=None"]
    succeed("cmake", "-S", REPOSITORY, "-B", binary, *options)
    succeed("cmake", "--build", binary)
    succeed("cmake", "--install", binary, "--prefix", prefix)
    assert "/llvm" not in succeed("ninja", "-C", binary, "-t", "deps").stdout
    link_with_pkg_config(prefix, tmp_path, static=False)

    # Such a tree has no tools, so its headrace_add_model looks for one.
    project = Project(tmp_path, prefix)
    save_onnx(project.source / "m.onnx", 3)
    (project.source / "app.c").write_text(CALLER.replace("NAME", "m"))
    project.set_up(
        "headrace_add_model(m MODEL m.onnx)\nadd_executable(app app.c)\ntarget_link_libraries(app m Headrace::Runtime)",
        f"-DCMAKE_PROGRAM_PATH={COMPILE.parent}",
    )
    assert project.run() == "6"


def test_a_depfile_refuses_a_name_that_make_would_misread(tmp_path):
    model = shutil.copy(LAYER, tmp_path / "two\nlines.pbtxt")
    assert_refused(execute(COMPILE, model, "-o", tmp_path / "m.o", "--depfile", tmp_path / "m.d"), "line break")
    assert not (tmp_path / "m.d").exists()
