"""onnx-ir's values and nodes, with what patterns need to know about them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, cast

import numpy as np
import onnx_ir as ir

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.origin import Origin

if TYPE_CHECKING:
    from onnxport.patterns.graph.builder import Builder

Dim: TypeAlias = int | str
"""A length, or a symbol for one. Equal symbols are equal at run time; different symbols may be too."""

Size: TypeAlias = "int | Value"
"""An integer that is known now, or an int64 scalar that is known at run time."""


class NoPattern(Exception):
    """This use of an op cannot be written in ONNX. The message says why."""


class Type(NamedTuple):
    """A dtype and a shape. `None` stands for an unknown length, or for an unknown rank."""

    dtype: DType
    dims: Sequence[Dim | None] | None

    def __str__(self) -> str:
        dims = ["..."] if self.dims is None else ["?" if is_anonymous(d) else str(d) for d in self.dims]
        return f"{dtypes.word(self.dtype)}[{','.join(dims)}]"


ANONYMOUS = "?"
"""Starts the symbols that the builder invents. Users' axis names cannot start with it."""


def is_anonymous(dim: Dim | None) -> bool:
    return dim is None or (isinstance(dim, str) and dim.startswith(ANONYMOUS))


class Value(ir.Value):
    """A tensor of known dtype. `+ - * / // %` work on it, with Python's meaning."""

    def __init__(self, op: Builder, dtype: DType, dims: tuple[Dim, ...] | None) -> None:
        super().__init__(type=ir.TensorType(dtype))
        self.op = op
        self.known_dims = dims
        self.symbol: str | None = None
        """Set on a scalar that holds the length of an axis."""
        self.label = ""
        """What the framework calls a weight."""

    @property  # type: ignore[misc]
    def dtype(self) -> DType:
        return cast(ir.TensorType, self._type).dtype

    @property
    def dims(self) -> tuple[Dim, ...]:
        if self.known_dims is None:
            raise NoPattern("the rank of an input is unknown: give that tensor a shape")
        return self.known_dims

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def tensor_type(self) -> Type:
        return Type(self.dtype, self.known_dims)

    @property
    def numel(self) -> int | None:
        """The number of elements, if it is known now."""
        if self.known_dims is None or not all(isinstance(d, int) for d in self.known_dims):
            return None
        return math.prod(cast(tuple[int, ...], self.known_dims))

    @property
    def is_float(self) -> bool:
        return self.dtype in dtypes.FLOATS

    @property
    def is_constant(self) -> bool:
        return self.const_value is not None

    @property
    def array(self) -> np.ndarray:
        """The contents of a constant."""
        if self.const_value is None:
            raise NoPattern("an input that must be a constant is computed at run time")
        return self.const_value.numpy()

    @property
    def scalar(self) -> Any:
        """The Python number in a constant of one element, else None."""
        return self.array.item() if self.is_constant and self.numel == 1 else None

    @property
    def is_removed(self) -> bool:
        node = self.producer()
        return node is not None and node.graph is None

    @property
    def users(self) -> Sequence[Node]:
        return cast(Sequence[Node], self.consumers())

    def made_by(self, *op_types: str) -> Node | None:
        """The node that computes this value, if it is one of `op_types`."""
        node = cast("Node | None", self.producer())
        return node if node is not None and node.op_type in op_types and not node.is_pinned else None

    def __add__(self, other: Any) -> Value:
        return self.op.Add(self, other)

    def __radd__(self, other: Any) -> Value:
        return self.op.Add(other, self)

    def __sub__(self, other: Any) -> Value:
        return self.op.Sub(self, other)

    def __rsub__(self, other: Any) -> Value:
        return self.op.Sub(other, self)

    def __mul__(self, other: Any) -> Value:
        return self.op.Mul(self, other)

    def __rmul__(self, other: Any) -> Value:
        return self.op.Mul(other, self)

    def __truediv__(self, other: Any) -> Value:
        return self.op.Div(self, other)

    def __rtruediv__(self, other: Any) -> Value:
        return self.op.Div(other, self)

    def __neg__(self) -> Value:
        return self.op.Neg(self)

    def __floordiv__(self, other: Any) -> Value:
        return self._divide("floor_div", self, other)

    def __rfloordiv__(self, other: Any) -> Value:
        return self._divide("floor_div", other, self)

    def __mod__(self, other: Any) -> Value:
        return self._divide("floor_mod", self, other)

    def __rmod__(self, other: Any) -> Value:
        return self._divide("floor_mod", other, self)

    def _divide(self, name: str, a: Any, b: Any) -> Value:
        from onnxport.patterns import division  # imports this module

        pattern: Callable[..., Value] = getattr(division, name)
        return pattern(self.op, self.op.tensor(a, self.dtype), self.op.tensor(b, self.dtype))

    __array_ufunc__ = None  # so that `array * value` reaches __rmul__


class Node(ir.Node):
    """An ONNX node that remembers the framework op it came from."""

    origin: Origin
    attrs: dict[str, Any]
    """The attributes as Python values."""
    is_pinned = False
    """It looks needless and is not, so no pattern or pass sees through it."""

    @property
    def operands(self) -> Sequence[Value]:
        """The inputs. An optional one that is left out in the middle is None."""
        return cast(Sequence[Value], self.inputs)

    @property
    def results(self) -> Sequence[Value]:
        return cast(Sequence[Value], self.outputs)

    @property
    def subgraphs(self) -> list[ir.Graph]:
        return [value for value in self.attrs.values() if isinstance(value, ir.Graph)]
