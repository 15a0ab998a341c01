"""Recovers layer norm and activations from the arithmetic that frameworks and models spell them in."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from onnxport import dtypes
from onnxport.passes.matching import Formula, Names, match
from onnxport.passes.rewriting import Rule
from onnxport.patterns import activations, attention, normalization, shapes
from onnxport.patterns.graph import Builder, Node, Value
from onnxport.patterns.graph.builder import DEFERRED

RULES: list[Rule] = []


def _recognises(roots: str, formula: Formula) -> Callable[[Callable[..., Value | None]], Any]:
    def add(build: Callable[..., Value | None]) -> Any:
        def rule(op: Builder, node: Node) -> Value | None:
            result = node.results[0]
            if result.dtype not in (dtypes.FLOAT32, dtypes.FLOAT16):
                return None
            for names in match(formula, result):
                if names["x"].known_dims == result.known_dims and (built := build(op, names)):
                    return built
            return None

        RULES.append((roots.split(), rule))
        return build

    return add


def _scaled(x: Formula, factor: float) -> Formula:
    return [("Mul", x, factor), ("Div", x, 1 / factor)]


def _half_product(x: Formula, curve: Formula) -> Formula:
    return [("Mul", x, curve, 0.5), ("Div", ("Mul", x, curve), 2.0), ("Mul", x, ("Div", curve, 2.0))]


_HALF_ROOT = math.sqrt(0.5)
_ERF = [
    ("Add", ("Erf", _scaled("x", _HALF_ROOT)), 1.0),
    ("Erfc", [_scaled(("Neg", "x"), _HALF_ROOT), _scaled("x", -_HALF_ROOT), ("Neg", _scaled("x", _HALF_ROOT))]),
]
_CUBIC = [("Mul", ("Pow", "x", 3.0), activations.GELU_CUBIC), ("Mul", "x", "x", "x", activations.GELU_CUBIC)]
_TANH = ("Add", ("Tanh", ("Mul", ("Add", "x", _CUBIC), math.sqrt(2 / math.pi))), 1.0)
_RAMP = ("Clip", ("Add", "x", 3.0), 0.0, 6.0)


@_recognises("Mul Div", _half_product("x", _ERF))
def _gelu(op: Builder, names: Names) -> Value:
    return activations.gelu(op, names["x"])


@_recognises("Mul Div", _half_product("x", _TANH))
def _gelu_tanh(op: Builder, names: Names) -> Value:
    return activations.gelu(op, names["x"], tanh=True)


@_recognises("Mul Div", _scaled(_RAMP, 1 / 6))
def _hard_sigmoid(op: Builder, names: Names) -> Value:
    return activations.hard_sigmoid(op, names["x"])


@_recognises("Mul Div", [_scaled(("Mul", "x", _RAMP), 1 / 6), ("Mul", "x", ("=", "gate", ("HardSigmoid", "x")))])
def _hard_swish(op: Builder, names: Names) -> Value | None:
    gate = names["gate"].made_by("HardSigmoid") if "gate" in names else None
    return None if gate and gate.attrs != {"alpha": 1 / 6, "beta": 0.5} else op.HardSwish(names["x"])


_MEAN = ("=", "mean", ("ReduceMean", "x", "axes"))
_CENTRED = ("Sub", "x", _MEAN)
_SQUARES = ("=", "variance", ("ReduceMean", ("Mul", _CENTRED, _CENTRED), "axes"))
_DRIFT = ("ReduceMean", _CENTRED, "axes")  # zero but for rounding, which TensorFlow corrects for
_MOMENTS = ("Sub", ("=", "variance", ("ReduceMean", ("Mul", "x", "x"), "axes")), ("Mul", _MEAN, _MEAN))
_VARIANCE = [
    _SQUARES,
    _MOMENTS,
    ("Relu", _MOMENTS),
    ("Relu", _SQUARES),
    ("Max", ("Sub", _SQUARES, ("Mul", _DRIFT, _DRIFT)), 0.0),
]
_SPREAD = ("Sqrt", ("Add", _VARIANCE, "epsilon"))
_INVERSE = ("=", "inverse", [("Mul", ("Reciprocal", _SPREAD), "scale"), ("Reciprocal", _SPREAD)])
_SHIFT = [
    ("Add", ("Mul", ("Neg", _MEAN), "inverse"), "bias"),
    ("Sub", "bias", ("Mul", _MEAN, "inverse")),
    ("Mul", ("Neg", _MEAN), "inverse"),
]


def _last_axes(names: Names, *reduced: str) -> int:
    """How many trailing axes the statistics cover, or 0 if this is no layer norm."""
    x, axes = names["x"], names["axes"]
    if not axes.is_constant or names["epsilon"].scalar is None or any(names[name].rank != x.rank for name in reduced):
        return 0
    count = axes.array.size
    return count if shapes.axes_of(x, axes.array.tolist()) == list(range(x.rank - count, x.rank)) else 0


def _parameter(op: Builder, x: Value, count: int, value: Value) -> Value | None:
    """A constant with one number for each normalised place, in that shape."""
    dims = x.dims[-count:]
    fits = value.is_constant and value.dims[-count:] == dims and value.numel == shapes.product(dims)
    return op.constant(value.array.reshape(value.dims[-count:])) if fits else None


@_recognises(
    "Add Mul Div", [("Add", ("Mul", "x", _INVERSE), _SHIFT), ("Mul", _CENTRED, _INVERSE), ("Div", _CENTRED, _SPREAD)]
)
def _layer_norm(op: Builder, names: Names) -> Value | None:
    x, count = names["x"], _last_axes(names, "mean", "variance")
    parameters = {name: _parameter(op, x, count, names[name]) for name in ("scale", "bias") if count and name in names}
    if not count or None in parameters.values():
        return None
    return normalization.layer_norm(
        op, x, count, parameters.get("scale"), parameters.get("bias"), names["epsilon"].scalar
    )


_ROOT_MEAN_SQUARE = ("Sqrt", ("Add", ("=", "mean", ("ReduceMean", ("Mul", "x", "x"), "axes")), "epsilon"))


@_recognises("Mul Div", [("Mul", "x", ("Reciprocal", _ROOT_MEAN_SQUARE)), ("Div", "x", _ROOT_MEAN_SQUARE)])
def _rms_norm(op: Builder, names: Names) -> Value | None:
    count = _last_axes(names, "mean") if op.opset >= 23 else 0
    return normalization.rms_norm(op, names["x"], count, None, names["epsilon"].scalar) if count else None


_SHIFTED = ("=", "powers", ("Exp", ("Sub", "x", "top")))


@_recognises("Div", ("Div", _SHIFTED, ("=", "total", ("ReduceSum", "powers", "axes"))))
def _softmax(op: Builder, names: Names, log: bool = False) -> Value | None:
    """What is subtracted first does not matter, if it is the same along the axis."""
    x, top, axis = names["x"], names["top"], names["axes"].scalar
    if axis is None or not names["total"].rank == top.rank == x.rank or top.dims[axis] != 1:
        return None
    return activations.softmax(op, x, axis, log=log)


@_recognises(
    "Sub",
    ("Sub", ("=", "shifted", ("Sub", "x", "top")), ("Log", ("=", "total", ("ReduceSum", ("Exp", "shifted"), "axes")))),
)
def _log_softmax(op: Builder, names: Names) -> Value | None:
    return _softmax(op, names, log=True)


def _attention(op: Builder, node: Node) -> Value | None:
    """Two products around a softmax. Before opset 23, that is how attention is written anyway."""
    weights, value = node.operands
    softmax = weights.made_by("Softmax")
    if (
        op.opset < 23
        or not softmax
        or value.rank != 4
        or softmax.attrs["axis"] not in (-1, 3)
        or len(weights.users) > 1
    ):
        return None
    products = ("=", "products", ("MatMul", "query", "keys"))
    scaled = [products, ("Mul", products, "factor"), ("Div", products, "divisor")]
    for names in match([("Add", scaled, "bias"), *scaled], softmax.operands[0]):
        factor, divisor = (names[name].scalar if name in names else 1 for name in ("factor", "divisor"))
        query, key = names["query"], shapes.swap_axes(op, names["keys"])
        is_plain = factor and divisor and names["products"].dims == weights.dims and query.dims[:2] == key.dims[:2]
        if is_plain and (built := attention.as_operator(op, query, key, value, names.get("bias"), factor / divisor)):
            return built
    return None


ATTENTION: list[Rule] = [(["MatMul"], _attention)]


def _norm_parameters(op: Builder, node: Node) -> Value | None:
    """A scale or bias after a norm that has none becomes the norm's own."""
    for normed, other in (node.operands, node.operands[::-1]):
        norm = normed.made_by("LayerNormalization", "RMSNormalization")
        if (
            not norm
            or len(normed.users) > 1
            or len(norm.operands) > 2
            or normed.known_dims != node.results[0].known_dims
        ):
            continue
        x, scale = norm.operands
        parameter = _parameter(op, x, x.rank - norm.attrs["axis"] % x.rank, other)
        if parameter and node.op_type == "Mul" and scale.is_constant:
            return op.emit(norm.op_type, x, op.constant(scale.array * parameter.array), **norm.attrs)[0]
        if parameter and node.op_type == "Add" and norm.op_type == "LayerNormalization":
            return op.LayerNormalization(x, scale, parameter, **norm.attrs)
    return None


RULES.append((["Add", "Mul"], _norm_parameters))

EXPAND_DEFERRED: list[Rule] = [
    (["Erfc"], lambda op, node: node.attrs["formula"](op, *node.operands) if node.domain == DEFERRED else None)
]
