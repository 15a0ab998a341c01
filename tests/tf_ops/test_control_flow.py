import numpy as np
import pytest
import tensorflow as tf
from support import check_tf, f32, i32, op_counts, rnd

import onnxport

v1 = tf.compat.v1


def nested(x):
    def row_sum(row):
        def step(i, total):
            return i + 1, tf.cond(row[i] > 0, lambda: total + row[i], lambda: total * 0.5)

        return tf.while_loop(lambda i, _: i < tf.shape(row)[0], step, (0, 1.0))[1]

    return tf.cond(tf.reduce_sum(x) > 0, lambda: tf.map_fn(row_sum, x), lambda: tf.reduce_sum(x, 1))


def scans(x):
    zeros = tf.zeros(tf.shape(x)[1:])
    return tf.scan(lambda a, b: a * 0.5 + b, x, zeros, reverse=True), tf.foldl(lambda a, b: b - a, x, zeros)


def map_in_map(x):
    return tf.map_fn(lambda row: tf.map_fn(lambda v: tf.stack([v, -v]), row), x)


def fill(x, array, step):
    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], lambda i, a: (i + 1, step(i, a)), (0, array))[1]


def written_backwards(x):
    n = tf.shape(x)[0]
    return fill(x, tf.TensorArray(tf.float32, n), lambda i, a: a.write(n - 1 - i, x[i])).stack()


def two_writes_a_round(x):
    array = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    array = fill(x, array, lambda i, a: a.write(2 * i + 1, x[i]).write(2 * i, -x[i]))
    return array.stack(), array.size()


