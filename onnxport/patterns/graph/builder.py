"""The graph builder: `op.Add(x, 1)` adds a node, unless it can be folded, skipped or shared."""

from __future__ import annotations

import itertools
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.origin import Origin
from onnxport.patterns.graph import folding, inference, schemas, sizes
from onnxport.patterns.graph.shortcuts import SHORTCUTS
from onnxport.patterns.graph.value import ANONYMOUS, Dim, Node, NoPattern, Size, Type, Value, is_anonymous

DEFERRED = "onnxport.deferred"
MAX_NESTING = 24
"""Protobuf parsers stop at 100 levels, and each subgraph takes three."""


class Builder:
    """Builds one ONNX graph. Every ONNX operator is a method, with attributes as keywords."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.graph = ir.Graph([], [], nodes=[], name="main", opset_imports={"": opset})
        """The graph or subgraph that is being built."""
        self.origin = Origin()
        """Stamped on each new node."""
        self.expected: Sequence[Type] = ()
        """What the framework says that the op being rewritten returns."""
        self.narrowed: dict[str, Origin] = {}
        """The float64 operators that are computed in float32, each with its first use."""
        self.lengths: ChainMap[str, Value] = ChainMap()
        """The scalar that holds each symbol's length."""
        self._shared: ChainMap[Any, list[Value]] = ChainMap()
        self._constants: dict[Any, Value] = {}
        self._cursor: Node | None = None
        self._symbols = itertools.count()

    # Nodes

    def __getattr__(self, op_type: str) -> Callable[..., Value]:
        if not op_type[0].isupper():
            raise AttributeError(f"the builder has no {op_type!r}; ONNX operators start with a capital")
        return lambda *operands, **attrs: self.emit(op_type, *operands, **attrs)[0]

    def emit(self, op_type: str, *inputs: Any, outputs: int | Sequence[Type] = 1, **attributes: Any) -> list[Value]:
        """Add an operator and return all its results. `outputs` is their number, or their types."""
        from onnxport.patterns import kernels  # its formulas are patterns, which import this module

        schema = schemas.schema(op_type, self.opset)
        operands = self._promote(schema, inputs)
        attrs = {name: value for name, value in attributes.items() if value is not None}
        if op_type in SHORTCUTS and (equal := SHORTCUTS[op_type](self, *operands, **attrs)):
            return [equal]
        if not isinstance(outputs, int):
            return self.add_node(op_type, operands, attrs, outputs)
        return self._share(
            (op_type, *operands, repr(attrs), outputs),
            lambda: (
                kernels.close_gap(self, schema, operands, attrs, outputs)
                or self.build(op_type, operands, attrs, outputs)
            ),
        )

    def revisit(self, node: Node) -> Sequence[Value]:
        """The results of a node whose operands may have changed: its own, or simpler or earlier equals."""
        if node.domain or node.subgraphs or node.op_type == "Identity":
            return node.results
        if node.op_type in SHORTCUTS and (equal := SHORTCUTS[node.op_type](self, *node.operands, **node.attrs)):
            return [equal]
        return self._share(
            (node.op_type, *node.operands, repr(node.attrs), len(node.results)), lambda: list(node.results)
        )

    def _share(self, key: tuple[Any, ...], make: Callable[[], list[Value]]) -> list[Value]:
        results = self._shared.get(key)
        if results is None or results[0].is_removed or key[0] in schemas.RANDOM:
            results = self._shared[key] = make()
        return results

    def build(
        self, op_type: str, operands: Sequence[Value | None], attrs: dict[str, Any], count: int = 1
    ) -> list[Value]:
        """Add exactly this operator, or its result if the operands are small constants."""
        types = inference.infer(op_type, self.opset, operands, attrs, count)
        if folding.can_fold(op_type, attrs) and all(v is None or v.is_constant for v in operands):
            dtype, dims = types[0]
            shapes = [dims, *(v.dims for v in operands if v)]
            if dtype != dtypes.STRING and all(sizes.at_most(shape, folding.SMALL) for shape in shapes):
                try:
                    array = folding.fold(op_type, [v.array if v else None for v in operands], attrs, dtype)
                except (IndexError, ValueError):
                    pass  # it may lie in a branch that never runs, so leave the error to run time
                else:
                    return [self.constant(array, label=next((v.label for v in operands if v and v.label), ""))]
        return self.add_node(op_type, operands, attrs, types)

    def add_node(
        self,
        op_type: str,
        operands: Sequence[Value | None],
        attrs: dict[str, Any],
        types: Sequence[Type],
        domain: str = "",
    ) -> list[Value]:
        results = [self.value(type_) for type_ in types]
        attributes = [] if domain else [schemas.schema(op_type, self.opset).attribute(*item) for item in attrs.items()]
        node = Node(domain, op_type, operands, attributes, outputs=results)
        node.origin, node.attrs = self.origin, attrs
        if self._cursor is None:
            self.graph.append(node)
        else:
            self.graph.insert_before(self._cursor, node)
        return results

    def defer(self, name: str, formula: Callable[[Builder, Value], Value], x: Value) -> Value:
        """An elementwise function that stays one node for passes to recognise. They expand what remains."""
        return self.add_node(name, [x], {"formula": formula}, [x.tensor_type], domain=DEFERRED)[0]

    def _promote(self, schema: schemas.Schema, inputs: Sequence[Any]) -> list[Value | None]:
        """Turn Python literals into constants, each in the dtype of the operands that it must match."""
        bound: dict[str, DType] = {}
        for position, given in enumerate(inputs):
            differs = (
                isinstance(given, Value) and bound.setdefault(schema.input_type(position), given.dtype) != given.dtype
            )
            if differs and schema.definition.name not in ("Loop", "Scan"):
                words = f"{dtypes.word(bound[schema.input_type(position)])} and {dtypes.word(given.dtype)}"
                raise NoPattern(f"ONNX's {schema.definition.name} needs operands of one dtype, not {words}")
        operands: list[Value | None] = []
        for position, given in enumerate(inputs):
            if given is not None and not isinstance(given, Value):
                variable = schema.input_type(position)
                dtype = bound.get(variable)
                if dtype is None and len(schema.allowed[variable]) == 1:
                    (dtype,) = schema.allowed[variable]
                elif dtype is None and isinstance(given, float):
                    dtype = next((d for d in bound.values() if d in dtypes.FLOATS), None)
                given = self.tensor(given, dtype)
                bound[variable] = given.dtype
            operands.append(given)
        while operands and operands[-1] is None:
            operands.pop()
        return operands

    # Values

    def value(self, type_: Type) -> Value:
        """A value that no node computes yet. Unknown lengths get symbols of their own."""
        dtype, dims = type_
        return Value(self, dtype, None if dims is None else tuple(self.new_symbol() if d is None else d for d in dims))

    def input(self, type_: Type) -> Value:
        """Add an input to the current graph."""
        value = self.value(type_)
        self.graph.inputs.append(value)
        return value

    def finish(self, results: Sequence[Value]) -> Sequence[Value]:
        """Make `results` the outputs of the current graph. Each gets an Identity, so that passes may replace it."""
        self.graph.outputs.extend(self.add_node("Identity", [value], {}, [value.tensor_type])[0] for value in results)
        return results

    def constant(self, data: Any, dtype: DType | None = None, label: str = "") -> Value:
        """A constant. An array is referenced, not copied, and the same data gives the same value."""
        array = _array(data, dtype)
        dtype = dtypes.of(array)
        if dtype == dtypes.STRING:
            strings = [s if isinstance(s, bytes) else str(s).encode() for s in array.reshape(-1).tolist()]
            tensor: Any = ir.StringTensor(strings, shape=ir.Shape(array.shape))
            key: Any = (array.shape, *strings)
        else:
            tensor = ir.Tensor(array)
            place = array.tobytes() if array.size <= folding.SMALL else (array.ctypes.data, array.strides)
            key = (dtype, array.shape, place)
        if key not in self._constants:
            value = self._constants[key] = Value(self, dtype, array.shape)
            value.const_value, value.label = tensor, label
        return self._constants[key]

    def tensor(self, given: Any, dtype: DType | None = None) -> Value:
        """A value, a literal or a list of sizes, as a value of `dtype`."""
        if isinstance(given, list | tuple) and any(isinstance(item, Value) for item in given):
            given = sizes.vector(self, given)
        if isinstance(given, Value):
            return given if dtype is None else self.cast(given, dtype)
        return self.constant(given, dtype)

    def cast(self, x: Value, dtype: DType) -> Value:
        return x if x.dtype == dtype else self.Cast(x, to=dtype)

    # Shapes

    def new_symbol(self) -> str:
        return f"{ANONYMOUS}{next(self._symbols)}"

    def dim(self, x: Value, axis: int) -> Size:
        """The length of one axis."""
        return sizes.length(self, x, axis)

    def shape(self, x: Value) -> list[Size]:
        return [self.dim(x, axis) for axis in range(x.rank)]

    def sizes(self, x: Value) -> list[Size]:
        """The elements of a short integer tensor, as Python integers where they are known now."""
        return sizes.elements(self, x)

    def size(self, x: Size) -> Size:
        """An integer scalar, as a Python integer if it is known now."""
        return self.sizes(x)[0] if isinstance(x, Value) else int(x)

    def declare(self, x: Value, shape: Sequence[Size | Dim | None] | None) -> Value:
        """Record what inference could not tell about the shape of `x`, and return `x`."""
        if shape is None or x.is_constant:
            return x
        dims = [sizes.symbol(self, size) if isinstance(size, Value) else size for size in shape]
        known = x.known_dims if x.known_dims is not None else self.value(Type(x.dtype, dims)).dims
        x.known_dims = tuple(
            new if is_anonymous(old) and new is not None and (not isinstance(new, int) or new >= 0) else old
            for old, new in zip(known, dims, strict=True)
        )
        return x

    # Places

    @contextmanager
    def subgraph(self) -> Iterator[ir.Graph]:
        """Build the body of an If or a Loop. It may use the values around it."""
        if len(self._shared.maps) > MAX_NESTING:
            raise NoPattern(f"control flow is nested more than {MAX_NESTING} deep, which ONNX files cannot hold")
        with self.inside(ir.Graph([], [], nodes=[], name="body")):
            yield self.graph

    @contextmanager
    def inside(self, graph: ir.Graph, *, fresh: bool = False) -> Iterator[None]:
        """Build in `graph`. With `fresh`, share nothing with earlier nodes, which may be gone or come later."""
        outer = self.graph, self._cursor, self._shared, self.lengths
        self.graph, self._cursor = graph, None
        self._shared = ChainMap() if fresh else self._shared.new_child()
        self.lengths = ChainMap() if fresh else self.lengths.new_child()
        try:
            yield
        finally:
            self.graph, self._cursor, self._shared, self.lengths = outer

    def discard(self, graph: ir.Graph) -> None:
        """Forget a subgraph, so that it no longer counts as a user of the values around it."""
        for node in graph.all_nodes():
            for position in range(len(node.inputs)):
                node.replace_input_with(position, None)

    def before(self, node: Node) -> None:
        """Put new nodes in front of `node`, with its origin."""
        self._cursor, self.origin = node, node.origin


def _array(data: Any, dtype: DType | None) -> np.ndarray:
    array = np.asarray(data)
    if dtype is None and not isinstance(data, np.ndarray | np.generic):
        dtype = dtypes.INT64 if array.size == 0 else dtypes.FLOAT32 if array.dtype.kind == "f" else None
    if dtype is None or dtype == dtypes.STRING:
        return array
    if dtype in dtypes.INTEGERS and array.dtype.kind == "f" and np.any(array != np.trunc(array)):
        raise NoPattern(f"{data} is not a value of {dtypes.word(dtype)}")
    with np.errstate(all="ignore"):
        return array.astype(dtype.numpy(), copy=False)
