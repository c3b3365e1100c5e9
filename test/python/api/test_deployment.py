"""GraphDefs, headrace.compile, headrace.export and the compat runner."""

import subprocess
import sys

import pytest
from commands import BUILD, REPOSITORY
from numpy.testing import assert_allclose

import headrace
import headrace.compat.v1 as tf


@pytest.fixture
def weights(normal):
    return normal(300, 2)


@pytest.fixture
def frozen(sess, weights):
    x, w = tf.placeholder(tf.float32, [None, 300], name="x"), tf.Variable(weights, name="w")
    _, y = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y + x @ w), (0, x[:, :2]))
    tf.identity(y, name="y")
    tf.assign(w, w * 0, name="training")
    sess.run(w.initializer)
    return tf.graph_util.convert_variables_to_constants(sess, sess.graph_def, ["y"])


def test_a_frozen_graph_can_be_written_read_and_imported(frozen, weights, normal, tmp_path):
    kinds = {node.name: node.op for node in frozen.node}
    assert kinds["w"] == "Const"
    assert "training" not in kinds
    assert [d.size for d in frozen.node[0].attr["shape"].shape.dim] == [-1, 300]
    with tf.gfile.GFile(tf.train.write_graph(frozen, tmp_path, "m.pb", as_text=False), "rb") as file:
        loaded = tf.GraphDef.FromString(file.read())

    a = normal(3, 300)
    with tf.Graph().as_default(), tf.Session() as sess:
        (first,) = tf.import_graph_def(loaded, return_elements=["y:0"])
        (second,) = tf.import_graph_def(loaded, {"x": tf.constant(-a)}, ["y:0"])
        assert (first.name, second.name, first.shape) == ("import/y:0", "import_1/y:0", [None, 2])
        expected = a[:, :2] + 2 * a @ weights
        assert_allclose(sess.run([first, second], {"import/x:0": a}), [expected, -expected], rtol=1e-4, atol=1e-4)
        for options in [{"input_map": {"z:0": first}}, {"input_map": {"x:0": 1}}, {"return_elements": ["y:1"]}]:
            with pytest.raises(ValueError, match=next(iter(options))):
                tf.import_graph_def(loaded, **options)


def make_graph_def(*nodes):
    return tf.GraphDef(
        node=[{"name": name, "op": op, "input": inputs, "attr": {"T": {"type": 1}}} for name, op, inputs in nodes]
    )


def test_an_unknown_op_fails_only_the_runs_that_need_it(sess):
    tf.import_graph_def(make_graph_def(("a", "Mystery", []), ("b", "Neg", ["a"])), name="")
    assert sess.run("b:0", {"a:0": 2}) == -2
    with pytest.raises(tf.errors.UnimplementedError, match="Mystery"):
        sess.run("b:0")


def test_a_damaged_graph_adds_nothing():
    for nodes, message in [([("a", "Neg", ["a"])], "cycle"), ([("a", "Neg", ["absent"])], "absent")]:
        with pytest.raises(ValueError, match=message):
            tf.import_graph_def(make_graph_def(*nodes))
    assert tf.get_default_graph().get_operations() == []


def test_compile_serves_any_batch_without_its_file(frozen, weights, normal, tmp_path):
    path = tf.train.write_graph(frozen, tmp_path, "m.pbtxt")
    model = headrace.compile(path, threads=1)
    with pytest.raises(ValueError, match="no node named 'z'"):
        headrace.compile(path, outputs=["z"])
    (tmp_path / "m.pbtxt").unlink()
    assert (model.inputs, model.outputs) == (("x",), ("y",))
    for a in normal(1, 300), normal(4, 300):
        (y,) = model(a)
        assert_allclose(y, a[:, :2] + 2 * a @ weights, rtol=1e-4, atol=1e-4)
    with pytest.raises(ValueError, match="shape"):
        model(normal(2, 3))
    with pytest.raises(TypeError, match="expected 1 inputs"):
        model()


