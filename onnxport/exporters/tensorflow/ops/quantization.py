"""Fake quantisation."""

from __future__ import annotations

from onnxport.exporters.tensorflow.ops.table import RULES
from onnxport.patterns import quantization, reductions, shapes
from onnxport.patterns.graph import Builder, Value


@RULES("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel")
def fake_quant(
    op: Builder, x: Value, min: Value | float, max: Value | float, num_bits: int, narrow_range: bool
) -> Value:
    low, high = op.tensor(min, x.dtype), op.tensor(max, x.dtype)
    snapped = quantization.snap_affine(op, x, low, high, int(narrow_range), 2**num_bits - 1)
    return op.Where(op.And(op.Equal(low, 0), op.Equal(high, 0)), 0, snapped)


@RULES("QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4")
def quantize_and_dequantize(
    op: Builder,
    x: Value,
    low: Value,
    high: Value,
    num_bits: Value | int,
    signed_input: bool,
    range_given: bool,
    narrow_range: bool,
    axis: int,
    round_mode: str = "HALF_TO_EVEN",
) -> Value:
    """An axis of -1 means one range for the whole tensor."""
    levels = 2 ** (num_bits if isinstance(num_bits, int) else int(num_bits.array))
    first, last = (narrow_range - levels // 2, levels // 2 - 1) if signed_input else (0, levels - 1)
    if not range_given:
        others = [other for other in range(x.rank) if other != axis]
        low, high = (reductions.extreme(op, x, others, smallest=smallest) for smallest in (True, False))
    if axis != -1:
        low, high = (shapes.along(op, bound, axis, x.rank) for bound in (low, high))
    return quantization.snap_scaled(op, x, low, high, first, last, clip=range_given, ties_up=round_mode == "HALF_UP")
