"""A step is a Python expression over earlier values. It means the same eagerly, in a graph and in TensorFlow."""

import numpy as np


def make_scope(tf):
    def after(x, other):
        with tf.control_dependencies([other]):
            return tf.identity(x)

    def repeat(count, body, x):
        return tf.while_loop(lambda i, _: i < count, lambda i, y: (i + 1, body(y)), (tf.constant(0), x))[1]

    def through_variable(x, shape, update):
        variable = tf.Variable(np.zeros(shape, x.dtype.as_numpy_dtype))
        with tf.control_dependencies([variable.assign(x)]), tf.control_dependencies([update(variable)]):
            return tf.identity(variable)

    return {"tf": tf, "after": after, "repeat": repeat, "through_variable": through_variable}
