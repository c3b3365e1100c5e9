"""Names, external data, damaged files, the Backend interface and the example."""

import re
import subprocess

import huggingface_hub
import numpy as np
import onnx
import pytest
from commands import BUILD, REPOSITORY, needs_plain_build, succeed
from onnx import helper
from onnx_models import parse, save

import headrace
from headrace.onnx import backend

COMPILE = BUILD / "bin" / "headrace-compile"
WEIGHTS = np.arange(300, dtype=np.float32)


def refuse(path, *flags):
    result = subprocess.run([COMPILE, path, "--emit", "dfg", *flags], capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert path.name in result.stderr
    return result.stderr


def test_the_header_has_the_files_order_and_symbols(tmp_path):
    model = parse("g (float[batch, ?] z, float[batch, 1] a) => (float[] y, float[] b) { b = Neg (a) y = Add (z, b) }")
    succeed(COMPILE, save(model, tmp_path), "-o", tmp_path / "m.o")
    parameters = re.search(r"m_run\((.*?)\);", (tmp_path / "m.h").read_text(), re.DOTALL)[1]
    assert re.findall(r"(\w+)(?:,|$)", parameters) == [
        "context",
        "n_batch",
        "n_z_dim1",
        "in_z",
        "in_a",
        "out_y",
        "out_b",
    ]


def test_any_tensor_can_be_named(tmp_path):
    nodes = [
        helper.make_node("Mul", ["in:3", "scale"], ["x:0"], name="b"),
        helper.make_node("Split", ["x:0"], ["left", "b:1"], name="x:0", num_outputs=2),
    ]
    inputs = [helper.make_tensor_value_info(name, 1, shape) for name, shape in [("in:3", [2]), ("scale", [])]]
    default = onnx.numpy_helper.from_array(np.float32(10), "scale")
    graph = helper.make_graph(nodes[::-1], "g", inputs, [helper.make_empty_tensor_value_info("b:1")], [default])
    path = save(helper.make_model(graph), tmp_path)
    assert headrace.compile(path)([1, 2])[0].tolist() == [20]
    assert headrace.compile(path, ["scale", "in:3"], ["x:0"])(3, [1, 2])[0].tolist() == [3, 6]
    assert "output b:1" in succeed(COMPILE, path, "--list").stdout
    assert '"onnx.Split"' in succeed(BUILD / "bin" / "headrace-translate", "--import-onnx", path).stdout


@pytest.fixture
def external(tmp_path):
    (folder := tmp_path / "model").mkdir()
    model = parse("g (float x) => (float[] y) { a = Mul (x, v) y = Add (a, w) }", v=WEIGHTS, w=-WEIGHTS)
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    return folder / "model.onnx"


def change_entry(path, key, value):
    model = onnx.load(path, load_external_data=False)
    next(entry for entry in model.graph.initializer[1].external_data if entry.key == key).value = value
    path.write_bytes(model.SerializeToString())


def test_external_data_is_read_also_from_a_hubs_cache(external, tmp_path):
    (snapshot := tmp_path / "snapshot").mkdir()
    for file in external.parent.iterdir():
        (snapshot / file.name).symlink_to(file)
    for path in external, snapshot / "model.onnx":
        assert headrace.compile(path)(3)[0].tolist() == (2 * WEIGHTS).tolist()


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("location", "../other", "not inside the model's folder"),
        ("location", "{tmp}/other", "not inside the model's folder"),
        ("location", "link", "not inside the model's folder"),
        ("location", "absent", "cannot read its data file"),
        ("offset", "1201", "cut short"),
        ("offset", "-1", "not a count"),
        ("length", "4", "expected 1200 bytes"),
    ],
)
def test_bad_external_data_is_refused(external, tmp_path, key, value, message):
    (tmp_path / "other").write_bytes(bytes(4000))
    (external.parent / "link").symlink_to(tmp_path / "other")
    change_entry(external, key, value.format(tmp=tmp_path))
    assert re.search(f"node 'w'.*{message}", refuse(external))


@pytest.mark.parametrize(
    ("opset", "body", "message"),
    [
        (99, "y = Neg (x)", "opset 99"),
        (18, "y = Neg <mystery = 1> (x)", "attribute 'mystery' is not supported"),
        (18, "y = Neg (absent)", "input 'absent' is not in the graph"),
        (18, "y = Neg (x) y = Abs (x)", "two tensors have the name 'y'"),
        (18, "a = Neg (y) y = Abs (a)", "cycle"),
        (18, "y = Conv (x)", "expected 2 to 3 inputs"),
        (18, "y = Split <num_outputs = 2> (x)", "num_outputs is 2, but it has 1 outputs"),
        (18, "y = Cast <to = 8> (x)", "string"),
        (18, "a = local.Mystery (x) y = Det (a)", r"local\.Mystery .*onnx\.Det"),
        (18, "a = Cast <to = 7> (x) y = ReduceSum (x, a)", "known at compile time"),
        (18, 'y = local.Self (x) }\n<domain: "local"> Self (a) => (b) { b = local.Self (a)', "calls itself"),
    ],
)
def test_a_faulty_model_is_refused(tmp_path, opset, body, message):
    assert re.search(message, refuse(save(parse(f"g (float[2] x) => (float[] y) {{ {body} }}", opset), tmp_path)))


def test_a_damaged_file_is_refused(tmp_path):
    path = save(parse("g (float x) => (float[] y) { y = Add (x, w) }", w=WEIGHTS), tmp_path)
    for contents, message in [
        (path.read_bytes()[:600], "cut short"),
        (b"", "empty"),
        (b"version https://git-lfs", "LFS"),
    ]:
        path.write_bytes(contents)
        assert message in refuse(path)


def test_the_backend_compiles_for_each_value_of_an_axis():
    prepared = backend.prepare(parse("g (float[2, 2] x, int64[1] axes) => (float[] y) { y = ReduceSum (x, axes) }"))
    x = np.float32([[1, 2], [3, 4]])
    assert prepared.run([x, np.int64([0])]).y.tolist() == [[4, 6]]
    assert prepared.run({"axes": np.int64([1]), "x": x})["y"].tolist() == [[3], [7]]
    with pytest.raises(TypeError, match="axes"):
        prepared.run([x])
    assert backend.run_node(helper.make_node("Abs", ["x"], ["y"]), [-x])[0].tolist() == x.tolist()
    assert not backend.supports_device("TPU")


@needs_plain_build
def test_the_example_matches_onnx_runtime(tmp_path):
    try:
        huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "vocab.txt", cache_dir=tmp_path / "hub")
    except OSError as error:
        pytest.skip(f"the model cannot be downloaded: {error}")
    (tmp_path / "build").mkdir()
    for name in (".venv", "examples", "include"):
        (tmp_path / name).symlink_to(REPOSITORY / name)
    for name in ("bin", "lib"):
        (tmp_path / "build" / name).symlink_to(BUILD / name)
    commands = re.search(r"```sh\n(.*?)```", (REPOSITORY / "examples/embeddings/README.md").read_text(), re.DOTALL)[1]
    assert "5 sentences" in subprocess.check_output(
        ["bash", "-eo", "pipefail", "-c", commands], cwd=tmp_path, text=True
    )
