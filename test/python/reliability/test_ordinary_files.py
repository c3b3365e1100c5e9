"""Files as people really have them give the clean result, or a message that says what they are."""

import bz2
import gzip
import io
import lzma
import pickle
import shutil
import struct
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from commands import COMPILE, RUN, TRANSLATE, assert_refused, execute, succeed
from control import raw, variable
from graphs import Graph, Tensor

import headrace

SAVED_MODELS = Path(__file__).parents[1] / "saved_models"
HOSTILE_NAMES = [
    "*/ int x; /*",
    "<script>",
    "a\\",
    "b??/",
    "c\n#error here\n",
    'd"; %s%n',
    "int",
    "naïve 模型",
    "_",
    "9",
]


def zipped(*names):
    with zipfile.ZipFile(contents := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, bytes(range(256)) * 4)
    return contents.getvalue()


def tarred(name):
    with tarfile.open(fileobj=(contents := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo(name))
    return contents.getvalue()


def saved(save, *arrays):
    save(contents := io.BytesIO(), *arrays)
    return contents.getvalue()


FOREIGN_FILES = {
    "model.h5": (b"\x89HDF\r\n\x1a\n" + bytes(99), "Keras", "model.export"),
    "model.keras": (zipped("metadata.json", "config.json", "model.weights.h5"), "Keras", "model.export"),
    "model.json": (b'{"class_name": "Sequential", "config": {}}', "Keras", "model.export"),
    "model.tflite": (b"\x1c\0\0\0TFL3" + bytes(99), "TensorFlow Lite", "converted from"),
    "model.pt": (zipped("model/data.pkl", "model/data/0"), "PyTorch", "torch.onnx.export"),
    "script.pt": (zipped("script/data/0", "script/data.pkl"), "PyTorch", "torch.onnx.export"),
    "old.pth": (pickle.dumps(0x1950A86A20F9469CFC6C, 2) + bytes(99), "PyTorch", "torch.onnx.export"),
    "model.pkl": (pickle.dumps({"w": [1.0]}), "pickle", "export"),
    "model.safetensors": (struct.pack("<Q", 8) + b'{"w":{}}' + bytes(99), "safetensors", "export"),
    "model.xml": (b'<?xml version="1.0"?>\n<net name="m" version="11">', "OpenVINO", "converted from"),
    "page.html": (b"\n\n<!DOCTYPE html>\n<html>", "web page", "raw file"),
    "model.zip": (zipped("m/saved_model.pb"), "zip archive", "unpack"),
    "model.tar": (tarred("saved_model.pb"), "tar archive", "unpack"),
    "model.tar.gz": (gzip.compress(tarred("saved_model.pb"), mtime=0), "gzip archive", "unpack"),
    "model.bz2": (bz2.compress(b"model"), "bzip2 archive", "unpack"),
    "model.xz": (lzma.compress(b"model"), "xz archive", "unpack"),
    "x.npy": (saved(np.save, np.ones(3)), "NumPy array", "--input"),
    "x.npz": (saved(np.savez, np.ones(3)), ".npz", "--input"),
    "values": ((SAVED_MODELS / "text/variables/variables.index").read_bytes(), "checkpoint", "--checkpoint"),
    "checkpoint": (b'model_checkpoint_path: "m-1"\n', "checkpoints", ".meta"),
}


@pytest.mark.parametrize("name", FOREIGN_FILES)
def test_a_foreign_file_is_named_whatever_it_is_called(tmp_path, name):
    contents, *phrases = FOREIGN_FILES[name]
    (tmp_path / name).write_bytes(contents)
    assert_refused(execute(COMPILE, tmp_path / name, "-o", tmp_path / "out.o"), name, *phrases)
    for disguise in ("m.pb", "m.onnx", "m.meta", "saved_model.pb"):
        (tmp_path / disguise).write_bytes(contents)
        with pytest.raises(ValueError, match=f"{disguise}.*{phrases[0]}"):
            headrace.compile(tmp_path / disguise)


def refuse(path, *phrases):
    assert_refused(execute(COMPILE, path, "--list"), *phrases)


def test_a_checkpoint_given_as_the_model_points_to_its_graph(tmp_path):
    folder = shutil.copytree(SAVED_MODELS / "partitioned/variables", tmp_path / "run")
    parts = [folder / "variables.index", folder / "variables.data-00001-of-00003", folder]
    for path in parts:
        refuse(path, "checkpoint", f"'{folder}/variables.meta'")
    (folder / "variables.meta").unlink()
    for path in [*parts, folder / "variables"]:
        refuse(path, "checkpoint", "--checkpoint")
    refuse(SAVED_MODELS / "text/variables/variables", "checkpoint", f"'{SAVED_MODELS}/text'")


def test_a_folder_of_versions_points_to_the_last(tmp_path):
    for version in ("9", "10"):
        shutil.copytree(SAVED_MODELS / "text", tmp_path / version)
    refuse(tmp_path, "not a SavedModel", f"'{tmp_path}/10'")
    (tmp_path / "9/fingerprint.pb").write_bytes(b"\x08\x05")
    refuse(tmp_path / "9/fingerprint.pb", "give its folder")


def test_a_model_is_read_under_another_formats_name(tmp_path):
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 18]> g (float[1] x) => (float[1] y) {y = Neg(x)}'
    )
    (tmp_path / "onnx.pb").write_bytes(model.SerializeToString())
    assert headrace.compile(tmp_path / "onnx.pb")([2])[0] == [-2]
    shutil.copy(SAVED_MODELS.parents[2] / "examples/fashion_mnist/classifier.pb", tmp_path / "graph.onnx")
    assert "images" in succeed(COMPILE, tmp_path / "graph.onnx", "--list").stdout


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_of_each_version_order_and_type(graph, rng, version):
    arguments, expected = [], []
    for kind in ("?", "u1", "i1", ">i2", ">u2", "<i4", ">u4", ">i8", "<u8", ">f2", ">f4", ">f8"):
        for shape, order in [((2, 3, 4), "F"), ((3, 2), "C"), ((), "C"), ((2, 0), "F")]:
            value, position = np.array(rng.integers(0, 100, shape), kind, order=order), len(expected)
            expected.append(value.astype(value.dtype.newbyteorder("=")))
            x, path = graph.input(expected[-1]), graph.folder / f"{position}.npy"
            with path.open("wb") as file:
                np.lib.format.write_array(file, value, version)
            arguments += [f"--input={x.name}={path}", f"--output={x.name}={graph.output_path(position)}"]
    succeed(RUN, graph.save(), *arguments)
    for position, value in enumerate(expected):
        np.testing.assert_array_equal(np.load(graph.output_path(position)), value, strict=True)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (saved(np.savez, np.ones(3)), ".npz"),
        (FOREIGN_FILES["model.pt"][0], "PyTorch"),
        (b"\x89PNG\r\n\x1a\n", "PNG"),
        (b"1,2,3\n", "numpy.save"),
        (saved(np.save, np.array(["a"])), "<U1"),
        (saved(np.save, np.array([1j])), "<c16"),
        (saved(np.save, np.array([None])), "|O"),
        (saved(np.save, np.zeros(1, [("a", "f4")])), "plain array"),
    ],
    ids=["npz", "pytorch", "image", "csv", "strings", "complex", "objects", "records"],
)
def test_an_input_that_is_not_a_plain_array(graph, contents, cause):
    (graph.folder / "x.npy").write_bytes(contents)
    assert_refused(execute(RUN, graph.save(), f"--input=x={graph.folder}/x.npy"), "x.npy", cause)


