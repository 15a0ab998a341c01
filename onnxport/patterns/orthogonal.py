"""Factorisations by reflections and rotations: QR, eigenvalues and singular values, and what follows from them.

They need float64, in which the squares of float32's numbers cannot overflow.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from onnxport import dtypes
from onnxport.patterns import control, elimination, indexing, linear, reductions, shapes, signs, sorting
from onnxport.patterns.elimination import column, places, row, steps
from onnxport.patterns.graph import Builder, NoPattern, Size, Value

_MAX_SWEEPS = 60
"""Rotations converge quadratically, in about ten sweeps. This only ends a loop that rounding keeps alive."""

_ROUNDING = 1e-15


class Reflections(NamedTuple):
    """A QR factorisation as LAPACK stores it, and with its signs."""

    packed: Value
    """R on and above the diagonal, and below it the vectors, each without its leading 1."""
    scales: Value


def _reflected(op: Builder, a: Value, vector: Value, scale: Value) -> Value:
    return a - vector * scale * linear.matmul(op, vector, a, transpose_a=True)


def _vector(op: Builder, entries: Value, rows: Value, k: Size) -> Value:
    return op.Where(op.Greater(rows, k), entries, op.cast(op.Equal(rows, k), entries.dtype))


def householder(op: Builder, a: Value) -> Reflections:
    *batch, height, width = op.shape(a)
    count = shapes.smaller(op, height, width)
    rows, columns = places(op, a)

    def step(k: Size, a: Value, scales: Value) -> list[Value]:
        entries = column(op, a, k)
        head = row(op, entries, k)
        rest = reductions.total(op, op.Where(op.Greater(rows, k), entries * entries, 0), [-2], keep=True)
        is_done, length = op.Equal(rest, 0), op.Sqrt(head * head + rest)
        top = op.Where(is_done, head, op.Where(op.Less(head, 0), length, -length))
        scale = op.Where(is_done, 0, (top - head) / top)
        vector = _vector(op, entries / op.Where(is_done, 1, head - top), rows, k)
        stored = op.Where(op.Greater(rows, k), vector, op.Where(op.Equal(rows, k), top, entries))
        a = op.Where(op.Greater(columns, k), _reflected(op, a, vector, scale), a)
        scales = op.Where(op.Equal(shapes.arange(op, 0, count), k), shapes.squeeze(op, scale, [-1]), scales)
        return [op.Where(op.Equal(columns, k), stored, a), scales]

    return Reflections(*steps(op, count, step, [a, shapes.fill(op, [*batch, count], 0, a.dtype)]))


def reflect(op: Builder, reflections: Reflections, b: Value, *, transposed: bool = False) -> Value:
    """`Q @ b`, or `Q.T @ b`."""
    packed, scales = reflections.packed, shapes.unsqueeze(op, reflections.scales, -2)
    count, (rows, _) = op.dim(scales, -1), places(op, packed)

    def step(i: Size, b: Value) -> list[Value]:
        k = i if transposed else count - 1 - i
        return [_reflected(op, b, _vector(op, column(op, packed, k), rows, k), column(op, scales, k))]

    return steps(op, count, step, [b])[0]


def qr(op: Builder, a: Value, *, full: bool = False) -> list[Value]:
    height, width = op.shape(a)[-2:]
    inner, reflections = height if full else shapes.smaller(op, height, width), householder(op, a)
    r = indexing.band(op, indexing.narrow(op, reflections.packed, -2, 0, inner), 0, None)
    return [reflect(op, reflections, elimination.identity(op, a, height, inner)), r]


Couplings = Callable[[Value, Value], tuple[Value, Value, Value]]
"""From a matrix and each column's partner: the column's weight, what ties it to its partner, and what is too little."""


def _rotate(op: Builder, a: Value, couplings: Couplings, *, both_sides: bool) -> list[Value]:
    """Jacobi's method: turn pairs of columns until none are tied. Gives the turned matrix and the whole rotation.

    Round `k` turns all pairs whose numbers add up to `k`, modulo their count, at once.
    """
    size, (_, columns) = op.dim(a, -1), places(op, a)

    def turn(k: Size, a: Value, rotation: Value, moved: Value) -> list[Value]:
        partners = op.Mod(k - columns, size)
        weight, tie, negligible = couplings(a, partners)
        gap = indexing.take(op, weight, partners, -1) - weight
        way = op.cast(op.Sign(partners - columns), a.dtype)
        way = op.Where(op.Equal(gap, 0), way, op.Sign(gap))
        is_tied = op.And(op.Greater(op.Abs(tie), negligible), op.Not(op.Equal(partners, columns)))
        tangent = op.Where(is_tied, 2 * way * tie / (op.Abs(gap) + op.Sqrt(gap * gap + 4 * tie * tie)), 0)
        cosine = 1 / op.Sqrt(1 + tangent * tangent)

        def turned(x: Value) -> Value:
            return (x - indexing.take(op, x, partners, -1) * tangent) * cosine

        a = turned(shapes.swap_axes(op, turned(a))) if both_sides else turned(a)
        return [a, turned(rotation), op.Or(moved, reductions.any_of(op, is_tied))]

    def sweep(_: Value, a: Value, rotation: Value, moved: Value) -> list[Value]:
        results = control.repeat(op, size, turn, [a, rotation, op.constant(False)])
        return [op.declare(new, old.dims) for new, old in zip(results, [a, rotation, moved], strict=True)]

    state = [a, elimination.identity(op, a, size, size), op.constant(True)]
    results = control.loop(op, _MAX_SWEEPS, lambda a, rotation, moved: moved, sweep, state)
    return [op.declare(new, old.dims) for new, old in zip(results[:2], state[:2], strict=True)]


def _noise(op: Builder, a: Value) -> Value:
    return op.Sqrt(reductions.total(op, a * a, [-2, -1], keep=True)) * (_ROUNDING / 8)


def _ordered(op: Builder, x: Value, order: Value) -> Value:
    """The columns that `order` names."""
    chosen = shapes.broadcast_to(op, shapes.unsqueeze(op, order, -2), [*op.shape(x)[:-1], op.dim(order, -1)])
    return indexing.take_along(op, x, chosen, -1)


def eigen(op: Builder, a: Value) -> list[Value]:
    """The rising eigenvalues of the symmetric matrix with this lower triangle, and its eigenvectors as columns."""
    if 0 in a.dims:
        return [indexing.diagonal(op, a), a]
    a = elimination.symmetric(op, a)
    noise, (rows, columns) = _noise(op, a), places(op, a)

    def picked(a: Value, chosen: Value) -> Value:
        return reductions.total(op, op.Where(op.Equal(rows, chosen), a, 0), [-2], keep=True)

    def couplings(a: Value, partners: Value) -> tuple[Value, Value, Value]:
        tie = picked(a, partners)
        return picked(a, columns), (tie + indexing.take(op, tie, partners, -1)) / 2, noise

    turned, vectors = _rotate(op, a, couplings, both_sides=True)
    values, order = sorting.sort(op, indexing.diagonal(op, turned))
    return [values, *signs.marked(op, [_ordered(op, vectors, order)])]


def eigenvalues(op: Builder, a: Value) -> Value:
    return eigen(op, a)[0]


class Singular(NamedTuple):
    """`a == scaled @ right.T`. The signs of the columns are not those of any framework."""

    scaled: Value
    """The left vectors times the values."""
    values: Value
    right: Value


def singular(op: Builder, a: Value) -> Singular:
    """The thin singular value decomposition, with falling values."""
    *batch, height, width = op.shape(a)
    count, noise = shapes.smaller(op, height, width), _noise(op, a)
    if 0 in a.dims:
        return Singular(*(shapes.fill(op, [*batch, *rows, count], 0, a.dtype) for rows in ([height], [], [width])))

    def couplings(a: Value, partners: Value) -> tuple[Value, Value, Value]:
        weight = reductions.total(op, a * a, [-2], keep=True)
        tie = reductions.total(op, a * indexing.take(op, a, partners, -1), [-2], keep=True)
        length = op.Sqrt(weight)
        return weight, tie, op.Max(length * indexing.take(op, length, partners, -1) * _ROUNDING, noise * noise)

    scaled, right = _rotate(op, a, couplings, both_sides=False)
    values, order = sorting.top_k(op, op.Sqrt(reductions.total(op, scaled * scaled, [-2])), count)
    return Singular(_ordered(op, scaled, order), values, _ordered(op, right, order))


def svd(op: Builder, a: Value, *, full: bool = False) -> tuple[Value | NoPattern, Value, Value | NoPattern]:
    """`U, S, V` with `a == (U * S) @ V.T`. Reflections give `U`, so that it is orthonormal where a value is 0."""
    scaled, values, right = singular(op, a)
    left, lengths = qr(op, scaled)
    left = op.Where(op.Less(shapes.unsqueeze(op, indexing.diagonal(op, lengths), -2), 0), -left, left)
    pair = [left, right] if 0 in a.dims else signs.marked(op, [left, right])
    arbitrary = NoPattern("the vectors that fill a full matrix are arbitrary: pass full_matrices=False")
    u, v = (arbitrary if full and x.dims[-1] != x.dims[-2] else x for x in pair)
    return u, values, v


def significant(op: Builder, values: Value, absolute: Value, relative: Value) -> Value:
    """Which singular values are above both limits. The relative one is a share of the largest."""
    largest = reductions.extreme(op, values, [-1])
    return op.Greater(values, shapes.unsqueeze(op, op.Max(absolute, relative * largest), -1))


def pseudo_inverse(op: Builder, parts: Singular, kept: Value) -> Value:
    weights = shapes.unsqueeze(op, op.Where(kept, 1 / (parts.values * parts.values), 0), -2)
    return linear.matmul(op, parts.right * weights, parts.scaled, transpose_b=True)


def rank(op: Builder, kept: Value) -> Value:
    return reductions.total(op, op.cast(kept, dtypes.INT64), [-1])
