"""Text. ONNX cannot read a string's characters: it can only compare, match, split, join and change case.

All but comparing and changing case need opset 20.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from onnxport import dtypes
from onnxport.patterns import arithmetic, checks, control, cumulative, indexing, reductions, segments, shapes
from onnxport.patterns.graph import Builder, Size, Value

WHITESPACE = " \t\n\v\f\r"


def concat(op: Builder, *parts: Value | str) -> Value:
    kept = [op.tensor(part) for part in parts if not isinstance(part, str) or part]
    result = kept[0]
    for part in kept[1:]:
        result = op.StringConcat(result, part)
    return result


class Pieces(NamedTuple):
    """The parts of a vector of strings, in order, with the empty ones."""

    text: Value
    owner: Value
    """Which string each is from."""
    after: Value
    """The delimiter that followed each. It is empty for a string's last."""


def split(op: Builder, vector: Value, delimiters: Sequence[str], limit: int | None = None) -> Pieces:
    """At each of the delimiters, at most `limit` times."""
    text, owner, after = vector, shapes.arange(op, 0, op.dim(vector, 0)), shapes.fill_like(op, vector, "")
    for delimiter in delimiters:
        # onnxruntime gives no piece for an empty string. One more row keeps a column in the table for it.
        padded = op.Concat(text, [delimiter], axis=0)
        table, counts = op.emit("StringSplit", padded, delimiter=delimiter, maxsplit=limit, outputs=2)
        counts = op.Max(op.Slice(counts, [0], [-1]), 1)
        ends = shapes.unsqueeze(op, counts, 1)
        places = indexing.nonzero(op, op.Less(shapes.arange(op, 0, op.dim(table, 1)), ends))
        rows, columns = indexing.select(op, places, 1, 0), indexing.select(op, places, 1, 1)
        text, owner = op.GatherND(table, places), op.Gather(owner, rows)
        after = op.Where(op.Equal(columns + 1, op.Gather(counts, rows)), op.Gather(after, rows), delimiter)
    return Pieces(text, owner, after)


def without_empty(op: Builder, pieces: Pieces) -> Pieces:
    is_kept = op.Not(op.Equal(pieces.text, ""))
    return Pieces(*(op.Compress(column, is_kept, axis=0) for column in pieces))


def join_rows(
    op: Builder, text: Value, owner: Value, rows: Size, separator: str = "", *, skip_leading: bool = False
) -> Value:
    """Join the strings of a vector that share an owner. The owners are sorted.

    With `skip_leading`, empty strings at the start of a row get no separator.
    """
    counts = segments.lengths(op, owner, rows)
    starts = cumulative.cumsum(op, counts, 0, exclusive=True)

    def append(i: Value, joined: Value) -> list[Value]:
        has_more = op.Less(i, counts)
        piece = op.Gather(text, op.Where(has_more, starts + i, 0))
        is_first = op.Equal(joined, "") if skip_leading else op.Equal(i, 0)
        piece = op.Where(is_first, piece, concat(op, separator, piece)) if separator else piece
        return [op.declare(concat(op, joined, op.Where(has_more, piece, "")), joined.dims)]

    return control.repeat(op, segments.largest(op, counts), append, [shapes.fill(op, [rows], "")])[0]


def replace(
    op: Builder, x: Value, targets: Sequence[str], new: str, *, limit: int | None = None, runs: bool = False
) -> Value:
    """Put `new` in the place of each target or, with `runs`, of each run of targets."""
    vector = shapes.flatten(op, x)
    text, owner, after = split(op, vector, targets, limit)
    if new:
        is_replaced = op.Not(op.Equal(after, ""))
        if runs:
            is_first = op.Equal(segments.steps(op, owner, segments.lengths(op, owner, op.dim(vector, 0))), 0)
            is_replaced = op.And(is_replaced, op.Or(is_first, op.Not(op.Equal(text, ""))))
        text = concat(op, text, op.Where(is_replaced, new, op.constant("")))
    return shapes.reshape(op, join_rows(op, text, owner, op.dim(vector, 0)), op.shape(x))


def strip(op: Builder, x: Value) -> Value:
    """Without the whitespace at both ends."""
    vector = shapes.flatten(op, x)
    text, owner, after = split(op, vector, WHITESPACE)
    rows, places, is_word = op.dim(vector, 0), shapes.arange(op, 0, op.dim(text, 0)), op.Not(op.Equal(text, ""))
    first, last = (
        op.Gather(segments.reduce(op, places, op.Where(is_word, owner, -1), rows, how), owner) for how in ("min", "max")
    )
    is_inner = op.And(op.GreaterOrEqual(places, first), op.Less(places, last))
    return shapes.reshape(op, join_rows(op, concat(op, text, op.Where(is_inner, after, "")), owner, rows), op.shape(x))


def change_case(op: Builder, x: Value, *, upper: bool, unicode: bool) -> Value:
    """Of ASCII letters, or of all. The file stops at a letter that does not change into one letter of its own."""
    if unicode:
        x = replace(op, x, ["ß"], "SS") if upper else x
        special = [c for c in map(chr, range(0x10000)) if len(c.upper()) > 1] if upper else ["İ", "Σ"]
        is_plain = reductions.all_of(op, op.RegexFullMatch(x, pattern=f"[^{''.join(special)}]*"))
        (x,) = checks.require(op, is_plain, "the case of a letter in the text cannot be changed by itself", [x])
    vector = op.Concat(shapes.flatten(op, x), [""], axis=0)  # onnxruntime takes no empty vector
    changed = op.StringNormalizer(
        vector, case_change_action="UPPER" if upper else "LOWER", locale="C.UTF-8" if unicode else "C"
    )
    return shapes.reshape(op, op.Slice(changed, [0], [-1]), op.shape(x))


def ngrams(op: Builder, words: Value, splits: Value, width: int, separator: str) -> tuple[Value, Value]:
    """Each `width` words that follow each other within a row, joined, and the row of each."""
    rows, steps = segments.spread(op, op.Max(segments.lengths_of(op, splits) - (width - 1), 0))
    starts = op.Gather(op.cast(splits, dtypes.INT64), rows) + steps
    joined = op.Gather(words, starts)
    for offset in range(1, width):
        joined = concat(op, joined, separator, op.Gather(words, starts + offset))
    return joined, rows


def decimal(op: Builder, x: Value, digits: int) -> Value:
    """A float32 as C's `%f` writes it. The product with a power of ten up to 12 is exact in float64."""
    wide = op.cast(x, dtypes.FLOAT64)
    size = op.Where(arithmetic.is_finite(op, wide), op.Abs(wide), 0)
    (size,) = checks.require(
        op, reductions.all_of(op, op.Less(size, 2.0**63)), "a number is too large to print", [size]
    )
    whole = op.Floor(size)
    fraction = op.cast(op.Round((size - whole) * 10.0**digits) if digits else op.Round(size) - whole, dtypes.INT64)
    text = op.cast(op.cast(whole, dtypes.INT64) + fraction / 10**digits, dtypes.STRING)
    places = [op.cast(op.Mod(fraction / 10**place, 10), dtypes.STRING) for place in reversed(range(digits))]
    text = op.Where(op.IsInf(wide), "inf", concat(op, text, "." if digits else "", *places))
    return op.Where(op.IsNaN(wide), "nan", op.Where(arithmetic.sign_bit(op, wide), concat(op, "-", text), text))