@pytest.mark.parametrize(
    "start", ["", "\ufeff\n", "# Made by hand: {{ it's \"quoted\n\n"], ids=["plain", "bom", "comment"]
)
def test_a_text_saved_model_with_crlf_and_comments(tmp_path, start):
    folder = shutil.copytree(SAVED_MODELS / "text", tmp_path / "mon modèle 100%")
    lines = (folder / "saved_model.pbtxt").read_text().splitlines()
    (folder / "saved_model.pbtxt").unlink()
    (folder / "renamed.pbtxt").write_text(start + "  # é }\n".join(lines), newline="\r\n")
    expected = succeed(TRANSLATE, "--import-saved-model", SAVED_MODELS / "text").stdout
    assert succeed(TRANSLATE, "--import-saved-model", folder / "renamed.pbtxt").stdout == expected


def test_mlir_with_a_byte_order_mark_and_crlf(graph):
    graph.expect(graph.op("Neg", graph.input(np.float32([2]))), [-2.0])
    path = graph.folder / "model.mlir"
    path.write_text(succeed(TRANSLATE, "--import-graphdef", graph.save()).stdout, "utf-8-sig", newline="\r\n")
    graph.check(model=path)


@pytest.mark.parametrize("port", ["", ":0"])
def test_spaces_and_other_alphabets_in_paths_and_names(tmp_path, port):
    graph = Graph(tmp_path / "Мои модели 50%")
    y = graph.op("Neg", graph.input(np.float32([2]), "entrée 1"), name="層 1/出力")
    library = graph.folder / "модель v2.so"
    succeed(COMPILE, graph.save("модель v2.pbtxt"), "--input=entrée 1:0=1", f"--output={y.name}", "-o", library)
    graph.feeds = {"entrée 1" + port: np.float32([2])}
    graph.expect(Tensor(y.name + port, y.dtype), [-2.0])
    graph.check()
    graph.check(model=library)
    assert headrace.compile(graph.save(), ["entrée 1" + port], [y.name + port])([2])[0] == [-2]


