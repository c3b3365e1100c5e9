"""Packs the build as `./dev wheel` does, and installs that in a new virtual environment."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from commands import BUILD, REPOSITORY, assert_refused, execute, succeed
from manual import follow

import headrace

LANGUAGE_LIBRARIES = re.compile(r"ld-.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so.*")
OUR_LIBRARIES = re.compile(r"lib(LLVM|MLIR|headrace|.*-headrace).*")


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    settings = ["cmake.source-dir=cmake/prebuilt", f"cmake.define.HEADRACE_BUILD={BUILD}"]
    path = f"PATH={Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = ["--no-deps", "--no-build-isolation", *(f"--config-settings={setting}" for setting in settings)]
    succeed("env", path, *pip, "wheel", *options, "--wheel-dir", folder, REPOSITORY)
    (wheel,) = folder.glob(f"headrace-{headrace.__version__}-*.whl")

    root = folder / "env"
    succeed(sys.executable, "-m", "venv", "--without-pip", root)
    succeed(*pip, "--python", root / "bin" / "python", "install", "--no-deps", "--no-index", wheel)
    wheel.unlink()
    # Lends NumPy and the others without a network. The checkout stays out, since its own .pth file is not read.
    (next(root.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return root


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEADRACE_CACHE_BYTES", "0")
    for name in "PYTHONPATH", "LD_LIBRARY_PATH":
        monkeypatch.delenv(name, raising=False)


def test_a_newcomer_trains_compiles_links_and_runs(environment, tmp_path):
    follow(REPOSITORY / "docs" / "getting-started.md", tmp_path, PATH=f"{environment / 'bin'}{os.pathsep}{os.defpath}")


def test_only_the_languages_own_libraries_come_from_the_system(environment):
    packages = next(environment.glob("lib/*/site-packages"))
    binaries = [*packages.glob("_headrace*.so"), *packages.glob("headrace_sdk/bin/*")]
    assert len(binaries) == 5
    for binary in binaries:
        loaded = dict(re.findall(r"(\S+) => (\S+)", succeed("ldd", binary).stdout))
        assert any(name.startswith("libLLVM") for name in loaded)
        for name, path in loaded.items():
            # A copy under a common name would also be given to other packages.
            expected = OUR_LIBRARIES if path.startswith(str(packages)) else LANGUAGE_LIBRARIES
            assert expected.fullmatch(name), path


@pytest.mark.parametrize("tool", ["compile", "opt", "run", "translate"])
def test_a_tool_starts_and_keeps_its_exit_status(environment, tool):
    command = environment / "bin" / f"headrace-{tool}"
    assert f"USAGE: headrace-{tool}" in succeed(command, "--help").stdout
    assert execute(command, "--no-such-flag").returncode == 1


def test_only_a_shared_library_needs_a_c_compiler(environment):
    compile_alone = ["env", "-i", "PATH=/nowhere", environment / "bin" / "headrace-compile"]
    succeed(*compile_alone, REPOSITORY / "docs" / "walkthrough.pbtxt", "-o", "layer.a")
    assert_refused(execute(*compile_alone, REPOSITORY / "docs" / "walkthrough.pbtxt", "-o", "layer.so"), "C compiler")


def test_c_programs_find_the_runtime(environment):
    script = f"""
        cmake -S "$0" -B build -DCMAKE_PREFIX_PATH="$(headrace-config --prefix)" >&2 && cmake --build build >&2
        build/two_models
        models=build/headrace-models
        cc "$0/main.c" -I$models/classifier -I$models/denoiser $models/*/*.o $(headrace-config --cflags --libs)
        ./a.out
        ldd a.out | grep -q {environment}"""
    search = os.environ | {"PATH": f"{environment / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    command = ["bash", "-ec", script, REPOSITORY / "examples" / "two_models"]
    assert subprocess.check_output(command, env=search, text=True).count("class 1\n") == 2


def test_a_type_checker_sees_the_types(environment):
    Path("program.py").write_text(
        "import _headrace\nimport headrace as tf\nimport headrace.compat.v1 as v1\n"
        "reveal_type(tf.nn.relu(tf.constant(1.0)))\nreveal_type(v1.Session())\nreveal_type(_headrace.Graph())\n"
    )
    checked = succeed(sys.executable, "-m", "mypy", "--python-executable", environment / "bin" / "python", "program.py")
    assert re.findall(r'Revealed type is ".*\.(\w+)"', checked.stdout) == ["Tensor", "Session", "Graph"]
