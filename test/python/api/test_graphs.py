"""Building graphs: names, scopes, types, shapes and errors. Nothing here compiles."""

import ctypes

import numpy as np
import pytest

import headrace.compat.v1 as tf


def test_names_are_unique_whatever_their_case():
    x = tf.constant([1.0, 2.0])
    assert [t.name for t in (x + x, x + 1, tf.add(x, x), tf.constant(0, name="add_3"), x + x)] == [
        "add:0", "add_1:0", "Add_2:0", "add_3:0", "add_4:0",
    ]  # fmt: skip
    assert str(x + x) == 'Tensor("add_5:0", shape=(2,), dtype=float32)'
    with tf.name_scope("a") as scope, tf.name_scope("b"):
        assert tf.identity(x).name == "a/b/Identity:0"
    with tf.name_scope(scope):
        assert tf.identity(x, name="y").name == "a/y:0"
    with pytest.raises(ValueError, match="not a valid name"):
        tf.constant(1, name="no spaces")


def test_operations_show_their_edges_and_attributes():
    a, b = tf.ones([2, 3]), tf.ones([4, 3])
    with tf.control_dependencies([a]):
        product = tf.matmul(a, b, transpose_b=True)
    assert (product.op.type, product.op.inputs, product.op.control_inputs) == ("MatMul", (a, b), [a.op])
    assert (product.op.get_attr("transpose_b"), product.op.get_attr("T")) == (True, tf.float32)
    assert b.consumers() == [product.op]
    assert product.op.defined_at[0] == __file__
    assert tf.get_default_graph().get_tensor_by_name("MatMul:0") is product
    with pytest.raises(KeyError):
        tf.get_default_graph().get_tensor_by_name("MatMul:1")


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(1, tf.int32), (2**40, tf.int64), ([1, 2.5], tf.float32), (np.ones(2), tf.float64), ([True], tf.bool),
     ([np.float64(1)], tf.float64), ("text", tf.string), ([], tf.float32), (tf.TensorShape([2]), tf.int32)],
)  # fmt: skip
def test_values_take_tensorflows_types(value, dtype):
    assert tf.constant(value).dtype is dtype


def test_constants_fill_their_shape():
    assert tf.get_static_value(tf.constant([1, 2], shape=[2, 2])).tolist() == [[1, 2], [2, 2]]
    assert tf.get_static_value(tf.constant(["a", "bc"])).tolist() == [b"a", b"bc"]


def test_partly_known_shapes_flow_through_shape_arithmetic():
    x = tf.placeholder(tf.float32, [None, 6, 4])
    sizes = tf.shape(x)
    assert tf.reshape(x, tf.stack([sizes[0], sizes[1] * sizes[2]])).shape == [None, 24]
    assert tf.zeros(tf.concat([sizes[1:], [sizes[0]]], 0)).shape == [6, 4, None]
    assert tf.get_static_value(tf.reduce_prod(sizes[1:])) == 24
    assert tf.get_static_value(tf.placeholder_with_default(3, [])) is None


def test_what_only_the_feeds_decide_stays_unknown():
    anything, axis = tf.placeholder(tf.float32), tf.placeholder(tf.int32, [])
    assert (anything + 1).shape.rank is None
    assert tf.reduce_sum(anything).shape == []
    assert tf.reshape(anything, [-1, 5]).shape == [None, 5]
    assert tf.nn.conv2d(anything, tf.ones([3, 3, 1, 8]), 1, "SAME").shape == [None, None, None, 8]
    assert tf.reduce_sum(tf.ones([2, 3]), axis).shape.rank is None
    assert tf.reshape(tf.ones([6]), tf.placeholder(tf.int32, [None])).shape.rank is None
    assert tf.squeeze(tf.placeholder(tf.float32, [None, 1])).shape.rank is None


