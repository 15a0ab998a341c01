"""Finds the part of a GraphDef between some inputs and outputs, and makes it fit to be a function's body."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Collection, Iterable
from typing import Any

import tensorflow as tf

from onnxport.errors import UsageError

VARIABLES = frozenset("Variable VariableV2 VarHandleOp".split())
TABLES = frozenset("HashTableV2 MutableHashTableV2".split())
TABLE_INITIALISERS = frozenset("InitializeTableV2 InitializeTableFromTextFileV2 LookupTableImportV2".split())
PLACEHOLDERS = frozenset({"Placeholder", "PlaceholderV2"})

_NUMBERS = itertools.count()
_WITHOUT_REFERENCES = {
    "Assign": "Identity",
    "AssignAdd": "AddV2",
    "AssignSub": "Sub",
    "PlaceholderWithDefault": "Identity",
    **{f"Ref{op}": op for op in "Enter Exit Identity Merge NextIteration Switch".split()},
}
_NO_OUTPUTS = (
    VARIABLES
    | PLACEHOLDERS
    | TABLE_INITIALISERS
    | frozenset("Assert NoOp Exit Switch Shape Size SaveV2 PrintV2 MergeV2Checkpoints".split())
)
"""Ops whose results are left unused without being what the model computes."""


def node_name(tensor: str) -> str:
    return tensor.removeprefix("^").partition(":")[0]


def tensor_name(tensor: str) -> str:
    return tensor if ":" in tensor else f"{tensor}:0"


class Nodes:
    """A GraphDef's nodes, by name."""

    def __init__(self, graph_def: Any) -> None:
        self.graph_def = graph_def
        self.by_name = {node.name: node for node in graph_def.node}

    def require(self, tensors: Iterable[str]) -> None:
        for name in map(node_name, tensors):
            if name not in self.by_name:
                near = difflib.get_close_matches(name, self.by_name, 3)
                inputs = [node.name for node in self.graph_def.node if node.op in PLACEHOLDERS]
                raise UsageError(
                    f"the graph has no node {name!r}. "
                    + (f"Close names: {_listed(near)}. " if near else "")
                    + f"Its placeholders are {_listed(inputs)}, and it ends in {_listed(self._ends())}"
                )

    def upstream(self, tensors: Iterable[str], given: Collection[str] = ()) -> list[Any]:
        """The nodes that compute `tensors` from the `given` ones, in the graph's order."""
        given_nodes = {f"^{node_name(name)}" for name in given}
        seen: set[str] = set()
        pending = list(tensors)
        while pending:
            tensor = pending.pop()
            if tensor_name(tensor) not in given and tensor not in given_nodes and node_name(tensor) not in seen:
                seen.add(node_name(tensor))
                pending += self.by_name[node_name(tensor)].input
        return [node for node in self.graph_def.node if node.name in seen]

    def outputs(self) -> list[str]:
        """Where the user names none. A graph that trains has too many ends to choose from."""
        ends = self._ends()
        trains = any(node.op.startswith(("Apply", "ResourceApply")) for node in self.graph_def.node)
        if trains or not ends:
            raise UsageError(
                "cannot tell the outputs of this graph: name them with --outputs (output_tensors=). "
                f"It ends in {_listed(ends)}"
            )
        return list(map(tensor_name, ends))

    def _ends(self) -> list[str]:
        """The nodes that depend on an input, and that nothing reads."""
        readers: dict[str, list[str]] = {}
        for node in self.graph_def.node:
            for name in node.input:
                readers.setdefault(node_name(name), []).append(node.name)
        pending = [node.name for node in self.graph_def.node if node.op in PLACEHOLDERS]
        reached = set(pending)
        while pending:
            fresh = set(readers.get(pending.pop(), ())) - reached
            reached |= fresh
            pending += fresh
        ends = (node for node in self.graph_def.node if node.name in reached and node.name not in readers)
        return [node.name for node in ends if _may_be_output(node, self.by_name)]

    def graph_of(self, nodes: Iterable[Any], keeps_shapes: bool) -> Any:
        """A GraphDef with copies of some nodes, free to run on any device."""
        part = tf.compat.v1.GraphDef(node=nodes, library=self.graph_def.library, versions=self.graph_def.versions)
        for node in part.node:
            node.device = ""
            for hint in {"_class", *(() if keeps_shapes else ["_output_shapes"])} & set(node.attr):
                del node.attr[hint]
        return part

    def body(self, outputs: Iterable[str], given: Collection[str], keeps_shapes: bool) -> Any:
        """What computes `outputs` from `given`, which holds every variable.

        A write to a reference variable keeps its result and loses its effect. The reference still has the effect.
        """
        part = self.graph_of(self.upstream(outputs, given), keeps_shapes)
        kept = {f"^{node.name}" for node in part.node}
        for node in part.node:
            node.input[:] = [name for name in node.input if name in kept or not name.startswith("^")]
            if node.op in _WITHOUT_REFERENCES:
                _drop_reference(node)
        _rename_functions(part)
        return part


def _may_be_output(node: Any, nodes: dict[str, Any]) -> bool:
    if node.op in _NO_OUTPUTS or node.op.startswith("Assign") or node.op.endswith("Summary"):
        return False
    is_unused_branch = node.op == "Identity" and nodes[node_name(node.input[0])].op == "Switch"
    return not is_unused_branch


def _drop_reference(node: Any) -> None:
    if node.op == "Assign":
        del node.input[0]
    if node.op == "PlaceholderWithDefault":
        node.attr["T"].type = node.attr["dtype"].type
    for name in {"use_locking", "validate_shape", "dtype", "shape"} & set(node.attr):
        del node.attr[name]
    node.op = _WITHOUT_REFERENCES[node.op]


def _rename_functions(graph_def: Any) -> None:
    """Eager functions share one namespace, in which another model may have taken the same names."""
    functions, number = graph_def.library.function, next(_NUMBERS)
    names = {function.signature.name: f"{function.signature.name}_onnxport_{number}" for function in functions}
    graph_def.library.ClearField("gradient")
    graph_def.library.ClearField("registered_gradients")
    for function in functions:
        function.signature.name = names[function.signature.name]
    for node in itertools.chain(graph_def.node, *(function.node_def for function in functions)) if names else ():
        node.op = names.get(node.op, node.op)
        for value in node.attr.values():
            for callee in [value.func] if value.HasField("func") else value.list.func:
                callee.name = names.get(callee.name, callee.name)


def _listed(names: list[str]) -> str:
    shown = ", ".join(map(tensor_name, names[:8])) or "none"
    return shown + (f" and {len(names) - 8} more" if len(names) > 8 else "")
