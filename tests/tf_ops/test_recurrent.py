import keras
import numpy as np
import pytest
import tensorflow as tf
from support import assert_same, check_tf, i32, i64, op_counts, rnd, with_random_weights

import onnxport

L = keras.layers
MASKS = np.array([[1, 1, 1, 1, 1], [1, 1, 0, 0, 0], [0, 0, 1, 1, 1], [1, 0, 1, 0, 1], [0, 0, 0, 0, 0]], bool)


def check_layer(layer, kinds, states=0, masked=True, dtype="float32", library=keras):
    """`kinds` lists the recurrent operators and loops that the file must have."""
    inputs = [library.Input((None, 3), dtype=dtype), library.Input((None,), dtype="bool")]
    inputs += [library.Input((4,), dtype=dtype) for _ in range(states)]
    outputs = layer(inputs[0], mask=inputs[1] if masked else None, initial_state=inputs[2:] or None)
    model = library.Model(inputs, outputs)
    for number, weight in enumerate(model.weights):
        weight.assign(0.5 * rnd(*weight.shape, dtype=dtype, seed=number))

    def at(mask):
        return [
            rnd(*mask.shape, 3, dtype=dtype),
            mask,
            *(rnd(len(mask), 4, dtype=dtype, seed=i) for i in range(states)),
        ]

    dynamic = {i: {0: "b", 1: "t"} if i < 2 else {0: "b"} for i in range(len(inputs))}
    more = [at(MASKS), at(MASKS[1:3, :1]), at(MASKS[4:])]
    counts = op_counts(check_tf(lambda *xs: model(list(xs)), *at(MASKS[:2, :4]), more=more, dynamic=dynamic))
    assert [kind for kind in ("LSTM", "GRU", "RNN", "Loop") for _ in range(counts[kind])] == kinds


