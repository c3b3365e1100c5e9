"""Killed saves, full disks and damaged files."""

import json
import os
import resource
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import COMPILE, IS_X86, RUN, assert_refused, execute, succeed

import headrace.compat.v1 as tf

HERE = Path(__file__).parent
KILLS = int(os.environ.get("HEADRACE_KILLS", "10"))
# An interpreter that has TensorFlow, to read what the interrupted saves leave.
TENSORFLOW = os.environ.get("HEADRACE_TENSORFLOW_PYTHON")
STYLES = ["same-prefix", "numbered", "manager"]

READ_IN_TENSORFLOW = """
import json, sys, numpy as np, tensorflow as tf
for folder, step in json.loads(sys.argv[1]).items():
    prefix = tf.train.latest_checkpoint(folder)
    for key, dtype in tf.train.load_checkpoint(prefix).get_variable_to_dtype_map().items():
        if dtype != tf.string and "save_counter" not in key:
            (value,) = tf.raw_ops.RestoreV2(prefix=prefix, tensor_names=[key], shape_and_slices=[""], dtypes=[dtype])
            assert np.all(value == step), (folder, key)
"""


@pytest.fixture(autouse=True)
def _own_graph_and_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path / "cache"))
    with tf.Graph().as_default():
        yield


@pytest.fixture(scope="module")
def file_faults(tmp_path_factory):
    library = tmp_path_factory.mktemp("faults") / "file_faults.so"
    succeed("cc", "-shared", "-fPIC", HERE / "file_faults.c", "-o", library)
    return library


def interrupt(check, style, folder, size, *arguments, preload=""):
    # The state file must name relative paths, for the copies of a folder to stand alone.
    command = [sys.executable, HERE / "interruptions.py", json.dumps([check, style, "run", size, *arguments])]
    environment = os.environ | {"LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {preload}"}
    return json.loads(subprocess.check_output(command, cwd=folder, env=environment))


@pytest.mark.parametrize("is_fatal", [True, False], ids=["killed", "disk-full"])
@pytest.mark.parametrize(("style", "has_links"), [*((style, True) for style in STYLES), ("same-prefix", False)])
def test_a_save_that_ends_at_any_call_leaves_a_whole_checkpoint(tmp_path, file_faults, style, has_links, is_fatal):
    left = interrupt("interrupt_each_call", style, tmp_path, 7, is_fatal, has_links, preload=file_faults)
    print(f"{len(left) - 1} calls")
    assert set(left.values()) == {2, 3}
    if TENSORFLOW:
        subprocess.run([TENSORFLOW, "-c", READ_IN_TENSORFLOW, json.dumps(left)], cwd=tmp_path, check=True)


@pytest.mark.parametrize("style", STYLES)
def test_a_save_that_is_killed_at_a_random_moment_leaves_a_whole_checkpoint(tmp_path, style):
    staged = interrupt("kill_at_random", style, tmp_path, 1 << 20, KILLS)
    print(f"{KILLS} kills, {staged} with files half written")
    assert staged > 0 or KILLS < 100


def test_saves_and_reads_that_race_see_whole_checkpoints(tmp_path):
    assert interrupt("race", "same-prefix", tmp_path, 5000, 100 * KILLS) == [1, 2]


@pytest.fixture
def save(tmp_path):
    variables = [tf.Variable(np.float32([1, 2, 3]), name="w"), tf.Variable(np.int64(4), name="n")]
    saver = tf.train.Saver(max_to_keep=1)
    with tf.Session() as session:
        session.run([variable.initializer for variable in variables])
        yield lambda prefix: saver.save(session, prefix)


def read_all(prefix):
    reader = tf.train.NewCheckpointReader(prefix)
    return {key: reader.get_tensor(key).tolist() for key in reader.get_variable_to_shape_map()}


@pytest.mark.parametrize("suffix", [".index", ".data-00000-of-00001"])
def test_no_damage_to_a_checkpoint_gives_other_values(save, tmp_path, suffix):
    prefix = save(tmp_path / "m")
    path = Path(prefix + suffix)
    intact = path.read_bytes()
    flips = [intact[:i] + bytes([intact[i] ^ 1 << bit]) + intact[i + 1 :] for i in range(len(intact)) for bit in (0, 7)]
    for damaged in [*flips, *(intact[:size] for size in range(len(intact)))]:
        path.write_bytes(damaged)
        try:
            outcome = read_all(prefix)
        except tf.errors.DataLossError as error:
            outcome = str(error)
        # The index ends with padding, which nothing reads.
        assert outcome == {"n": 4, "w": [1, 2, 3]} or path.name in outcome
    assert read_all(save(prefix)) == {"n": 4, "w": [1, 2, 3]}


