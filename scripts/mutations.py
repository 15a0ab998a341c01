"""Faults of the kinds that exporters make, put into one node of an ONNX graph."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def _attribute(node, name, default=None):
    return next((helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)


def _set(node, **attributes):
    kept = [a for a in node.attribute if a.name not in attributes]
    added = [helper.make_attribute(name, value) for name, value in attributes.items() if value is not None]
    del node.attribute[:]
    node.attribute.extend([*kept, *added])


def _become(node, op_type, inputs, **attributes):
    node.CopyFrom(helper.make_node(op_type, inputs, node.output, node.name, **attributes))


class Graph:
    """Each mutation is a method that returns whether it applies to the node."""

    def __init__(self, model, shapes):
        """`shapes` has the shape of each value on the example."""
        self.graph, self.shapes = model.graph, shapes
        self.constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self.makers = {name: node for node in model.graph.node for name in node.output}

    def _constant(self, array):
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(array), "mutated"))
        return "mutated"

    def _array(self, name):
        return numpy_helper.to_array(self.constants[name]) if name in self.constants else None

    def _made_by(self, name, *op_types):
        return name in self.makers and self.makers[name].op_type in op_types

    def truncating_division(self, node):
        if (
            node.op_type == "Sub"
            and self._made_by(node.input[1], "Cast")
            and self._made_by(node.input[0], "Div", "Where")
        ):
            _become(node, "Identity", node.input[:1])
        elif node.op_type == "Mod" and not _attribute(node, "fmod"):
            _set(node, fmod=1)
        elif node.op_type in ("Floor", "Round"):
            _become(node, "Round" if node.op_type == "Floor" else "Floor", node.input)
        else:
            return False
        return True

    def wrong_axis(self, node):
        rank = len(self.shapes.get(node.input[0], ()))
        if node.op_type in ("Softmax", "LogSoftmax") and rank > 1:
            _set(node, axis=(_attribute(node, "axis", -1) - 1) % rank)
        elif node.op_type == "CumSum" and rank > 1:
            node.input[1] = self._constant((self._array(node.input[1]) + 1) % rank)
        elif node.op_type == "LayerNormalization" and rank > 2:
            _set(node, axis=-2)
        else:
            return False
        return True

    def wrong_pad(self, node):
        pads = _attribute(node, "pads", [])
        half = len(pads) // 2
        if node.op_type == "AveragePool" and any(pads):
            _set(node, count_include_pad=1 - _attribute(node, "count_include_pad", 0))
        elif node.op_type in ("Conv", "ConvTranspose", "MaxPool") and any(pads):
            moved = 1 if pads[0] else -1
            _set(node, pads=[pads[0] - moved, *pads[1:half], pads[half] + moved, *pads[half + 1 :]])
        elif node.op_type == "Pad":
            _set(node, mode="constant" if _attribute(node, "mode") else "edge")
        elif node.op_type == "Resize":
            _set(node, coordinate_transformation_mode="asymmetric")
        else:
            return False
        return True

    def wrong_epsilon(self, node):
        if (epsilon := _attribute(node, "epsilon")) is not None:
            _set(node, epsilon=1e-3 if epsilon < 1e-4 else 1e-5)
        return epsilon is not None

    def dropped_mask(self, node):
        if node.op_type == "Where":
            fills = [i for i in (1, 2) if node.input[i] in self.constants]
            node.input[0] = self._constant(np.array(fills != [1]))
        elif node.op_type == "Add" and self._made_by(node.input[1], "Where"):
            _become(node, "Identity", node.input[:1])
        else:
            return False
        return True

    def frozen_size(self, node):
        if node.op_type == "Shape" and node.input[0] in self.shapes:
            shape = self.shapes[node.input[0]][_attribute(node, "start") : _attribute(node, "end")]
            _become(node, "Identity", [self._constant(np.array(shape, np.int64))])
        elif node.op_type == "Reshape" and (target := self._array(node.input[1])) is not None and (target <= 0).any():
            node.input[1] = self._constant(np.array(self.shapes[node.output[0]], np.int64))
        else:
            return False
        return True

    def overwrite_for_accumulate(self, node):
        if applies := bool(_attribute(node, "reduction")):
            _set(node, reduction=None)
        return applies

    def swapped_weights(self, node):
        """The node gets the weight of another of the same shape."""
        own = (
            self.constants.get(node.input[1])
            if node.op_type in ("Conv", "MatMul", "Gemm", "LayerNormalization")
            else None
        )
        others = (
            t
            for t in self.constants.values()
            if own and t.dims == own.dims and t.data_type == own.data_type and t is not own
        )
        if other := next(others, None):
            node.input[1] = other.name
        return other is not None

    def weight_off_by_two_percent(self, node):
        weight = self._array(node.input[1]) if node.op_type in ("Conv", "ConvTranspose", "MatMul", "Gemm") else None
        if weight is not None:
            node.input[1] = self._constant(weight * np.float32(1.02))
        return weight is not None

    def wrong_activation(self, node):
        swaps = {
            "Relu": "LeakyRelu",
            "Clip": "Relu",
            "HardSwish": "Gelu",
            "HardSigmoid": "HardSigmoid",
            "Gelu": "HardSwish",
        }
        if node.op_type in swaps:
            _become(node, swaps[node.op_type], node.input[:1])
        return node.op_type in swaps


KINDS = [name for name in vars(Graph) if not name.startswith("_")]


def candidates(model, shapes):
    """Each kind of fault, with each node that it applies to."""
    bare = onnx.ModelProto()
    bare.graph.node.extend(model.graph.node)
    for position, node in enumerate(model.graph.node):
        for kind in KINDS:
            graph = Graph(model, shapes)
            graph.graph, copy = bare.graph, onnx.NodeProto.FromString(node.SerializeToString())
            if getattr(graph, kind)(copy):
                yield kind, position
            del bare.graph.initializer[:]


def mutated(model, shapes, kind, position):
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    getattr(Graph(copy, shapes), kind)(copy.graph.node[position])
    return copy