EVERYTHING = {"return_sequences": True, "return_state": True}
LAYERS = {
    "lstm": (lambda L: L.LSTM(4, dropout=0.5, recurrent_dropout=0.5, **EVERYTHING), ["LSTM"], 2),
    "lstm_backwards": (lambda L: L.LSTM(4, go_backwards=True, use_bias=False, **EVERYTHING), ["LSTM"], 2),
    "lstm_last": (lambda L: L.LSTM(4, activation="relu", recurrent_activation="hard_sigmoid"), ["LSTM"], 2),
    "gru": (lambda L: L.GRU(4, zero_output_for_mask=True, **EVERYTHING), ["GRU"], 1),
    "gru_last": (lambda L: L.GRU(4, reset_after=False, go_backwards=True, zero_output_for_mask=True), ["GRU"], 0),
    "gru_softsign": (lambda L: L.GRU(4, activation="softsign", recurrent_activation="hard_sigmoid"), ["GRU"], 0),
    "simple": (lambda L: L.SimpleRNN(4, activation=None, go_backwards=True, **EVERYTHING), ["RNN"], 1),
    "both_lstm": (lambda L: L.Bidirectional(L.LSTM(4, activation="elu", **EVERYTHING)), ["LSTM"], 4),
    "both_gru_last": (lambda L: L.Bidirectional(L.GRU(4), merge_mode="ave"), ["GRU"], 2),
    "both_simple": (lambda L: L.Bidirectional(L.SimpleRNN(4, "elu", **EVERYTHING), merge_mode=None), ["RNN"], 0),
    "both_unlike": (
        lambda L: L.Bidirectional(L.GRU(4, **EVERYTHING), backward_layer=L.LSTM(4, go_backwards=True, **EVERYTHING)),
        ["LSTM", "GRU"],
        0,
    ),
    "stack": (lambda L: L.RNN([L.LSTMCell(2), L.GRUCell(4)], **EVERYTHING), ["LSTM", "GRU"], 0),
    "gelu": (lambda L: L.LSTM(4, activation="gelu", **EVERYTHING), ["Loop"], 2),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers_under_every_kind_of_mask(name):
    make, kinds, states = LAYERS[name]
    check_layer(make(L), kinds, states)


@pytest.mark.parametrize("name", ["lstm_backwards", "gru_last", "both_lstm"])
def test_layers_without_a_mask(name):
    make, kinds, states = LAYERS[name]
    check_layer(make(L), kinds, states, masked=False)


@pytest.mark.parametrize("name", ["lstm_last", "gru", "simple", "both_lstm", "stack"])
def test_tf_keras(name):
    library = pytest.importorskip("tf_keras")
    make, kinds, states = LAYERS[name]
    check_layer(make(library.layers), kinds, states, library=library)


def test_float64_is_a_loop():
    check_layer(L.GRU(4, dtype="float64", reset_after=False, **EVERYTHING), ["Loop"], 1, dtype="float64")


def test_a_cell_with_code_of_its_own_is_a_loop():
    class Doubling(L.SimpleRNNCell):
        def call(self, x, states, training=False):
            return super().call(2 * x, states)

    check_layer(L.RNN(Doubling(4)), ["Loop"])


def test_a_gradient_through_a_layer_is_refused():
    layer = L.GRU(3, return_sequences=True)
    layer.build((None, None, 3))

    def saliency(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            outputs = layer(x)
        return tape.gradient(outputs, x)

    with pytest.raises(onnxport.UnsupportedOpError, match="gradient of a loop"):
        check_tf(saliency, rnd(2, 4, 3))


def test_an_encoder_and_a_decoder_with_a_python_branch():
    class Translator(keras.Model):
        def __init__(self):
            super().__init__()
            self.encoder, self.decoder = L.LSTM(4, return_state=True), L.LSTM(4, return_sequences=True)

        def call(self, x):
            _, h, c = self.encoder(x)
            if x[0, 0, 0] > 0:
                h = 2 * h
            return self.decoder(x, initial_state=[h, c])

    keras.utils.set_random_seed(0)
    x = rnd(2, 4, 3)
    assert op_counts(check_tf(Translator(), x, more=[[-x]]))["LSTM"] == 2


def tagger():
    layers = [L.Embedding(9, 3, mask_zero=True), L.Bidirectional(L.LSTM(4, return_sequences=True)), L.GRU(2)]
    return with_random_weights(keras.Sequential([keras.Input((None,), dtype="int32"), *layers]))


@pytest.mark.parametrize(("name", "counts"), [("model.keras", [1, 1, 0]), ("saved", [0, 0, 3])])
def test_saved_models(tmp_path, name, counts):
    model, call, ids = tagger(), L.RNN.call, i32([[1, 2, 0, 0], [0, 3, 0, 4], [0, 0, 0, 0]])
    model(ids)
    model.save(tmp_path / name) if name.endswith("keras") else model.export(tmp_path / name, verbose=False)
    result = onnxport.export(tmp_path / name)
    assert_same(result(ids), model(ids).numpy())
    assert [op_counts(result)[kind] for kind in ("LSTM", "GRU", "Loop")] == counts
    assert L.RNN.call is call


def test_a_convolutional_lstm_is_a_loop():
    model = keras.Sequential([keras.Input((None, 4, 4, 2)), L.ConvLSTM2D(3, 3, padding="same", return_sequences=True)])
    dynamic = {0: {0: "b", 1: "t"}}
    result = check_tf(with_random_weights(model), rnd(2, 3, 4, 4, 2), more=[[rnd(1, 5, 4, 4, 2)]], dynamic=dynamic)
    assert op_counts(result)["Loop"] == 1


@pytest.mark.parametrize("options", [{"cell_clip": -1.0}, {"cell_clip": 0.4, "use_peephole": True}])
def test_fused_lstm(options):
    weights = {"w": rnd(7, 16), "b": rnd(16), **{name: rnd(4, seed=i) for i, name in enumerate(["wci", "wcf", "wco"])}}

    def model(x, h, count):
        given = {"cs_prev": 2 * h, "h_prev": h, **weights, **options}
        first = tf.raw_ops.BlockLSTM(seq_len_max=count, x=x, forget_bias=0.7, **given)
        second = tf.raw_ops.BlockLSTMV2(seq_len_max=count, x=x, **given)
        gates = [gate[:count] for gate in (*first, *second)]  # TensorFlow leaves the rest uninitialised
        return [*gates, first.h, second.cs, *tf.raw_ops.LSTMBlockCell(x=x[0], **given)]

    more = [[rnd(2, 3, 3), rnd(3, 4), i64(count)] for count in (0, 2)]
    check_tf(model, rnd(5, 2, 3), rnd(2, 4), i64(3), more=more, dynamic={0: {0: "t", 1: "b"}, 1: {0: "b"}})


def test_fused_gru():
    weights = {"w_ru": rnd(7, 8), "w_c": rnd(7, 4), "b_ru": rnd(8), "b_c": rnd(4)}
    check_tf(lambda x, h: list(tf.raw_ops.GRUBlockCell(x=x, h_prev=h, **weights)), rnd(2, 3), rnd(2, 4))


@pytest.mark.parametrize(("time", "batch"), [(1, 0), (0, 2)])
def test_reverse_sequence(time, batch):
    check_tf(lambda x, n: tf.reverse_sequence(x, n, time, batch), rnd(4, 4, 4), i32([0, 4, 2, 3]), exact=True)
