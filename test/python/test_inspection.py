"""Drawings, the report, saved stages and the progress line."""

import os
import pty
import re
import select
import shutil
import subprocess
from html.parser import HTMLParser
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from commands import COMPILE, REPOSITORY, TRANSLATE, assert_refused, execute, needs_cuda, succeed
from control import repeat

import headrace.compat.v1 as tf

SVG = "{http://www.w3.org/2000/svg}"
ODD_NAMES = ["*/ int x; /*", "<script>alert(1)</script>", "'\"><img src=x>&amp;", "a\\N\\", "{0}}", "größe"]
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


class Page(HTMLParser):
    """A report's tags, text, and tables. A cell is its number if it has one, and else its text."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.tables, self.in_cell = [], "", [], False
        self.feed(path.read_text())
        self.passes, self.kernels, *self.tensors = (table[1:] for table in self.tables)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, attributes := dict(attributes)))
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag == "td":
            self.in_cell = "data-value" not in attributes
            self.tables[-1][-1].append("" if self.in_cell else float(attributes["data-value"]))

    def handle_endtag(self, tag):
        self.in_cell &= tag != "td"

    def handle_data(self, data):
        self.text += data
        if self.in_cell:
            self.tables[-1][-1][-1] += data.replace("\xa0", " ")


def make_report(graph, *flags):
    succeed(COMPILE, graph.save(), "-o", graph.folder / "net.o", "--report", graph.folder / "net.html", *flags)
    return Page(graph.folder / "net.html")


def add_layer(graph, normal, x, size, name):
    x = graph.op("MatMul", x, normal(*size), name=f"{name}/product")
    return graph.op("Relu", graph.op("BiasAdd", x, normal(size[1]), name=f"{name}/sum"), name=f"{name}/relu")


def render(path):
    dot = succeed(TRANSLATE, "--export-dot", path).stdout
    drawn = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, text=True, check=True)
    assert drawn.stderr == ""
    return [text.text for text in ElementTree.fromstring(drawn.stdout).iter(f"{SVG}text")]


def find_boxes(svg):
    groups = [group for group in ElementTree.fromstring(svg).iter(f"{SVG}g") if "data-nodes" in group.attrib]
    keys = ("x", "y", "width", "height")
    return [(group.get("data-nodes"), *(int(group.find(f"{SVG}rect").get(key)) for key in keys)) for group in groups]


def read_some(terminal):
    assert select.select([terminal], [], [], 120)[0], "nothing was printed"
    return terminal.read(4096)


def overlap(start, size, other_start, other_size):
    return start < other_start + other_size and other_start < start + size


@pytest.mark.parametrize("rows", ["5", "batch"])
def test_report_counts_the_work_of_each_kernel(graph, normal, rows):
    add_layer(graph, normal, graph.input(normal(5, 24), "x", [-1, 24]), (24, 32), "dense")
    page = make_report(graph, "--input", f"x={rows},24")
    count = 5 if rows == "5" else 1
    ((_, _, nodes, result, flops, read, written, _),) = page.kernels
    assert (nodes, result) == ("dense/ product, sum, relu", f"float32 [{count}, 32]")
    assert flops == count * 32 * (2 * 24 + 2)
    assert written == 4 * count * 32
    # The weights are padded to whole panels, but the padding is not read.
    assert 4 * (count * 24 + 24 * 32 + 32) <= read <= 4 * (count * 24 + 24 * 64 + 32)
    assert ("assume batch = 1" in page.text) == (rows == "batch")


def test_report_counts_only_the_rows_that_a_gather_reads(graph, normal):
    graph.op("GatherV2", graph.input(normal(1000, 8), "table"), np.int32([3, 1, 4]), 0, name="rows")
    *_, flops, read, written, _ = make_report(graph).kernels[-1]
    assert (flops, written) == (0, 3 * 8 * 4)
    assert written <= read <= 2 * written


def test_report_says_what_each_pass_removed(graph, normal):
    x = graph.input(normal(20000), "x")
    graph.op("Tanh", x, name="unused")
    scale = graph.op("Sqrt", graph.constant(normal(20000) ** 2, "variance"), name="deviation")
    twice = graph.op("Add", graph.op("Exp", x, name="once"), graph.op("Exp", x, name="again"))
    graph.op("Mul", twice, scale, name="y")
    removed = {}
    for name, _, _, text, _ in make_report(graph, "--output", "y").passes:
        removed[name] = removed.get(name, "") + text
    assert "1 Tanh" in removed["dfg-prune"]
    assert "unused" in removed["dfg-prune"]
    assert "1 sqrt" in removed["dfg-fold-constants"]
    assert "1 exp" in removed["dfg-cse"]
    assert "again" in removed["dfg-cse"]


def test_memory_plan_is_that_of_the_object(graph, normal):
    x = skip = add_layer(graph, normal, graph.input(normal(8, 600), "x"), (600, 600), "first")
    (x,) = repeat(
        graph, graph.constant(3), lambda _, value: [graph.op("Tanh", graph.op("MatMul", value, normal(600, 600)))], [x]
    )
    graph.op("MatMul", x, skip, transpose_b=True, name="y")
    page = make_report(graph, "--output", "y")
    tensors = [(first, last + 1 - first, offset, size) for _, first, last, offset, size in page.tensors[0]]
    assert sum(size == 8 * 600 * 4 for *_, size in tensors) >= 3
    assert any(length > 3 and first + length == len(page.kernels) for first, length, *_ in tensors)
    for a, b in combinations(tensors, 2):
        assert not (overlap(*a[:2], *b[:2]) and overlap(*a[2:], *b[2:]))
    workspace = int(re.search(r"net_WORKSPACE_BYTES (\d+)", (graph.folder / "net.h").read_text())[1])
    assert 0 <= workspace - max(offset + size for *_, offset, size in tensors) < 64
    assert "in a loop or a branch" in page.text


@pytest.mark.parametrize(
    "flags",
    [
        ["--target", "x86_64-linux-gnu", "--cpu", "x86-64-v3,x86-64"],
        pytest.param(["--device", "cuda", "--gpu-arch", "sm_90"], marks=needs_cuda),
    ],
    ids=["two-processors", "gpu"],
)
def test_report_of_other_variants(graph, normal, flags):
    add_layer(graph, normal, graph.input(normal(5, 24), "x"), (24, 32), "dense")
    page = make_report(graph, *flags)
    assert [row[4] for row in page.kernels] == [5 * 32 * (2 * 24 + 2)]
    assert [row[0] for row in page.passes].count("plan-memory") == 1


def test_report_has_the_kernels_of_plugins(graph, normal):
    library, source = graph.folder / "libaverage.so", next(REPOSITORY.glob("examples/**/moving_average.c"))
    succeed("cc", "-shared", "-fPIC", f"-I{REPOSITORY}/include", source, "-o", library)
    graph.op("Abs", graph.op("MovingAverage", graph.op("Neg", graph.input(normal(5, 7))), decay=0.25, name="smooth"))
    page = make_report(graph, "--plugin", library)
    assert page.kernels[1][2:7] == ["smooth", "float32 [5, 7]", -1, 140, 140]
    assert [row[1:3] for row in page.tensors[0]] == [[0, 1], [1, 2]]


@needs_graphviz
def test_names_stay_text(graph, normal):
    x = graph.input(normal(3), "x")
    for name in ODD_NAMES:
        x = graph.op("Tanh", x, name=name)
    graph.op("Neg", graph.op("Add", x, graph.input(normal(3), ODD_NAMES[0] + "2")), name=ODD_NAMES[1] + "2")
    page = make_report(graph, "--save-temps")
    assert [tag for tag, _ in page.tags if tag in ("script", "img", "link", "iframe")] == ["script"]
    assert not any("src" in found or not found.get("href", "#").startswith("#") for _, found in page.tags)
    assert all(name in page.text for name in ODD_NAMES)
    assert set(ODD_NAMES) <= set(render(graph.folder / "net.temps/00-import.mlir"))
    (graph.folder / "app.c").write_text('#include "net.h"\nfloat x;\n')
    succeed("cc", "-Wall", "-Werror", "-fsyntax-only", graph.folder / "app.c")


@needs_graphviz
def test_each_saved_stage_can_be_read_and_drawn(graph, normal):
    x = add_layer(graph, normal, graph.input(normal(1, 300), "x"), (300, 300), "dense")
    (x,) = repeat(graph, graph.constant(3), lambda _, value: [graph.op("Neg", value)], [x])
    graph.op("Identity", x, name="y")
    model, folder = graph.save(), graph.folder / "stages"
    succeed(COMPILE, model, "--output", "y", "-o", graph.folder / "plain.o", "--name", "net")
    make_report(graph, "--output", "y", f"--save-temps={folder}")
    assert (graph.folder / "net.o").read_bytes() == (graph.folder / "plain.o").read_bytes()

    files = {path.stem.partition("-")[2]: path for path in sorted(folder.iterdir())}
    assert next(iter(files)) == "import"
    assert all(path.stat().st_size < 300 * 300 * 4 for path in files.values())
    assert "define i32 @net_run" in files.pop("llvm-ir").read_text()
    for stage in ("import", "dfg-expand", "dfg-to-linalg", "plan-memory"):
        assert {"dense", "dense/relu", "[1, 300]"} <= set(render(files[stage])), stage
    for stage in ("cpu-emit-kernels", "host-to-llvm"):
        assert "llvm.load" in succeed(TRANSLATE, "--export-dot", files[stage]).stdout


def test_refuses_what_it_cannot_write(tmp_path):
    command = [COMPILE, REPOSITORY / "docs/walkthrough.pbtxt", "-o", tmp_path / "net.o"]
    (tmp_path / "file").write_text("kept")
    assert_refused(execute(*command, "--report", tmp_path / "file"), "ends in .html")
    assert_refused(execute(*command, "--report", tmp_path / "missing/net.html"), "missing/net.html")
    assert_refused(execute(*command, "--report", tmp_path / "net.html", "--emit", "dfg"), "--emit dfg")
    assert_refused(execute(*command, f"--save-temps={tmp_path}/file"), "file", "directory")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
    assert (tmp_path / "file").read_text() == "kept"


def test_a_graph_draws_itself():
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None, 3], name="x")
        with tf.name_scope("layer"), tf.device("/cpu:0"):
            branches = [tf.matmul(x, np.ones((3, 2), np.float32), name=f"branch{i}") for i in range(4)]
        with tf.control_dependencies([x.op]):
            tf.add_n(branches, name="total")
    svg = graph._repr_svg_()
    boxes = {name: place for name, *place in find_boxes(svg)}
    assert set(boxes) == {"x", "total", *(f"layer/branch{i}" for i in range(4))}
    assert boxes["x"][1] < boxes["layer/branch2"][1] < boxes["total"][1]
    for a, b in combinations(boxes.values(), 2):
        assert not (overlap(*a[::2], *b[::2]) and overlap(*a[1::2], *b[1::2]))
    assert all(text in svg for text in ("[?, 2]", "const [3, 2]", "stroke-dasharray"))
    assert 'graph [label="layer"' in graph.as_dot()
    assert find_boxes(tf.Graph()._repr_svg_()) == []


@pytest.mark.parametrize(("scope", "count", "caption"), [("block{}", 41, "each scope"), ("", 1500, "The first 1500")])
def test_a_large_graph_is_summarized(scope, count, caption):
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [3])
        for block in range(40):
            with graph.name_scope(scope.format(block)):
                for _ in range(40):
                    x = tf.tanh(x)
    assert len(find_boxes(svg := graph._repr_svg_())) == count
    assert caption in svg


@pytest.mark.parametrize("is_valid", [True, False])
def test_progress_shows_on_a_terminal_and_is_erased(tmp_path, is_valid):
    """The compiler waits for its model until the line has been seen."""
    model, command = tmp_path / "slow.pbtxt", [COMPILE, "-o", tmp_path / "net.o"]
    os.mkfifo(model)
    screen, terminal = pty.openpty()
    process = subprocess.Popen([*command, model], stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as reader:
        shown = b""
        while b"import" not in shown:
            shown += read_some(reader)
        model.write_text((REPOSITORY / "docs/walkthrough.pbtxt").read_text() if is_valid else "nonsense")
        assert process.wait() == (0 if is_valid else 1)
        while (b"output" if is_valid else b"slow.pbtxt") not in shown:
            shown += read_some(reader)
    progress, _, rest = shown.rpartition(b"\r\x1b[K")
    assert re.search(rb"compiling, [\d.]+ s: step 1, import", progress)
    assert b"compiling" not in rest
    assert (b"input  x" if is_valid else b"error:") in rest
    assert succeed(*command, REPOSITORY / "docs/walkthrough.pbtxt").stderr == ""
