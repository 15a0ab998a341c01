"""Convolution on `[batch, channels, *space]`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxport import dtypes
from onnxport.patterns import indexing, padding, shapes, windows
from onnxport.patterns.graph import Builder, NoPattern, Size, Value
from onnxport.patterns.windows import Window


def kernel_size(weight: Value) -> list[Any]:
    """Integers, unless the weight is an input with dynamic axes."""
    return [weight.op.dim(weight, axis) for axis in range(2, weight.rank)]


def conv(op: Builder, x: Value, weight: Value, bias: Value | None, window: Window, groups: int = 1) -> Value:
    """`weight` is `[out, in / groups, *size]`."""
    kept = window.kept_lengths(x)
    if not window.has_constant_pads:
        x, window = padding.pad(op, x, window.pads), window.unpadded()
    return op.declare(op.Conv(x, weight, bias, group=groups, **window.attributes()), kept)


def conv_transpose(op: Builder, x: Value, weight: Value, bias: Value | None, window: Window, groups: int = 1) -> Value:
    """`weight` is `[in, out / groups, *size]`. The window's pads are cut from the result; negative ones extend it."""
    extension = [-after if isinstance(after, int) and after < 0 else 0 for _, after in window.pads]
    cut = [(before, after + more) for (before, after), more in zip(window.pads, extension, strict=True)]
    direct = Window.of(window.size, window.strides, window.dilations, cut)
    if direct.has_constant_pads and all(more < stride for more, stride in zip(extension, window.strides, strict=True)):
        return op.ConvTranspose(
            x, weight, bias, group=groups, output_padding=extension if any(extension) else None, **direct.attributes()
        )
    full = op.ConvTranspose(x, weight, group=groups, **window.unpadded().attributes())
    result = padding.pad(op, full, [(-before, -after) for before, after in window.pads])
    return result if bias is None else result + shapes.along(op, bias, 1, x.rank)


def pads_for_output(op: Builder, x: Value, window: Window, lengths: Sequence[Size]) -> padding.Pads:
    """The pads of a transposed convolution that starts where `window` does and gives `lengths`."""
    rows = zip(op.shape(x)[2:], lengths, window.strides, window.reach, window.pads, strict=True)
    return [
        (before, op.size((have - 1) * stride + reach - before - want))
        for have, want, stride, reach, (before, _) in rows
    ]


def as_matmul(op: Builder, x: Value, weight: Value, bias: Value | None = None, group: int = 1, **attrs: Any) -> Value:
    """ONNX's Conv for the dtypes that only MatMul has a kernel for."""
    if not all(isinstance(dim, int) for dim in weight.dims[2:]):
        raise NoPattern(f"for {dtypes.word(x.dtype)}, the size of the kernel cannot be dynamic")
    taps = windows.from_attributes(weight.dims[2:], attrs).taps(op, x)
    batch, _, *space = op.shape(taps[0])
    channels, *per_filter = op.shape(weight)
    depth = shapes.product(per_filter)
    columns = shapes.reshape(op, shapes.stack(op, taps, 2), [batch, group, depth, shapes.product(space)])
    filters = shapes.reshape(op, weight, [group, channels // group, depth])
    result = shapes.reshape(op, op.MatMul(filters, columns), [batch, channels, *space])
    return result if bias is None else result + shapes.along(op, bias, 1, x.rank)


def transpose_as_conv(
    op: Builder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    group: int = 1,
    output_padding: Sequence[int] = (),
    **attrs: Any,
) -> Value:
    """ONNX's ConvTranspose, as a Conv with the mirrored kernel over an input that is spread out with zeros."""
    window, pads = windows.from_attributes(kernel_size(weight), attrs), []
    rows = zip(window.strides, window.reach, window.pads, output_padding or [0] * len(window.size), strict=True)
    for axis, (stride, reach, (before, after), extra) in enumerate(rows, 2):
        spread = padding.pad(op, shapes.unsqueeze(op, x, axis + 1), [(0, stride - 1), *[(0, 0)] * (x.rank - axis - 1)])
        x = shapes.flatten(op, spread, axis, axis + 1)
        pads.append((reach - 1 - before, reach - stride - after + extra))
    grouped = shapes.unflatten(op, indexing.flip(op, weight, range(2, weight.rank)), 0, [group, -1])
    filters = shapes.flatten(op, shapes.swap_axes(op, grouped, 1, 2), 0, 1)
    return conv(op, x, filters, bias, Window.of(window.size, (), window.dilations, pads), group)