def add_checksum(block):
    crc = 0xFFFFFFFF
    for byte in block + b"\0":
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return block + b"\0" + (((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32).to_bytes(4, "little")


@pytest.mark.parametrize("size", [b"\xfe" + b"\xff" * 8 + b"\x01", b"\xff" * 8 + b"\x3f"], ids=["wraps", "huge"])
def test_an_index_that_lists_a_block_larger_than_itself_is_refused(save, tmp_path, size):
    path = Path(save(tmp_path / "m") + ".index")
    intact = path.read_bytes()
    blocks = bytes([0, 1, 1 + len(size)]) + b"x\0" + size + b"\0\0\0\0\1\0\0\0"
    footer = bytes([0, 0, 0, len(blocks)]).ljust(40, b"\0") + intact[-8:]
    path.write_bytes(add_checksum(blocks) + footer)
    with pytest.raises(tf.errors.DataLossError, match=r"m\.index.*damaged"):
        read_all(str(tmp_path / "m"))


def test_another_spelling_of_a_prefix_is_not_an_older_checkpoint(save, tmp_path):
    save(f"{tmp_path}/m")
    assert read_all(save(f"{tmp_path}/./m"))["n"] == 4


def test_saving_over_a_prefix_keeps_its_permissions_and_its_neighbours(save, tmp_path):
    folder = tmp_path / "100% [done]"
    data = Path(save(folder / "m1") + ".data-00000-of-00001")
    data.chmod(0o600)
    neighbours = [folder / name for name in ("m2.data-00000-of-00002", "m1.data-00000-of-00002.old", "notes.tmp")]
    for path in [*neighbours, folder / "m1.data-00001-of-00003"]:
        path.write_text("other")
    save(folder / "m1")
    assert stat.S_IMODE(data.stat().st_mode) == 0o600
    assert {path for path in folder.iterdir() if path.read_bytes() == b"other"} == set(neighbours)


def test_saving_leaves_the_programs_signal_handlers_alone(tmp_path):
    program = f"""
import os, signal, headrace as tf
signal.signal(signal.SIGUSR1, lambda *_: print("preempted"))
tf.train.Checkpoint(w=tf.Variable(1.0)).save({str(tmp_path / "m")!r})
os.kill(os.getpid(), signal.SIGUSR1)
"""
    assert succeed(sys.executable, "-c", program).stdout == "preempted\n"


def test_a_log_goes_on_after_a_full_disk(tmp_path):
    def add(tag):
        writer.add_summary(tf.Summary(value=[tf.Summary.Value(tag=tag, simple_value=1)]))

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with tf.summary.FileWriter(tmp_path / "log") as writer:
        (path,) = (tmp_path / "log").iterdir()
        resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 50, limits[1]))
        try:
            with pytest.raises(OSError, match=path.name):
                add("lost" * 50)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        add("kept")
    assert [value.tag for event in tf.train.summary_iterator(path) for value in event.summary.value] == ["kept"]


@pytest.mark.parametrize("name", ["kws.o", "kws.a", "kws.so"])
def test_a_compile_on_a_full_disk_leaves_the_object_and_its_header(graph, normal, name):
    graph.op("MatMul", graph.input(normal(1, 100)), normal(100, 100))
    model = graph.save()
    for path in (graph.folder / name, graph.folder / "kws.h"):
        path.write_text("earlier")
    before = {path: path.read_bytes() for path in graph.folder.iterdir()}
    assert_refused(execute("prlimit", "--fsize=20000", COMPILE, model, "-o", graph.folder / name), "too large")
    assert {path: path.read_bytes() for path in graph.folder.iterdir()} == before


def test_an_object_is_not_replaced_without_its_header(graph, normal):
    graph.op("Neg", graph.input(normal(3)))
    (graph.folder / "kws.o").write_text("earlier")
    (graph.folder / "kws.h").mkdir()
    assert_refused(execute(COMPILE, graph.save(), "-o", graph.folder / "kws.o"), "kws.h")
    assert (graph.folder / "kws.o").read_text() == "earlier"


def test_cache_entries_are_private_and_cannot_stand_in_for_each_other(tmp_path):
    def scale(factor):
        with tf.Graph().as_default(), tf.Session() as session:
            x = tf.placeholder(tf.float32, [10_000])
            return session.run(x * factor, {x: np.ones(10_000)})[0]

    assert (scale(2), scale(3)) == (2, 3)
    first, second = (tmp_path / "cache").glob("llvmcache-*")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (first.parent, first)] == [0o700, 0o600]
    intact = first.read_bytes()
    middle = len(intact) // 2
    for damaged in (second.read_bytes(), b"", intact[:middle] + bytes([intact[middle] ^ 1]) + intact[middle + 1 :]):
        first.write_bytes(damaged)
        assert (scale(2), scale(3)) == (2, 3)
        assert first.read_bytes() == intact


def test_a_library_of_a_newer_abi_is_refused_with_both_versions(tmp_path):
    source = tmp_path / "newer.c"
    source.write_text("const long long headrace_default_model[64] = {99};")
    succeed("cc", "-shared", "-fPIC", source, "-o", tmp_path / "newer.so")
    header = (HERE.parents[2] / "include/headrace-c/abi.h").read_text()
    ours = header.split("#define HEADRACE_ABI_VERSION ")[1].split()[0]
    assert_refused(execute(RUN, tmp_path / "newer.so"), "newer.so", "ABI version 99", f"up to {ours}")


def test_a_library_that_cannot_be_loaded_says_why(graph, normal):
    y, library = graph.op("MatMul", graph.input(normal(1, 100)), normal(100, 100)), graph.folder / "kws.so"
    succeed(COMPILE, graph.save(), "-o", library)
    intact = library.read_bytes()
    for size in (0, 30, 5000, len(intact) // 2, len(intact) - 1):
        library.write_bytes(intact[:size])
        assert_refused(graph.attempt([y], model=library), "kws.so", "cut short")
    machine, name = (b"\xb7", "aarch64") if IS_X86 else (b"\x3e", "x86_64")
    library.write_bytes(intact[:18] + machine + intact[19:])
    assert_refused(graph.attempt([y], model=library), f"is for {name}")
