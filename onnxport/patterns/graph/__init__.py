"""The builder that patterns write to, and the values that it hands out."""

from onnxport.patterns.graph.builder import Builder
from onnxport.patterns.graph.value import Dim, Node, NoPattern, Size, Type, Value

__all__ = ["Builder", "Dim", "NoPattern", "Node", "Size", "Type", "Value"]
