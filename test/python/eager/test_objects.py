import copy
import gc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import headrace as tf


class LazyLayer(tf.Module):
    def __init__(self, value=0.0):
        super().__init__()
        self.value, self.parts = value, []

    @tf.Module.with_name_scope
    def __call__(self):
        if not self.parts:
            self.parts.append(tf.Variable([self.value], name="w"))
        return self.parts[0] * 1


def test_a_module_finds_its_variables_in_tensorflows_order():
    model = tf.Module("model")
    model.layers = {"b": LazyLayer(2.0), "a": (LazyLayer(1.0),)}
    model.step, model.again, model.owner = tf.Variable([0.0], trainable=False), model.layers["b"], model
    for layer in model.submodules:
        layer()
    assert [float(variable) for variable in model.variables] == [0, 2, 1]
    assert [variable.name for variable in model.trainable_variables] == ["lazy_layer/w:0"] * 2


def test_keys_are_paths(tmp_path):
    shared = tf.Variable(1)
    prefix = tf.train.Checkpoint(a={"x/y.z": [shared]}, b=[[[shared]]]).save(tmp_path / "new" / "model")
    assert prefix == tf.train.latest_checkpoint(tmp_path / "new") == str(tmp_path / "new" / "model-1")
    assert [key for key, _ in tf.train.list_variables(prefix)] == [
        "_CHECKPOINTABLE_OBJECT_GRAPH",
        "a/x.Sy..z/0/.ATTRIBUTES/VARIABLE_VALUE",
        "save_counter/.ATTRIBUTES/VARIABLE_VALUE",
    ]
    other = tf.Variable(0)
    tf.train.Checkpoint(b=[[[other]]]).restore(prefix).assert_consumed()
    assert int(other) == 1


def test_a_checkpoint_of_tensorflow_restores():
    folder = Path(__file__).parent.parent / "saved_models" / "accumulator" / "variables"
    keys = dict(tf.train.list_variables(folder / "variables"))
    name = next(key for key in keys if key.endswith("VALUE") and key.count("/") == 2 and not key.startswith("label"))
    saved = tf.train.load_variable(folder / "variables", name)
    variable = tf.Variable(np.full_like(saved, 77))
    status = tf.train.Checkpoint(**{name.partition("/")[0]: variable}).read(folder / "variables")
    status.assert_existing_objects_matched()
    assert_array_equal(variable, saved)


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_a_variable_that_is_made_later_is_restored(tmp_path, wrap):
    saved, fresh = LazyLayer(5.0), LazyLayer()
    saved()
    tf.train.Checkpoint(fresh).restore(tf.train.Checkpoint(saved).save(tmp_path / "model"))
    gc.collect()
    assert float(copy.deepcopy(fresh)()) == 0
    assert float(wrap(fresh)()) == 5


def test_a_later_restore_takes_over(tmp_path):
    fresh, statuses = LazyLayer(), []
    for value in (1.0, 2.0, 3.0):
        saved = LazyLayer(value)
        saved()
        prefix = tf.train.Checkpoint(layer=saved).write(tmp_path / str(value))
        statuses.append(tf.train.Checkpoint(layer=fresh).read(prefix))
    assert float(fresh()) == 3


def test_a_failed_restore_changes_nothing(tmp_path):
    prefix = tf.train.Checkpoint(a=tf.Variable(1), b=tf.Variable([1, 2])).save(tmp_path / "model")
    a = tf.Variable(0)
    with pytest.raises(ValueError, match=r"'b/.*shape \(2,\)"):
        tf.train.Checkpoint(a=a, b=tf.Variable([1])).restore(prefix)
    assert int(a) == 0
    with pytest.raises(AssertionError, match="nothing has taken b/"):
        tf.train.Checkpoint(a=a).restore(prefix).assert_consumed()
    with pytest.raises(AssertionError, match="no value for c"):
        tf.train.Checkpoint(c=a).restore(prefix).assert_existing_objects_matched()
    with pytest.raises(tf.errors.NotFoundError, match="model-2"):
        tf.train.Checkpoint().restore(tmp_path / "model-2")


def test_a_manager_goes_on_from_an_earlier_one(tmp_path):
    for _ in range(2):
        state = tf.train.Checkpoint(step=tf.Variable(0))
        manager = tf.train.CheckpointManager(state, tmp_path, max_to_keep=2)
        manager.restore_or_initialize()
        for _ in range(2):
            state.step.assign_add(10)
            manager.save()
    assert sorted(path.name for path in tmp_path.glob("*.index")) == ["ckpt-3.index", "ckpt-4.index"]
    assert int(state.step) == 40


@pytest.mark.parametrize("make", [lambda: tf.optimizers.Adam(0.1), lambda: tf.compat.v1.train.AdamOptimizer(0.1)])
def test_training_resumes_exactly(tmp_path, make):
    def train(state, steps):
        for _ in range(steps):
            state.optimizer.minimize(lambda: state.w**4, var_list=[state.w])
        return float(state.w)

    first, second = (tf.train.Checkpoint(w=tf.Variable(2.0), optimizer=make()) for _ in range(2))
    train(first, 3)
    status = second.restore(first.save(tmp_path / "model"))
    assert train(first, 2) == train(second, 2)
    status.assert_consumed()


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_summaries_reach_the_default_writer(tmp_path, wrap):
    @wrap
    def log(step):
        tf.summary.scalar("loss", tf.cast(step, tf.float32) / 2, step)
        tf.summary.histogram("weights", tf.range(step), step)
        tf.summary.image("input", tf.ones([1, 2, 3, 1]), step, max_outputs=1)

    with tf.summary.create_file_writer(tmp_path).as_default():
        log(tf.constant(3))
        log(tf.constant(4))
    assert tf.summary.scalar("unseen", 1.0, 0) is False
    events = list(tf.compat.v1.train.summary_iterator(next(tmp_path.glob("events.*"))))[1:]
    loss, weights, image = (event.summary.value[0] for event in events[3:])
    assert [event.step for event in events] == [3, 3, 3, 4, 4, 4]
    assert (loss.tag, loss.simple_value, weights.histo.num, image.image.width) == ("loss", 2, 4, 3)