def check_header(folder, calls):
    """Nothing but the header's own declarations may come of the names, so `x` is still free."""
    (folder / "app.c").write_text(f'#include "m.h"\nchar x;\nint main(void) {{ {calls} }}\n')
    flags = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-trigraphs"]
    succeed("c++", *flags, "-fsyntax-only", "-xc++", folder / "app.c")
    succeed("cc", *flags, "-std=c99", folder / "app.c", folder / "m.o", "-lm", "-o", folder / "app")
    succeed(folder / "app")


def test_hostile_node_names_stay_text_in_the_header(graph):
    for name in HOSTILE_NAMES:
        graph.op("CheckNumerics", graph.input(np.float32([1]), name, [-1]), name=f"{name} {name}", message="")
    succeed(COMPILE, graph.save(), "-o", graph.folder / "m.o")
    count = len(HOSTILE_NAMES)
    arguments = ", ".join(["0", *["1"] * count, *["&in"] * count, *(f"&out[{i}]" for i in range(count))])
    check_header(graph.folder, f"float in = 3, out[{count}]; return m_run({arguments}) || out[{count - 1}] != 3;")


def test_hostile_variable_names_stay_text_in_the_header(graph):
    for name in HOSTILE_NAMES:
        raw(graph, "Assign", variable(graph, name, [1]), np.float32([1]), T=np.float32)
    succeed(COMPILE, graph.save(), "-o", graph.folder / "m.o")
    check_header(graph.folder, "return !m_error(0);")


def test_hostile_names_of_sizes_stay_text_in_the_header(tmp_path):
    describe = onnx.helper.make_tensor_value_info
    x, y = (describe(name, onnx.TensorProto.FLOAT, HOSTILE_NAMES) for name in "xy")
    nodes = [onnx.helper.make_node("Neg", ["x"], ["y"])]
    opsets = [onnx.helper.make_opsetid("", 18)]
    onnx.save(
        onnx.helper.make_model(onnx.helper.make_graph(nodes, "g", [x], [y]), opset_imports=opsets), tmp_path / "m"
    )
    succeed(COMPILE, tmp_path / "m", "-o", tmp_path / "m.o")
    check_header(tmp_path, f"float in = 3, out; return m_run(0, {'1, ' * len(HOSTILE_NAMES)}&in, &out) || out != -3;")


def test_hostile_signature_keys_stay_text_in_the_header(graph):
    graph.op("Neg", graph.input(np.float32([1]), "x"), name="y")

    def describe(key):
        port = 'key: "{}" value {{ name: "{}:0" dtype: DT_FLOAT }}'.format
        return (
            f'signature_def {{ key: "{key}" value {{ inputs {{ {port(key, "x")} }} outputs {{ {port(key, "y")} }} }} }}'
        )

    keys = HOSTILE_NAMES[:2]
    path = graph.folder / "saved_model.pbtxt"
    path.write_text(f"meta_graphs {{ graph_def {{ {graph.text()} }} {' '.join(map(describe, keys))} }}")
    succeed(COMPILE, graph.folder, *(f"--signature={key}" for key in keys), "-o", graph.folder / "m.o")
    check_header(graph.folder, "float in = 3, out; return m_script_run(0, &in, &out) || out != -3;")
