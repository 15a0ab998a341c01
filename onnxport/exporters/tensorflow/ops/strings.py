"""Strings, and hashes of integers."""

from __future__ import annotations

import re
import string
from typing import Any

import numpy as np

from onnxport import dtypes
from onnxport.exporters.tensorflow.ops.sparse import from_rows, parts
from onnxport.exporters.tensorflow.ops.table import RULES, integers, to_result
from onnxport.patterns import hashing, segments, shapes, sorting, sparse, strings
from onnxport.patterns.graph import Builder, NoPattern, Value

_CHARACTER_SET = re.compile(r"(\[(?!\^)(?:\\.|[^\]\\])+\]|\\[sd])(\+?)")
_LITERAL = re.compile(r"(?:\\[^\w]|[^\\^$.|?*+()\[\]{}])+")


def _text(x: Value | str) -> str:
    return x if isinstance(x, str) else x.array.item().decode()


RULES.add(
    {
        "StringLower": lambda op, x, encoding: strings.change_case(op, x, upper=False, unicode=bool(encoding)),
        "StringUpper": lambda op, x, encoding: strings.change_case(op, x, upper=True, unicode=bool(encoding)),
        "StringStrip": strings.strip,
        "StringToNumber": to_result,
        "StringJoin": lambda op, items, separator: strings.concat(
            op, *[part for item in items for part in (separator, item)][1:]
        ),
        "RegexFullMatch StaticRegexFullMatch": lambda op, x, pattern: op.RegexFullMatch(x, pattern=_text(pattern)),
    }
)


@RULES("AsString")
def as_string(op: Builder, x: Value, precision: int) -> Value:
    if x.dtype == dtypes.BOOL:
        return op.Where(x, "true", op.constant("false"))
    if not x.is_float:
        return op.cast(x, dtypes.STRING)
    if x.dtype == dtypes.FLOAT64 or precision > 12:
        raise NoPattern("only floats up to float32 can be printed, with up to 12 decimals")
    return strings.decimal(op, x, 6 if precision < 0 else precision)


def _targets(pattern: str) -> tuple[list[str], bool]:
    """The strings that a regular expression matches, and whether it takes a run of them as one."""
    if _LITERAL.fullmatch(pattern):
        return [re.sub(r"\\(.)", r"\1", pattern)], False
    found = _CHARACTER_SET.fullmatch(pattern.replace("[:punct:]", re.escape(string.punctuation)))
    if found is None or re.search(r"\[:|\\[DSWpPx]", found[1]):
        raise NoPattern(f"ONNX can replace a literal or a set of characters, and not {pattern!r}")
    members = re.compile(found[1], re.ASCII)
    codes = range(max(127, *map(ord, pattern)) + 1)
    targets = [c for c in map(chr, codes) if members.match(c) and (c != "\v" or r"\s" not in pattern)]
    if len(targets) > 128:
        raise NoPattern(f"each character of a set takes its own nodes, and {pattern!r} has over 128")
    return targets, bool(found[2])


@RULES("RegexReplace StaticRegexReplace")
def regex_replace(op: Builder, x: Value, pattern: Value | str, rewrite: Value | str, replace_global: bool) -> Value:
    (targets, runs), new = _targets(_text(pattern)), _text(rewrite)
    if "\\" in new or (not replace_global and (runs or len(targets) > 1)):
        raise NoPattern("a reference to the match, or replacing only the first of a set, is not implemented")
    return strings.replace(op, x, targets, new, limit=None if replace_global else 1, runs=runs)


@RULES("StringSplitV2")
def split(op: Builder, x: Value, separator: Value, maxsplit: int) -> list[Value]:
    """Without a separator, it splits at runs of whitespace."""
    if _text(separator):
        pieces = strings.split(op, x, [_text(separator)], maxsplit if maxsplit > 0 else None)
    elif maxsplit > 0:
        raise NoPattern("maxsplit without a separator is not implemented")
    else:
        pieces = strings.without_empty(op, strings.split(op, x, strings.WHITESPACE))
    return from_rows(op, pieces.owner, pieces.text, op.shape(x))


