"""Which device each node is given as it is made."""

import pytest

import headrace
import headrace.compat.v1 as tf


def test_a_function_sees_what_inner_scopes_chose_and_outer_ones_fill_the_rest():
    def choose(op):
        return "/cpu:1" if op.node_def.op == "VariableV2" else op.device

    with tf.device("/job:worker/gpu:0"), tf.device(choose):
        outer = tf.constant(1.0)
        with tf.device("/gpu:1"):
            w = tf.Variable(1.0)
            inner = w + outer
        with tf.device(None):
            free = w + outer
        with tf.colocate_with(inner):
            tied = tf.Variable(1.0)
    names = ["GPU:0", "CPU:1", "GPU:1", "GPU:1"]
    assert [x.device for x in (outer, w, inner, tied)] == [f"/job:worker/device:{name}" for name in names]
    assert free.device == ""
    assert {node.name: node.device for node in tf.get_default_graph().as_graph_def().node}[w.op.name] == w.device


def test_a_setter_deals_out_variables_and_their_updates():
    with tf.device(tf.train.replica_device_setter(2, worker_device="/job:worker/task:0")):
        variables = [tf.Variable(1.0) for _ in range(3)]
        loss = tf.add_n(variables)
        optimizer = tf.train.MomentumOptimizer(0.1, 0.9)
        optimizer.minimize(loss)
    homes = [f"/job:ps/task:{task}" for task in (0, 1, 0)]
    assert [variable.device for variable in variables] == homes
    assert [optimizer.get_slot(variable, "momentum").device for variable in variables] == homes
    assert [op.device for op in tf.get_default_graph().get_operations() if op.type.endswith("ApplyMomentum")] == homes
    assert loss.device == "/job:worker/task:0"


def test_imported_nodes_take_the_parts_that_they_leave_open():
    with tf.Graph().as_default() as source:
        tf.constant(1.0, name="free")
        with tf.device("/cpu:0"):
            tf.constant(1.0, name="placed")
    with tf.device("/task:1/gpu:0"):
        nodes = tf.import_graph_def(source.as_graph_def(), return_elements=["free", "placed"])
    assert [node.device for node in nodes] == ["/task:1/device:GPU:0", "/task:1/device:CPU:0"]


def test_a_variable_made_in_a_loop_is_on_the_device_named_there():
    cell = tf.nn.rnn_cell.DeviceWrapper(tf.nn.rnn_cell.BasicRNNCell(2), "/cpu:1")
    tf.nn.dynamic_rnn(cell, tf.zeros([1, 3, 2]), dtype=tf.float32)
    assert [variable.device for variable in tf.global_variables()] == ["/device:CPU:1"] * 2


def test_specs_and_listed_devices_stand_for_names():
    spec = tf.DeviceSpec.from_string("/job:ps/cpu:1").make_merged_spec(tf.DeviceSpec(task=2))
    with tf.device(spec):
        assert tf.constant(1).device == spec.to_string() == "/job:ps/task:2/device:CPU:1"
    with tf.device(headrace.config.list_logical_devices("CPU")[0]):
        assert tf.constant(1).device == "/device:CPU:0"
    with pytest.raises(TypeError, match="expected a device"):
        tf.device(0)