def test_set_shape_only_refines():
    x = tf.placeholder(tf.float32, [None, 3])
    x.set_shape([2, None])
    assert x.shape == [2, 3]
    with pytest.raises(ValueError, match="not compatible"):
        x.set_shape([2, 4])


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: tf.ones([2]) + tf.ones([3]), ValueError, r"node 'add' \(AddV2\).*shapes \(2,\), \(3,\)"),
        (lambda: tf.ones([2]) * tf.ones([2], tf.int32), TypeError, "expected float32 for input 1"),
        (lambda: tf.ones([2], tf.int32) * 0.5, TypeError, "expected int32"),
        (lambda: tf.ones([2]) & tf.ones([2]), TypeError, "expected bool"),
        (lambda: tf.constant(300, tf.int8), TypeError, "does not fit"),
        (lambda: tf.constant([[1], [2, 3]]), ValueError, "inhomogeneous"),
        (lambda: tf.constant(None), ValueError, "None"),
        (lambda: tf.placeholder(tf.float32, [1] * 33), ValueError, "32 dimensions"),
        (lambda: tf.zeros([2**30, 2**30]), ValueError, r"2\^40"),
        (lambda: tf.ones([2])[0.5], TypeError, "as an index"),
        (lambda: bool(tf.ones([]) > 0), tf.errors.OperatorNotAllowedInGraphError, "tf.cond"),
        (lambda: tf.keras, AttributeError, "outside Headrace's scope"),
        (lambda: tf.nn.ctc_loss, AttributeError, "not part of Headrace"),
    ],
)
def test_mistakes_are_reported_when_the_node_is_built(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_graphs_share_nothing():
    outer = tf.constant(1.0)
    with tf.Graph().as_default() as other:
        assert (outer + 1).graph is outer.graph
        with pytest.raises(ValueError, match="another graph"):
            tf.constant(1.0) + outer
        other.finalize()
        with pytest.raises(RuntimeError, match="finalized"):
            tf.constant(1)


def test_collections_filter_by_scope():
    with tf.name_scope("left"):
        left = tf.constant(1)
    for value in (left, tf.constant(2), "no name"):
        tf.add_to_collection("kept", value)
    assert tf.get_collection("kept", "left") == [left]
    assert len(tf.get_collection("kept")) == 3


def test_devices_merge():
    with tf.device("/job:worker/gpu:1"), tf.device("/cpu:0"):
        assert tf.constant(1).device == "/job:worker/device:CPU:0"


def test_a_deep_graph_is_built_and_written_without_recursion():
    x = tf.placeholder(tf.int32, [None])
    for _ in range(5000):
        x = tf.identity(x)
    assert x.shape == [None]
    assert len(tf.get_default_graph().as_graph_def().node) == 5001


def test_only_export_freezes_a_resource_variable(sess, tmp_path):
    graph_def, attrs = tf.GraphDef(), {"dtype": {"type": tf.float32.as_datatype_enum}}
    graph_def.node.add(name="v", op="VarHandleOp", attr={**attrs, "shape": {"shape": {}}})
    graph_def.node.add(name="one", op="Const", attr={**attrs, "value": {"tensor": {"dtype": 1, "float_val": [1]}}})
    graph_def.node.add(name="set", op="AssignVariableOp", input=["v", "one"], attr=attrs)
    graph_def.node.add(name="read", op="ReadVariableOp", input=["v"], attr=attrs)
    tf.import_graph_def(graph_def, name="")
    sess.run("set")
    with pytest.raises(tf.errors.UnimplementedError, match="'v' is an imported resource variable"):
        tf.graph_util.convert_variables_to_constants(sess, graph_def, ["read"])
    tf.compat.v2.export(tmp_path / "frozen.so", [], ["read:0"], session=sess)
    library, value = ctypes.CDLL(str(tmp_path / "frozen.so")), ctypes.c_float()
    assert (library.frozen_run(None, ctypes.byref(value)), value.value) == (0, 1)
