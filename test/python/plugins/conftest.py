import pytest
from commands import succeed
from plugin_builds import EXAMPLE, SOURCES, build_library

import headrace


@pytest.fixture(autouse=True)
def _own_cache_and_device(tmp_path_factory, monkeypatch):
    # The eager session outlives a test, and so must its folder.
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "cache"))
    # Most of these plugins have kernels only for the CPU.
    monkeypatch.delenv("HEADRACE_DEVICE", raising=False)


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    return build_library(SOURCES / "ops.c", tmp_path_factory.mktemp("plugin") / "libops.so")


@pytest.fixture(scope="session")
def ops(library):
    return headrace.load_op_library(library)


@pytest.fixture(scope="session")
def built(installed, tmp_path_factory):
    """The build folder of the example, and of the tests' own C++ plugin, against an installed tree."""
    folder = tmp_path_factory.mktemp("example")
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.21)
        project(Tests C CXX)
        add_subdirectory("{EXAMPLE}" example)
        find_package(Headrace REQUIRED COMPONENTS Compiler)
        add_library(expansions MODULE "{SOURCES}/expansions.cpp")
        target_link_libraries(expansions PRIVATE Headrace::Compiler)
    """)
    succeed("cmake", "-G", "Ninja", "-S", folder, "-B", folder / "build", f"-DCMAKE_PREFIX_PATH={installed}")
    succeed("cmake", "--build", folder / "build", "-j", "2")
    return folder / "build"