@pytest.mark.parametrize("size", [1, None])
def test_compile_reads_the_checkpoint_at_once_and_each_time(sess, tmp_path, size):
    w = tf.Variable(0.0)
    tf.multiply(tf.placeholder(tf.float32, [size], name="x"), w, name="y")
    saver, models = tf.train.Saver(), []
    for value in 2, 5:
        w.load(value, sess)
        models.append(headrace.compile(saver.save(sess, str(tmp_path / "m")) + ".meta", ["x"], ["y"]))
    (tmp_path / "m.index").unlink()
    assert [model([3])[0].tolist() for model in models] == [[6], [15]]


def test_compile_takes_ranks_from_the_calls(tmp_path):
    tf.negative(tf.placeholder(tf.float32, name="x") + 1, name="y")
    path = tf.train.write_graph(tf.get_default_graph(), tmp_path, "m.pb", as_text=False)
    model = headrace.compile(path, inputs=["x:0"], outputs=["y:0"])
    assert [model(x)[0].tolist() for x in (1, [[2]])] == [-2, [[-3]]]


APPLICATION = """
#include "fit.h"
#include "headrace-c/runtime.h"
#include <stdio.h>

int main(void) {
  headrace_session *session;
  float x[] = {1, 2}, target[] = {4, 8}, y[2];
  if (headrace_session_create(&fit_model, NULL, &session))
    return 1;
  for (int i = 0; i < 3; ++i) {
    if (fit_predict_run(headrace_session_context(session), x, y) ||
        fit_train_run(headrace_session_context(session), 2, x, target))
      return 2;
    printf("%g ", y[1]);
  }
  headrace_session_destroy(session);
}
"""


def test_exported_entry_points_share_their_variables(sess, tmp_path):
    x, target, w = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32), tf.Variable(0.0)
    train = tf.train.GradientDescentOptimizer(0.25).minimize(tf.reduce_mean(tf.square(target / x - w)))
    w.load(2.0)
    entry_points = {"train": ({x: ["n"], target: ["n"]}, train), "predict": ({x: [2]}, x * w)}
    headrace.export(tmp_path / "fit.o", entry_points=entry_points)
    (tmp_path / "app.c").write_text(APPLICATION)
    runtime = [f"-I{REPOSITORY}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lheadrace_runtime", "-lm"]
    subprocess.run(["cc", "app.c", "fit.o", *runtime], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"], text=True) == "4 6 7 "


def test_export_refuses_what_it_cannot_write(tmp_path):
    x = tf.placeholder(tf.float32, [None])
    for path, inputs, error, message in [
        ("m.txt", [x], ValueError, "ends in .o"),
        ("m.o", {x: [2, 2]}, ValueError, "fits"),
        ("m.o", [], tf.errors.InvalidArgumentError, "must feed"),
        ("absent/m.o", [x], OSError, "absent"),
    ]:
        with pytest.raises(error, match=message):
            headrace.export(tmp_path / path, inputs, [-x])
    assert list(tmp_path.glob("m.*")) == []


PROGRAM = """
import tensorflow as tf
import tensorflow.compat.v1 as v1
from tensorflow.python.framework import ops

tf.flags.DEFINE_integer("size", 1, "")
tf.flags.DEFINE_boolean("loud", True, "")
ops.reset_default_graph()
try:
    from tensorflow.examples.tutorials import mnist
except ImportError as error:
    print(error)
FLAGS = tf.flags.FLAGS
def main(rest):
    print(tf.__version__, v1 is tf, tf.placeholder(tf.int32, [None, FLAGS.size]), FLAGS.loud, rest[1:])
tf.app.run()
"""


def test_the_runner_stands_in_for_tensorflow(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "headrace.compat", "--v1", tmp_path / "program.py", "--size", "3", "--noloud", "a"]
    missing, result = subprocess.check_output(command, text=True).splitlines()
    assert missing.startswith("'tensorflow.examples' is outside Headrace's scope")
    assert result == """1.15.5 True Tensor("Placeholder:0", shape=(?, 3), dtype=int32) False ['a']"""
