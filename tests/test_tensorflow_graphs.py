"""TensorFlow 1's formats: GraphDefs, checkpoints and SavedModels."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from commands import Converted, refusal, run
from support import assert_same, i64, rnd
from tensorflow.python.eager import context

import onnxport

v1 = tf.compat.v1
IMAGES = rnd(5, 6, 4, 3)


def network(resources, shape=(None, 6, 4, 3)):
    """A convolution and a dense layer, with the ops that train them."""
    x = v1.placeholder(tf.float32, shape, "x")
    scale = v1.placeholder_with_default(2.0, [], "scale")
    kernel = v1.Variable(rnd(3, 3, 3, 2), name="kernel", use_resource=resources)
    weight = v1.Variable(rnd(2, 4), name="weight", use_resource=resources)
    features = tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "SAME"), name="features")
    return x, features, tf.multiply(tf.reduce_mean(features, [1, 2]) @ weight, scale, name="logits")


@pytest.fixture(scope="module", params=[False, True], ids=["references", "resources"])
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x, features, logits = network(request.param)
        v1.train.write_graph(graph, str(folder), "unfrozen.pb", as_text=False)
        v1.train.AdamOptimizer(0.1).minimize(tf.reduce_sum((logits - v1.placeholder(tf.float32, name="labels")) ** 2))
        session.run(v1.global_variables_initializer())
        session.run("Adam", {x: IMAGES, "labels:0": 1})
        v1.train.Saver().save(session, str(folder / "run" / "model.ckpt"), 7)
        frozen = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["logits"])
        v1.train.write_graph(frozen, str(folder), "frozen.pb", as_text=False)
        v1.train.write_graph(frozen, str(folder), "frozen.pbtxt")
        signatures = {
            "serving_default": v1.saved_model.predict_signature_def({"image": x}, {"scores": logits}),
            "embed": v1.saved_model.predict_signature_def({"image": x}, {"map": features}),
        }
        builder = v1.saved_model.Builder(str(folder / "saved"))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.add_meta_graph(["serve", "tpu"], {"only": signatures["embed"]})
        builder.save()
        return folder, *session.run([features, logits], {x: IMAGES})


@pytest.mark.parametrize("name", ["frozen.pb", "frozen.pbtxt"])
def test_frozen_graph_needs_no_flag(stored, tmp_path, name):
    folder, _, logits = stored
    file = Converted(tmp_path, folder / name)
    assert (file.inputs, file.outputs) == ({"x:0": ["batch", 6, 4, 3]}, {"logits:0": ["batch", 4]})
    assert_same(file(IMAGES)[0], logits)
    assert run("verify", folder / name, file.path).status == 0


def test_live_graph_def(stored):
    folder, features, _ = stored
    graph_def = v1.GraphDef.FromString((folder / "frozen.pb").read_bytes())
    assert_same(onnxport.export(graph_def, output_tensors=["features:0"])(IMAGES), features)


@pytest.mark.parametrize("name", ["model.ckpt-7.meta", "model.ckpt-7", "model.ckpt-7.index", "checkpoint", ""])
def test_checkpoint_by_any_name(stored, name):
    folder, _, logits = stored
    assert_same(onnxport.export(folder / "run" / name, output_tensors="logits")(IMAGES), logits)


def test_graph_with_a_checkpoint_of_its_own(stored, tmp_path):
    folder, _, logits = stored
    assert "--checkpoint" in refusal(tmp_path, folder / "unfrozen.pb")
    file = Converted(tmp_path, "--graphdef", folder / "unfrozen.pb", "--checkpoint", folder / "run")
    assert_same(file(IMAGES)[0], logits)


def test_tags_and_signatures(stored, tmp_path):
    folder, features, logits = stored
    for flags, name, want in [
        ([], "scores", logits),
        (["--signature_def", "embed"], "map", features),
        (["--tag", "tpu,serve"], "map", features),
        (["--outputs", "features:0"], "features:0", features),
    ]:
        file = Converted(tmp_path, "--saved-model", folder / "saved", *flags)
        assert (list(file.inputs), list(file.outputs)) == (["image"], [name])
        assert_same(file(IMAGES)[0], want)
    assert "'serve' or 'serve,tpu'" in refusal(tmp_path, folder / "saved", "--tag", "train")
    assert "embed, serving_default" in refusal(tmp_path, folder / "saved", "--signature_def", "other")


def test_cut_inside_and_a_default_made_an_input(stored, tmp_path):
    folder, features, logits = stored
    source = ["--checkpoint", folder / "run/model.ckpt-7.meta"]
    file = Converted(tmp_path, *source, "--inputs", "scale:0,features:0", "--outputs", "logits:0")
    assert file.inputs == {"scale:0": [], "features:0": ["batch", 6, 4, 2]}
    assert_same(file(np.float32(-4), features)[0], -2 * logits)


def test_mistakes(stored, tmp_path):
    folder = stored[0]
    assert "name them with --outputs" in refusal(tmp_path, folder / "run")
    assert "Close names: logits:0" in refusal(tmp_path, folder / "frozen.pb", "--outputs", "logit:0")
    assert "That node gives logits:0" in refusal(tmp_path, folder / "frozen.pb", "--outputs", "logits:1")
    assert "also need x:0" in refusal(tmp_path, folder / "frozen.pb", "--inputs", "scale:0")
    assert "only for the path of a SavedModel" in refusal(tmp_path, folder / "frozen.pb", "--tag", "serve")
    assert "Check the shapes" in refusal(tmp_path, folder / "frozen.pb", "--inputs", "x:0[1,2]")
    for name in ("frozen.pb", "frozen.pbtxt"):
        (tmp_path / name).write_bytes((folder / name).read_bytes()[:300])
        assert "truncated or damaged" in refusal(tmp_path, tmp_path / name)
    shutil.copytree(folder / "run", tmp_path / "run")
    (tmp_path / "run/model.ckpt-7.data-00000-of-00001").write_bytes(b"short")
    assert "truncated or damaged" in refusal(tmp_path, tmp_path / "run", "--outputs", "logits:0")


def saved(folder, build):
    with tf.Graph().as_default(), v1.Session() as session:
        build()
        session.run(v1.global_variables_initializer())
        return v1.train.Saver(allow_empty=False).save(session, str(folder / "model"))


@pytest.mark.parametrize("shape", [None, (1, 6, 4, 3)])
def test_shapes_from_the_command_line(tmp_path, shape):
    path = saved(tmp_path, lambda: network(False, shape))
    if shape is None:
        assert "--inputs 'x:0[-1," in refusal(tmp_path, path, "--outputs", "features:0")
    file = Converted(tmp_path, path, "--inputs", "x:0[-1,-1,4,3]", "--outputs", "features:0")
    assert file.inputs == {"x:0": ["batch", "x_1", 4, 3]}
    assert_same(file(IMAGES)[0], tf.nn.relu(tf.nn.conv2d(IMAGES, rnd(3, 3, 3, 2), 1, "SAME")).numpy())


@pytest.mark.parametrize("resources", [False, True])
def test_state(tmp_path, resources):
    def build():
        x, calls = v1.placeholder(tf.float32, [2], "x"), v1.Variable(1.0, name="calls", use_resource=resources)
        tf.multiply(x, counted := calls.assign_add(1.0), name="reads")
        with tf.control_dependencies([counted]):
            tf.negative(x, name="writes")

    path = saved(tmp_path, build)
    assert_same(onnxport.export(path, output_tensors="writes:0")(rnd(2)), -rnd(2))
    assert "keeps state between calls: it changes calls" in refusal(tmp_path, path, "--outputs", "reads:0", status=1)


def test_saver_in_a_graph_knows_the_names_in_the_checkpoint(tmp_path):
    with tf.Graph().as_default() as graph, v1.Session() as session:
        weight, average = v1.Variable(2.0, name="weight"), v1.Variable(3.0, name="average")
        tf.multiply(v1.placeholder(tf.float32, [2], "x"), weight, name="y")
        session.run(v1.global_variables_initializer())
        v1.train.Saver({"average": weight})
        v1.train.write_graph(graph, str(tmp_path), "graph.pbtxt")
        v1.train.Saver([weight, average]).save(session, str(tmp_path / "model"))
    result = onnxport.export(tmp_path / "graph.pbtxt", checkpoint=tmp_path / "model")
    assert_same(result(rnd(2)), 3 * rnd(2))


def test_graphs_whose_functions_have_the_same_names():
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None], "x")
        tf.identity(tf.cond(tf.size(x) > 1, lambda: x * 2, lambda: -x), "y")
    first, second = graph.as_graph_def(), graph.as_graph_def()
    for function in second.library.function:
        for node in function.node_def:
            node.op = {"Mul": "Sub"}.get(node.op, node.op)
    assert_same(onnxport.export(first)(rnd(3)), rnd(3) * 2)
    assert_same(onnxport.export(second)(rnd(3)), rnd(3) - 2)


def test_program_that_has_switched_eager_mode_off(stored):
    folder, _, logits = stored
    v1.disable_v2_tensorshape()
    try:
        with context.graph_mode():
            result = onnxport.export(folder / "saved")
    finally:
        v1.enable_v2_tensorshape()
    assert_same(result(IMAGES), logits)


def test_only_the_needed_ops_must_be_trusted(tmp_path):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [2], "x")
        tf.negative(x, name="plain")
        with tf.control_dependencies([tf.io.write_file(str(tmp_path / "written"), "text")]):
            tf.negative(x, name="writing")
    v1.train.write_graph(graph, str(tmp_path), "graph.pb", as_text=False)
    assert_same(Converted(tmp_path, tmp_path / "graph.pb", "--outputs", "plain:0")(rnd(2))[0], -rnd(2))
    assert "--trust-code" in refusal(tmp_path, tmp_path / "graph.pb", "--outputs", "writing:0")
    assert not (tmp_path / "written").exists()


@pytest.mark.parametrize("resources", [False, True])
def test_old_control_flow_around_variables(tmp_path, resources):
    def build():
        x, training = v1.placeholder(tf.float32, [None, 3], "x"), v1.placeholder_with_default(False, [], "training")
        weight = v1.Variable(rnd(3, 3), name="weight", use_resource=resources)
        x = v1.cond(training, lambda: x @ v1.assign_sub(weight, tf.ones([3, 3])), lambda: x @ weight)
        _, y = v1.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, tf.tanh(y @ weight)), [0, x])
        tf.identity(y, "y")

    v1.disable_control_flow_v2()
    try:
        path = saved(tmp_path, build)
    finally:
        v1.enable_control_flow_v2()
    x, weight = rnd(5, 3), rnd(3, 3)
    assert_same(onnxport.export(path, output_tensors="y:0")(x), np.tanh(np.tanh(x @ weight @ weight) @ weight))


def test_table_from_an_asset(tmp_path):
    (tmp_path / "words.txt").write_text("red\ngreen\nblue\n")
    with tf.Graph().as_default(), v1.Session() as session:
        words = v1.placeholder(tf.string, [None], "words")
        filling = tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), tf.string, -2, tf.int64, -1)
        ids = v1.lookup.StaticHashTable(filling, -1).lookup(words)
        v1.saved_model.simple_save(
            session, str(tmp_path / "saved"), {"words": words}, {"ids": ids}, v1.tables_initializer()
        )
    (tmp_path / "words.txt").unlink()
    assert_same(onnxport.export(tmp_path / "saved")(np.array(["blue", "pink", "red"])), i64([2, -1, 0]))
