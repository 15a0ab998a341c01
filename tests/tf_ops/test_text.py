"""Strings, lookup tables and hashes."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from support import check_tf, f32, i64, rnd

import onnxport

S = tf.strings


def text(values):
    return np.array(values, object)


EXAMPLE = text(["The cat sat.", "a,b"])
UNSEEN = [
    text(["", " ", ",", "  the\tCAT \n,, sat\v!\r\f", "Café Straße 日本", "aaa,", "cat"]),
    text([""]),
    text([]),
]


def check_text(function, unseen=UNSEEN):
    def flat(x):
        return tf.nest.flatten(function(x), expand_composites=True)

    check_tf(flat, EXAMPLE, more=[[x] for x in unseen], dynamic={0: {0: "n"}})


CASES = {
    "case": lambda x: [S.lower(x), S.upper(x)],
    "unicode case": lambda x: [S.lower(x, "utf-8"), S.upper(x, "utf-8")],
    "strip": S.strip,
    "join": lambda x: [S.join([x, "é", x], "-"), S.reduce_join(tf.stack([x, x + "!"]), [0, 1], separator="+")],
    "segment join": lambda x: S.unsorted_segment_join(x, tf.range(tf.size(x)) % 2, 3, "/"),
    "match": lambda x: [S.regex_full_match(x, r"(?i).*cat\b.*"), x == "cat"],
    "split": lambda x: [S.split(x), S.split(x, ","), S.split(x, "aa", 1)],
    "split at any": lambda x: [tf.compat.v1.string_split(x, ", ", skip) for skip in (True, False)],
    "replace": lambda x: [
        S.regex_replace(x, "aa", "é"),
        S.regex_replace(x, r"\s+", "_"),
        S.regex_replace(x, "[a-c,é]", "<>"),
        S.regex_replace(x, "a", "", replace_global=False),
    ],
    "ngrams": lambda x: S.ngrams(S.split(x), [3, 1, 2], "_"),
}


@pytest.mark.parametrize("name", CASES)
def test_strings(name):
    check_text(CASES[name])


@pytest.mark.parametrize("options", [{}, {"output_sequence_length": 3, "ngrams": 2}, {"output_mode": "tf_idf"}])
def test_text_vectorization(options):
    layer = keras.layers.TextVectorization(**options)
    layer.adapt(["the cat sat", "a cat", "café straße"])
    check_text(lambda x: layer(x), UNSEEN[:2])


def test_large_vocabulary_and_its_inverse():
    words = [f"w{i}" for i in range(700)]
    forth, back = (keras.layers.StringLookup(vocabulary=words, mask_token="", invert=i) for i in (False, True))
    check_text(lambda x: [forth(x), back(forth(x))], [text([*words, "", "w"]), *UNSEEN])


@pytest.mark.parametrize("keys", [[5, -3, 9], [2**63 - 1, -(2**63), 0, 77]])
def test_integer_tables(keys):
    static = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(i64(keys), rnd(len(keys))), 0.5)
    mutable = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, [1.0, 2.0])
    mutable.insert(i64(keys), rnd(len(keys), 2))
    unseen = i64([*keys, -4, 10, 6, 2**63 - 2, 1 - 2**63])
    check_tf(lambda x: [static[x], mutable[x], static.size()], i64([5]), more=[[unseen]], dynamic={0: {0: "n"}})


def test_table_made_in_the_model():
    check_text(lambda x: tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["cat", "a,b"], [4, 5]), -1)[x])


def test_hashes_of_integers_of_every_length():
    x = i64([0, -(2**63), 2**63 - 1, *(sign * (10**n + n) for n in range(19) for sign in (1, -1))])
    hashing, crossing = keras.layers.Hashing(1009), keras.layers.HashedCrossing(1009)
    check_tf(lambda x: [hashing(x), crossing((x, x[::-1]))], x)


def test_numbers_as_text():
    x = f32([0, -0.0, 0.5, 1.5, 2.5, -0.9999999, 1e-7, 123456.789, 1e17, np.inf, -np.inf])
    check_tf(lambda x: [S.as_string(x), S.as_string(x, 0), S.as_string(x, 2), S.as_string(x > 1)], x)
    check_tf(lambda x: [S.to_number(x), S.as_string(S.to_number(x, tf.int64))], text(["-12", "9007199254740993"]))


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: S.to_hash_bucket_fast(x, 5), "cannot read the bytes"),
        (lambda x: S.regex_replace(x, "a.*b", ""), "a literal or a set"),
    ],
)
def test_refusals(function, reason):
    with pytest.raises(onnxport.UnsupportedOpError, match=reason):
        onnxport.export(function, (EXAMPLE,), framework="tensorflow")
