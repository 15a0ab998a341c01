"""Reading and writing slices whose starts are data."""

from __future__ import annotations

from typing import Any

from onnxport.exporters.jax.ops.table import RULES
from onnxport.patterns import slices
from onnxport.patterns.graph import Builder, Size, Value
from onnxport.registry import Rule


def _gather(
    op: Builder, x: Value, starts: Value, dimension_numbers: Any, slice_sizes: list[Size], mode: str, fill_value: Any
) -> Value:
    """Out of range, XLA clamps also an index that was promised to be in range."""
    fill = fill_value if mode == "fill_or_drop" else None
    return slices.gather(op, x, starts, slices.Layout(*dimension_numbers), slice_sizes, fill)


def _scatter(reduce: str | None, negated: bool = False) -> Rule:
    def rule(op: Builder, x: Value, starts: Value, updates: Value, dimension_numbers: Any, mode: str) -> Value:
        layout = slices.Layout(*dimension_numbers)
        return slices.scatter(op, x, starts, -updates if negated else updates, layout, reduce, clamp=mode == "clip")

    return rule


RULES.add(
    {
        "dynamic_slice": lambda op, x, *starts, slice_sizes: slices.read(op, x, starts, slice_sizes),
        "dynamic_update_slice": lambda op, x, update, *starts: slices.write(op, x, update, starts),
        "gather": _gather,
        "scatter": _scatter(None),
        "scatter-add": _scatter("add"),
        "scatter-sub": _scatter("add", negated=True),
        "scatter-mul": _scatter("mul"),
        "scatter-min": _scatter("min"),
        "scatter-max": _scatter("max"),
    }
)
