"""Seeded ops give TensorFlow's numbers. The others give fresh ones, and the report says so."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from support import check_tf, f32, i32, rnd

import onnxport

R = tf.random


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_seeded_floats(dtype):
    def draw(x, seed):
        return [R.stateless_uniform(tf.shape(x), seed, dtype=dtype), R.stateless_normal(tf.shape(x), seed, dtype=dtype)]

    check_tf(draw, rnd(3, 3), i32([1, 2]), more=[[rnd(1, 3), i32([-7, 2**31 - 1])]], dynamic={0: {0: "n"}})


def test_seeded_integers_and_classes():
    def draw(logits, seed):
        return [
            R.stateless_uniform([7], seed, -5, 2**31 - 1, tf.int32),
            R.stateless_uniform([7], seed, -5, 2**40, tf.int64),
            R.stateless_uniform([3], seed, None, None, tf.uint32),
            R.stateless_categorical(logits, 9, seed),
        ]

    check_tf(draw, rnd(1, 4), i32([1, 2]), more=[[rnd(1, 4), i32([-7, 9])]])


def test_a_fixed_seed_gives_fixed_numbers():
    def noisy(x):
        return [keras.random.dropout(x, 0.5, seed=3), x + R.stateless_truncated_normal([3], [4, 5])]

    assert not check_tf(noisy, rnd(4, 3), dynamic={0: {0: "n"}}, more=[[rnd(9, 3)]]).report.notes


def export_random(function, *inputs):
    result = onnxport.export(function, inputs, framework="tensorflow")
    assert any("is random" in note for note in result.report.notes)
    return result


def test_generators_give_fresh_numbers():
    generator, dropout, x = R.Generator.from_seed(1), keras.layers.Dropout(0.25), np.ones(4000, "float32")
    result = export_random(lambda x: (x + generator.normal([4000]), dropout(x, training=True)), x)
    (normal, dropped), (again, _) = result(x), result(x)
    assert abs(normal.std() - 1) < 0.1
    assert abs((dropped == 0).mean() - 0.25) < 0.05
    assert not np.array_equal(normal, again)


def test_distributions():
    def draw(p):
        return R.truncated_normal([4000]), R.shuffle(tf.range(50)), R.categorical(tf.math.log(p), 4000)

    chances = f32([[0.2, 0, 0.8]])
    truncated, order, classes = export_random(draw, chances)(chances)
    assert abs(truncated).max() < 2
    assert abs(truncated.std() - 0.88) < 0.06
    assert sorted(order) == list(range(50)) != list(order)
    np.testing.assert_allclose(np.bincount(classes[0]) / 4000, chances[0], atol=0.05)


def test_sampled_crops_keep_their_limits():
    def crop(boxes):
        return tuple(tf.image.sample_distorted_bounding_box([40, 60, 3], boxes, 1, 0.5, area_range=[0.2, 0.6]))

    box = f32([[[0.25, 0.5, 0.75, 1]]])
    result = export_random(crop, box)
    for (top, left, _), (height, width, _), _ in (result(box) for _ in range(30)):
        assert 0.2 <= height * width / 2400 <= 0.6
        assert (min(top + height, 30) - max(top, 10)) * (left + width - max(left, 30)) >= 300
