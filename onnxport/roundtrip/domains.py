"""Which values an input may take: as the user states it, or inferred from the example and the graph."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
import onnx

from onnxport import dtypes
from onnxport.errors import UsageError
from onnxport.roundtrip.onnx_file import OnnxFile, reachable, subgraphs
from onnxport.signature.axes import Axes

Kind = Literal["numbers", "range", "divisors", "positive", "sorted", "indices", "lengths", "mask", "text", "fixed"]


@dataclass(frozen=True)
class Domain:
    kind: Kind
    low: float = 0
    high: float = 0
    limit: int | str | None = None
    """For indices and lengths, the size of the axis that they refer to, or its name."""

    def __str__(self) -> str:
        if self.kind == "range":
            return f"from {self.low:g} to {self.high:g}"
        top = {"indices": " below", "lengths": " up to"}.get(self.kind)
        return self.kind + (f"{top} {self.limit}" if top and self.limit is not None else "")


_NAMED: tuple[Kind, ...] = ("numbers", "positive", "sorted", "lengths", "mask", "fixed")

_MOVES = frozenset(
    "Cast CastLike Concat Expand Flatten Gather Identity Reshape Slice Split Squeeze Tile Transpose Unsqueeze".split()
)
_INDEXED = frozenset("Gather GatherElements GatherND ScatterElements ScatterND".split())
_SIZE_OPERANDS = {
    "ConstantOfShape": [0],
    "Expand": [1],
    "Loop": [0, 1],
    "OneHot": [1],
    "Pad": [1],
    "Range": [0, 1, 2],
    "Reshape": [1],
    "Resize": [2, 3],
    "Tile": [1],
    "TopK": [1],
}


def stated(given: Any, name: str, example: np.ndarray, axes: Axes) -> Domain:
    if isinstance(given, str) and given in _NAMED:
        return Domain(given, limit=_length_axis(example, axes, loosely=True) if given == "lengths" else None)
    if isinstance(given, tuple | list) and len(given) == 2 and all(isinstance(end, Real) for end in given):
        low, high = given
        if example.dtype != object and low <= high and np.all((low <= example) & (example <= high)):
            return Domain("range", low, high)
        raise UsageError(f"the example of input {name!r} is not within its domain, from {low} to {high}")
    raise UsageError(f"the domain of input {name!r} must be (low, high) or one of {', '.join(_NAMED)}, not {given!r}")


class Inference:
    def __init__(self, file: OnnxFile, axes: Axes) -> None:
        self.file, self.axes = file, axes
        sizes = [
            node.input[i] for node in file.nodes for i in _SIZE_OPERANDS.get(node.op_type, ()) if i < len(node.input)
        ]
        conditions = [subgraphs(node)[0].output[0].name for node in file.nodes if node.op_type == "Loop"]
        self.has_loop = bool(conditions)
        self.steering = file.upstream([*sizes, *conditions])
        """A wild value in one of these could take all memory, or never end a loop."""

    @functools.cached_property
    def types(self) -> dict[str, Any]:
        return self.file.types()

    def _uses(self, name: str) -> list[tuple[onnx.NodeProto, int]]:
        """What is done with an input's values, apart from moving them about."""

        def moved(value: str) -> Iterator[str]:
            for node, position in self.file.users.get(value, ()):
                if (node.op_type in _MOVES and (position == 0 or node.op_type == "Concat")) or (
                    node.op_type == "Where" and position
                ):
                    yield from node.output

        uses = (use for value in sorted(reachable([name], moved)) for use in self.file.users.get(value, ()))
        return [(node, i) for node, i in uses if node.op_type != "Shape" and not (node.op_type in _MOVES and i == 0)]

    def domain(self, name: str, example: np.ndarray) -> Domain:
        dtype = dtypes.of(example)
        if dtype == dtypes.STRING:
            return Domain("text")
        uses = self._uses(name)
        is_binary = bool(((example == 0) | (example == 1)).all())
        if dtype == dtypes.BOOL or (is_binary and "mask" in name.lower()):
            return Domain("mask")
        if dtype in dtypes.FLOATS:
            if name in self.steering and (self.has_loop or example.size <= 8):
                return _own_range(example)
            is_positive = uses and all(node.op_type in ("Log", "Sqrt") for node, _ in uses) and (example >= 0).all()
            return Domain("positive" if is_positive else "numbers")
        limits = [self._indexed_length(node) for node, position in uses if node.op_type in _INDEXED and position == 1]
        if limits:
            fixed = [limit for limit in limits if isinstance(limit, int)]
            return Domain("indices", limit=min(fixed) if fixed else next(filter(None, limits), None))
        is_named_length = bool(re.search(r"len(gth)?s?($|[^a-z])", name.lower()))
        is_compared = any(node.op_type.startswith(("Less", "Greater", "LSTM", "GRU", "RNN")) for node, _ in uses)
        may_be_lengths = example.ndim == 1 and (is_named_length or is_compared or name in self.steering)
        if may_be_lengths and (axis := _length_axis(example, self.axes, loosely=is_named_length)) is not None:
            return Domain("lengths", limit=axis)
        if name in self.steering:
            return _own_range(example)
        if is_binary and example.ndim > 1 and example.any():
            return Domain("mask")
        return Domain("divisors" if any(node.op_type in ("Div", "Mod") and i == 1 for node, i in uses) else "numbers")

    def _indexed_length(self, node: onnx.NodeProto) -> int | str | None:
        dims: Sequence[Any] | None = self.types[node.input[0]].dims if node.input[0] in self.types else None
        if not dims:
            return None
        if node.op_type.endswith("ND"):
            depth = (getattr(self.types.get(node.input[1]), "dims", None) or [None])[-1]
            dims = dims[: depth if isinstance(depth, int) else None]
            return min(dims) if dims and all(isinstance(dim, int) for dim in dims) else None
        dim = dims[next((attribute.i for attribute in node.attribute if attribute.name == "axis"), 0)]
        return dim if isinstance(dim, int) or dim in self.axes.free else None


def _own_range(example: np.ndarray) -> Domain:
    finite = example[np.isfinite(example)]
    if not finite.size:
        return Domain("fixed")
    low, high = finite.min().item(), finite.max().item()
    if dtypes.of(example) in dtypes.INTEGERS:
        return Domain("range", min(low, max(low - 2, 0)), min(high + 2, np.iinfo(example.dtype).max))
    return Domain("range", low, high)


def _length_axis(lengths: np.ndarray, axes: Axes, *, loosely: bool) -> int | str | None:
    """The axis of another input that these may be lengths along: the longest fills it, or `loosely` fits in it."""
    if not lengths.size or lengths.min() < 0:
        return None
    fits = [
        (size - int(lengths.max()), not isinstance(dim, str), position, dim)
        for dims, shape in zip(axes.shapes, axes.at(axes.example), strict=True)
        if lengths.size in shape[:2]
        for position, (dim, size) in enumerate(zip(dims, shape, strict=True))
        if position != shape.index(lengths.size) and (size >= lengths.max() if loosely else size == lengths.max())
    ]
    return min(fits, key=lambda fit: (fit[0] > 0, fit[1], fit[2]))[3] if fits else None