@RULES("StringSplit")
def split_at_any(op: Builder, x: Value, delimiters: Value, skip_empty: bool) -> list[Value]:
    if not _text(delimiters) or not _text(delimiters).isascii():
        raise NoPattern("ONNX cannot split a string into its bytes")
    pieces = strings.split(op, x, sorted(set(_text(delimiters))))
    is_kept = op.Not(op.Equal(pieces.text if skip_empty else op.Gather(x, pieces.owner), ""))
    owners, words = (op.Compress(column, is_kept, axis=0) for column in (pieces.owner, pieces.text))
    return from_rows(op, owners, words, op.shape(x))


@RULES("ReduceJoin")
def reduce_join(op: Builder, x: Value, axes: Value, keep_dims: bool, separator: str) -> Value:
    """The first of the axes runs fastest."""
    joined = [axis % x.rank for axis in integers(op, axes)]
    shape, others = op.shape(x), [axis for axis in range(x.rank) if axis not in joined]
    rows, width = (shapes.product(shape[axis] for axis in group) for group in (others, joined))
    flat = shapes.flatten(op, shapes.transpose(op, x, [*others, *reversed(joined)]))
    result = strings.join_rows(op, flat, shapes.repeat_each(op, shapes.arange(op, 0, rows), width, 0), rows, separator)
    return shapes.unsqueeze(op, shapes.reshape(op, result, [shape[axis] for axis in others]), joined * keep_dims)


@RULES("UnsortedSegmentJoin")
def segment_join(op: Builder, x: Value, ids: Value, count: Value, separator: str) -> Value:
    row = op.shape(x)[ids.rank :]
    width = shapes.product(row)
    cells = shapes.unsqueeze(op, op.cast(ids, dtypes.INT64), -1) * width + shapes.arange(op, 0, width)
    owners, order = sorting.sort(op, shapes.flatten(op, cells))
    text = op.Gather(shapes.flatten(op, x), order)
    joined = strings.join_rows(op, text, owners, op.size(count) * width, separator, skip_leading=True)
    return shapes.reshape(op, joined, [op.size(count), *row])


@RULES("StringNGrams")
def ngrams(
    op: Builder, words: Value, splits: Value, separator: str, ngram_widths: list[int], **attrs: Any
) -> list[Value]:
    if attrs["pad_width"] or attrs["preserve_short_sequences"]:
        raise NoPattern("padding and preserve_short_sequences are not implemented")
    grams, rows = zip(*(strings.ngrams(op, words, splits, width, separator) for width in ngram_widths), strict=True)
    owners, order = sorting.sort(op, shapes.concat(op, rows, 0))
    new_splits = segments.splits_of(op, segments.lengths(op, owners, op.dim(splits, 0) - 1))
    return [op.Gather(shapes.concat(op, grams, 0), order), op.cast(new_splits, splits.dtype)]


@RULES("StringToHashBucketFast")
def hash_bucket(op: Builder, x: Value, num_buckets: int) -> Value:
    printed = x.made_by("Cast")
    if printed is None or printed.operands[0].dtype not in dtypes.INTEGERS - {dtypes.UINT64}:
        raise NoPattern("ONNX cannot read the bytes of a string, so only integers can be hashed")
    return to_result(op, op.Mod(hashing.of_decimal(op, printed.operands[0]), num_buckets))


@RULES("SparseCross")
def cross(
    op: Builder,
    indices: list[Value],
    values: list[Value],
    shape: list[Value],
    dense: list[Value],
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
) -> list[Value]:
    if indices or not hashed_output or any(x.dtype != dtypes.INT64 for x in dense):
        raise NoPattern("only the hashed cross of dense integers is implemented")
    hashes = shapes.fill(op, [op.dim(dense[0], 0), 1], np.uint64(hash_key % 2**64))
    for x in dense:
        pairs = hashing.combine(op, shapes.unsqueeze(op, hashes, 2), shapes.unsqueeze(op, op.cast(x, hashes.dtype), 1))
        hashes = shapes.flatten(op, pairs, 1)
    buckets = op.cast(op.Mod(shapes.flatten(op, hashes), num_buckets or dtypes.INT64.max), dtypes.INT64)
    return parts(op, sparse.at_places(op, shapes.arange(op, 0, op.dim(buckets, 0)), buckets, op.shape(hashes)))
