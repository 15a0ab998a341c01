"""Resizing, sampling and colours."""

import pytest
import tensorflow as tf
from support import check_tf, f32, rnd


def check_sizes(function, *others):
    more = [[rnd(2, *size, 3), *others] for size in ((1, 4), (37, 22))]
    check_tf(function, rnd(2, 11, 7, 3), *others, more=more, dynamic={0: {1: "h", 2: "w"}})


@pytest.mark.parametrize("method", "bilinear bicubic area lanczos3 lanczos5 gaussian mitchellcubic".split())
def test_resize(method):
    check_sizes(lambda x: [tf.image.resize(x, [4, 9], method, antialias=antialias) for antialias in (False, True)])


@pytest.mark.parametrize("name", ["ResizeBicubic", "ResizeArea"])
def test_older_grids(name):
    resize = getattr(tf.raw_ops, name)
    check_sizes(lambda x: [resize(images=x, size=[5, 12], align_corners=align) for align in (False, True)])


def test_area_to_the_last_bit():
    check_tf(lambda x: tf.image.resize(x, [5, 11], "area"), rnd(2, 8, 8, 3), exact=True)


def test_translation():
    def moved(x):
        return tf.raw_ops.ScaleAndTranslate(
            images=x, size=[9, 7], scale=[0.5, 1.7], translation=[2.0, -1.3], kernel_type="box"
        )

    check_sizes(moved)


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_crop_and_resize(method):
    def crops(x, boxes):
        return [tf.image.crop_and_resize(x, boxes, [1, 0, 1], size, method, -2.0) for size in ([1, 3], [4, 5])]

    check_sizes(crops, f32([[0, 0, 1, 1], [0.9, 0.7, 0.1, 0.2], [-0.3, 0.25, 0.5, 1.4]]))


@pytest.mark.parametrize("interpolation", ["NEAREST", "BILINEAR"])
@pytest.mark.parametrize("fill_mode", ["CONSTANT", "REFLECT", "WRAP", "NEAREST"])
def test_projection(fill_mode, interpolation):
    transforms = f32([[1, 0, -9.5, 0, 1, 8.5, 0, 0], [0.8, 2.3, -4, -1.1, 0.7, 3, -0.25, 0.01]])
    options = {"output_shape": [9, 8], "fill_value": 3.0, "interpolation": interpolation, "fill_mode": fill_mode}
    check_sizes(lambda x: tf.raw_ops.ImageProjectiveTransformV3(images=x, transforms=transforms, **options))


def test_colours():
    def changed(x):
        adjusted = tf.image.adjust_hue(x, -0.3), tf.image.adjust_saturation(x, 1.4), tf.image.adjust_contrast(x, 0.4)
        return tf.image.rgb_to_hsv(x), tf.image.hsv_to_rgb(x), *adjusted

    check_sizes(changed)