def read_while_written(x):
    array = tf.TensorArray(tf.float32, tf.shape(x)[0] + 1, clear_after_read=False).write(0, x[0])
    return fill(x, array, lambda i, a: a.write(i + 1, a.read(i // 2) + x[i])).stack()


def written_in_a_branch(x):
    def step(i, a):
        return tf.cond((x[i, 0] > 0) | (i < 1), lambda: a.write(a.size(), x[i]), lambda: a)

    return fill(x, tf.TensorArray(tf.float32, 0, dynamic_size=True), step).stack()


def elements_of_different_lengths(x):
    array = tf.TensorArray(tf.float32, tf.shape(x)[0], infer_shape=False, clear_after_read=False)
    array = fill(x, array, lambda i, a: a.write(i, x[: (i * 2) % 3 + 1]))
    return array.concat(), array.read(0)


def split_and_scattered(x):
    n = tf.shape(x)[0]
    parts = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [n // 3, n - n // 3])
    rows = tf.TensorArray(tf.float32, n).scatter(tf.range(n)[::-1], x)
    return parts.read(1), rows.gather([n - 1])


def growing_state(x):
    def step(i, kept):
        return i + 1, tf.concat([kept, x[i] * tf.reduce_sum(kept) / 9], 0)

    shapes = (tf.TensorShape([]), tf.TensorShape([None]))
    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, (0, tf.ones([1])), shapes, maximum_iterations=4)[1]


MODELS = [
    nested,
    scans,
    map_in_map,
    written_backwards,
    two_writes_a_round,
    read_while_written,
    written_in_a_branch,
    elements_of_different_lengths,
    split_and_scattered,
    growing_state,
]


def check_sizes(function, *more):
    more = [[rnd(1, 1)], [rnd(6, 2)], [-rnd(6, 2)], *([x] for x in more)]
    return check_tf(function, rnd(4, 3), more=more, dynamic={0: {0: "n", 1: "m"}})


def as_graph_def(model, *specs):
    """The model with TensorFlow 1's control flow, as a frozen graph brings it."""
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            inputs = [v1.placeholder(spec.dtype, spec.shape) for spec in specs]
            outputs = [tf.identity(x).name for x in tf.nest.flatten(model(*inputs))]
    finally:
        v1.enable_control_flow_v2()
    assert not {"While", "StatelessWhile", "If", "StatelessIf"} & {op.type for op in graph.get_operations()}

    def imported(*given):
        fed = {x.name: value for x, value in zip(inputs, given, strict=True)}
        return tf.import_graph_def(graph.as_graph_def(), fed, outputs)

    function = v1.wrap_function(imported, specs)
    return lambda *given: function(*given)


@pytest.mark.parametrize("model", MODELS)
def test_tensorflow_2(model):
    check_sizes(tf.function(model, autograph=False, input_signature=[tf.TensorSpec([None, None])]))


@pytest.mark.parametrize("model", MODELS)
def test_tensorflow_1(model):
    check_sizes(as_graph_def(model, tf.TensorSpec([None, None])))


def test_one_branch_for_all_results_of_a_tensorflow_1_cond():
    def model(x):
        first = v1.cond(x[0, 0] > 0, lambda: (x + 1, x * 2), lambda: (x[:1], -x))
        return v1.case([(x[0, 0] > 1, lambda: first[0]), (x[0, 0] < -1, lambda: first[1])], lambda: x)

    result = check_sizes(as_graph_def(model, tf.TensorSpec([None, None])), f32([[2, 1]]), f32([[-2], [0]]))
    assert op_counts(result)["If"] == 2


def test_a_loop_that_only_writes_a_list_does_not_carry_it():
    result = check_sizes(tf.function(written_backwards, autograph=False))
    (loop,) = (node for node in result.to_proto().graph.node if node.op_type == "Loop")
    assert not [node for node in loop.attribute[0].g.node if node.op_type.startswith("Scatter")]


def test_no_round_at_all():
    def model(x):
        array = tf.TensorArray(tf.float32, tf.shape(x)[0], element_shape=[3])
        return fill(x, array, lambda i, a: a.write(i, x[i])).stack(), fill(x, x, lambda i, y: y * 2)

    check_tf(tf.function(model), rnd(4, 3), more=[[rnd(0, 3)]], dynamic={0: {0: "n"}})


def test_the_last_write_stays_and_unwritten_elements_are_zero():
    def model(x, places):
        return fill(x, tf.TensorArray(tf.float32, 4), lambda i, a: a.write(places[i], x[i])).stack()

    check_tf(tf.function(model), rnd(5, 2), i32([3, 0, 3, 1, 0]), more=[[rnd(5, 2), i32([2] * 5)]], exact=True)


def test_lists_of_strings_and_booleans():
    def model(words):
        signature = (tf.string, tf.bool)
        return tf.map_fn(lambda word: (tf.stack([word, "!"]), word == "b"), words, fn_output_signature=signature)

    result = onnxport.export(tf.function(model), np.array(["a", "b"], object), dynamic={0: {0: "n"}})
    pairs, matches = result(np.array(["b", "c", "b"], object))
    assert (pairs.tolist(), matches.tolist()) == ([["b", "!"], ["c", "!"], ["b", "!"]], [True, False, True])


def test_push_and_pop():
    def model(x):
        shape, ops = tf.constant([-1]), tf.raw_ops
        stack = ops.EmptyTensorList(element_shape=shape, max_num_elements=-1, element_dtype=tf.float32)
        stack = fill(x, stack, lambda i, s: ops.TensorListPushBack(input_handle=s, tensor=x[i]))
        stack, top = ops.TensorListPopBack(input_handle=stack, element_shape=shape, element_dtype=tf.float32)
        stack = ops.TensorListPushBack(input_handle=stack, tensor=-top)
        return ops.TensorListStack(input_handle=stack, element_shape=shape, element_dtype=tf.float32)

    check_sizes(tf.function(model))


def test_switch_case_takes_the_last_branch_out_of_range():
    def model(x, index):
        return tf.switch_case(index, [lambda k=k: x * k for k in range(30)])

    check_tf(tf.function(model), rnd(3), i32(2), more=[[rnd(3), i32(i)] for i in (-1, 0, 14, 15, 29, 99)])


def test_complex_state():
    def model(x):
        z = tf.complex(x, -x)
        return fill(x, z, lambda i, w: tf.cond(x[i] > 0, lambda: w * z, lambda: w + z))

    check_tf(tf.function(model), rnd(4))


def test_an_op_without_a_pattern_is_named_inside_a_loop():
    def model(x):
        return tf.map_fn(lambda matrix: tf.raw_ops.MatrixSquareRoot(input=matrix), x)

    with pytest.raises(onnxport.UnsupportedOpError, match=r"1 op.*\n *MatrixSquareRoot"):
        onnxport.export(tf.function(model), rnd(2, 3, 3))


def test_an_op_without_a_pattern_is_run_now_on_constants():
    check_tf(lambda x: x + tf.raw_ops.MatrixSquareRoot(input=f32([[4, 1], [1, 9]])), rnd(2, 2))


def test_a_loop_over_constants_is_run_now():
    def model(x):
        return tf.transpose(x, tf.map_fn(lambda i: tf.cond(i >= 0, lambda: i, lambda: i + 3), i32([-1, 0, -2])))

    assert set(op_counts(check_tf(tf.function(model), rnd(2, 3, 4)))) == {"Transpose"}


def test_ragged_results():
    def model(x):
        return tf.map_fn(lambda row: row * 2, tf.ragged.boolean_mask(x, x > 0)).to_tensor()

    check_tf(tf.function(model), rnd(4, 3), more=[[-rnd(4, 3)]])


def test_sizes_that_depend_on_constants_are_known_now():
    check_tf(lambda x: x + tf.cast(tf.squeeze(tf.where(i32([0, 3, 0, 1]))), x.dtype), rnd(2))
