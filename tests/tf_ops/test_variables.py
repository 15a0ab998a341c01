"""Variables that a model reads and writes."""

import tensorflow as tf
from support import check_tf, rnd


def test_writes_to_a_variable_are_read_back():
    scratch = tf.Variable(tf.zeros([4, 2]))

    def write(x):
        scratch.assign(x)
        scratch.scatter_add(tf.IndexedSlices(x[:3], [1, 1, 3]))
        scratch.scatter_nd_update([[0, 1]], [7.0])
        scratch[2:, 0].assign(-x[:2, 1])
        return scratch.read_value()

    check_tf(write, rnd(4, 2))


def test_complex_variable():
    weight = tf.Variable(tf.complex(rnd(3), rnd(3, seed=1)))
    check_tf(lambda x: tf.math.imag(tf.complex(x, x) * weight), rnd(3, seed=2))
